//! The sandbox, and the model's directory in it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use sandwire::connect::Retry;
use sandwire::{Connector, Sandbox, fs, session};
use tokio::sync::OnceCell;

use crate::error::Error;
use crate::memory::Memory;
use crate::place::Place;
use crate::session_name::SessionName;

pub(crate) struct Workspace {
    connector: Connector,
    sandbox: Sandbox,
    session: SessionName,
    /// As the user has written it.
    project: String,
    /// Nothing is dialled before the first call, so that the server starts without the sandbox.
    contact: OnceCell<Contact>,
    pub(crate) memory: Memory,
}

struct Contact {
    files: fs::Client,
    /// Each command is sent its directory from here. So file tools need not ask the shell where it
    /// is, and nobody else can move the shell between the policy's decision and the command.
    place: Mutex<Place>,
}

impl Workspace {
    pub(crate) fn new(connector: Connector, session: SessionName, project: String) -> Self {
        Self {
            sandbox: Sandbox::new(connector.clone()),
            connector,
            session,
            project,
            contact: OnceCell::new(),
            memory: Memory::default(),
        }
    }

    pub(crate) fn sessions(&self) -> &session::Client {
        self.sandbox.sessions()
    }

    pub(crate) fn session(&self) -> &str {
        self.session.get()
    }

    pub(crate) async fn files(&self) -> Result<&fs::Client, Error> {
        Ok(&self.contact().await?.files)
    }

    /// Makes a request that does no harm twice, and again after each loss of the link.
    pub(crate) async fn with_files<'a, T, F>(
        &'a self,
        mut request: impl FnMut(&'a fs::Client) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, fs::Error>>,
    {
        let files = self.files().await?;
        let mut retry = self.retry();
        loop {
            match request(files).await {
                Err(fs::Error::Link(cause)) => {
                    retry.pause_after(cause).await.map_err(fs::Error::Link)?;
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    pub(crate) fn retry(&self) -> Retry {
        self.connector.retry()
    }

    pub(crate) async fn place(&self) -> Result<Place, Error> {
        Ok(self.contact().await?.place().clone())
    }

    /// Moves the model's directory, unless another command has moved it away from `from` meanwhile.
    pub(crate) fn change_directory(&self, from: &str, to: &str) {
        let Some(contact) = self.contact.get() else { return };
        let mut place = contact.place();
        if place.directory == from {
            place.directory = place.resolve(to);
        }
    }

    async fn contact(&self) -> Result<&Contact, Error> {
        self.contact.get_or_try_init(|| self.make_contact()).await.map_err(Error::Unreachable)
    }

    async fn make_contact(&self) -> Result<Contact, sandwire::Error> {
        let files = self.sandbox.files().await?;
        let (home, shell) = tokio::join!(files.realpath("~"), self.sessions().info(self.session()));
        let home = home?;
        self.connector.note_answer();
        let mut place = Place { directory: home.clone(), home, project: String::new() };
        place.project = place.resolve(&self.project);
        // If there is more wrong than that the session is new, `run` says so. Files work anyway.
        place.directory = place.resolve(shell.as_ref().map_or(&place.project, |shell| &shell.cwd));
        Ok(Contact { files, place: Mutex::new(place) })
    }
}

impl Contact {
    fn place(&self) -> MutexGuard<'_, Place> {
        self.place.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
