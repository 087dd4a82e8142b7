use anyhow::{Context, bail};
use sandwire_transport::unix::Bound;

use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The socket to make, which clients name as agent:unix:PATH
    #[arg(long, value_name = "unix:PATH")]
    listen: String,

    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let Some(path) = self.listen.strip_prefix("unix:").filter(|path| !path.is_empty()) else {
            bail!("--listen expects unix:PATH");
        };
        sandwire_cli::raise_descriptor_limit();
        let connector = self.target.connect_args().without_holder().connector()?;
        // So that a wrong address fails now, and the socket appears only once the link is up.
        sandwire_exec::info(connector.agent().await?).await?;
        let stop = sandwire_cli::stop_signal()?;
        let socket = Bound::new(path.as_ref())
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        tracing::info!("listening on {}", self.listen);
        tokio::select! {
            never = sandwire_connect::share(connector, socket) => never,
            () = stop => Ok(0),
        }
    }
}
