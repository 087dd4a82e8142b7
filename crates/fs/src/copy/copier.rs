//! Running a copy's passes, one after the other and through lost links.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use sandwire_fs_proto::{Changes, ErrorKind, Failure};

use super::ends::{Attempt, Direction, Ends};
use super::job::Job;
use super::pass::{Context, Kind};
use super::tally::Tally;
use super::{CopyOptions, Event, Report, previews};
use crate::client::Redial;
use crate::path::split;
use crate::tree::{Excludes, Selection};
use crate::{Client, Error, Hazard};

/// Of one pass over unfinished paths, so that its request stays small.
const MAX_PATHS: usize = 4096;

/// Jobs are named by their index.
pub(super) enum Task {
    /// Finds where the sources are, so that no mirror deletes another's.
    LocateSources,
    /// Copies those of these jobs that are small files, all of one directory, in one pass.
    Pick(Vec<usize>),
    Full(usize),
    Changes(usize, Changes),
    /// A pass of this kind over what an earlier one has left.
    Again(usize, Kind, Vec<String>),
}

pub(super) struct Copier<'a> {
    pub(super) client: &'a Client,
    pub(super) direction: Direction,
    pub(super) context: Context<'a>,
    pub(super) jobs: Vec<Job>,
    pub(super) tasks: VecDeque<Task>,
    pub(super) redial: Redial,
    attempt: Attempt,
}

impl<'a> Copier<'a> {
    pub(super) fn new(
        client: &'a Client,
        direction: Direction,
        jobs: Vec<Job>,
        options: &'a CopyOptions,
    ) -> Result<Self, Error> {
        let mut destinations = HashSet::new();
        if let Some(job) = jobs.iter().find(|job| !destinations.insert(&job.to)) {
            return Err(job.refusal(Hazard::SharedName));
        }
        let first = jobs.first().map_or("", |job| &job.from);
        let excludes = Excludes::new(&options.exclude).map_err(|error| Error::io(first, error))?;
        let address =
            client.connector.as_ref().map(|it| it.address().to_string()).unwrap_or_default();
        Ok(Self {
            client,
            direction,
            context: Context { options, excludes, tally: Tally::new(options), address },
            jobs,
            tasks: VecDeque::new(),
            redial: Redial::new(client),
            attempt: Attempt::First,
        })
    }

    pub(super) async fn run(mut self) -> Result<Report, Error> {
        let outcome = if self.context.options.watch {
            Err(self.watch().await)
        } else {
            self.copy_once().await
        };
        self.context.tally.conclude(outcome)
    }

    async fn copy_once(&mut self) -> Result<(), Error> {
        self.queue_everything();
        while let Err(error) = self.work().await {
            self.reconnect(error).await?;
        }
        Ok(())
    }

    pub(super) fn queue_everything(&mut self) {
        self.tasks.clear();
        if self.jobs.len() > 1 && self.context.options.delete {
            self.tasks.push_back(Task::LocateSources);
        }
        let mut by_parent = BTreeMap::<_, Vec<usize>>::new();
        for (index, job) in self.jobs.iter().enumerate() {
            by_parent.entry(split(&job.from).map(|(parent, _)| parent)).or_default().push(index);
        }
        for (parent, indexes) in by_parent {
            if parent.is_some() && indexes.len() > 1 {
                self.tasks.extend(indexes.chunks(MAX_PATHS).map(|chunk| Task::Pick(chunk.into())));
            } else {
                self.tasks.extend(indexes.into_iter().map(Task::Full));
            }
        }
    }

    /// Returns once there is a new connection after `error`, or gives the error to end with.
    pub(super) async fn reconnect(&mut self, error: Error) -> Result<(), Error> {
        self.attempt = Attempt::AfterLostLink;
        let notify = |error: &Error| self.context.tally.tell(Event::Disconnected(error));
        let redialled =
            self.context.options.stop.run_until_cancelled(self.redial.after(error, notify));
        redialled.await.unwrap_or(Err(Error::Interrupted))
    }

    /// Does the queued tasks on one connection. One that fails stays queued.
    pub(super) async fn work(&mut self) -> Result<(), Error> {
        let options = self.context.options;
        let stop = &options.stop;
        loop {
            let ends = Ends::new(self.client, self.direction, self.attempt);
            let ends = stop.run_until_cancelled(ends).await.ok_or(Error::Interrupted)?;
            let error = match stop.run_until_cancelled(self.work_on(&ends)).await {
                Some(Ok(())) => {
                    self.attempt = Attempt::First;
                    return Ok(());
                }
                Some(Err(_)) if ends.has_misjudged_server() => continue,
                Some(Err(error)) => error,
                None => Error::Interrupted,
            };
            ends.close_after(&error).await;
            return Err(error);
        }
    }

    async fn work_on(&mut self, ends: &Ends) -> Result<(), Error> {
        while let Some(mut task) = self.tasks.pop_front() {
            let before = self.context.tally.state().clone();
            let Err(error) = self.perform(&mut task, ends).await else {
                self.redial.note_progress();
                continue;
            };
            if !ends.has_misjudged_server() && self.can_go_on_after(&task, &error) {
                continue;
            }
            if matches!(error, Error::Link(_)) && self.context.tally.rewind(before) {
                self.redial.note_progress();
            }
            self.tasks.push_front(task);
            return Err(error);
        }
        Ok(())
    }

    /// One source's failure does not stop the others.
    fn can_go_on_after(&self, task: &Task, error: &Error) -> bool {
        let (path, message) = match error {
            // An editor may have moved a watched file away, to write it anew.
            Error::File { kind: ErrorKind::NotFound, .. }
                if self.context.options.watch
                    && matches!(task, Task::Changes(..) | Task::Again(..)) =>
            {
                return true;
            }
            _ if self.jobs.len() == 1 => return false,
            Error::File { path, message, .. } => (path.clone(), message.clone()),
            Error::Refused { path, hazard } => (path.clone(), hazard.to_string()),
            _ => return false,
        };
        self.context.tally.fail_whole(Failure { path, message });
        true
    }

    async fn perform(&mut self, task: &mut Task, ends: &Ends) -> Result<(), Error> {
        match task {
            Task::LocateSources => self.locate_sources(ends).await,
            Task::Pick(indexes) => self.pick(indexes, ends).await,
            Task::Full(index) => self.sync(*index, Kind::Full, &[String::new()], ends).await,
            Task::Again(index, kind, paths) => self.sync(*index, *kind, paths, ends).await,
            Task::Changes(index, changes) => {
                let job = &mut self.jobs[*index];
                let mut paths = std::mem::take(&mut job.refused);
                paths.extend(changes.paths.iter().map(|change| change.path.clone()));
                let written =
                    previews::write(ends.sink(), &job.to, changes, &self.context.excludes);
                self.context.tally.begin(&job.from, &job.to);
                let synced = self.sync(*index, Kind::Changes, &paths, ends).await;
                previews::report(written.await, &self.context.tally);
                synced
            }
        }
    }

    async fn locate_sources(&mut self, ends: &Ends) -> Result<(), Error> {
        let open = |job: &Job| ends.source().open(Selection::shallow(job.from.clone()));
        let mut locations = Vec::new();
        for location in Vec::from_iter(self.jobs.iter().map(open)) {
            match location.await {
                Err(Error::File { .. }) if !ends.has_misjudged_server() => {}
                location => locations.push(location?),
            }
        }
        // Files of one directory have the same location.
        locations.dedup();
        let locations = Arc::<[_]>::from(locations);
        for job in &mut self.jobs {
            job.other_sources = locations.clone();
        }
        Ok(())
    }

    async fn pick(&mut self, indexes: &[usize], ends: &Ends) -> Result<(), Error> {
        let parts = |path: &str| split(path).map(|(dir, name)| (dir.to_owned(), name.to_owned()));
        let names = indexes.iter().filter_map(|&index| parts(&self.jobs[index].from));
        let names = Vec::from_iter(names.map(|(_, name)| name));
        let first = &self.jobs[indexes[0]];
        let mut picked = HashSet::new();
        if let (Some((from, _)), Some((to, _))) = (parts(&first.from), parts(&first.to)) {
            let mut job = Job::between(from, to);
            match job.open_for_picking(ends, self.context.options, &names).await {
                Ok(Some(scans)) => {
                    let findings = job.pass(ends, &self.context, Kind::Pick, &names, scans).await?;
                    picked = findings.picked;
                    for name in &findings.leftovers.changed {
                        picked.remove(name);
                    }
                }
                // Each source's own pass says what is wrong.
                Ok(None) => {}
                Err(Error::File { .. }) if !ends.has_misjudged_server() => {}
                Err(error) => return Err(error),
            }
        }
        let left = indexes.iter().zip(&names).filter(|(_, name)| !picked.contains(*name));
        for (&index, _) in left.rev() {
            self.tasks.push_front(Task::Full(index));
        }
        Ok(())
    }

    async fn sync(
        &mut self,
        index: usize,
        kind: Kind,
        paths: &[String],
        ends: &Ends,
    ) -> Result<(), Error> {
        let job = &mut self.jobs[index];
        let Some(scans) = job.open(ends, &self.context, kind, paths).await? else { return Ok(()) };
        let findings = job.pass(ends, &self.context, kind, paths, scans).await?;
        if kind == Kind::Changes && findings.has_hard_links {
            self.tasks.push_front(Task::Full(index));
            return Ok(());
        }
        // Only what has changed meanwhile can be left a second time, and a watch reports that.
        if matches!(kind, Kind::Full | Kind::Changes) {
            for paths in findings.unfinished.chunks(MAX_PATHS) {
                self.tasks.push_front(Task::Again(index, Kind::Remainder, paths.into()));
            }
        }
        if !findings.leftovers.changed.is_empty() {
            let retry = Kind::Retry(if let Kind::Retry(earlier) = kind { earlier + 1 } else { 0 });
            self.tasks.push_back(Task::Again(index, retry, findings.leftovers.changed));
        }
        Ok(())
    }
}
