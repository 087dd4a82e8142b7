use sandwire_session::Source;

use crate::output::{Form, exit_code, print};
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Wait {
    /// The session, live or not
    session: String,

    /// What `run --background` printed; the latest job by default
    id: Option<String>,

    /// Print no output
    #[arg(long, short)]
    quiet: bool,

    #[command(flatten)]
    target: Target,
}

impl Wait {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let (form, offset) =
            if self.quiet { (Form::Nothing, u64::MAX) } else { (Form::for_command(), 0) };
        let source = Source::Job { id: self.id };
        let mut follower = self.target.client()?.follow(&self.session, source, offset);
        let printed = print(&mut follower, form).await?;
        Ok(exit_code(follower.end(), printed))
    }
}
