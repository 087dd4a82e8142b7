//! `sandwire-mcp`: a shell and files in any sandbox, as tools for a coding agent.

mod approval;
mod arguments;
mod error;
mod host;
mod memory;
mod place;
mod policy;
mod schema;
mod server;
mod session_name;
mod tools;
mod workspace;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use sandwire::Address;
use sandwire::hooks::Gate;
use sandwire::transport::stdio;
use sandwire_cli::ConnectArgs;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use crate::server::Server;
use crate::session_name::SessionName;
use crate::workspace::Workspace;

const NAME: &str = env!("CARGO_BIN_NAME");

/// Gives a coding agent a shell and files in a sandbox, as an MCP server on stdio
#[derive(Parser)]
#[command(name = NAME, version)]
struct Cli {
    /// Put every call through the rules and the audit log of this policy file
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// The session that has the shell [default: one for this directory, and another for each
    /// further server that runs in it]
    #[arg(long, value_name = "NAME")]
    session: Option<String>,

    /// The project's root in the sandbox [default: the home directory; for `local`, this directory]
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,

    /// For how long a call tries to get a lost link back
    #[arg(long, value_name = "DURATION", default_value = "45s", value_parser = sandwire_cli::duration)]
    reconnect: Duration,

    #[command(flatten)]
    connection: ConnectArgs,
}

fn main() {
    let cli: Cli = sandwire_cli::parse();
    sandwire_cli::run(NAME, LevelFilter::ERROR, cli.serve())
}

impl Cli {
    async fn serve(self) -> anyhow::Result<u8> {
        let server = self.server()?;
        let input_ended = CancellationToken::new();
        let input = InspectReader::new(stdio::stdin()?, {
            let input_ended = input_ended.clone();
            move |read| {
                if read.is_empty() {
                    input_ended.cancel();
                }
            }
        });
        let serve = async {
            rmcp::serve_server(server, (input, stdio::stdout()?)).await?.waiting().await?;
            Ok(0)
        };
        // rmcp would go on to cancel the open calls, and that would stop their commands.
        input_ended.run_until_cancelled(serve).await.unwrap_or(Ok(0))
    }

    fn server(self) -> anyhow::Result<Server> {
        let connection = self.connection.without_holder().with_local_servers_beside();
        let connector = connection.connector()?.reconnect(self.reconnect);
        let address = connector.address().clone();
        let mut project = self.cwd.unwrap_or(".".into());
        if address == Address::Local && !project.starts_with('~') {
            let absolute = std::path::absolute(&project).context("cannot find this directory")?;
            project = absolute.to_str().context("this directory's name is not UTF-8")?.into();
        }
        let session = match self.session {
            Some(name) => SessionName::given(name)?,
            None => SessionName::for_project(&address, &project),
        };
        let gate = self.policy.as_deref().map(Gate::open).transpose()?;
        if let Some(gate) = &gate {
            gate.open_audit().context("cannot open the audit log")?;
        }
        Ok(Server::new(Workspace::new(connector, session, project), gate))
    }
}
