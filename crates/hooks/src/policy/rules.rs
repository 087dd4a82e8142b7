//! The decision of all rules together.

use std::cmp::Reverse;

use sandwire_hooks_proto::{Decision, Event};
use serde::Deserialize;

use super::call::Call;
use super::disk::Disk;
use super::rule::{Answer, Cause, Rule};
use crate::shell::{Arg, Command, Extra, Origin, Runner};

/// What becomes of a line that only may match a rule that denies or asks.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum OnDoubt {
    #[default]
    Ask,
    /// The rule's own decision.
    Deny,
    Ignore,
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

pub(super) struct Rules {
    /// The strictest first.
    pub(super) rules: Vec<Rule>,
    runners: Vec<Runner>,
    doubt: OnDoubt,
    pub(super) folder: String,
}

struct Holding<'a> {
    rule: &'a Rule,
    answer: Answer,
    cause: Cause,
}

/// Why the rules that allow do not cover a shell line.
enum Gap<'a> {
    Unlisted(&'a Command),
    Extra(Extra),
    Unseen,
}

impl Rules {
    pub(super) fn new(
        mut rules: Vec<Rule>,
        runners: Vec<Runner>,
        doubt: OnDoubt,
        folder: String,
    ) -> Self {
        rules.sort_by_key(|rule| Reverse(rule.decision));
        Self { rules, runners, doubt, folder }
    }

    fn call<'a>(&'a self, event: &'a Event, disk: &'a Disk) -> Call<'a> {
        Call::new(event, &self.runners, &self.folder, disk)
    }

    pub(super) fn decide(&self, event: &Event, disk: &Disk) -> Decision {
        let call = self.call(event, disk);
        let mut best: Option<Holding> = None;
        for holding in self.holdings(&call) {
            let is_final = holding.answer == holding.rule.decision && !holding.is_doubt();
            if best.as_ref().is_none_or(|best| holding.weight() > best.weight()) {
                best = Some(holding);
            }
            // No later rule is stricter.
            if is_final {
                break;
            }
        }
        best.map(|holding| holding.decision()).unwrap_or_default()
    }

    /// The deciding one first.
    pub(super) fn findings(&self, event: &Event) -> Vec<Finding> {
        let disk = Disk::allowed();
        let call = self.call(event, &disk);
        let mut holdings: Vec<_> = self.holdings(&call).collect();
        holdings.sort_by_key(|holding| Reverse(holding.weight()));
        let finding = |holding: &Holding| Finding {
            line: holding.rule.line,
            decision: holding.decision(),
            grounds: holding.rule.grounds(&call, &holding.cause),
        };
        holdings.iter().map(finding).collect()
    }

    fn holdings<'a>(&'a self, call: &Call) -> impl Iterator<Item = Holding<'a>> {
        let mut is_covered = None;
        self.rules.iter().filter_map(move |rule| {
            if rule.decision == Answer::Allow {
                let lists_some =
                    || call.line().commands.iter().any(|it| rule.lists(it, call).is_some());
                let allows = rule.admits(call)
                    && (rule.runs.is_empty()
                        || lists_some()
                            && *is_covered.get_or_insert_with(|| self.gap(call).is_none()));
                return allows.then_some(Holding {
                    rule,
                    answer: Answer::Allow,
                    cause: Cause::Conditions,
                });
            }
            let cause = rule.objects(call)?;
            let answer = match (&cause, self.doubt) {
                (Cause::Doubt(_), OnDoubt::Ignore) => return None,
                (Cause::Doubt(_), OnDoubt::Ask) => Answer::Ask,
                _ => rule.decision,
            };
            Some(Holding { rule, answer, cause })
        })
    }

    /// The rules that allow by `runs`, and whose other conditions hold.
    fn lists<'a>(&'a self, call: &Call) -> Vec<&'a Rule> {
        let is_list = |rule: &&Rule| rule.decision == Answer::Allow && !rule.runs.is_empty();
        self.rules.iter().filter(is_list).filter(|rule| rule.admits(call)).collect()
    }

    /// Each command may be listed by another rule.
    fn gap<'a>(&self, call: &'a Call) -> Option<Gap<'a>> {
        let line = call.line();
        if line.error.is_some() || line.hidden_script.is_some() {
            return Some(Gap::Unseen);
        }
        let rules = self.lists(call);
        // How many words of each command a rule spells out. `uv run pytest` covers its `pytest`.
        let mut spelled: Vec<usize> = Vec::with_capacity(line.commands.len());
        for command in &line.commands {
            let by_parent = match command.origin {
                Origin::Words { parent, word } => spelled[parent].saturating_sub(word),
                Origin::Script { parent, word } => usize::from(spelled[parent] > word),
                _ => 0,
            };
            let count = rules
                .iter()
                .filter_map(|rule| rule.lists(command, call))
                .fold(by_parent, usize::max);
            if count == 0 && !command.is_harmless && !command.origin.is_guess() {
                return Some(Gap::Unlisted(command));
            }
            spelled.push(count);
        }
        line.extra.map(Gap::Extra)
    }

    pub(super) fn why_not_allowed(&self, event: &Event) -> Option<String> {
        let disk = Disk::allowed();
        let call = self.call(event, &disk);
        self.lists(&call).first()?;
        Some(match self.gap(&call)? {
            Gap::Unlisted(command) => {
                format!(
                    "no rule lists `{}`",
                    call.line().unknowns.show(&Arg::join(&command.args, " "))
                )
            }
            Gap::Extra(extra) => extra.to_string(),
            Gap::Unseen => "some of it cannot be checked".into(),
        })
    }
}

impl Holding<'_> {
    fn is_doubt(&self) -> bool {
        matches!(self.cause, Cause::Doubt(_))
    }

    /// Of two equal answers, a certain one has the better reason.
    fn weight(&self) -> (Answer, bool) {
        (self.answer, !self.is_doubt())
    }

    fn decision(&self) -> Decision {
        let rule = self.rule;
        let default = || {
            let verdict = sandwire_hooks_proto::Verdict::from(rule.decision);
            format!("the rule at line {} of the policy says {verdict}", rule.line)
        };
        let said = || rule.reason.clone().unwrap_or_else(default);
        let reason = match &self.cause {
            Cause::Certain(cause) if rule.reason.is_none() => format!("{cause}, and {}", default()),
            Cause::Conditions | Cause::Certain(_) => said(),
            Cause::Unreadable(error) => {
                format!(
                    "the command line cannot be checked: {error}; correct it or split it up (see line {} of the policy)",
                    rule.line
                )
            }
            Cause::Doubt(doubt) => format!("{doubt} (see line {} of the policy)", rule.line),
        };
        Decision { verdict: Some(self.answer.into()), reason, ..Decision::default() }
    }
}
