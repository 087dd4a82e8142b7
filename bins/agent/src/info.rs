use sandwire_transport::Printable;

use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        match sandwire_exec::info(self.target.connector()?.agent().await?).await? {
            hello if self.json => sandwire_cli::print_json(&hello.unwrap_or_default())?,
            None => sandwire_cli::print("a plain agent, with no extension")?,
            Some(hello) => {
                let build = Printable(hello.build);
                let capabilities = Printable(hello.capabilities.0.join(" "));
                sandwire_cli::print(format_args!(
                    "sandwire-agent {build}, extension version {}\ncapabilities: {capabilities}",
                    hello.version
                ))?;
            }
        }
        Ok(0)
    }
}
