//! Notes a command, and follows it into the commands and scripts that it starts.

use std::borrow::Cow;

use super::arguments::{self, Reading, Role, Value, ends_command};
use super::command::{Arg, Command, Origin, program_name};
use super::text::assignment;
use super::unknown::{OUTPUT, has_unknown};
use super::usage::Starts;
use super::walk::{Context, ITEM_FUEL, Walked, Walker};
use crate::access::resolve;

/// How many unknown options of one command are each tried with and without a value.
const MAX_READINGS: usize = 16;

/// A command that is being followed.
pub(super) struct Launch<'a> {
    /// Its place in the line's commands.
    index: usize,
    origin: &'a Origin,
    pub(super) args: &'a [Arg],
    pub(super) reading: &'a Reading<'a>,
    pub(super) context: Context<'a>,
}

impl Launch<'_> {
    pub(super) fn words_origin(&self, word: usize) -> Origin {
        match self.reading.usage.starts {
            _ if self.origin.is_guess() => self.origin.clone(),
            Starts::Perhaps => Origin::Guess,
            _ => Origin::Words { parent: self.index, word },
        }
    }

    pub(super) fn script_origin(&self, word: usize) -> Origin {
        if self.origin.is_guess() {
            self.origin.clone()
        } else {
            Origin::Script { parent: self.index, word }
        }
    }
}

impl Walker<'_> {
    pub(super) fn run(&mut self, args: Vec<Arg>, origin: Origin, context: Context) -> Walked {
        let name = program_name(&args[0].text).to_owned();
        let reading = arguments::read(&name, &args, self.runners, 0);
        self.spend(ITEM_FUEL + 8 * reading.tokens.len())?;
        // Its place comes before what it starts. Its words go in once they are no longer borrowed.
        let index = self.line.commands.len();
        let command = Command::new(Vec::new(), name, origin.clone(), Vec::new(), &reading.usage);
        self.line.commands.push(command);
        let launch = Launch { index, origin: &origin, args: &args, reading: &reading, context };
        let followed = self.deeper(|walker| walker.follow(&launch));
        let starts_others = self.line.commands.len() > index + 1;
        let command = &mut self.line.commands[index];
        command.is_harmless = args[0].text == command.name
            && reading.usage.is_harmless
            && (starts_others || reading.usage.starts == Starts::Nothing)
            && reading.own_tokens().all(|token| token.role != Role::Value(Value::Output));
        command.has_plain_name = !args[0].is_pattern && !has_unknown(&command.name);
        command.args = args;
        command.tokens = reading.tokens;
        followed
    }

    fn follow(&mut self, launch: &Launch) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        if let Some(function) = self.function(&args[0].text) {
            return self.call(function, Some(&args[1..]), context.input);
        }
        let mut directory = Cow::Borrowed(context.directory);
        for token in reading.own_tokens().filter(|it| it.role == Role::Value(Value::Directory)) {
            self.spend(directory.len())?;
            directory = resolve(&directory, token.text(args)).into();
        }
        let launch = &Launch { context: Context { directory: &directory, ..context }, ..*launch };
        if !launch.origin.is_guess() {
            self.name_files(launch, context.directory)?;
            if self.builtin(launch)? {
                return Ok(());
            }
        }
        let commands = self.line.commands.len();
        self.subshell(|walker| walker.start_all(launch))?;
        if self.line.commands.len() == commands || !reading.usage.is_harmless {
            self.output.extend([OUTPUT, '\n']);
        }
        Ok(())
    }

    fn start_all(&mut self, launch: &Launch) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        if has_unknown(&reading.key) {
            return self.after_unknown(launch);
        }
        if args[0].text.contains('/') {
            self.script_file(&args[0].text, &args[1..], launch.script_origin(0), context)?;
        }
        if reading.key == "git" || reading.key.starts_with("git ") {
            self.git_settings(launch)?;
        }
        self.start(launch)?;
        let name = reading.key.split(' ').next().unwrap_or_default();
        let mut has_next = reading.has_next;
        for assumed_values in 1..=MAX_READINGS {
            if !has_next {
                break;
            }
            let reading = &arguments::read(name, args, self.runners, assumed_values);
            self.spend(reading.tokens.len())?;
            has_next = reading.has_next;
            if reading.started.is_some() && reading.started != launch.reading.started {
                let origin = if launch.origin.is_guess() { launch.origin } else { &Origin::Guess };
                self.start(&Launch { origin, reading, ..*launch })?;
            }
        }
        Ok(())
    }

    /// Follows one reading of a command.
    fn start(&mut self, launch: &Launch) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        let mut started = reading.started;
        for token in reading.own_tokens() {
            match token.role {
                Role::Value(Value::Script) => {
                    let mut script = token.text(args).to_owned();
                    // `env -S` puts the words of its text before its other arguments.
                    if reading.key == "env" {
                        script = format!("env {script} {}", Arg::quote(&args[token.word + 1..]));
                        started = None;
                    }
                    self.inner_script(&script, launch.script_origin(token.word), context)?;
                }
                Role::Value(Value::Command) => {
                    let rest = token.word + 1..args.len();
                    let end =
                        rest.clone().find(|word| ends_command(args, *word)).unwrap_or(rest.end);
                    let mut words = vec![Arg::plain(token.text(args))];
                    words.extend_from_slice(&args[rest.start..end]);
                    let found = self.line.unknowns.add("{}");
                    let words = Arg::replace(&words, "{}", &found);
                    self.inner_command(words, launch.words_origin(token.word), context)?;
                    started = started.filter(|word| *word != token.word);
                }
                Role::Flag if reading.key == "find" && token.text(args) == "delete" => {
                    let words = vec![Arg::plain("rm"), Arg::plain(self.line.unknowns.add("{}"))];
                    self.inner_command(words, launch.words_origin(token.word), context)?;
                }
                _ => {}
            }
        }
        match (reading.usage.starts, started) {
            (Starts::Shell, _) => self.shell(launch),
            (Starts::Script, None) if reading.key == "ssh" => self.input_script(launch),
            (Starts::Nothing, _) | (_, None) => Ok(()),
            (Starts::Command, Some(word)) if reading.key == "xargs" => self.xargs(launch, word),
            (Starts::Command, Some(word)) if reading.key == "parallel" => {
                self.parallel(launch, word)
            }
            (Starts::Perhaps, Some(word)) if has_unknown(program_name(&args[word].text)) => Ok(()),
            (Starts::Command | Starts::CommandAfterDashes | Starts::Perhaps, Some(word)) => {
                self.inner_command(args[word..].to_vec(), launch.words_origin(word), context)
            }
            (Starts::Script, Some(word)) => {
                let script = Arg::join(&args[word..], " ");
                self.inner_script(&script, launch.script_origin(word), context)
            }
            (Starts::Scripts, Some(first)) => {
                let operands = reading.tokens.iter().filter(|token| {
                    token.word >= first
                        && matches!(token.role, Role::Operand | Role::OperandOrValue)
                });
                for token in operands {
                    self.inner_script(token.text(args), launch.script_origin(token.word), context)?;
                }
                Ok(())
            }
        }
    }

    pub(super) fn inner_command(
        &mut self,
        mut args: Vec<Arg>,
        origin: Origin,
        context: Context,
    ) -> Walked {
        for arg in &args {
            self.spend_on_word(&arg.text)?;
        }
        let is_assignment =
            |arg: &&Arg| assignment(&arg.text).is_some_and(|(_, value)| !value.starts_with('='));
        let assignments = args.iter().take_while(is_assignment).count();
        let extra = self.line.extra;
        for arg in args.drain(..assignments) {
            self.assign(&arg.text)?;
        }
        if origin.is_guess() {
            self.line.extra = extra;
        }
        if args.is_empty() { Ok(()) } else { self.run(args, origin, context) }
    }
}
