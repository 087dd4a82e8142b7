use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use sandwire_fs::Server;
use sandwire_transport::{Accepted, ListenAddress, Listener};

/// After a signal, the client's end of the pipe is about to close, and the server then tidies up.
const TIDYING: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to listen: unix:PATH or stdio
    #[arg(long, value_name = "ADDR", required_unless_present = "stdio", conflicts_with = "stdio")]
    listen: Option<ListenAddress>,

    /// Short for --listen stdio
    #[arg(long)]
    stdio: bool,

    /// Make this directory the home, and refuse every path and link that leaves it
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,

    /// Offer no extension
    #[arg(long)]
    plain: bool,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let mut server = if self.plain { Server::new().plain() } else { Server::new() };
        if let Some(root) = &self.root {
            server = server
                .root(root)
                .with_context(|| format!("cannot confine to {}", root.display()))?;
        }
        sandwire_cli::prepare_for_copies()?;
        let stop = sandwire_cli::stop_signal()?;
        match self.listen.unwrap_or(ListenAddress::Stdio) {
            ListenAddress::Vsock(_) => {
                bail!("only the agent listens on vsock; clients reach this through it")
            }
            ListenAddress::Stdio => serve_stdio(server, stop).await,
            address => {
                let mut listener = Listener::bind(&address)?;
                tracing::info!("listening on {address}");
                let accept = async {
                    loop {
                        if let Accepted::Ready(stream) = listener.accept().await {
                            tokio::spawn(server.clone().serve(stream));
                        }
                    }
                };
                tokio::select! {
                    never = accept => never,
                    () = stop => Ok(0),
                }
            }
        }
    }
}

async fn serve_stdio(server: Server, stop: impl Future<Output = ()>) -> anyhow::Result<u8> {
    const PIPE_BYTES: usize = 1 << 20;
    // Not through the standard library's, which scans for newlines.
    let [input, output] = [io::stdin().as_fd(), io::stdout().as_fd()].map(|fd| {
        _ = rustix::pipe::fcntl_setpipe_size(fd, PIPE_BYTES);
        fd.try_clone_to_owned().map(File::from)
    });
    let served = sandwire_transport::thread::run(move || server.serve_blocking(input?, output?));
    let stopped = async {
        stop.await;
        tokio::time::sleep(TIDYING).await;
    };
    tokio::select! {
        served = served => served??,
        () = stopped => {}
    }
    Ok(0)
}
