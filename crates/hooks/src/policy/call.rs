//! An event, taken apart once for all rules, and only as far as they ask.

use std::cell::OnceCell;

use sandwire_hooks_proto::{Class, Event, Language, Tool};

use super::disk::Disk;
use super::pairs::Pairs;
use crate::access::{Access, Form, Places, Use, resolve};
use crate::shell::{Line, Runner};

pub(super) struct Call<'a> {
    pub(super) event: &'a Event,
    pub(super) class: Option<Class>,
    pub(super) lower_name: String,
    pub(super) subjects: Vec<String>,
    /// Those of the tool's name and the subjects.
    pub(super) pairs: Pairs,
    pub(super) disk: &'a Disk,
    runners: &'a [Runner],
    /// Stands for the project where the host names none.
    policy_folder: &'a str,
    places: OnceCell<Places>,
    line: OnceCell<Line>,
    tool_accesses: OnceCell<Vec<Access>>,
    globbed: OnceCell<Vec<Access>>,
    path_pairs: OnceCell<Pairs>,
}

impl<'a> Call<'a> {
    pub(super) fn new(
        event: &'a Event,
        runners: &'a [Runner],
        policy_folder: &'a str,
        disk: &'a Disk,
    ) -> Self {
        let tool = event.tool.as_ref();
        let lower_name = tool.map(|tool| tool.name.to_lowercase()).unwrap_or_default();
        let subjects = event.subjects();
        Self {
            event,
            pairs: Pairs::of(subjects.iter().chain([&lower_name]).map(String::as_bytes)),
            class: tool.map(|tool| tool.class),
            lower_name,
            subjects,
            disk,
            runners,
            policy_folder,
            places: OnceCell::new(),
            line: OnceCell::new(),
            tool_accesses: OnceCell::new(),
            globbed: OnceCell::new(),
            path_pairs: OnceCell::new(),
        }
    }

    pub(super) fn is_shell(&self) -> bool {
        self.class == Some(Class::Shell)
    }

    pub(super) fn places(&self) -> &Places {
        self.places.get_or_init(|| {
            let mut places =
                Places::new(&self.event.project, &self.event.session.cwd, self.policy_folder);
            if !self.event.home.is_empty() {
                places.home = resolve("/", &self.event.home);
            }
            if self.is_shell()
                && let Some(own) = self.event.tool.as_ref().and_then(Tool::directory)
            {
                places.directory = places.resolve_from(&places.directory, &own);
            }
            places
        })
    }

    /// Only for a shell call.
    pub(super) fn line(&self) -> &Line {
        self.line.get_or_init(|| {
            let language = self.event.tool.as_ref().map_or(Language::Bash, Tool::language);
            let stdin = self.event.tool.as_ref().and_then(Tool::stdin);
            Line::read(&self.subjects, stdin.as_deref(), language, self.places(), self.runners)
        })
    }

    pub(super) fn accesses(&self) -> &[Access] {
        match &self.event.tool {
            Some(_) if self.is_shell() => &self.line().accesses,
            Some(tool) if tool.class.takes_paths() => {
                self.tool_accesses.get_or_init(|| self.accesses_of(tool))
            }
            _ => &[],
        }
    }

    /// Those of all the accesses' paths.
    pub(super) fn path_pairs(&self) -> &Pairs {
        self.path_pairs
            .get_or_init(|| Pairs::of(self.accesses().iter().map(|it| it.path.as_bytes())))
    }

    fn accesses_of(&self, tool: &Tool) -> Vec<Access> {
        let places = self.places();
        let mut paths: Vec<_> =
            self.subjects.iter().map(|path| places.resolve_from(&places.directory, path)).collect();
        if paths.is_empty() && tool.class == Class::Search {
            paths.push(places.directory.clone());
        }
        let mut accesses = Vec::new();
        for filter in tool.filters() {
            let filter =
                if filter.starts_with("~/") { places.resolve_from("/", &filter) } else { filter };
            accesses.extend(paths.iter().flat_map(|path| Access::filters(path, &filter)));
        }
        let usage = if matches!(tool.class, Class::FileRead | Class::Search) {
            Use::Read
        } else {
            Use::Write
        };
        accesses.extend(paths.into_iter().map(|path| Access { path, usage, form: Form::Name }));
        accesses
    }

    /// The files that the line's globs match now.
    pub(super) fn globbed(&self) -> &[Access] {
        self.globbed.get_or_init(|| {
            let files = |glob: &Access| {
                let usage = glob.usage;
                let paths = self.disk.expand(&glob.path).into_iter();
                paths.map(move |path| Access { path, usage, form: Form::Name })
            };
            self.accesses()
                .iter()
                .filter(|access| access.form == Form::Glob)
                .flat_map(files)
                .collect()
        })
    }
}
