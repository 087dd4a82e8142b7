//! What a `runs` condition looks for in one command.

use std::collections::BTreeSet;
use std::fmt;

use sandwire_shell_syntax::Word;
use serde::Deserialize;

/// The first words of a command, such as `git push`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Prefix {
    words: Vec<String>,
    /// The program's, without its directory.
    name: String,
}

impl TryFrom<String> for Prefix {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        shlex::split(&text)
            .filter(|words| !words.is_empty())
            .map(|words| Self { name: base_name(&words[0]).into(), words })
            .ok_or("expected the first words of a command")
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.words.join(" "))
    }
}

impl Prefix {
    /// Whether `words` begin with it, to the letter.
    pub(super) fn starts(&self, words: &[Word]) -> bool {
        words.iter().take(self.words.len()).map(|word| &word.text).eq(&self.words)
    }

    /// What expands could become any words at all.
    pub(super) fn any_may_start(prefixes: &[Self], words: &[Word]) -> bool {
        let Some((program, arguments)) = words.split_first() else { return false };
        let name = base_name(&program.text);
        let may_start = |prefix: &Self| {
            may_be(program, name, &prefix.name) && may_follow(arguments, &prefix.words[1..])
        };
        program.expands && name.contains(['$', '`', '{', '}', ')', '\\'])
            || prefixes.iter().any(may_start)
    }
}

pub(super) fn base_name(path: &str) -> &str {
    &path[path.bytes().rposition(|byte| byte == b'/').map_or(0, |slash| slash + 1)..]
}

fn may_be(word: &Word, text: &str, wanted: &str) -> bool {
    // The matcher knows no classes or groups, and can take ages over braces.
    let is_intricate = || text.contains(['{', '(']) || text.contains("[:");
    text == wanted || word.globs && (is_intricate() || fast_glob::glob_match(text, wanted))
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
