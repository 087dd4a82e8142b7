//! One source and its destination.

use std::sync::Arc;

use sandwire_fs_proto::{ErrorKind, Location, Node, NodeKind, Role};

use super::cache::Cache;
use super::ends::{Direction, Ends};
use super::pass::{Context, Findings, Kind, Pass, Scans};
use super::scan::Scan;
use super::{CopyOptions, guard};
use crate::end::End;
use crate::path::{join, split};
use crate::tree::{Host, Namespace, Scope, Selection};
use crate::{Error, Hazard};

/// A cache is saved if it spares the next copy from reading about this much.
const TREE_WORTH_CACHING: u64 = 1 << 20;
const FILE_WORTH_CACHING: u64 = 64 << 20;

const MAX_RETRIED_PATHS: usize = 1000;

pub(super) struct Job {
    pub(super) from: String,
    pub(super) to: String,
    /// Whether `to` is the copy itself, and no longer maybe the directory that gets it.
    is_settled: bool,
    /// Its name is then matched against the excludes too.
    is_one_of_several: bool,
    /// Whether the last pass has found the source and the destination fit for a copy.
    pub(super) has_passed_guards: bool,
    /// Where all sources are, if the copy has several and deletes.
    pub(super) other_sources: Arc<[Location]>,
    /// Loaded once `to` is settled.
    cache: Option<Cache>,
    /// The weight from which the cache is saved.
    worth_caching: u64,
    /// Paths that the destination has failed at, for a watch's next round.
    pub(super) refused: Vec<String>,
}

impl Job {
    /// If `to` ends in `/`, the copy goes inside it.
    pub(super) fn new(from: String, to: String) -> Self {
        if !to.ends_with('/') {
            return Self::between(from, to);
        }
        let to = inside(&to, &from);
        Self { is_settled: true, ..Self::between(from, to) }
    }

    pub(super) fn one_of_several(from: String, dir: &str) -> Self {
        Self { is_one_of_several: true, ..Self::new(from, format!("{dir}/")) }
    }

    pub(super) fn between(from: String, to: String) -> Self {
        Self {
            is_settled: false,
            from,
            to,
            is_one_of_several: false,
            has_passed_guards: false,
            other_sources: Arc::default(),
            cache: None,
            worth_caching: TREE_WORTH_CACHING,
            refused: Vec::new(),
        }
    }

    /// Settles what the destination is, and begins both scans. `None` if there is nothing to copy.
    pub(super) async fn open<'a>(
        &mut self,
        ends: &'a Ends,
        context: &Context<'_>,
        kind: Kind,
        paths: &[String],
    ) -> Result<Option<Scans<'a>>, Error> {
        let Context { options, excludes, .. } = context;
        self.has_passed_guards = false;
        let open_sink = |path: &str| {
            let selection =
                Selection { gitignore: kind.has_sink_rules(options), ..options.selection(path) };
            Scan::open(ends.sink(), selection, Role::Destination, paths)
        };
        let from = Scan::open(ends.source(), options.selection(&self.from), Role::Source, paths);
        let (from, mut to) = tokio::join!(from, open_sink(&self.to));
        let from = from?;
        let root = from.root().ok_or_else(|| not_found(&self.from))?;
        let is_dir = root.kind == NodeKind::Dir;
        let name = split(&self.from).map_or("", |(_, name)| name);
        if self.is_one_of_several && excludes.matches(name, is_dir) {
            return Ok(None);
        }
        if is_dir && !options.recursive {
            let message = "it is a directory, and the copy is not recursive";
            return Err(Error::file(&self.from, ErrorKind::IsADirectory, message));
        }
        match &to {
            Ok(scan) if !self.is_settled && goes_inside(root, scan.root()) => {
                self.to = inside(&self.to, &self.from);
                to = open_sink(&self.to).await;
            }
            // A path that ends in `..` names no new directory.
            Err(error)
                if error.kind() == Some(ErrorKind::NotFound) && !self.to.ends_with("/..") =>
            {
                if is_dir {
                    self.check_missing_parent(ends.sink(), &from.location).await?;
                }
                to = if options.dry_run {
                    Ok(Scan::empty(ends.sink(), &self.to))
                } else {
                    let parent = split(&self.to).map_or(&*self.to, |(parent, _)| parent);
                    ends.sink().make_dirs(parent).await.map_err(|error| error.at(parent))?;
                    open_sink(&self.to).await
                };
            }
            _ => {}
        }
        let to = to?;
        self.is_settled = true;
        self.worth_caching = if is_dir { TREE_WORTH_CACHING } else { FILE_WORTH_CACHING };
        self.check_kinds(root, to.root())?;
        if is_dir {
            if guard::is_same_tree((&from.location, root), (&to.location, to.root())) {
                return Ok(None);
            }
            guard::check_copy(&from.location, &to.location).map_err(|it| self.refusal(it))?;
            if options.delete {
                guard::check_mirror(&from.location, &self.other_sources, &to.location)
                    .map_err(|hazard| self.refusal(hazard))?;
            }
        }
        self.has_passed_guards = true;
        Ok(Some((from, to)))
    }

    /// Begins scans of `names` in both roots, which are directories that are not themselves copied.
    pub(super) async fn open_for_picking<'a>(
        &self,
        ends: &'a Ends,
        options: &CopyOptions,
        names: &[String],
    ) -> Result<Option<Scans<'a>>, Error> {
        let open =
            |end, path: &str, role| Scan::open(end, Selection::shallow(path.into()), role, names);
        let (from, to) = tokio::join!(
            open(ends.source(), &self.from, Role::Source),
            open(ends.sink(), &self.to, Role::Destination),
        );
        let is_dir = |scan: &Scan| scan.root().is_some_and(|root| root.kind == NodeKind::Dir);
        let from = from?;
        if !is_dir(&from) {
            return Ok(None);
        }
        let to = match to {
            Ok(to) if is_dir(&to) => to,
            _ if options.dry_run => return Ok(None),
            _ => {
                ends.sink().make_dirs(&self.to).await?;
                open(ends.sink(), &self.to, Role::Destination).await?
            }
        };
        Ok(Some((from, to)))
    }

    /// Makes a pass with the scans that have just been begun.
    pub(super) async fn pass(
        &mut self,
        ends: &Ends,
        context: &Context<'_>,
        kind: Kind,
        paths: &[String],
        scans: Scans<'_>,
    ) -> Result<Findings, Error> {
        context.tally.begin(&self.from, &self.to);
        let cache = match &mut self.cache {
            Some(cache) => cache,
            None => self.cache.insert(load_cache(
                &self.from,
                &self.to,
                ends.direction,
                &context.address,
            )),
        };
        let pass = Pass {
            kind,
            scope: Scope::of(paths).map_err(|error| Error::io(&self.from, error))?,
            destination: &self.to,
            ends,
            options: context.options,
            excludes: &context.excludes,
            tally: &context.tally,
            cache,
            weight_to_go: self.worth_caching.into(),
        };
        let passed = pass.run(scans).await;
        if passed.is_ok() && matches!(kind, Kind::Full | Kind::Pick) {
            cache.replace_with_confirmed();
        } else {
            cache.keep_confirmed();
        }
        let mut findings = passed?;
        // A watch's rounds would write it at each edit.
        if findings.is_worth_caching && kind != Kind::Changes && !context.options.dry_run {
            cache.save();
        }
        if context.options.watch {
            self.refused.append(&mut findings.leftovers.refused);
            self.refused.truncate(MAX_RETRIED_PATHS);
        }
        Ok(findings)
    }

    pub(super) fn refusal(&self, hazard: Hazard) -> Error {
        Error::Refused { path: self.to.clone(), hazard }
    }

    fn check_kinds(&self, new: &Node, old: Option<&Node>) -> Result<(), Error> {
        let reason = match old {
            Some(old) if old.kind == new.kind => return Ok(()),
            _ if !matches!(new.kind, NodeKind::Dir | NodeKind::File) => return Ok(()),
            None => return Ok(()),
            Some(old) if old.kind == NodeKind::Unreadable => &old.text,
            Some(_) => "it is another kind of file than the source",
        };
        Err(Error::file(&self.to, ErrorKind::AlreadyExists, reason))
    }

    /// Refuses before any parent is made inside the source.
    async fn check_missing_parent(&self, sink: &dyn End, source: &Location) -> Result<(), Error> {
        let parents = std::iter::successors(split(&self.to), |(parent, _)| split(parent));
        let opened =
            Vec::from_iter(parents.map(|(parent, _)| sink.open(Selection::shallow(parent.into()))));
        for location in opened {
            match location.await {
                Ok(location) => {
                    return guard::check_parent(source, &location).map_err(|it| self.refusal(it));
                }
                Err(Error::File { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

fn load_cache(from: &str, to: &str, direction: Direction, address: &str) -> Cache {
    let (local, far) = match direction {
        Direction::Put => (from, to),
        Direction::Get => (to, from),
    };
    let local = Host.expand(local).unwrap_or_default();
    Cache::load(&[direction.into(), address, &local.to_string_lossy(), far.trim_end_matches('/')])
}

fn not_found(path: &str) -> Error {
    Error::file(path, ErrorKind::NotFound, "no such file or directory")
}

fn goes_inside(new: &Node, old: Option<&Node>) -> bool {
    new.kind == NodeKind::File && old.is_some_and(|old| old.kind == NodeKind::Dir)
}

/// The copy of `source` in `dir`. A source without a name, such as `.`, becomes `dir` itself.
fn inside(dir: &str, source: &str) -> String {
    split(source).map_or_else(|| dir.into(), |(_, name)| join(dir, name))
}
