//! Printing what a session has printed.

use std::io::IsTerminal;

use sandwire_cli::code;
use sandwire_session::{Follower, LineEnds, Piece, Source};
use sandwire_transport::stdio;
use tokio::io::AsyncWriteExt;

use crate::NAME;
use crate::target::Target;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Raw,
    /// With `\n` for the terminal's `\r\n`.
    Lines,
    Nothing,
}

impl Form {
    pub(crate) fn for_stdout() -> Self {
        if std::io::stdout().is_terminal() { Self::Raw } else { Self::Lines }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Printed {
    Whole,
    Part,
}

pub(crate) async fn print(follower: &mut Follower, form: Form) -> anyhow::Result<Printed> {
    let (mut stdout, mut ends, mut printed) =
        (stdio::stdout()?, LineEnds::default(), Printed::Whole);
    while let Some(piece) = follower.next().await? {
        match (piece, form) {
            (_, Form::Nothing) => {}
            (Piece::Data(data), Form::Raw) => stdout.write_all(&data).await?,
            (Piece::Data(data), Form::Lines) => stdout.write_all(&ends.convert(&data)).await?,
            (Piece::Gone(bytes), _) => {
                sandwire_cli::warn(
                    NAME,
                    format_args!(
                        "{bytes} bytes of output are gone: they were past the limits of what is kept"
                    ),
                );
                printed = Printed::Part;
            }
            (Piece::Truncated, _) => {
                sandwire_cli::warn(NAME, "the daemon has left out some output");
                printed = Printed::Part;
            }
        }
        stdout.flush().await?;
    }
    stdout.write_all(ends.finish()).await?;
    stdout.flush().await?;
    Ok(printed)
}

#[derive(clap::Args)]
pub(crate) struct Logs {
    /// The session, live or not
    session: String,

    /// Go on printing until the session ends
    #[arg(long, short)]
    follow: bool,

    /// Skip this many bytes; add what you have read to go on from there
    #[arg(long, value_name = "OFFSET", default_value_t = 0)]
    from: u64,

    /// Print LF for the terminal's CRLF; bytes then no longer count as offsets
    #[arg(long)]
    lf: bool,

    #[command(flatten)]
    target: Target,
}

impl Logs {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        let open = if self.follow {
            sandwire_session::Client::follow
        } else {
            sandwire_session::Client::read
        };
        let mut follower = open(&self.target.client()?, &self.session, Source::Log, self.from);
        let printed = print(&mut follower, if self.lf { Form::Lines } else { Form::Raw }).await?;
        Ok(if printed == Printed::Whole { 0 } else { code::FAILED })
    }
}
