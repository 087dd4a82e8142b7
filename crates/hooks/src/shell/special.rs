//! The programs that start others in ways that the table cannot describe.

use super::Extra;
use super::arguments::Role;
use super::command::{Arg, Origin};
use super::launch::Launch;
use super::text::quote;
use super::unknown::{OUTPUT, has_unknown};
use super::usage::lists;
use super::walk::{Context, Walked, Walker};

/// Git's settings that cannot name a program, by how they start.
const PLAIN_GIT_SETTINGS: &str = "color. user. advice. init.defaultbranch commit.gpgsign= \
    core.quotepath= core.autocrlf= safe.directory= log.showsignature=false core.pager=cat";

impl Walker<'_> {
    pub(super) fn xargs(&mut self, launch: &Launch, word: usize) -> Walked {
        let Launch { args, reading, context, .. } = *launch;
        let unknown = self.line.unknowns.add("<input of xargs>");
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
                self.inner_command(
                    Arg::replace(&args[word..], marker, line),
                    origin.clone(),
                    context,
                )?;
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
    pub(super) fn parallel(&mut self, launch: &Launch, word: usize) -> Walked {
        let words = &launch.args[word..];
        let end = words.iter().position(|arg| arg.text.starts_with(":::")).unwrap_or(words.len());
        let template = Arg::join(&words[..end], " ");
        let unknown = [Arg::plain(self.line.unknowns.add("<input of parallel>"))];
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
    pub(super) fn after_unknown(&mut self, launch: &Launch) -> Walked {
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
    pub(super) fn git_settings(&mut self, launch: &Launch) -> Walked {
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
                script = format!(
                    "{script} {}",
                    Arg::quote(args.get(subcommand + 1..).unwrap_or_default())
                );
            }
            if !has_unknown(text) {
                self.inner_script(&script, Origin::Guess, context)?;
            }
        }
        Ok(())
    }
}
