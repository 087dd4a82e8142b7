//! The files that a command names.

use super::Extra;
use super::arguments::{Role, Token, Value};
use super::command::base_name;
use super::launch::Launch;
use super::usage::{Operands, Starts, Writes, lists};
use super::walk::{Walked, Walker};
use crate::access::{Access, Form, Use, resolve};

/// Of the operands of a search, this many count as the directories in which its filters look.
const MAX_SEARCHED: usize = 8;

/// How sure it is that a word names a file.
#[derive(Clone, Copy, PartialEq)]
enum Sureness {
    Sure,
    /// A word with no dot or slash may be a subcommand or a name, and one with spaces may be prose.
    IfItExists,
    /// As above, but the word with no dot or slash is known to be something else.
    IfLikeAPath,
}

impl Walker<'_> {
    pub(super) fn access(&mut self, access: Access) -> Walked {
        self.spend(access.path.len() / 8)?;
        self.line.accesses.push(access);
        Ok(())
    }

    /// Its directory options begin at `outer_directory`, and all other paths where those lead.
    pub(super) fn name_files(&mut self, launch: &Launch, outer_directory: &str) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        if args[0].text.contains('/') {
            self.file(outer_directory, &args[0].text, Use::Read, Form::Name)?;
        }
        if context.directory != outer_directory {
            self.file(context.directory, ".", Use::Read, Form::Name)?;
        }
        for (index, token) in reading.tokens.iter().enumerate().filter(|(_, it)| !it.is_taken) {
            let text = token.text(args);
            let is_pattern = args[token.word].is_pattern;
            let (usage, sureness) = match token.role {
                Role::Value(Value::File) => (Use::Read, Sureness::Sure),
                Role::Value(Value::Output) => {
                    if reading.usage.writes == Writes::None && !lists("- /dev/null", text) {
                        self.line.extra = Some(Extra::Redirection);
                    }
                    (Use::Write, Sureness::Sure)
                }
                Role::Value(Value::Setting) => {
                    self.line.extra = Some(Extra::Setting);
                    (Use::Read, Sureness::IfItExists)
                }
                Role::Value(Value::Unknown) if reading.usage.operands != Operands::Text => {
                    (Use::Read, Sureness::IfItExists)
                }
                Role::Value(Value::Filter) if !is_exclusion(launch, index) => {
                    self.filter(launch, text)?;
                    continue;
                }
                _ => continue,
            };
            self.word(context.directory, text, is_pattern, usage, sureness)?;
        }
        self.operands(launch)
    }

    /// Notes a search of the working directory and of the first operands.
    fn filter(&mut self, launch: &Launch, filter: &str) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        self.spend(reading.tokens.len())?;
        let operands = file_operands(launch).map(|token| token.text(args)).take(MAX_SEARCHED);
        for folder in operands.filter(|text| *text != ".").chain(["."]) {
            for access in Access::filters(&resolve(context.directory, folder), filter) {
                self.spend_on_word(&access.path)?;
                self.access(access)?;
            }
        }
        Ok(())
    }

    fn operands(&mut self, launch: &Launch) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        let operands = file_operands(launch);
        let last = operands.clone().last().map(|token| token.word);
        let writes = match reading.usage.writes {
            Writes::With(flags) if reading.has_flag(args, flags) => Writes::All,
            Writes::Last if reading.has_flag(args, "target-directory") => Writes::None,
            writes => writes,
        };
        for (index, token) in operands.enumerate() {
            let arg = &args[token.word];
            let sureness = match reading.usage.operands {
                Operands::Text
                    if !arg.text.starts_with("file://") || lists("echo printf", &reading.key) =>
                {
                    continue;
                }
                Operands::Names => Sureness::IfLikeAPath,
                Operands::Unknown
                    if index == 0
                        || token.role == Role::OperandOrValue
                        || arg.text.contains(' ') =>
                {
                    Sureness::IfItExists
                }
                _ => Sureness::Sure,
            };
            let is_last = Some(token.word) == last;
            let is_copy = writes == Writes::Last || reading.key == "mv";
            let usage = match writes {
                _ if is_copy && is_last && arg.text.ends_with('/') => Use::Read,
                Writes::All => Use::ReadAndWrite,
                Writes::Last if is_last => Use::Write,
                _ if reading.key == "dd" && arg.text.starts_with("of=") => Use::Write,
                _ => Use::Read,
            };
            self.word(context.directory, &arg.text, arg.is_pattern, usage, sureness)?;
            // A copy into a directory writes a file of the same name there.
            if let Some(last) = last
                && !is_last
                && is_copy
            {
                let folder = resolve(context.directory, &args[last].text);
                self.file(&folder, base_name(&arg.text), Use::Write, Form::Name)?;
            }
        }
        Ok(())
    }

    /// Notes a word, and the paths in one such as `if=PATH`, `@PATH`, `HEAD:PATH` or `PATH:/mnt`.
    fn word(
        &mut self,
        directory: &str,
        text: &str,
        is_pattern: bool,
        usage: Use,
        sureness: Sureness,
    ) -> Walked {
        let text = text.strip_prefix("file://").unwrap_or(text);
        if text.contains("://") {
            return Ok(());
        }
        self.piece(directory, text, is_pattern, usage, sureness)?;
        let separators = ['=', '@', ':', ','];
        if text.contains(separators) && !text.contains(' ') {
            for piece in text.split(separators) {
                let sureness =
                    if sureness == Sureness::Sure { Sureness::IfItExists } else { sureness };
                self.piece(directory, piece, is_pattern, usage, sureness)?;
            }
        }
        Ok(())
    }

    fn piece(
        &mut self,
        directory: &str,
        text: &str,
        is_pattern: bool,
        usage: Use,
        sureness: Sureness,
    ) -> Walked {
        let is_like_a_path = text.contains(['/', '.']);
        let form = match sureness {
            _ if text.is_empty() || text == "-" => return Ok(()),
            Sureness::IfLikeAPath if !is_like_a_path => return Ok(()),
            _ if is_pattern || self.loop_globs.contains(text) => Form::Glob,
            // The program may expand it, as git does.
            _ if text.contains('*') => Form::Filter,
            Sureness::Sure => Form::Name,
            _ if is_like_a_path && !text.contains(' ') => Form::Name,
            _ => Form::NameIfItExists,
        };
        self.file(directory, text, usage, form)
    }

    fn file(&mut self, directory: &str, text: &str, usage: Use, form: Form) -> Walked {
        // Many programs expand `~` themselves, where the shell has not.
        let path = self.places.resolve_from(directory, text);
        self.access(Access { path, usage, form })
    }
}

/// Whether the filter at `index` leaves files out: `-g '!x'`, `! -name x` or `-path x -prune`.
fn is_exclusion(launch: &Launch, index: usize) -> bool {
    let text = |index: Option<usize>| {
        let token = index.and_then(|index| launch.reading.tokens.get(index));
        token.map_or("", |token| token.text(launch.args))
    };
    let is_pruned = || {
        let is_in_group = |text: &&str| lists(") o or name path", text);
        let mut later = launch.reading.tokens[index + 1..].iter().take(64);
        let filter = Role::Value(Value::Filter);
        let next =
            later.find(|token| token.role != filter && !is_in_group(&token.text(launch.args)));
        next.is_some_and(|token| token.text(launch.args) == "prune")
    };
    text(Some(index)).starts_with('!') || lists("! not", text(index.checked_sub(2))) || is_pruned()
}

/// The operands, without a first one that is a pattern or a script.
fn file_operands<'a>(launch: &Launch<'a>) -> impl Iterator<Item = &'a Token> + Clone {
    let Launch { args, reading, .. } = *launch;
    let skipped = match reading.usage.operands {
        Operands::TextThenFiles(options) => usize::from(!reading.has_flag(args, options)),
        _ if reading.usage.starts == Starts::Shell => usize::from(reading.has_flag(args, "c")),
        _ => 0,
    };
    reading.operands().skip(skipped)
}
