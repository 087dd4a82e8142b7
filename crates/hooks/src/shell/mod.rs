//! What a shell line would run and which files it names, as far as its text can tell.
//!
//! [`Line::read`] walks the parsed line as a shell would, without running anything. It follows
//! variables, `cd`, functions and the programs that start other programs. Where the line can go
//! more than one way, it notes all of them.

mod arguments;
mod builtins;
mod command;
mod expand;
mod files;
mod launch;
mod powershell;
mod programs;
mod scope;
mod scripts;
mod simple;
mod special;
pub(crate) mod text;
mod unknown;
mod usage;
mod walk;

use sandwire_hooks_proto::Language;
use sandwire_shell_syntax::Error;

pub(crate) use self::arguments::Role;
pub(crate) use self::command::{Arg, Command, Origin};
pub(crate) use self::unknown::{Unknowns, has_unknown};
pub(crate) use self::usage::Runner;
use self::walk::Walker;
use crate::access::{Access, Places};

/// The outcome of reading a line.
#[derive(Default)]
pub(crate) struct Line {
    /// A command comes after the one that starts it.
    pub(crate) commands: Vec<Command>,
    pub(crate) accesses: Vec<Access>,
    pub(crate) unknowns: Unknowns,
    /// An unknown text that a shell would run as a script.
    pub(crate) hidden_script: Option<String>,
    /// Why some of the line was not read.
    pub(crate) error: Option<Error>,
    pub(crate) extra: Option<Extra>,
}

/// Something that a line does besides running commands, which no `allow` rule can list.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub(crate) enum Extra {
    #[error("it sets a variable, which can change what a program does")]
    Assignment,
    #[error("it redirects to or from a file, or has an option that writes one")]
    Redirection,
    #[error("it gives a program a setting that can make it run another")]
    Setting,
    #[error("it has PowerShell blocks or expressions")]
    PowerShell,
}

impl Line {
    pub(crate) fn read(
        texts: &[String],
        stdin: Option<&str>,
        language: Language,
        places: &Places,
        runners: &[Runner],
    ) -> Self {
        let bytes = texts.iter().map(String::len).sum::<usize>() + stdin.map_or(0, str::len);
        let mut walker = Walker::new(places, runners, bytes);
        let walked = texts.iter().try_for_each(|text| match language {
            Language::PowerShell => walker.powershell(text),
            _ => walker.script(text, stdin),
        });
        let error = walked.and_then(|()| walker.uncalled_functions()).err();
        Self { error, ..walker.line }
    }
}
