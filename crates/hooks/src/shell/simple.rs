//! A simple command: its assignments, its words and its redirections.

use sandwire_shell_syntax::{Mode, Redirection, SimpleCommand};

use super::Extra;
use super::command::{Arg, base_name};
use super::expand::Choice;
use super::unknown::{OUTPUT, has_unknown};
use super::walk::{Context, Unit, Walked, Walker};
use crate::access::{Access, Form, Use, resolve};

/// A simple command, for one choice of its variables' values.
struct Expanded {
    directory: String,
    args: Vec<Arg>,
    assignments: Vec<String>,
    streams: Streams,
}

#[derive(Default)]
pub(super) struct Streams {
    pub(super) input: Option<String>,
    output: Option<(Mode, String)>,
}

impl Walker<'_> {
    pub(super) fn simple(
        &mut self,
        unit: &Unit,
        command: &SimpleCommand,
        input: Option<&str>,
    ) -> Walked {
        // Only an outer shell can have put an unknown into the text itself.
        if let [word] = &command.words[..]
            && has_unknown(base_name(&word.text))
        {
            self.line.hidden_script = Some(word.text.clone());
        }
        let mut choice = Choice::default();
        let first = self.expand(unit, command, &mut choice)?;
        let mut others = Vec::new();
        while choice.advance() {
            others.push(self.expand(unit, command, &mut choice)?);
        }
        self.run_expanded(first, input)?;
        for other in others {
            self.optional(|walker| walker.run_expanded(other, input))?;
        }
        Ok(())
    }

    fn expand(
        &mut self,
        unit: &Unit,
        command: &SimpleCommand,
        choice: &mut Choice,
    ) -> Walked<Expanded> {
        let directory = self.directory(choice);
        self.spend(directory.len() / 8)?;
        let mut args = Vec::with_capacity(command.words.len());
        for word in &command.words {
            self.fields(unit, word, choice, &mut args)?;
        }
        let mut streams = self.redirect(unit, &command.redirections, choice)?;
        if let Some(word) = &command.input {
            streams.input = Some(self.whole(unit, word, choice)?);
        }
        // An assignment can use those before it.
        let mut assignments = Vec::new();
        self.subshell(|walker| {
            for word in &command.assignments {
                let assignment = walker.whole(unit, word, choice)?;
                if assignments.len() + 1 < command.assignments.len() {
                    walker.assign(&assignment)?;
                }
                assignments.push(assignment);
            }
            Ok(())
        })?;
        Ok(Expanded { directory, args, assignments, streams })
    }

    fn directory(&self, choice: &mut Choice) -> String {
        self.variable("PWD", choice).unwrap_or_default().to_owned()
    }

    fn run_expanded(&mut self, command: Expanded, input: Option<&str>) -> Walked {
        let Expanded { directory, args, assignments, streams } = command;
        let is_temporary = !args.is_empty() && !assignments.is_empty();
        let mark = self.scope.mark();
        for assignment in &assignments {
            self.assign(assignment)?;
        }
        if args.is_empty() {
            // `$(<file)` is the file's text.
            self.output += streams.input.as_deref().unwrap_or_default();
            return Ok(());
        }
        self.with_streams(&streams, input, |walker, input| {
            walker.run(args, walker.origin.clone(), Context { directory: &directory, input })
        })?;
        if is_temporary {
            self.scope.undo(mark);
        }
        Ok(())
    }

    /// Notes the files that `redirections` name.
    pub(super) fn redirect(
        &mut self,
        unit: &Unit,
        redirections: &[Redirection],
        choice: &mut Choice,
    ) -> Walked<Streams> {
        let mut streams = Streams::default();
        for Redirection { mode, is_standard, target } in redirections {
            let text = self.whole(unit, target, choice)?;
            let path = resolve(&self.directory(choice), &text);
            if matches!(&*path, "/dev/stdin" | "/dev/stdout") {
                continue;
            }
            if !matches!(&*path, "/dev/null" | "/dev/stderr") && !path.starts_with("/dev/fd/") {
                self.line.extra = Some(Extra::Redirection);
                let usage = if *mode == Mode::Read { Use::Read } else { Use::Write };
                let form = if target.globs { Form::Glob } else { Form::Name };
                self.access(Access { path: path.clone(), usage, form })?;
            }
            match mode {
                _ if !is_standard => {}
                Mode::Read => streams.input = Some(self.contents(&path)?),
                Mode::Write | Mode::Append => streams.output = Some((*mode, path)),
            }
        }
        Ok(streams)
    }

    pub(super) fn with_streams(
        &mut self,
        streams: &Streams,
        inherited: Option<&str>,
        walk: impl FnOnce(&mut Self, Option<&str>) -> Walked,
    ) -> Walked {
        let input = streams.input.as_deref().or(inherited);
        let Some((mode, path)) = &streams.output else { return walk(self, input) };
        let output = self.capture(|walker| walk(walker, input))?;
        let contents = self.files.entry(path.clone()).or_default();
        if *mode == Mode::Write {
            contents.clear();
        }
        *contents += &output;
        Ok(())
    }

    /// What a file holds, which is unknown unless the line wrote it.
    pub(super) fn contents(&mut self, path: &str) -> Walked<String> {
        let contents = match self.files.get(path) {
            _ if path == "/dev/null" => String::new(),
            Some(contents) => contents.clone(),
            None => OUTPUT.into(),
        };
        self.spend(contents.len())?;
        Ok(contents)
    }
}
