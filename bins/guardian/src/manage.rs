//! The commands that make one call and print its answer.

use std::time::Duration;

use sandwire_cli::{print, print_json};
use sandwire_session::proto::SessionInfo;
use sandwire_session::{FaultySession, Survey};
use sandwire_transport::Printable;

use crate::target::Target;

#[derive(clap::Subcommand)]
pub(crate) enum Manage {
    /// Print what a session's terminal shows now
    Screen {
        /// The session
        session: String,
        /// Print the rows as a JSON array
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// List the live sessions, and those whose guardians are stalled or have left orphans
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// End idle sessions, print their names, and drop expired output
    Prune {
        /// Take those idle for this long, instead of the daemon's limits
        #[arg(long, value_name = "DURATION", value_parser = sandwire_cli::duration)]
        idle: Option<Duration>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        target: Target,
    },
    /// End the control process; sessions live on
    Shutdown {
        /// Kill every session first
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        target: Target,
    },
}

impl Manage {
    pub(crate) async fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Screen { session, json, target } => {
                let text = target.client()?.view(&session, None).await?.text;
                if json {
                    print_json(&Vec::from_iter(text.lines()))?;
                } else {
                    for row in text.lines() {
                        print(Printable(row))?;
                    }
                }
            }
            Self::List { json, target } => {
                let survey = target.client()?.survey().await?;
                if json { print_json(&as_json(&survey)?)? } else { print_table(&survey)? }
            }
            Self::Prune { idle, json, target } => {
                let pruned = target.client()?.prune(idle).await?;
                if json {
                    print_json(&pruned)?;
                } else {
                    for name in &pruned.removed_thread_ids {
                        print(Printable(name))?;
                    }
                }
            }
            Self::Shutdown { all, target } => {
                let client = target.client()?;
                if all {
                    let Survey { sessions, faulty, .. } = client.survey().await?;
                    let live = sessions.iter().map(|session| &session.thread_id);
                    for name in live.chain(faulty.iter().map(|session| &session.thread_id)) {
                        client.kill(name).await?;
                    }
                }
                client.shutdown().await?;
            }
        }
        Ok(0)
    }
}

/// A faulty session has the fields of any other, and `fault` besides.
fn as_json(survey: &Survey) -> serde_json::Result<Vec<serde_json::Value>> {
    let mut sessions =
        survey.sessions.iter().map(serde_json::to_value).collect::<Result<Vec<_>, _>>()?;
    for FaultySession { thread_id, fault } in &survey.faulty {
        let info = SessionInfo { thread_id: thread_id.clone(), ..SessionInfo::default() };
        let mut session = serde_json::to_value(info)?;
        session["fault"] = fault.to_string().into();
        sessions.push(session);
    }
    Ok(sessions)
}

fn print_table(survey: &Survey) -> std::io::Result<()> {
    let row = |session: &SessionInfo| {
        let jobs = session.background_command_ids.join(",");
        let state = if session.running {
            "running"
        } else if session.shell_pid.is_some() {
            "idle"
        } else {
            "no-shell"
        };
        [session.thread_id.as_str(), state, if jobs.is_empty() { "-" } else { &jobs }, &session.cwd]
            .map(String::from)
    };
    let faulty_row = |session: &FaultySession| {
        [&session.thread_id, &session.fault.to_string(), "-", "-"].map(String::from)
    };
    let mut rows = vec![["SESSION", "STATE", "BACKGROUND", "DIRECTORY"].map(String::from)];
    rows.extend(survey.sessions.iter().map(row));
    rows.extend(survey.faulty.iter().map(faulty_row));
    sandwire_cli::print_table(&rows)
}
