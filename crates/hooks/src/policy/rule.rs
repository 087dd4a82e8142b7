//! Rules, and the events that they match.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use path_clean::PathClean;
use sandwire_hooks_proto::{Class, Decision, Event, Kind, Verdict};
use serde::Deserialize;
use serde::de::Error;

use super::file::some;
use super::pattern::{Glob, Regex};
use super::prefix::Prefix;
use super::runs::Line;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    #[serde(default = "tool_calls", deserialize_with = "some")]
    on: Vec<Kind>,
    #[serde(default, deserialize_with = "some")]
    tool: Vec<Glob>,
    matches: Option<Regex>,
    #[serde(default, deserialize_with = "some")]
    runs: Vec<Prefix>,
    #[serde(default, deserialize_with = "some")]
    path: Vec<Glob>,
    decision: Answer,
    reason: Option<String>,
    #[serde(skip)]
    line: usize,
}

pub(super) fn tool_calls() -> Vec<Kind> {
    vec![Kind::ToolPre]
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Allow,
    Ask,
    Deny,
}

/// A rule that matches.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Finding {
    /// Where it stands in the file.
    pub line: usize,
    /// What it says.
    pub decision: Decision,
    /// How each of its conditions holds, in words.
    pub grounds: Vec<String>,
}

/// The strictest first.
pub(super) struct Rules(Vec<Rule>);

impl Rules {
    pub(super) fn new(mut rules: Vec<Rule>) -> Self {
        rules.sort_by_key(|rule| Reverse(rule.decision));
        Self(rules)
    }

    pub(super) fn decide(&self, event: &Event) -> Decision {
        let call = Call::new(event);
        self.0
            .iter()
            .find(|rule| rule.holds(&call))
            .map(|rule| rule.decision(&call))
            .unwrap_or_default()
    }

    pub(super) fn findings(&self, event: &Event) -> Vec<Finding> {
        let call = Call::new(event);
        let finding = |rule: &Rule| Finding {
            line: rule.line,
            decision: rule.decision(&call),
            grounds: rule.grounds(&call),
        };
        self.0.iter().filter(|rule| rule.holds(&call)).map(finding).collect()
    }
}

/// An event, taken apart once for all rules, and only as far as they ask.
struct Call<'a> {
    event: &'a Event,
    class: Option<Class>,
    lower_name: String,
    subjects: Vec<String>,
    line: OnceCell<Line>,
    /// Each path's spellings: in full, from the working directory, and from the home directory.
    paths: OnceCell<Vec<Vec<String>>>,
}

impl<'a> Call<'a> {
    fn new(event: &'a Event) -> Self {
        let tool = event.tool.as_ref();
        let lower_name = tool.map(|tool| tool.name.to_lowercase()).unwrap_or_default();
        Self {
            event,
            class: tool.map(|tool| tool.class),
            lower_name,
            subjects: event.subjects(),
            line: OnceCell::new(),
            paths: OnceCell::new(),
        }
    }

    fn line(&self) -> &Line {
        self.line.get_or_init(|| Line::parse(&self.subjects))
    }

    fn paths(&self) -> &[Vec<String>] {
        self.paths.get_or_init(|| {
            let (cwd, home) = (
                Path::new(&self.event.session.cwd).clean(),
                std::env::home_dir().unwrap_or_default(),
            );
            let spellings = |path: &String| {
                let full = Path::new(path)
                    .strip_prefix("~")
                    .map_or_else(|_| cwd.join(path), |rest| home.join(rest))
                    .clean();
                let near = full.strip_prefix(&cwd).ok().map(PathBuf::from);
                let own = full.strip_prefix(&home).ok().map(|rest| Path::new("~").join(rest));
                [Some(full), near, own]
                    .iter()
                    .flatten()
                    .map(|path| path.to_string_lossy().into_owned())
                    .collect()
            };
            self.subjects.iter().map(spellings).collect()
        })
    }
}

impl Rule {
    pub(super) fn placed(mut self, line: usize) -> Result<Self, toml::de::Error> {
        if let Some(kind) = self.on.iter().find(|kind| !kind.is_gate()) {
            tracing::warn!(
                "the rule at line {line} has no effect on {kind}, which can only be observed"
            );
        }
        if !self.runs.is_empty() && !self.path.is_empty() {
            return Err(Error::custom(
                "`runs` is for shells and `path` for file tools, so this rule could never match",
            ));
        }
        self.tool.iter_mut().for_each(|glob| *glob = Glob::new(glob.text.to_lowercase()));
        for glob in &mut self.path {
            *glob = Glob::new(glob.text.trim_start_matches("./").to_owned());
        }
        Ok(Self { line, ..self })
    }

    /// To deny or ask, any part of a call is enough, and so is a doubt. To allow, all of it must match.
    fn holds(&self, call: &Call) -> bool {
        let allows = self.decision == Answer::Allow;
        fn enough<T>(all: bool, items: &[T], test: impl Fn(&T) -> bool) -> bool {
            if all { !items.is_empty() && items.iter().all(test) } else { items.iter().any(test) }
        }
        let is_tool = |class: Class| {
            self.tool
                .iter()
                .any(|glob| glob.is_match(class.into()) || glob.is_match(&call.lower_name))
        };
        let is_path = |spellings: &Vec<String>| {
            spellings.iter().any(|path| self.path.iter().any(|glob| glob.is_match(path)))
        };
        let is_run = || {
            if allows { call.line().runs_only(&self.runs) } else { call.line().may_run(&self.runs) }
        };
        self.on.contains(&call.event.kind)
            && (self.runs.is_empty() || call.class == Some(Class::Shell))
            && (self.path.is_empty() || call.class.is_some_and(Class::takes_paths))
            && (self.tool.is_empty() || call.class.is_some_and(is_tool))
            && (self.path.is_empty() || enough(allows, call.paths(), is_path))
            && self.matches.as_ref().is_none_or(|regex| {
                enough(allows, &call.subjects, |subject| regex.is_match(subject).unwrap_or(!allows))
            })
            && (self.runs.is_empty() || is_run())
    }

    fn decision(&self, call: &Call) -> Decision {
        let verdict = match self.decision {
            Answer::Allow => Verdict::Allow,
            Answer::Ask => Verdict::Ask,
            Answer::Deny => Verdict::Deny,
        };
        let mut reason = self.reason.clone().unwrap_or_else(|| {
            format!("the rule at line {} of the policy says {verdict}", self.line)
        });
        if !self.runs.is_empty()
            && let Some(doubt) = call.line().doubt
        {
            reason += &format!(" (the command line cannot be checked: {doubt})");
        }
        Decision { verdict: Some(verdict), reason, ..Decision::default() }
    }

    fn grounds(&self, call: &Call) -> Vec<String> {
        let globs =
            |globs: &[Glob]| globs.iter().map(|glob| &*glob.text).collect::<Vec<_>>().join(" or ");
        let mut grounds = vec![format!("the event is {}", call.event.kind)];
        if !self.tool.is_empty() {
            grounds.push(format!("the tool {} is {}", call.lower_name, globs(&self.tool)));
        }
        grounds
            .extend(self.matches.iter().map(|regex| format!("the subject matches {}", regex.text)));
        if !self.path.is_empty() {
            let paths: Vec<_> = call.paths().iter().map(|spellings| &*spellings[0]).collect();
            grounds.push(format!("{} is {}", paths.join(" or "), globs(&self.path)));
        }
        let run =
            self.runs.iter().filter(|prefix| call.line().may_run(std::slice::from_ref(prefix)));
        grounds.extend(run.map(|prefix| format!("the line may run {prefix}")));
        grounds
    }
}
