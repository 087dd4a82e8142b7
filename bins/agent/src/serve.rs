use std::time::Duration;

use futures::FutureExt;
use futures::future::try_join_all;
use sandwire_exec::Server;
use sandwire_machine::Machine;
use sandwire_transport::{ListenAddress, ListenError, Listener, stdio};

/// Early in boot the vsock driver may not be loaded yet.
const VSOCK_ATTEMPTS: u32 = 120;
const VSOCK_PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to listen: unix:PATH, vsock:PORT or stdio
    #[arg(long, value_name = "ADDR", num_args = 1.., required_unless_present = "port")]
    listen: Vec<ListenAddress>,

    /// Short for --listen vsock:PORT
    #[arg(long)]
    port: Option<u32>,

    /// How long a new connection may stay silent
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = sandwire_cli::duration)]
    first_frame_timeout: Duration,
}

impl Args {
    pub(crate) async fn run(mut self) -> anyhow::Result<u8> {
        self.listen.extend(self.port.map(ListenAddress::Vsock));
        let stop = sandwire_cli::stop_signal()?.shared();
        sandwire_process::reap_orphans()?;
        sandwire_process::raise_descriptor_limit()?;
        sandwire_process::oom::protect();
        let server = Server::new().first_frame_timeout(self.first_frame_timeout);

        if self.listen == [ListenAddress::Stdio] {
            // Away from the client's terminal, where a command that opened it would be stopped.
            _ = rustix::process::setsid();
            server.serve_once_until(stdio::stream()?, stop).await;
            return Ok(0);
        }

        sandwire_process::adopt_orphans()?;
        let server = server.machine(Machine::this());
        let serve = async |address| {
            tokio::select! {
                biased;
                listener = bind(address) => server.clone().serve(listener?, stop.clone()).await,
                () = stop.clone() => {}
            }
            Ok::<_, ListenError>(())
        };
        try_join_all(self.listen.iter().map(serve)).await?;
        Ok(0)
    }
}

async fn bind(address: &ListenAddress) -> Result<Listener, ListenError> {
    let mut attempts_left =
        if matches!(address, ListenAddress::Vsock(_)) { VSOCK_ATTEMPTS } else { 0 };
    loop {
        match Listener::bind(address) {
            Err(error) if attempts_left > 0 => tracing::warn!("{error}; trying again"),
            Err(error) => return Err(error),
            Ok(listener) => {
                tracing::info!("listening on {address}");
                return Ok(listener);
            }
        }
        attempts_left -= 1;
        tokio::time::sleep(VSOCK_PAUSE).await;
    }
}
