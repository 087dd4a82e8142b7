//! Most lines are literal words between operators. Splitting those is far quicker than the full parser.

use crate::{Script, SimpleCommand, Word};

const KEYWORDS: [&str; 17] = [
    "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if", "in",
    "select", "then", "time", "until", "while",
];

/// None unless `text` is such a line.
pub(crate) fn script(text: &str) -> Option<Script> {
    let (mut script, mut words) = (Script { statements: 1, ..Script::default() }, Vec::new());
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(' ');
        let operator =
            ["&&", "||", "|", ";"].into_iter().find(|operator| rest.starts_with(operator));
        if operator.is_some() || rest.is_empty() {
            let program: &Word = words.first()?;
            if program.text.contains('=') || KEYWORDS.contains(&&*program.text) {
                return None;
            }
            script.commands.push(SimpleCommand {
                words: std::mem::take(&mut words),
                ..SimpleCommand::default()
            });
            let Some(operator) = operator else { return Some(script) };
            script.statements += usize::from(operator == ";");
            rest = &rest[operator.len()..];
        } else if let Some(after) =
            rest.strip_prefix("2>&1").filter(|after| after.is_empty() || after.starts_with(' '))
        {
            rest = after;
        } else {
            words.push(word(&mut rest)?);
        }
    }
}

fn word(rest: &mut &str) -> Option<Word> {
    let (mut word, whole) = (Word::default(), *rest);
    let is_literal =
        |letter: char| letter.is_ascii_alphanumeric() || "_-./,:=+@%~".contains(letter);
    loop {
        let (literal, after) =
            rest.split_at(rest.find(|letter| !is_literal(letter)).unwrap_or(rest.len()));
        word.text += literal;
        *rest = after;
        match after.chars().next() {
            Some(quote @ ('\'' | '"')) => {
                let (quoted, after) = after[1..].split_once(quote)?;
                if quote == '"' && quoted.contains(['$', '`', '\\']) {
                    return None;
                }
                word.text += quoted;
                *rest = after;
            }
            None | Some(' ' | '&' | '|' | ';') if rest.len() < whole.len() => return Some(word),
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_agrees_with_the_full_parser(text in r#"ls( ?([a2=~,.:+@-]{1,3}|if|time|&&|&|\||;|2>&1|'[a $\\"]{0,2}'|"[a '*!]{0,2}"|[$*#"])){0,6}"#) {
            if let Some(script) = super::script(&text) {
                prop_assert_eq!(Ok(script), crate::walk::script(&text));
            }
        }
    }

    #[test]
    fn it_takes_an_everyday_line() {
        let line = r#"cd ~/a && git commit -m "it's" 2>&1 | grep 'a b'; ls"#;
        assert_eq!(super::script(line), Some(crate::walk::script(line).unwrap()));
    }
}
