//! Files of `NAME=VALUE` lines.

/// No message shows a value, which may be a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Mistake {
    #[error("expected NAME=VALUE")]
    NoAssignment,
    #[error("a name may hold no space, quote or control character")]
    BadName,
    #[error("the value's quote is not closed")]
    OpenQuote,
    #[error(
        "text follows the value's closing quote; put the whole value in the other kind of quotes"
    )]
    AfterQuote,
    #[error("a backslash does not escape a quote; put the whole value in the other kind of quotes")]
    EscapedQuote,
    #[error("` #` could start a comment or belong to the value; quote the value")]
    Ambiguous,
}

/// The dotenv libraries expand `$NAME` from this machine's environment, which would corrupt
/// secrets and leak the host's into the sandbox.
pub(crate) fn parse(text: &str) -> Result<Vec<(String, String)>, (usize, Mistake)> {
    let mut variables = Vec::new();
    let mut lines = text.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        if !line.is_empty() && !line.starts_with('#') {
            let mut more = lines.by_ref().map(|(line, _)| line);
            variables.push(parse_entry(line, &mut more).map_err(|mistake| (number, mistake))?);
        }
    }
    Ok(variables)
}

/// A quoted value may go on over `more` lines.
fn parse_entry<'a>(
    line: &'a str,
    more: &mut impl Iterator<Item = &'a str>,
) -> Result<(String, String), Mistake> {
    let line = line.strip_prefix("export ").unwrap_or(line);
    let (name, value) = line.split_once('=').ok_or(Mistake::NoAssignment)?;
    let name = name.trim().to_owned();
    let mut rest = value.trim_start();
    if name.is_empty()
        || name.contains(|c: char| c.is_whitespace() || c.is_control() || "'\"".contains(c))
    {
        return Err(Mistake::BadName);
    }
    let Some(quote) = rest.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let ambiguous = value.contains(" #") || value.contains("\t#");
        return if ambiguous {
            Err(Mistake::Ambiguous)
        } else {
            Ok((name, rest.trim_end().into()))
        };
    };
    let mut value = String::new();
    rest = &rest[1..];
    loop {
        if let Some((last, after)) = rest.split_once(quote) {
            // A comment needs a space before it, or `"a"#b"` would lose its end.
            let is_comment = after.starts_with([' ', '\t']) && after.trim_start().starts_with('#');
            // Other readers take a quote after an odd number of backslashes for part of the value.
            let backslashes = last.len() - last.trim_end_matches('\\').len();
            let may_be_escaped = backslashes % 2 == 1 && (quote == '"' || after.contains(quote));
            return match after.trim_start() {
                _ if may_be_escaped => Err(Mistake::EscapedQuote),
                after if after.is_empty() || is_comment => Ok((name, value + last)),
                _ => Err(Mistake::AfterQuote),
            };
        }
        value.extend([rest, "\n"]);
        rest = more.next().ok_or(Mistake::OpenQuote)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_text() {
        let file =
            "# note\r\n\r\nexport A = $HOME `x` a=b \r\nB=' #\"' # note\nC=\"x\r\n\\n\"\nD=\nE=#1";
        let expected =
            [("A", "$HOME `x` a=b"), ("B", " #\""), ("C", "x\n\\n"), ("D", ""), ("E", "#1")];
        assert_eq!(parse(file).unwrap(), expected.map(|(k, v)| (k.to_owned(), v.to_owned())));
    }

    #[test]
    fn mistakes_name_their_line() {
        assert_eq!(parse("A=1\n\nB"), Err((3, Mistake::NoAssignment)));
        assert_eq!(parse("A B=1"), Err((1, Mistake::BadName)));
        assert_eq!(parse("A='1\nB=2"), Err((1, Mistake::OpenQuote)));
        assert_eq!(parse("A='it''s'"), Err((1, Mistake::AfterQuote)));
        assert_eq!(parse(r##"A="a"#b""##), Err((1, Mistake::AfterQuote)));
        for escaped in [r##"A="pa\"#ss""##, r#"A="pa\" #ss""#, r"A='pa\' #ss'", "A=\"a\\\"\n#b\""] {
            assert_eq!(parse(escaped), Err((1, Mistake::EscapedQuote)), "{escaped}");
        }
        assert_eq!(parse(r"A='C:\'").unwrap()[0].1, r"C:\");
        assert_eq!(parse("A=1 # one"), Err((1, Mistake::Ambiguous)));
    }
}
