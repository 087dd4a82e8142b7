//! One rule, and the calls that it matches.

use sandwire_hooks_proto::{Class, Kind, Tool, Verdict};
use serde::Deserialize;
use serde::de::Error;

use super::call::Call;
use super::example::Example;
use super::fields::one_or_more;
use super::pairs::Pairs;
use super::paths::{PathPattern, Paths};
use super::pattern::{Glob, Regex, as_typed};
use super::runs::{CommandPattern, Match};
use crate::access::{Access, Use};
use crate::shell::{Arg, Command};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    #[serde(default = "tool_calls", deserialize_with = "one_or_more")]
    pub(super) on: Vec<Kind>,
    #[serde(default, deserialize_with = "one_or_more")]
    tool: Vec<Glob>,
    matches: Option<Regex>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub(super) runs: Vec<CommandPattern>,
    #[serde(default, deserialize_with = "one_or_more")]
    path: Vec<PathPattern>,
    pub(super) decision: Answer,
    pub(super) reason: Option<String>,
    #[serde(default)]
    pub(super) examples: Vec<Example>,
    #[serde(default)]
    pub(super) counterexamples: Vec<Example>,
    #[serde(skip)]
    pub(super) line: usize,
    /// The items of `runs` that start with `!`.
    #[serde(skip)]
    exceptions: Vec<CommandPattern>,
    /// The classes that `tool` matches.
    #[serde(skip)]
    classes: Vec<Class>,
}

pub(super) fn tool_calls() -> Vec<Kind> {
    vec![Kind::ToolPre]
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Answer {
    Allow,
    Ask,
    Deny,
}

impl From<Answer> for Verdict {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Allow => Self::Allow,
            Answer::Ask => Self::Ask,
            Answer::Deny => Self::Deny,
        }
    }
}

/// Why a rule holds.
pub(super) enum Cause {
    /// It has no `runs` and no `path`, or it allows.
    Conditions,
    /// What the call runs or names.
    Certain(String),
    Unreadable(sandwire_shell_syntax::Error),
    /// Why the line may match, and how to write it plainly.
    Doubt(String),
}

impl Rule {
    /// Finishes a rule that starts at `line`.
    pub(super) fn placed(mut self, line: usize) -> Result<Self, toml::de::Error> {
        if let Some(kind) = self.on.iter().find(|kind| !kind.is_gate()) {
            tracing::warn!(
                "the rule at line {line} has no effect on {kind}, which can only be observed"
            );
        }
        if !self.runs.is_empty() && !self.path.is_empty() {
            return Err(Error::custom("a rule takes `runs` or `path`, not both; write two rules"));
        }
        self.exceptions = self.runs.extract_if(.., |pattern| pattern.is_exception).collect();
        if self.runs.is_empty() && !self.exceptions.is_empty() {
            return Err(Error::custom(
                "`runs` has only exceptions; add the command that they are exceptions to",
            ));
        }
        for glob in &mut self.tool {
            *glob = Glob::new(as_typed(&glob.text).trim().to_lowercase());
        }
        let is_named = |class: &Class| self.tool.iter().any(|glob| glob.is_match((*class).into()));
        self.classes =
            <Class as strum::VariantArray>::VARIANTS.iter().copied().filter(is_named).collect();
        Ok(Self { line, ..self })
    }

    fn is_about_tool(&self, call: &Call) -> bool {
        let is_named = |class| {
            self.classes.contains(&class)
                || self
                    .tool
                    .iter()
                    .any(|glob| glob.may_match(&call.pairs) && glob.is_match(&call.lower_name))
        };
        self.tool.is_empty() || call.class.is_some_and(is_named)
    }

    /// A rule for the tools that write files also holds for the files that a shell line writes.
    fn is_about_use(&self, usage: Use) -> bool {
        self.classes.iter().any(|class| match class {
            Class::FileRead => usage != Use::Write,
            Class::FileWrite | Class::FileEdit => usage != Use::Read,
            _ => false,
        })
    }

    /// For a rule that denies or asks: any part of a call is enough.
    pub(super) fn objects(&self, call: &Call) -> Option<Cause> {
        if !self.on.contains(&call.event.kind) || !self.runs.is_empty() && !call.is_shell() {
            return None;
        }
        let is_about_tool = self.is_about_tool(call);
        let is_about_files =
            !self.path.is_empty() && call.is_shell() && self.is_about_use(Use::ReadAndWrite);
        let is_found = |regex: &Regex| {
            regex.may_match(&call.pairs)
                && call.subjects.iter().any(|it| regex.is_match(it).unwrap_or(true))
        };
        if !(is_about_tool || is_about_files) || !self.matches.as_ref().is_none_or(is_found) {
            return None;
        }
        let cause = match (self.runs.is_empty(), self.path.is_empty()) {
            (true, true) => return Some(Cause::Conditions),
            (false, _) => self.find_command(call),
            (_, false) => self.find_path(call, is_about_tool),
        };
        if matches!(cause, Some(Cause::Certain(_))) || !call.is_shell() {
            return cause;
        }
        let line = call.line();
        let hidden_script = || {
            let text = line.unknowns.show(line.hidden_script.as_ref()?);
            let source =
                if text == "…" { "a pipe or a redirection".into() } else { format!("`{text}`") };
            Some(Cause::Doubt(format!(
                "a shell would run a script from {source}, whose text cannot be seen; write its commands in the line"
            )))
        };
        line.error.map(Cause::Unreadable).or(cause).or_else(hidden_script)
    }

    fn find_command(&self, call: &Call) -> Option<Cause> {
        let line = call.line();
        let mut doubt = None;
        let mut is_excepted = false;
        for command in &line.commands {
            // An exception for `uv pip install` is also one for the `pip install` that it may be.
            is_excepted = is_excepted && command.origin.is_guess()
                || self
                    .exceptions
                    .iter()
                    .any(|it| it.matches(command, call.places()) == Match::Certain);
            if is_excepted {
                continue;
            }
            for pattern in self.runs.iter().filter(|pattern| pattern.may_match(command)) {
                match pattern.matches(command, call.places()) {
                    Match::Certain => {
                        return Some(Cause::Certain(format!("the line runs `{pattern}`")));
                    }
                    Match::Doubtful(word) => doubt = doubt.or(Some((word, pattern))),
                    Match::No => {}
                }
            }
        }
        let (word, pattern) = doubt?;
        Some(Cause::Doubt(format!(
            "`{}` comes from outside the line, so this may run `{pattern}`; write the word itself in its place",
            line.unknowns.show(word)
        )))
    }

    fn find_path(&self, call: &Call, is_about_tool: bool) -> Option<Cause> {
        let paths = Paths { patterns: &self.path, places: call.places() };
        let is_named = |access: &Access, pairs: &Pairs| {
            (is_about_tool || self.is_about_use(access.usage))
                && paths.is_named_by(access, pairs, call.disk)
        };
        let globbed =
            || call.globbed().iter().find(|it| is_named(it, &Pairs::of([it.path.as_bytes()])));
        let access =
            call.accesses().iter().find(|it| is_named(it, call.path_pairs())).or_else(globbed)?;
        let in_project =
            access.path.strip_prefix(&call.places().project).and_then(|it| it.strip_prefix('/'));
        let path = in_project.unwrap_or(&access.path);
        Some(Cause::Certain(if call.is_shell() {
            format!("the line names `{}`", call.line().unknowns.show(path))
        } else {
            format!("the call names `{path:.200}`")
        }))
    }

    /// For a rule that allows: whether all of a call meets its conditions, apart from `runs`.
    pub(super) fn admits(&self, call: &Call) -> bool {
        let is_found = |regex: &Regex| {
            !call.subjects.is_empty()
                && call.subjects.iter().all(|it| regex.is_match(it).unwrap_or(false))
        };
        // A path says nothing about what else a shell line does, or where a file is sent.
        let has_only_its_paths = || {
            let paths = Paths { patterns: &self.path, places: call.places() };
            !call.is_shell()
                && !call.event.tool.as_ref().is_some_and(Tool::sends_files)
                && !call.accesses().is_empty()
                && call
                    .accesses()
                    .iter()
                    .all(|access| paths.covers(&access.path, call.path_pairs()))
        };
        self.on.contains(&call.event.kind)
            && (self.runs.is_empty() || call.is_shell())
            && self.is_about_tool(call)
            && (self.path.is_empty() || has_only_its_paths())
            && self.matches.as_ref().is_none_or(is_found)
    }

    /// How many words of `command` the rule spells out, if it lists it.
    pub(super) fn lists(&self, command: &Command, call: &Call) -> Option<usize> {
        let is_excepted =
            || self.exceptions.iter().any(|it| it.matches(command, call.places()) != Match::No);
        self.runs
            .iter()
            .filter_map(|pattern| pattern.lists(command))
            .max()
            .filter(|_| !is_excepted())
    }

    /// How each condition holds, in words.
    pub(super) fn grounds(&self, call: &Call, cause: &Cause) -> Vec<String> {
        let mut grounds = Vec::new();
        if !self.tool.is_empty() && self.is_about_tool(call) {
            let globs: Vec<_> = self.tool.iter().map(|glob| glob.text.as_str()).collect();
            grounds.push(format!("the tool {} is {}", call.lower_name, globs.join(" or ")));
        }
        grounds.extend(self.matches.iter().map(|regex| format!("the text matches {}", regex.text)));
        match cause {
            Cause::Certain(cause) | Cause::Doubt(cause) => grounds.push(cause.clone()),
            Cause::Unreadable(error) => {
                grounds.push(format!("the line cannot be checked: {error}"))
            }
            Cause::Conditions if !self.runs.is_empty() => {
                let line = call.line();
                let listed =
                    line.commands.iter().find(|command| self.lists(command, call).is_some());
                grounds.extend(listed.map(|it| {
                    format!("it lists `{}`", line.unknowns.show(&Arg::join(&it.args, " ")))
                }));
            }
            Cause::Conditions if !self.path.is_empty() => {
                let globs: Vec<_> = self.path.iter().map(|pattern| pattern.text.as_str()).collect();
                grounds.push(format!("every path is in {}", globs.join(", ")));
            }
            Cause::Conditions => {}
        }
        if grounds.is_empty() {
            grounds.push(format!("the event is {}", call.event.kind));
        }
        grounds
    }
}
