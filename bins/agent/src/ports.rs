use std::time::Duration;

use sandwire_exec::ListeningSocket;

use crate::NAME;
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Wait until something listens on this TCP port, and list only that
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    wait: Option<u16>,

    /// Stop waiting after this long, and exit with 124
    #[arg(long, value_name = "DURATION", requires = "wait", value_parser = sandwire_cli::duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let agent = self.target.connector()?.agent().await?;
        let sockets = match self.wait {
            None => sandwire_exec::ports(agent).await?,
            Some(port) => match sandwire_exec::wait_for_port(agent, port, self.timeout).await? {
                Some(sockets) => sockets,
                None => {
                    sandwire_cli::warn(
                        NAME,
                        format_args!("timed out: nothing listens on port {port}"),
                    );
                    return Ok(sandwire_exec::ExitStatus::TimedOut.process_code());
                }
            },
        };
        if self.json {
            sandwire_cli::print_json(&sockets)?;
        } else {
            let heading = ["PROTOCOL", "PORT", "PID", "PROGRAM", "ADDRESS"].map(String::from);
            let rows: Vec<_> = [heading].into_iter().chain(sockets.into_iter().map(row)).collect();
            sandwire_cli::print_table(&rows)?;
        }
        Ok(0)
    }
}

fn row(socket: ListeningSocket) -> [String; 5] {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    [
        socket.protocol.to_string(),
        or_dash(socket.port.map(|port| port.to_string())),
        or_dash(socket.pid.map(|pid| pid.to_string())),
        or_dash(socket.program),
        socket.address,
    ]
}
