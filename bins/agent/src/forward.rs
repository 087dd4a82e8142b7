use futures::future::select_all;
use sandwire_connect::Forwarding;
use sandwire_transport::Endpoint;

use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Each a port on the loopback or a socket's path; FROM listens, and port 0 picks a free one
    #[arg(required = true, value_name = "FROM:TO", value_parser = route)]
    routes: Vec<Route>,

    /// Listen in the sandbox, and connect on this machine
    #[arg(long, short = 'R')]
    reverse: bool,

    #[command(flatten)]
    target: Target,
}

#[derive(Clone)]
struct Route {
    from: Endpoint,
    to: Endpoint,
}

fn route(text: &str) -> anyhow::Result<Route> {
    let (from, to) = text.split_once(':').unwrap_or((text, text));
    let route = Route { from: from.parse()?, to: to.parse()? };
    anyhow::ensure!(route.to != Endpoint::Port(0), "nothing can listen on port 0");
    Ok(route)
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        sandwire_cli::raise_descriptor_limit();
        let connector = self.target.connector()?;
        let stop = sandwire_cli::stop_signal()?;
        let serve = async {
            let mut failures = Vec::new();
            for Route { from, to } in &self.routes {
                let forwarding = if self.reverse {
                    Forwarding::reverse(&connector, from, to).await?
                } else {
                    Forwarding::inward(&connector, from, to).await?
                };
                match forwarding.endpoint() {
                    Endpoint::Port(port) => sandwire_cli::print(format_args!("127.0.0.1:{port}"))?,
                    socket => sandwire_cli::print(socket)?,
                }
                failures.push(Box::pin(forwarding.failed()));
            }
            let (error, ..) = select_all(failures).await;
            Err(error.into())
        };
        tokio::select! {
            failed = serve => failed,
            () = stop => Ok(0),
        }
    }
}
