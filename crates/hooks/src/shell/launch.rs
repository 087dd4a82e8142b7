//! Notes a command, and follows it into the commands and scripts that it starts.

use std::borrow::Cow;

use super::Extra;
use super::arguments::{self, Reading, Role, Value, ends_command};
use super::command::{Arg, Command, Origin, program_name};
use super::scope::SEPARATOR;
use super::text::{assignment, quote};
use super::unknown::{OUTPUT, has_unknown};
use super::usage::{Starts, lists};
use super::walk::{Context, ITEM_FUEL, Walked, Walker};
use crate::access::resolve;

/// How many unknown options of one command are each tried with and without a value.
const MAX_READINGS: usize = 16;

/// Git's settings that cannot name a program, by how they start.
const PLAIN_GIT_SETTINGS: &str = "color. user. advice. init.defaultbranch commit.gpgsign= \
    core.quotepath= core.autocrlf= safe.directory= log.showsignature=false core.pager=cat";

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
    fn words_origin(&self, word: usize) -> Origin {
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
                    // `env -S` puts its operands after the text.
                    if reading.key == "env"
                        && let Some(word) = started.take()
                    {
                        script.extend(
                            args[word..].iter().flat_map(|arg| [" ".into(), quote(&arg.text)]),
                        );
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
                    let words = replaced(&words, "{}", &found);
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

    fn inner_command(&mut self, mut args: Vec<Arg>, origin: Origin, context: Context) -> Walked {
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

    /// Walks a script that a command runs in its own directory.
    fn inner_script(&mut self, text: &str, origin: Origin, context: Context) -> Walked {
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

    fn shell(&mut self, launch: &Launch) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        let Some(word) = reading.started else { return self.input_script(launch) };
        let has_flag = |name| {
            let is_it =
                |token: &arguments::Token| token.role == Role::Flag && token.text(args) == name;
            reading.tokens.iter().take_while(|token| token.word < word).any(is_it)
        };
        let origin = launch.script_origin(word);
        if has_flag("c") {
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

    fn input_script(&mut self, launch: &Launch) -> Walked {
        let Some(script) = launch.context.input else { return Ok(()) };
        let context = Context { input: None, ..launch.context };
        self.inner_script(script, launch.script_origin(launch.args.len()), context)
    }

    fn script_file(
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

    fn xargs(&mut self, launch: &Launch, word: usize) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        let unknown = self.line.unknowns.add("the input of xargs");
        let input = context.input.filter(|_| !reading.has_flag(args, "a arg-file"));
        self.spend(input.map_or(0, str::len))?;
        let input = input.map_or_else(|| unknown.clone(), |text| text.replace(OUTPUT, &unknown));
        let origin = launch.words_origin(word);
        let context = Context { input: None, ..context };
        let default_marker = reading.has_flag(args, "i replace").then_some("{}");
        if let Some(marker) = reading.value(args, "I i replace J").or(default_marker) {
            for line in input.split(['\n', '\0']).filter(|line| !line.is_empty()) {
                self.spend(
                    args[word..]
                        .iter()
                        .map(|arg| arg.text.matches(marker).count() * line.len())
                        .sum(),
                )?;
                self.inner_command(replaced(&args[word..], marker, line), origin.clone(), context)?;
            }
            // It runs nothing without input, but the line still names the command.
            if !input.trim_matches(['\n', '\0']).is_empty() {
                return Ok(());
            }
        }
        let input = input.replace('\0', " ");
        let items = shlex::split(&input).unwrap_or_else(|| vec![unknown]);
        let mut words = args[word..].to_vec();
        words.extend(items.into_iter().map(Arg::plain));
        self.inner_command(words, origin, context)
    }

    /// GNU parallel runs a script once for each word after `:::`, or for each line of its input.
    fn parallel(&mut self, launch: &Launch, word: usize) -> Walked {
        let words = &launch.args[word..];
        let end = words.iter().position(|arg| arg.text.starts_with(":::")).unwrap_or(words.len());
        let template = Arg::join(&words[..end], " ");
        let unknown = [Arg::plain(self.line.unknowns.add("the input of parallel"))];
        for item in words.get(end + 1..).unwrap_or(&unknown) {
            self.spend(template.matches("{}").count() * item.text.len())?;
            let script = match template.as_str() {
                "" => item.text.clone(),
                _ if template.contains("{}") => template.replace("{}", &quote(&item.text)),
                _ => format!("{template} {}", quote(&item.text)),
            };
            self.inner_script(&script, launch.script_origin(word), launch.context)?;
        }
        Ok(())
    }

    /// An unknown program may be `sudo`, `python` or `uv`, or nothing at all.
    fn after_unknown(&mut self, launch: &Launch) -> Walked {
        let Launch { args, context, .. } = *launch;
        let is_passed = |arg: &Arg| {
            arg.text.starts_with('-') || lists("run exec", &arg.text) || has_unknown(&arg.text)
        };
        let Some(word) = args.iter().position(|arg| !is_passed(arg)) else { return Ok(()) };
        let origin = Origin::AfterUnknown(args[0].text.clone());
        // `$SHELL -c`
        if args[word - 1].text.starts_with('-') && args[word - 1].text.ends_with('c') {
            return self.inner_script(&args[word].text, origin, context);
        }
        self.inner_command(args[word..].to_vec(), origin, context)
    }

    /// `git -c` can set a pager, an alias or a hook's folder.
    fn git_settings(&mut self, launch: &Launch) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        let subcommand = reading
            .tokens
            .iter()
            .find(|token| matches!(token.role, Role::Operand | Role::OperandOrValue));
        let subcommand = subcommand.map_or(args.len(), |token| token.word);
        for [flag, value] in
            reading.tokens.array_windows().filter(|[flag, _]| flag.word < subcommand)
        {
            if flag.role != Role::Flag || !lists("c config-env exec-path", flag.text(args)) {
                continue;
            }
            let setting = value.text(args).to_ascii_lowercase();
            if PLAIN_GIT_SETTINGS.split(' ').any(|start| setting.starts_with(start)) {
                continue;
            }
            self.line.extra = Some(Extra::Setting);
            let (key, text) = value.text(args).split_once('=').unwrap_or_default();
            let mut script = match (key.starts_with("alias."), text.strip_prefix('!')) {
                (true, None) => format!("git {text}"),
                (_, script) => script.unwrap_or(text).to_owned(),
            };
            if key.starts_with("alias.") {
                script.extend(
                    args.iter().skip(subcommand + 1).flat_map(|arg| [" ".into(), quote(&arg.text)]),
                );
            }
            if !has_unknown(text) {
                self.inner_script(&script, Origin::Guess, context)?;
            }
        }
        Ok(())
    }
}

fn replaced(args: &[Arg], marker: &str, text: &str) -> Vec<Arg> {
    args.iter().map(|arg| Arg { text: arg.text.replace(marker, text), ..*arg }).collect()
}
