//! Goes through the steps of a script in the order in which a shell would.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use sandwire_shell_syntax::{Error, LoopVariable, Mode, Node, Redirection, Script, SimpleCommand};

use super::command::{Arg, Origin, base_name};
use super::expand::Choice;
use super::scope::{SEPARATOR, Scope};
use super::unknown::{OUTPUT, has_unknown};
use super::usage::Runner;
use super::{Extra, Line};
use crate::access::{Access, Form, Places, Use, resolve};

pub(super) type Walked<T = ()> = Result<T, Error>;

/// Fuel is counted in bytes of text made. A line gets this much, and more for each of its own
/// bytes, so time and memory stay linear in the line whatever its loops and variables multiply to.
const BASE_FUEL: usize = 1 << 20;
const FUEL_PER_BYTE: usize = 48;

/// What a word or a command costs besides its text.
pub(super) const ITEM_FUEL: usize = 32;

/// How deeply steps, scripts and started programs may stand in each other, which bounds the stack.
const MAX_DEPTH: usize = 100;

/// One parsed text.
pub(super) struct Unit {
    script: Script,
    /// What its substitutions print, by their ids.
    pub(super) outputs: RefCell<HashMap<usize, String>>,
}

pub(super) struct Function {
    unit: Rc<Unit>,
    index: usize,
    state: FunctionState,
}

#[derive(PartialEq)]
enum FunctionState {
    NeverCalled,
    Running,
    Called,
}

/// What a command runs with.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) directory: &'a str,
    /// What it reads from a pipe or a redirection.
    pub(super) input: Option<&'a str>,
}

/// A simple command, for one choice of its variables' values.
struct Expanded {
    directory: String,
    args: Vec<Arg>,
    assignments: Vec<String>,
    streams: Streams,
}

#[derive(Default)]
struct Streams {
    input: Option<String>,
    output: Option<(Mode, String)>,
}

pub(super) struct Walker<'a> {
    pub(super) places: &'a Places,
    pub(super) runners: &'a [Runner],
    pub(super) line: Line,
    pub(super) scope: Scope<'a>,
    pub(super) fuel: usize,
    depth: usize,
    /// What the commands so far print.
    pub(super) output: String,
    /// What the line has written to each file, so that a script that it writes and runs is seen.
    pub(super) files: HashMap<String, String>,
    /// What `popd` returns to.
    pub(super) directories: Vec<Vec<String>>,
    /// What starts the script that is being walked.
    pub(super) origin: Origin,
    functions: Vec<Function>,
    function_names: HashMap<String, usize>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(places: &'a Places, runners: &'a [Runner], bytes: usize) -> Self {
        Self {
            places,
            runners,
            line: Line::default(),
            scope: Scope::new(places),
            fuel: BASE_FUEL + FUEL_PER_BYTE * bytes.min(sandwire_shell_syntax::MAX_BYTES),
            depth: 0,
            output: String::new(),
            files: HashMap::new(),
            directories: Vec::new(),
            origin: Origin::Line,
            functions: Vec::new(),
            function_names: HashMap::new(),
        }
    }

    pub(super) fn spend(&mut self, fuel: usize) -> Walked {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(Error::TooComplex)?;
        Ok(())
    }

    pub(super) fn spend_on_word(&mut self, text: &str) -> Walked {
        self.spend(ITEM_FUEL + text.len())
    }

    pub(super) fn deeper(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked {
        if self.depth == MAX_DEPTH {
            return Err(Error::TooComplex);
        }
        self.depth += 1;
        let walked = walk(self);
        self.depth -= 1;
        walked
    }

    /// Whatever `walk` sets is forgotten afterwards.
    pub(super) fn subshell(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked {
        let mark = self.scope.mark();
        let walked = walk(self);
        self.scope.undo(mark);
        walked
    }

    /// Whatever `walk` sets may also keep its value. Returns whether there are new values.
    fn optional(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked<bool> {
        let mark = self.scope.mark();
        walk(self)?;
        let merged = self.scope.merge(mark);
        self.spend(merged.comparisons * 8)?;
        Ok(merged.has_new_values)
    }

    /// Returns what `walk` prints.
    fn capture(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked<String> {
        let start = self.output.len();
        walk(self)?;
        Ok(self.output.split_off(start))
    }

    pub(super) fn script(&mut self, text: &str, input: Option<&str>) -> Walked {
        self.spend(text.len())?;
        let script = sandwire_shell_syntax::parse(text)?;
        let unit = Rc::new(Unit { script, outputs: RefCell::default() });
        self.steps(&unit, &unit.script.body, input)
    }

    fn steps(&mut self, unit: &Rc<Unit>, steps: &[Node], input: Option<&str>) -> Walked {
        self.deeper(|walker| steps.iter().try_for_each(|step| walker.step(unit, step, input)))
    }

    fn step(&mut self, unit: &Rc<Unit>, step: &Node, input: Option<&str>) -> Walked {
        self.spend(1)?;
        match step {
            Node::Command(index) => self.simple(unit, &unit.script.commands[*index], input)?,
            Node::Function(index) => {
                let name = &unit.script.functions[*index].name;
                self.spend_on_word(name)?;
                self.function_names.insert(name.clone(), self.functions.len());
                let state = FunctionState::NeverCalled;
                self.functions.push(Function { unit: unit.clone(), index: *index, state });
            }
            Node::Pipeline(stages) => {
                let mut piped = None;
                for stage in stages {
                    let input = piped.as_deref().or(input);
                    let walk = |walker: &mut Self| walker.steps(unit, stage, input);
                    piped = Some(self.capture(|walker| walker.subshell(walk))?);
                }
                self.output += &piped.unwrap_or_default();
            }
            Node::Subshell(body) => self.subshell(|walker| walker.steps(unit, body, input))?,
            Node::Optional(body) => {
                self.optional(|walker| walker.steps(unit, body, input))?;
            }
            Node::Loop { variable, body } => {
                if let Some(variable) = variable {
                    self.loop_variable(unit, variable)?;
                }
                // A second pass sees what the first one leaves for the next.
                if self.optional(|walker| walker.steps(unit, body, input))? {
                    self.optional(|walker| walker.steps(unit, body, input))?;
                }
            }
            Node::Redirected { redirections, has_input, body } => {
                let mut choice = Choice::default();
                let mut streams = self.redirect(unit, redirections, &mut choice)?;
                while choice.advance() {
                    self.redirect(unit, redirections, &mut choice)?;
                }
                if *has_input {
                    streams.input = Some(OUTPUT.into());
                }
                self.with_streams(&streams, input, |walker, input| {
                    walker.steps(unit, body, input)
                })?;
            }
            Node::Substitution { id, is_reader, body } => {
                let written = OUTPUT.to_string();
                let input = if *is_reader { Some(written.as_str()) } else { input };
                let walk = |walker: &mut Self| walker.steps(unit, body, input);
                let mut output = self.capture(|walker| walker.subshell(walk))?;
                output.truncate(output.trim_end_matches('\n').len());
                unit.outputs.borrow_mut().insert(*id, output);
            }
        }
        Ok(())
    }

    fn loop_variable(&mut self, unit: &Unit, variable: &LoopVariable) -> Walked {
        // Programs heed variables such as PATH, and those have capitals.
        if variable.name.len() > 1 && !variable.name.contains(char::is_lowercase) {
            self.line.extra = Some(Extra::Assignment);
        }
        let mut values = Vec::new();
        if let Some(words) = &variable.words {
            let mut choice = Choice::default();
            loop {
                for word in words {
                    self.fields(unit, word, &mut choice, &mut values)?;
                }
                if !choice.advance() {
                    break;
                }
            }
        }
        let values = values.into_iter().map(|arg| arg.text).collect();
        self.scope.set(&variable.name, values);
        Ok(())
    }

    fn simple(&mut self, unit: &Unit, command: &SimpleCommand, input: Option<&str>) -> Walked {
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
    fn redirect(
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

    fn with_streams(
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

    /// The function of this name that the line defines.
    pub(super) fn function(&self, name: &str) -> Option<usize> {
        let number = *self.function_names.get(name)?;
        (self.functions[number].state != FunctionState::Running).then_some(number)
    }

    pub(super) fn call(
        &mut self,
        number: usize,
        args: Option<&[Arg]>,
        input: Option<&str>,
    ) -> Walked {
        let unit = self.functions[number].unit.clone();
        let body = &unit.script.functions[self.functions[number].index].body;
        let outer_args = self.scope.get("@").to_vec();
        self.spend(outer_args.iter().map(String::len).sum())?;
        self.scope.set("@", args.map(|args| Arg::join(args, SEPARATOR)).into_iter().collect());
        self.functions[number].state = FunctionState::Running;
        self.steps(&unit, body, input)?;
        self.functions[number].state = FunctionState::Called;
        self.scope.set("@", outer_args);
        Ok(())
    }

    /// The shell may live on, and call them from a later line.
    pub(super) fn uncalled_functions(&mut self) -> Walked {
        let mut number = 0;
        while let Some(function) = self.functions.get(number) {
            if function.state == FunctionState::NeverCalled {
                self.call(number, None, None)?;
            }
            number += 1;
        }
        Ok(())
    }
}
