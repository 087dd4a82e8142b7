//! What a `runs` condition looks for in one command.

use std::collections::BTreeSet;
use std::fmt;

use sandwire_shell_syntax::Word;
use serde::Deserialize;

/// The first words of a command, such as `git push`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Prefix(Vec<String>);

impl TryFrom<String> for Prefix {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        shlex::split(&text)
            .filter(|words| !words.is_empty())
            .map(Self)
            .ok_or("expected the first words of a command")
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.join(" "))
    }
}

impl Prefix {
    /// Whether `words` begin with it, to the letter.
    pub(super) fn starts(&self, words: &[Word]) -> bool {
        words.iter().take(self.0.len()).map(|word| &word.text).eq(&self.0)
    }

    /// What expands could become any words at all.
    pub(super) fn may_start(&self, words: &[Word]) -> bool {
        let Some((program, arguments)) = words.split_first() else { return false };
        let name = base_name(&program.text);
        program.expands && name.contains(['$', '`', '{', '}', ')'])
            || may_be(program, name, base_name(&self.0[0])) && may_follow(arguments, &self.0[1..])
    }
}

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn may_be(word: &Word, text: &str, wanted: &str) -> bool {
    text == wanted || word.globs && fast_glob::glob_match(text, wanted)
}

/// Options may stand in between, as in `git -C elsewhere push`.
fn may_follow(words: &[Word], wanted: &[String]) -> bool {
    // Each way to read the words so far: how many wanted ones it has met, and whether the next may
    // be an option's value. One pass serves them all, where trying each in turn would take ages.
    let mut readings = BTreeSet::from([(0, false)]);
    for word in words {
        let is_option = word.text.starts_with('-');
        for (met, follows_option) in std::mem::take(&mut readings) {
            if met == wanted.len() || word.expands && !follows_option {
                return true;
            }
            if may_be(word, &word.text, &wanted[met]) {
                readings.insert((met + 1, false));
            }
            if is_option || follows_option {
                readings.insert((met, is_option && !word.text.contains('=')));
            }
        }
    }
    readings.iter().any(|(met, _)| *met == wanted.len())
}
