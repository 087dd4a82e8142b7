use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{OsStringValueParser, TypedValueParser};

/// The flags that set a command's environment.
#[derive(Debug, Clone, clap::Args)]
pub struct EnvArgs {
    /// Set a variable; wins over --env-file
    #[arg(long, short, value_name = "K=V", value_parser = OsStringValueParser::new().try_map(assignment))]
    env: Vec<(OsString, OsString)>,

    /// Set the variables of a file of K=V lines; nothing in it is expanded
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
}

/// No message shows a value, which may be a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
enum Mistake {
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
    #[error("` #` could start a comment or belong to the value; quote the value")]
    Ambiguous,
}

impl EnvArgs {
    /// The same as [`variables`](Self::variables), for places that take only UTF-8.
    pub fn text_variables(self) -> anyhow::Result<BTreeMap<String, String>> {
        let as_text = |(name, value): (OsString, OsString)| {
            let text =
                name.to_str().zip(value.to_str()).map(|(name, value)| (name.into(), value.into()));
            text.with_context(|| format!("the variable {} is not UTF-8", name.display()))
        };
        self.variables()?.into_iter().map(as_text).collect()
    }

    /// The variables, later ones winning.
    pub fn variables(self) -> anyhow::Result<BTreeMap<OsString, OsString>> {
        let mut variables = BTreeMap::new();
        for path in &self.env_file {
            let text = crate::read_text(path)?;
            let parsed = parse_file(&text).map_err(|(line, mistake)| {
                anyhow::Error::new(mistake).context(format!("line {line}"))
            });
            let parsed = parsed.with_context(|| path.display().to_string())?;
            variables.extend(parsed.into_iter().map(|(name, value)| (name.into(), value.into())));
        }
        variables.extend(self.env);
        Ok(variables)
    }
}

fn assignment(text: OsString) -> Result<(OsString, OsString), Mistake> {
    let at = text
        .as_bytes()
        .iter()
        .position(|&byte| byte == b'=')
        .filter(|&at| at > 0)
        .ok_or(Mistake::NoAssignment)?;
    Ok((
        OsStr::from_bytes(&text.as_bytes()[..at]).into(),
        OsStr::from_bytes(&text.as_bytes()[at + 1..]).into(),
    ))
}

/// The dotenv libraries expand `$NAME` from this machine's environment, which would corrupt
/// secrets and leak the host's into the sandbox.
fn parse_file(text: &str) -> Result<Vec<(String, String)>, (usize, Mistake)> {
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
    let (name, mut rest) = (name.trim().to_owned(), value.trim_start());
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
            let after = after.trim_start();
            let clean = after.is_empty() || after.starts_with('#');
            return if clean { Ok((name, value + last)) } else { Err(Mistake::AfterQuote) };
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
        assert_eq!(parse_file(file).unwrap(), expected.map(|(k, v)| (k.to_owned(), v.to_owned())));
    }

    #[test]
    fn mistakes_name_their_line() {
        assert_eq!(parse_file("A=1\n\nB"), Err((3, Mistake::NoAssignment)));
        assert_eq!(parse_file("A B=1"), Err((1, Mistake::BadName)));
        assert_eq!(parse_file("A='1\nB=2"), Err((1, Mistake::OpenQuote)));
        assert_eq!(parse_file("A='it''s'"), Err((1, Mistake::AfterQuote)));
        assert_eq!(parse_file("A=1 # one"), Err((1, Mistake::Ambiguous)));
    }
}
