//! sandwire's own methods: jobs by key, raw output by offset, raw input, and the view.

use std::rc::Rc;
use std::time::Duration;

use sandwire_process::{Signal, tree};
use sandwire_session_proto::outcome::ActionError;
use sandwire_session_proto::stream::{
    self, Chunk, End, InputParams, ReadParams, Size, Source, StartParams, View,
};
use sandwire_session_proto::{Code, RpcError};

use super::admission;
use super::job::{Job, Stage};
use super::lane::Origin;
use super::prompt::Prompt;
use super::recorder::Recorder;
use super::reports::Reports;
use super::session::{Launch, Session};
use super::shell::quoted;
use crate::server::store::{Record, digest, job_id};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Past this much output, a reader that has caught up lets more gather before it is answered.
/// A flood then costs a request for each large piece, and not for each line.
const FLOOD_BYTES: u64 = 64 << 10;
const GATHERING: Duration = Duration::from_millis(4);

/// Larger than any display, and small enough for the emulator's memory.
const MAX_SIZE: Size = Size { rows: 500, cols: 1000 };

fn internal(cause: impl std::fmt::Display) -> RpcError {
    Code::INTERNAL.because(cause)
}

/// A job that this guardian holds, or the record of an older one.
enum Found {
    Held(Rc<Job>),
    Stored(Record),
}

impl Found {
    fn find(
        recorder: &Recorder,
        session: Option<&Rc<Session>>,
        id: Option<&str>,
    ) -> Result<Option<Self>, RpcError> {
        let held = session.and_then(|session| match id {
            Some(id) => session.lane_of(id)?.latest(),
            None => session.latest_job.borrow().clone(),
        });
        Ok(match held {
            Some(job) => Some(Self::Held(job)),
            None => recorder
                .dir
                .read_record(id)
                .map_err(internal)?
                .map(|record| Self::Stored(record.abandoned())),
        })
    }

    fn record(&self) -> Record {
        match self {
            Self::Held(job) => job.record(),
            Self::Stored(record) => record.clone(),
        }
    }
}

fn job_not_found() -> RpcError {
    Code::NOT_FOUND.because("job not found")
}

pub(super) async fn read(
    recorder: &Recorder,
    session: Option<&Rc<Session>>,
    params: ReadParams,
) -> Result<Chunk, RpcError> {
    let (wait, offset) = (LONGEST_WAIT.min(Duration::from_millis(params.wait_ms)), params.offset);
    recorder.touch();
    if let Source::Job { id } = &params.source {
        let found = Found::find(recorder, session, id.as_deref())?.ok_or_else(job_not_found)?;
        if let Found::Held(job) = &found {
            recorder.until(wait, || job.bytes.get() != offset || !job.is_running()).await;
            if offset > FLOOD_BYTES {
                recorder
                    .until(GATHERING.min(wait), || {
                        job.bytes.get().saturating_sub(offset) > 4 * FLOOD_BYTES
                            || !job.is_running()
                    })
                    .await;
            }
        }
        return recorder.log().read_job(&found.record(), offset).map_err(internal);
    }
    if let Source::Reports { id } = &params.source {
        let found = Found::find(recorder, session, Some(id))?.ok_or_else(job_not_found)?;
        if let Found::Held(job) = &found {
            recorder
                .until(wait, || {
                    !job.is_running()
                        || job.reports.as_ref().is_some_and(|it| it.len.get() != offset)
                })
                .await;
        }
        return Ok(recorder.dir.read_reports(found.record(), offset));
    }
    let viewed = session.filter(|_| params.source == Source::Terminal);
    let has_news = || {
        viewed.inspect(|session| session.offer_prompt());
        recorder.log().end() != offset || recorder.is_closed()
    };
    recorder.until(wait, has_news).await;
    let chunk = recorder.log().read(offset, params.source == Source::Terminal).map_err(internal)?;
    Ok(Chunk { closed: recorder.is_closed(), ..chunk })
}

impl Session {
    pub(super) fn start_job(self: &Rc<Self>, params: StartParams) -> Result<stream::Job, RpcError> {
        let solitary = params.solitary;
        let started = self.find_or_start(params);
        // No job of this guardian's will end the session.
        if solitary && self.latest_job.borrow().is_none() {
            self.recorder.fulfilled.notify_one();
        }
        started
    }

    fn find_or_start(self: &Rc<Self>, mut params: StartParams) -> Result<stream::Job, RpcError> {
        let id = job_id(&params.key);
        let asked = (&params.command, params.background, &params.cwd, &params.env);
        let request = digest(serde_json::to_vec(&asked).map_err(internal)?, 16);
        if let Some(found) = Found::find(&self.recorder, Some(self), Some(&id))? {
            let record = found.record();
            let reused = || Code::REFUSED.because("that key was used before for another command");
            return (params.solitary || params.forestall || record.request == request)
                .then_some(record.job)
                .ok_or_else(reused);
        }
        let mut job = Job::new(id, &params.command, params.background, Some(request));
        job.durable = params.durable;
        if params.forestall {
            job.stage.set(Stage::Ended(End::Stopped, job.started));
            return self
                .recorder
                .dir
                .write_record(&job.record(), params.durable)
                .map(|()| job.record().job)
                .map_err(internal);
        }
        if params.solitary {
            let reports = job.reports.insert(Reports::open(&self.recorder).map_err(internal)?);
            params.env.insert("SANDWIRE_REPORT".into(), reports.path.to_string_lossy().into());
        }
        let text = self.admit(&params).map_err(|error| match error {
            ActionError::CommandAlreadyRunning { .. } => Code::BUSY.because(error),
            _ => Code::REFUSED.because(error),
        })?;
        let launch = Launch {
            job,
            text,
            origin: Origin::Request,
            timeout: params.timeout_ms.map(Duration::from_millis),
        };
        // On a full disk a plain command still runs, since it may be the one that makes room.
        let commit = |job: &Job| match self.recorder.dir.write_record(&job.record(), params.durable)
        {
            Err(error) if params.durable => Err(error),
            _ => Ok(()),
        };
        let (_, job) = self.launch(launch, commit).map_err(|error| Code::REFUSED.because(error))?;
        self.command_id.replace(Some(params.key));
        Ok(job.record().job)
    }

    /// The text that the shell gets: the command, after its directory and variables.
    fn admit(&self, params: &StartParams) -> Result<String, ActionError> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let mut text = String::new();
        if let Some(cwd) = &params.cwd {
            // With `./`, CDPATH plays no part and `-` is a name.
            let cwd = if cwd.starts_with('/') { cwd.clone() } else { format!("./{cwd}") };
            text += &format!("\\cd {} || return 125\n", quoted(&cwd));
        }
        for (name, value) in &params.env {
            if !is_name(name) {
                return Err(ActionError::InvalidInput(format!(
                    "a shell cannot export a variable named {name:?}"
                )));
            }
            text += &format!("\\export {name}={}\n", quoted(value));
        }
        let settings = self.settings.borrow();
        let is_limited = !admission::allows_everything(&settings)
            || settings.bash_command_mode.bash_mode
                == sandwire_session_proto::BashMode::RestrictedMode;
        if is_limited && !text.is_empty() {
            return Err(ActionError::CommandNotAllowed(
                "the session's mode allows no directory or variables".into(),
            ));
        }
        text += &params.command;
        admission::check(&settings, &text, true)?;
        self.check_room(params.background)?;
        Ok(text)
    }

    pub(super) async fn stop_job(self: &Rc<Self>, id: &str) -> Result<stream::Job, RpcError> {
        let found = Found::find(&self.recorder, Some(self), Some(id))?.ok_or_else(job_not_found)?;
        if let (Found::Held(job), Some(lane)) = (&found, self.lane_of(id)) {
            let is_solitary = job.reports.is_some() && job.is_running();
            if is_solitary {
                job.doom.set(Some(End::Stopped));
                tree::end(&[Signal::HUP, Signal::TERM], |member| {
                    member.parent == std::process::id()
                })
                .await;
            }
            lane.stop(job, End::Stopped).await;
            lane.await_end(job, LONGEST_WAIT).await;
            if is_solitary {
                self.recorder.fulfilled.notify_one();
            }
        }
        Ok(found.record().job)
    }

    pub(super) async fn input(self: &Rc<Self>, params: InputParams) -> Result<bool, RpcError> {
        let writer = digest(&params.writer, 8);
        if self.writers.borrow_mut().get(&writer).is_some_and(|last| *last >= params.sequence) {
            return Ok(false);
        }
        self.writers.borrow_mut().insert(writer, params.sequence);
        self.recorder.touch();
        self.offer_prompt();
        self.recorder.until(Duration::from_secs(5), || self.prompt.get() != Prompt::Coming).await;
        if let Some(job) = self.main.running() {
            self.main.type_in(&job, b"").await.map_err(internal)?;
        }
        self.main.terminal.type_in(&params.data).await.map_err(internal)?;
        Ok(true)
    }

    pub(super) fn view(&self, size: Option<Size>) -> Result<View, RpcError> {
        if let Some(Size { rows, cols }) = size.filter(|size| size.rows > 1 && size.cols > 1) {
            // What was drawn for the old size is read at the old size.
            self.with_screen(&self.main, |_| ());
            self.main
                .terminal
                .resize(Size { rows: rows.min(MAX_SIZE.rows), cols: cols.min(MAX_SIZE.cols) })
                .map_err(internal)?;
        }
        let (text, redraw) = self.with_screen(&self.main, |screen| {
            let alternate = if screen.alternate_screen() { "\x1b[?1049h" } else { "" };
            (
                super::screen::rows(screen).join("\n"),
                format!("{alternate}{}", screen.state_formatted()),
            )
        });
        Ok(View { text, redraw: redraw.into(), offset: self.main.screen.borrow().offset })
    }
}
