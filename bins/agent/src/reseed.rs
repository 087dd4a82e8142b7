use sandwire_exec::Reseed;

use crate::target::Target;

/// Twice what the kernel's generator holds.
const ENTROPY_BYTES: usize = 64;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also replace /etc/machine-id
    #[arg(long)]
    machine_id: bool,

    /// Also set its clock to this machine's
    #[arg(long)]
    set_clock: bool,

    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let mut entropy = vec![0; ENTROPY_BYTES];
        getrandom::fill(&mut entropy)?;
        let agent = self.target.connector()?.agent().await?;
        // Only now, since the machine may have taken long to answer.
        let now = std::time::SystemTime::UNIX_EPOCH.elapsed()?.as_micros().try_into()?;
        let request = Reseed {
            entropy: entropy.into(),
            regen_machine_id: self.machine_id,
            clock_us: self.set_clock.then_some(now),
            ..Default::default()
        };
        sandwire_exec::reseed(agent, request).await?;
        Ok(0)
    }
}
