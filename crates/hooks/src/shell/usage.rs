//! What is known about how a program reads its arguments.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::programs::PROGRAMS;

/// One program or subcommand. Its lists of options are names without dashes, with spaces between.
#[derive(Clone, Copy)]
pub(super) struct Usage<'a> {
    pub(super) style: Style,
    pub(super) operands: Operands,
    pub(super) writes: Writes,
    pub(super) starts: Starts,
    /// How many operands stand before what it starts.
    pub(super) skips: usize,
    /// Whether it only changes how what it starts is run, so that `allow` need not list it.
    pub(super) is_harmless: bool,
    /// Options whose value is not a file.
    pub(super) texts: &'a str,
    /// Options whose value may be a file that it reads.
    pub(super) files: &'a str,
    /// Options whose value is a file that it writes.
    pub(super) outputs: &'a str,
    /// Options whose value is the directory that it works in.
    pub(super) directories: &'a str,
    /// Options whose value picks files by name.
    pub(super) filters: &'a str,
    /// Options whose value is a shell script.
    pub(super) scripts: &'a str,
    /// Options that are followed by a command.
    pub(super) commands: &'a str,
    /// Options whose value is a setting that can name a program.
    pub(super) settings: &'a str,
    /// Options among `texts` that take up to this many more words.
    pub(super) longer: (&'a str, usize),
    /// Options that take no value, and change only how much it prints or which variant runs.
    pub(super) switches: &'a str,
    /// Groups of flags or subcommands that mean the same, such as `r=R=recursive`.
    pub(super) synonyms: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// `-abc` is three flags, and a subcommand also takes the program's options.
    Bundles,
    /// The same, but the program's own options end at the subcommand.
    OptionsFirst,
    /// `-abc` is one flag.
    SingleDash,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operands {
    /// Files, though the first may be a subcommand.
    Unknown,
    Files,
    /// The first is a pattern or a program's text, unless one of these options gives that.
    TextThenFiles(&'static str),
    /// Names of other things. Only one with a dot or a slash is taken for a file.
    Names,
    Text,
}

/// Which of its operands a program changes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writes {
    None,
    All,
    Last,
    /// All, with one of these flags.
    With(&'static str),
}

/// What a program's operands make it run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Starts {
    Nothing,
    Command,
    /// The command after `--`.
    CommandAfterDashes,
    /// A command, or something of its own by that name.
    Perhaps,
    /// They are joined into one script.
    Script,
    /// Each is a script.
    Scripts,
    /// It is a shell, which runs its `-c` text, a file or its input.
    Shell,
}

/// What is assumed of a program that is not in the table.
pub(super) const UNKNOWN: Usage = Usage {
    style: Style::Bundles,
    operands: Operands::Unknown,
    writes: Writes::None,
    starts: Starts::Nothing,
    skips: 0,
    is_harmless: false,
    texts: "",
    files: "",
    outputs: "",
    directories: "",
    filters: "",
    scripts: "",
    commands: "",
    settings: "",
    longer: ("", 0),
    switches: "",
    synonyms: "",
};

/// A program that starts others, which a policy adds to the table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Runner {
    #[serde(deserialize_with = "words")]
    command: String,
    #[serde(default)]
    operands: usize,
    #[serde(default, deserialize_with = "option_names")]
    options: String,
    #[serde(default)]
    script: bool,
    #[serde(default)]
    harmless: bool,
}

fn words<'de, D: serde::Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    let mut words: Vec<_> = text.split_whitespace().collect();
    if words.is_empty() || words.iter().any(|word| word.starts_with('-')) {
        let expected = "expected a program, perhaps with subcommands, and no options";
        return Err(serde::de::Error::custom(expected));
    }
    words[0] = super::command::program_name(words[0]);
    Ok(words.join(" "))
}

fn option_names<'de, D: serde::Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let options = Vec::<String>::deserialize(input)?;
    Ok(options.iter().map(|option| option.trim_start_matches('-')).collect::<Vec<_>>().join(" "))
}

impl Runner {
    fn usage(&self) -> Usage<'_> {
        Usage {
            operands: Operands::Names,
            starts: if self.script { Starts::Script } else { Starts::Command },
            skips: self.operands,
            is_harmless: self.harmless,
            files: &self.options,
            ..UNKNOWN
        }
    }
}

/// The usage of `words`: a program's name, perhaps with subcommands.
pub(super) fn find<'a>(words: &str, runners: &'a [Runner]) -> Option<Usage<'a>> {
    static BY_NAME: LazyLock<HashMap<&str, &Usage>> = LazyLock::new(|| {
        let mut by_name = HashMap::with_capacity(3 * PROGRAMS.len());
        for (names, usage) in PROGRAMS {
            by_name.extend(names.split(',').map(|name| (name.trim_ascii(), usage)));
        }
        by_name
    });
    if let Some(runner) = runners.iter().find(|runner| runner.command == words) {
        return Some(runner.usage());
    }
    let leads_to = |runner: &Runner| {
        runner.command.strip_prefix(words).is_some_and(|rest| rest.starts_with(' '))
    };
    match BY_NAME.get(words) {
        Some(usage) => Some(**usage),
        None => runners.iter().any(leads_to).then_some(UNKNOWN),
    }
}

/// Whether a list with spaces between its items has `name`.
pub(super) fn lists(list: &str, name: &str) -> bool {
    !name.is_empty() && list.as_bytes().split(|byte| *byte == b' ').any(|it| it == name.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_stands_once_and_can_be_reached() {
        let names: Vec<_> =
            PROGRAMS.iter().flat_map(|(names, _)| names.split(',')).map(str::trim).collect();
        for name in &names {
            assert_eq!(names.iter().filter(|other| *other == name).count(), 1, "{name}");
            if let Some((parent, _)) = name.rsplit_once(' ') {
                assert!(names.contains(&parent), "{name}");
            }
        }
    }
}
