//! The commands that change the shell itself, and those whose output can be foreseen.

use super::Extra;
use super::command::Arg;
use super::launch::Launch;
use super::scope::SEPARATOR;
use super::text::{assignment, printf, unescape};
use super::unknown::OUTPUT;
use super::usage::lists;
use super::walk::{Walked, Walker};
use crate::access::resolve;

/// Programs, with the subcommands that print a script to set up a tool, for `eval` or `source`.
const SETUP_COMMANDS: &[(&str, &str)] = &[
    ("brew", "shellenv"),
    ("conda", "shell.bash shell.posix"),
    ("devbox", "shellenv"),
    ("direnv", "export hook"),
    ("fnm", "env"),
    ("go", "env"),
    ("goenv", "init"),
    ("kubectl", "completion"),
    ("mamba", "shell"),
    ("micromamba", "shell"),
    ("minikube", "docker-env"),
    ("mise", "activate env"),
    ("nix", "print-dev-env"),
    ("nodenv", "init"),
    ("opam", "env"),
    ("pixi", "shell-hook"),
    ("poetry", "env"),
    ("pyenv", "init virtualenv-init"),
    ("rbenv", "init"),
];

impl Walker<'_> {
    /// Does what the command would, and returns true, if it is one of those.
    pub(super) fn builtin(&mut self, launch: &Launch) -> Walked<bool> {
        Ok(self.change_shell(launch)? || self.print(launch)?)
    }

    /// Takes `NAME=value` or `NAME+=value`. After any other form the variable is unknown.
    pub(super) fn assign(&mut self, text: &str) -> Walked {
        self.line.extra = Some(Extra::Assignment);
        if let Some((name, value)) = assignment(text) {
            self.scope.set(name, vec![value.into()]);
            return Ok(());
        }
        let (name, rest) = text.split_at(text.find(['+', '[']).unwrap_or(text.len()));
        let mut values = Vec::new();
        if let Some(added) = rest.strip_prefix("+=") {
            // Whether it is an array is not kept, and words are added to both kinds.
            let separator = if added.starts_with(' ') { "" } else { SEPARATOR };
            for value in self.scope.get(name) {
                values.push([value, separator, added].concat());
                values.push([value, added].concat());
            }
            values.dedup();
        }
        self.spend(values.iter().map(String::len).sum())?;
        self.scope.set(name, values);
        Ok(())
    }

    fn change_shell(&mut self, launch: &Launch) -> Walked<bool> {
        let Launch { args, reading, context, .. } = *launch;
        let mut operands = reading.operands().map(|token| token.text(args));
        match reading.key.as_str() {
            "cd" | "pushd" => {
                let target = match operands.next() {
                    None => self.scope.get("HOME").to_vec(),
                    Some("-") => self.scope.get("OLDPWD").to_vec(),
                    Some(path) => vec![resolve(context.directory, path)],
                };
                self.spend(target.iter().map(String::len).sum())?;
                if reading.key == "pushd" {
                    self.directories.push(vec![context.directory.into()]);
                }
                self.scope.set("OLDPWD", vec![context.directory.into()]);
                self.scope.set("PWD", target);
            }
            "popd" => {
                let target = self.directories.pop().unwrap_or_default();
                self.scope.set("PWD", target);
            }
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                for operand in operands.filter(|operand| operand.contains('=')) {
                    self.assign(operand)?;
                }
            }
            "unset" => {
                for name in operands {
                    self.scope.set(name, vec![String::new()]);
                }
            }
            "read" => {
                let names: Vec<_> = operands.collect();
                let input = context.input.filter(|text| names.len() == 1 && !text.contains(OUTPUT));
                self.spend(input.map_or(0, str::len) * 8)?;
                for name in names {
                    let lines = input.unwrap_or_default().lines();
                    self.scope.set(name, lines.map(str::to_owned).collect());
                }
            }
            "set" if args.get(1).is_some_and(|arg| arg.text == "--") => {
                self.scope.set("@", vec![Arg::join(&args[2..], SEPARATOR)]);
            }
            "shift" => {
                let count = operands.next().and_then(|count| count.parse().ok()).unwrap_or(1);
                let shifted = |value: &String| {
                    value.split(SEPARATOR).skip(count).collect::<Vec<_>>().join(SEPARATOR)
                };
                let values: Vec<_> = self.scope.get("@").iter().map(shifted).collect();
                self.spend(values.iter().map(String::len).sum())?;
                self.scope.set("@", values);
            }
            "eval" => {
                let skipped = 1 + usize::from(args.get(1).is_some_and(|arg| arg.text == "--"));
                let script = Arg::join(&args[skipped..], " ");
                self.script_from(&script, launch.script_origin(skipped), context.input)?;
            }
            "source" | "." => {
                if let Some(script) = operands.next().and_then(|it| self.known_script(it, context))
                {
                    self.script_from(&script, launch.script_origin(1), None)?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn print(&mut self, launch: &Launch) -> Walked<bool> {
        let Launch { args, reading, context, .. } = *launch;
        let mut operands = reading.operands().map(|token| token.text(args));
        let has_options = reading.operands().count() + 1 < args.len();
        let printed = match reading.key.as_str() {
            "echo" => echo(&args[1..]),
            "printf" => return self.printf(&args[1..]).map(|()| true),
            "true" | "false" | ":" | "test" | "[" | "set" => String::new(),
            "pwd" => format!("{}\n", context.directory),
            "which" => operands.flat_map(|name| [name, "\n"]).collect(),
            "command" if reading.has_flag(args, "v V") => {
                reading.started.map(|word| args[word].text.clone()).unwrap_or_default()
            }
            "realpath" => resolve(context.directory, operands.next().unwrap_or_default()),
            "git rev-parse" if reading.has_flag(args, "show-toplevel") => {
                self.places.project.clone()
            }
            "cat" if !has_options => {
                let mut printed = String::new();
                for name in operands.chain((args.len() == 1).then_some("-")) {
                    match (name, context.input) {
                        ("-", Some(input)) => printed += input,
                        _ if self.files.is_empty() => printed.push(OUTPUT),
                        _ => printed += &self.contents(&resolve(context.directory, name))?,
                    }
                    self.spend(context.input.map_or(0, str::len))?;
                }
                printed
            }
            "tee" => {
                let input = context.input.map_or_else(|| OUTPUT.into(), str::to_owned);
                for name in operands {
                    self.spend(input.len())?;
                    *self.files.entry(resolve(context.directory, name)).or_default() += &input;
                }
                input
            }
            name if prints_setup(name, args) => String::new(),
            _ => return Ok(false),
        };
        self.spend(printed.len())?;
        self.output += &printed;
        Ok(true)
    }

    fn printf(&mut self, args: &[Arg]) -> Walked {
        let (variable, args) = match args {
            [flag, name, rest @ ..] if flag.text == "-v" => (Some(&name.text), rest),
            [dashes, rest @ ..] if dashes.text == "--" => (None, rest),
            _ => (None, args),
        };
        let mut texts = args.iter().map(|arg| arg.text.as_str());
        let format = texts.next().unwrap_or_default();
        let mut printed = String::new();
        loop {
            let left = texts.len();
            self.spend(format.len())?;
            printed += &printf(format, &mut texts);
            if texts.len() == 0 || texts.len() == left {
                break;
            }
        }
        match variable {
            Some(name) => self.assign(&format!("{name}={printed}"))?,
            None => self.output += &printed,
        }
        Ok(())
    }
}

fn echo(args: &[Arg]) -> String {
    let is_option = |arg: &&Arg| {
        arg.text.strip_prefix('-').is_some_and(|flags| {
            !flags.is_empty() && flags.trim_matches(['n', 'e', 'E']).is_empty()
        })
    };
    let (options, words) = args.split_at(args.iter().take_while(is_option).count());
    let has_flag = |letter| options.iter().any(|option| option.text.contains(letter));
    let text = Arg::join(words, " ");
    let text = if has_flag('e') { unescape(&text) } else { text };
    if has_flag('n') { text } else { text + "\n" }
}

fn prints_setup(key: &str, args: &[Arg]) -> bool {
    let name = key.split(' ').next().unwrap_or_default();
    match args[1..].iter().find(|arg| !arg.text.starts_with('-')) {
        None => name == "ssh-agent",
        Some(subcommand) => SETUP_COMMANDS
            .iter()
            .any(|(program, list)| *program == name && lists(list, &subcommand.text)),
    }
}
