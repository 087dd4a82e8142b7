use sandwire_exec::Reseed;

use crate::target::Target;

/// Twice what the kernel's generator holds.
const ENTROPY_BYTES: usize = 64;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also replace /etc/machine-id
    #[arg(long)]
    machine_id: bool,

    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let mut entropy = vec![0; ENTROPY_BYTES];
        getrandom::fill(&mut entropy)?;
        let request = Reseed { entropy: entropy.into(), regen_machine_id: self.machine_id };
        sandwire_exec::reseed(self.target.connector()?.agent().await?, request).await?;
        Ok(0)
    }
}
