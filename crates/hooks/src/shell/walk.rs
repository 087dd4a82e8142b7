//! Goes through the steps of a script in the order in which a shell would.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use sandwire_shell_syntax::{Error, LoopVariable, Node, Script};

use super::command::{Arg, Origin};
use super::expand::Choice;
use super::scope::{SEPARATOR, Scope};
use super::unknown::OUTPUT;
use super::usage::Runner;
use super::{Extra, Line};
use crate::access::Places;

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
    /// The globs that are values of a loop's variable, and so stand for what they match.
    pub(super) loop_globs: HashSet<String>,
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
            loop_globs: HashSet::new(),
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
    pub(super) fn optional(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked<bool> {
        let mark = self.scope.mark();
        walk(self)?;
        let merged = self.scope.merge(mark);
        self.spend(merged.comparisons * 8)?;
        Ok(merged.has_new_values)
    }

    /// Returns what `walk` prints.
    pub(super) fn capture(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked<String> {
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
            Node::Command(index) => {
                let command = &unit.script.commands[*index];
                for step in &command.input_steps {
                    self.step(unit, step, input)?;
                }
                self.simple(unit, command, input)?;
            }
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
            Node::Redirected { redirections, input: text, body } => {
                let mut choice = Choice::default();
                let mut streams = self.redirect(unit, redirections, &mut choice)?;
                while choice.advance() {
                    self.redirect(unit, redirections, &mut choice)?;
                }
                if let Some(index) = text {
                    let word = &unit.script.inputs[*index];
                    streams.input = Some(self.whole(unit, word, &mut Choice::default())?);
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
        self.loop_globs
            .extend(values.iter().filter(|arg| arg.is_pattern).map(|arg| arg.text.clone()));
        let values = values.into_iter().map(|arg| arg.text).collect();
        self.scope.set(&variable.name, values);
        Ok(())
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
