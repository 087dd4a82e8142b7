//! Checking each rule against its examples.

use std::fmt;

use sandwire_hooks_proto::Verdict;

use super::example::Example;
use super::rule::Answer;
use super::rules::Rules;

/// What became of one example.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Trial {
    /// Where its rule stands in the file.
    pub line: usize,
    /// The call.
    pub example: String,
    /// What is wrong, if anything.
    pub mismatch: Option<Mismatch>,
}

/// How an example fails.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mismatch {
    /// Its rule does not match it.
    NotMatched,
    /// Its rule allows by `runs`, and does not cover it for this reason.
    NotAllowed(String),
    /// It gets another decision than its rule's.
    OtherDecision {
        /// That decision.
        verdict: Verdict,
        /// The rule that gives it.
        line: usize,
    },
    /// It is a counterexample, and its rule matches it.
    Matched,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotMatched => write!(formatter, "the rule does not match this example"),
            Self::NotAllowed(why) => {
                write!(formatter, "this example is not allowed, because {why}")
            }
            Self::OtherDecision { verdict, line } => {
                write!(formatter, "this example gets {verdict}, by line {line}")
            }
            Self::Matched => write!(formatter, "the rule matches this counterexample"),
        }
    }
}

/// Tries every example in `project`, in the order of the file.
pub(super) fn try_all(rules: &Rules, project: &str) -> Vec<Trial> {
    let mut trials = Vec::new();
    for rule in &rules.rules {
        let event = |example: &Example| {
            let mut event = example.event(rule.on[0]);
            event.project = project.into();
            event
        };
        let findings = |example: &Example| rules.findings(&event(example));
        for example in &rule.examples {
            let findings = findings(example);
            let mismatch = match findings.first().map(|first| (first.decision.verdict, first.line))
            {
                _ if findings.iter().all(|finding| finding.line != rule.line) => {
                    let why = rules
                        .why_not_allowed(&event(example))
                        .filter(|_| rule.decision == Answer::Allow);
                    Some(why.map_or(Mismatch::NotMatched, Mismatch::NotAllowed))
                }
                Some((Some(verdict), line)) if verdict != rule.decision.into() => {
                    Some(Mismatch::OtherDecision { verdict, line })
                }
                _ => None,
            };
            trials.push(Trial { line: rule.line, example: example.to_string(), mismatch });
        }
        for example in &rule.counterexamples {
            let is_matched = findings(example).iter().any(|finding| finding.line == rule.line);
            let mismatch = is_matched.then_some(Mismatch::Matched);
            trials.push(Trial { line: rule.line, example: example.to_string(), mismatch });
        }
    }
    trials.sort_by_key(|trial| trial.line);
    trials
}
