//! A session's shells, jobs and log. Nothing here knows of requests or connections.
//!
//! ```text
//! Session ─▶ Worker ─▶ Shell
//!    │         │
//!    └──▶ Job ◀┘ ─▶ ShellSlot ─▶ Terminal ─▶ JobOutput ─▶ Recorder ─▶ Log
//! ```
//!
//! The [`Session`] admits jobs. Each [`ShellSlot`] has a worker, a task that owns its shell and runs
//! one job after the other. Whatever changes is in a `watch` channel, so that others can wait for it.

mod departures;
mod execution;
mod filters;
mod job;
mod job_table;
mod leftovers;
mod mode;
mod output;
mod pipes;
mod processes;
mod queries;
mod recorder;
mod records;
mod reports;
mod screen;
mod scrollback;
mod session;
mod shell;
mod slot;
mod stdin;
mod supervisor;
mod terminal;
mod termination;
mod usage;
mod worker;

pub(super) use self::departures::Departures;
pub(super) use self::job::{Job, JobRequest, Persistence, Role, Wiring};
pub(super) use self::job_table::Serial;
pub(super) use self::mode::Denied;
pub(super) use self::output::JobOutput;
pub(super) use self::recorder::Recorder;
pub(super) use self::screen::{DEFAULT_SIZE, rows};
pub(super) use self::session::{Refusal, Session};
pub(super) use self::shell::StartupFiles;
pub(super) use self::slot::ShellSlot;
pub(super) use self::stdin::InputError;
pub(super) use self::termination::Termination;
