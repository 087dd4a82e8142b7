//! What a `path` condition looks for.

use serde::Deserialize;

use super::disk::Disk;
use super::globs::{aims_at, candidates, is_wild};
use super::pairs::Pairs;
use super::pattern::{BadPattern, Glob, as_typed};
use crate::access::{Access, BRACE_BYTES, Form, Places};
use crate::shell::text::expand_braces;

/// One item of a `path` list.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct PathPattern {
    pub(super) text: String,
    is_exception: bool,
    globs: Vec<Anchored>,
}

struct Anchored {
    anchor: Anchor,
    glob: Glob,
    /// For `dir/**`, the directory itself.
    directory: Option<Glob>,
}

#[derive(Clone, Copy)]
enum Anchor {
    Root,
    Home,
    /// The project, or the directory this many levels above it.
    Project(usize),
}

impl TryFrom<String> for PathPattern {
    type Error = BadPattern;

    fn try_from(text: String) -> Result<Self, BadPattern> {
        let text = as_typed(&text).trim().to_owned();
        let pattern = text.strip_prefix('!');
        let is_exception = pattern.is_some();
        let pattern = pattern.unwrap_or(&text);
        fast_glob::validate(pattern)?;
        let globs = expand_braces(pattern, BRACE_BYTES).unwrap_or_else(|| vec![pattern.into()]);
        Ok(Self {
            is_exception,
            globs: globs.iter().map(|glob| Anchored::new(glob)).collect(),
            text,
        })
    }
}

impl Anchored {
    fn new(text: &str) -> Self {
        let (anchor, rest) = match text.split_once('/').unwrap_or((text, "")) {
            ("", rest) => (Anchor::Root, rest),
            ("**", _) => (Anchor::Root, text),
            ("~" | "$HOME", rest) => (Anchor::Home, rest),
            _ => {
                let text = text.trim_start_matches("./");
                let rest = text.trim_start_matches("../");
                (Anchor::Project((text.len() - rest.len()) / "../".len()), rest)
            }
        };
        let glob = if text.ends_with('/') { format!("{rest}**") } else { rest.to_owned() };
        let directory = if glob == "**" { Some("") } else { glob.strip_suffix("/**") };
        Self { anchor, directory: directory.map(|it| Glob::new(it.into())), glob: Glob::new(glob) }
    }

    fn base<'a>(&self, places: &'a Places) -> &'a str {
        let base = match self.anchor {
            Anchor::Root => "",
            Anchor::Home => &places.home,
            Anchor::Project(levels) => (0..levels).fold(places.project.as_str(), |path, _| {
                path.rsplit_once('/').map_or("", |it| it.0)
            }),
        };
        base.strip_suffix('/').unwrap_or(base)
    }

    fn is_match(&self, path: &str, places: &Places) -> bool {
        let rest = match path.strip_prefix(self.base(places)) {
            Some("") => "",
            Some(rest) if rest.starts_with('/') => &rest[1..],
            _ => return false,
        };
        self.glob.is_match(rest) || self.directory.as_ref().is_some_and(|it| it.is_match(rest))
    }

    /// A quick test that spares most calls the full one.
    fn may_be_aimed_at(&self, wild: &[&str], form: Form, pairs: &Pairs, places: &Places) -> bool {
        let names = || self.glob.text.split('/').chain(self.base(places).split('/'));
        self.glob.may_match(pairs)
            || wild.iter().any(|glob| names().any(|name| aims_at(glob, name, form)))
    }

    /// A path that it matches, with a character that no call uses in the place of each `*`.
    fn example(&self, places: &Places) -> String {
        let names = self.glob.text.split('/').filter(|name| *name != "**");
        let rest = names.collect::<Vec<_>>().join("/").replace('*', "\u{1}");
        format!("{}/{rest}", self.base(places))
    }
}

/// A `path` list, at one call's places.
pub(super) struct Paths<'a> {
    pub(super) patterns: &'a [PathPattern],
    pub(super) places: &'a Places,
}

impl Paths<'_> {
    /// A list of exceptions alone covers everything else. `pairs` has at least the path's own.
    pub(super) fn covers(&self, path: &str, pairs: &Pairs) -> bool {
        let is_match = |pattern: &PathPattern| {
            pattern
                .globs
                .iter()
                .any(|it| it.glob.may_match(pairs) && it.is_match(path, self.places))
        };
        let mut wanted = self.patterns.iter().filter(|pattern| !pattern.is_exception).peekable();
        (wanted.peek().is_none() || wanted.any(is_match))
            && !self.patterns.iter().filter(|pattern| pattern.is_exception).any(is_match)
    }

    /// Whether `access` names a covered file, apart from those that a glob finds on the disk.
    pub(super) fn is_named_by(&self, access: &Access, pairs: &Pairs, disk: &Disk) -> bool {
        match access.form {
            Form::Name => self.covers(&access.path, pairs),
            Form::NameIfItExists => self.covers(&access.path, pairs) && disk.exists(&access.path),
            Form::Glob | Form::Filter => {
                self.covers(&access.path, pairs) || self.is_aimed_at(access, pairs)
            }
        }
    }

    /// Whether a glob spells out a covered name, as `.en*` does `.env`. That holds whether or not
    /// the file is there, but `*` or `*.json` aim at no file in particular.
    fn is_aimed_at(&self, access: &Access, pairs: &Pairs) -> bool {
        let wild: Vec<_> =
            access.path.split('/').filter(|name| *name != "**" && is_wild(name)).collect();
        let globs =
            self.patterns.iter().filter(|pattern| !pattern.is_exception).flat_map(|it| &it.globs);
        globs.filter(|glob| glob.may_be_aimed_at(&wild, access.form, pairs, self.places)).any(
            |glob| {
                let example = glob.example(self.places);
                candidates(access, &example)
                    .iter()
                    .any(|path| self.covers(path, &Pairs::of([path.as_bytes()])))
            },
        )
    }
}
