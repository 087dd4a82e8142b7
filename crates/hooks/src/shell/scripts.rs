//! Scripts that a command runs: from an argument, from its input, or from a file that the line wrote.

use super::arguments::{self, Role};
use super::command::{Arg, Origin};
use super::launch::Launch;
use super::scope::SEPARATOR;
use super::usage::lists;
use super::walk::{Context, Walked, Walker};
use crate::access::resolve;

impl Walker<'_> {
    /// Walks a script that a command runs in its own directory.
    pub(super) fn inner_script(&mut self, text: &str, origin: Origin, context: Context) -> Walked {
        self.subshell(|walker| {
            walker.scope.set("PWD", vec![context.directory.into()]);
            walker.script_from(text, origin, context.input)
        })
    }

    pub(super) fn script_from(
        &mut self,
        text: &str,
        origin: Origin,
        input: Option<&str>,
    ) -> Walked {
        let is_powershell = match origin {
            Origin::Script { parent, .. } => {
                lists("pwsh powershell", &self.line.commands[parent].name)
            }
            _ => false,
        };
        // A wrong guess may have taken any text for a script.
        if origin.is_guess() && sandwire_shell_syntax::parse(text).is_err() {
            return self.spend(text.len());
        }
        let outer = std::mem::replace(&mut self.origin, origin);
        let walked = if is_powershell { self.powershell(text) } else { self.script(text, input) };
        self.origin = outer;
        walked
    }

    pub(super) fn shell(&mut self, launch: &Launch) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        let Some(word) = reading.started else { return self.input_script(launch) };
        let has_flag = |name| {
            let is_it =
                |token: &arguments::Token| token.role == Role::Flag && token.text(args) == name;
            reading.tokens.iter().take_while(|token| token.word < word).any(is_it)
        };
        let origin = launch.script_origin(word);
        if has_flag("n") {
            // It only checks the syntax.
            Ok(())
        } else if has_flag("c") {
            let arguments = args.get(word + 2..).unwrap_or_default();
            self.scope
                .set("0", args.get(word + 1).map(|arg| arg.text.clone()).into_iter().collect());
            self.scope.set("@", vec![Arg::join(arguments, SEPARATOR)]);
            self.inner_script(&args[word].text, origin, context)
        } else if has_flag("s") {
            self.scope.set("@", vec![Arg::join(&args[word..], SEPARATOR)]);
            self.input_script(launch)
        } else {
            self.script_file(&args[word].text, &args[word + 1..], origin, context)
        }
    }

    pub(super) fn input_script(&mut self, launch: &Launch) -> Walked {
        let Some(script) = launch.context.input else { return Ok(()) };
        let context = Context { input: None, ..launch.context };
        self.inner_script(script, launch.script_origin(launch.args.len()), context)
    }

    pub(super) fn script_file(
        &mut self,
        name: &str,
        args: &[Arg],
        origin: Origin,
        context: Context,
    ) -> Walked {
        let Some(script) = self.known_script(name, context) else { return Ok(()) };
        self.scope.set("@", vec![Arg::join(args, SEPARATOR)]);
        self.inner_script(&script, origin, Context { input: None, ..context })
    }

    /// The text of a shell script that is the command's input, or that the line has written.
    pub(super) fn known_script(&self, name: &str, context: Context) -> Option<String> {
        if lists("/dev/stdin /dev/fd/0 /proc/self/fd/0", name) {
            return context.input.map(str::to_owned);
        }
        if self.files.is_empty() {
            return None;
        }
        let script = self.files.get(&resolve(context.directory, name))?;
        let interpreter = script.strip_prefix("#!").and_then(|rest| rest.lines().next());
        let is_shell = |line: &str| line.split_whitespace().any(|word| word.ends_with("sh"));
        interpreter.is_none_or(is_shell).then(|| script.clone())
    }
}
