//! The connection. Each family of calls has a class of its own, which is made from it.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use sandwire::{Connector, exec, fs};
use tokio::sync::OnceCell;

use crate::failure::Failure;
use crate::operation::Operation;
use crate::runtime::{Owned, Scope, runtime};
use crate::values::{Seconds, parsed};

#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) sandbox: sandwire::Sandbox,
    pub(crate) scope: Scope,
    files: Arc<OnceCell<fs::Client>>,
}

impl Place {
    fn new(connector: Connector, scope: Scope) -> Self {
        Self { sandbox: sandwire::Sandbox::new(connector), scope, files: Arc::default() }
    }

    /// The one client for everything but copies. It dials again by itself.
    pub(crate) async fn files(&self) -> Result<&fs::Client, Failure> {
        Ok(self.files.get_or_try_init(|| self.sandbox.files()).await?)
    }
}

#[pyclass(frozen)]
pub(crate) struct Sandbox(Owned<Place>);

impl Sandbox {
    pub(crate) fn place(&self) -> PyResult<Place> {
        self.0.get().cloned()
    }

    pub(crate) fn scope(&self) -> PyResult<Scope> {
        Ok(self.0.get()?.scope.clone())
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    user: Option<String>,
    far_bin: Option<String>,
    local_binaries: Option<String>,
    timeout: Option<Seconds>,
    silence: Option<Seconds>,
    reconnect: Seconds,
}

#[pymethods]
impl Sandbox {
    #[new]
    fn new(address: &str, settings: Settings) -> PyResult<Self> {
        let mut connector = Connector::new(parsed(address)?)
            .silence(settings.silence.map(|seconds| seconds.0))
            .reconnect(settings.reconnect.0);
        if let Some(user) = settings.user {
            connector = connector.user(user);
        }
        if let Some(path) = settings.far_bin {
            connector = connector.far_bin(path);
        }
        if let Some(directory) = settings.local_binaries {
            connector = connector.local_binaries(directory);
        }
        if let Some(Seconds(timeout)) = settings.timeout {
            connector = connector.timeout(timeout);
        }
        // Each command there takes several descriptors of this process, and gets the old limit itself.
        #[cfg(target_os = "linux")]
        if connector.address() == &sandwire::Address::Local {
            sandwire_process::raise_descriptor_limit()?;
        }
        Ok(Self(Owned::new(Place::new(connector, runtime()?.exiting.child_token()))))
    }

    /// The same place on the same link, as another user.
    fn as_user(&self, user: String) -> PyResult<Self> {
        let connector = self.place()?.sandbox.connector().clone().user(user);
        Ok(Self(Owned::new(Place::new(connector, self.scope()?.child_token()))))
    }

    /// Ends its calls, streams, processes and forwards.
    fn close(&self) {
        if let Ok(scope) = self.scope() {
            scope.cancel();
        }
    }

    /// Ends once the agent has answered.
    fn greet(&self) -> PyResult<Operation> {
        let sandbox = self.place()?.sandbox;
        Operation::start(&self.scope()?, async move {
            exec::info(sandbox.connector().agent().await?).await?;
            Ok(())
        })
    }

    /// Gives a sandbox that uses the new binaries, their directory, and whether that is on `PATH`.
    fn install(&self, source: PathBuf, directory: Option<String>) -> PyResult<Operation> {
        let Place { sandbox, scope, .. } = self.place()?;
        Operation::start(&self.scope()?, async move {
            let installed = sandbox.connector().install(&source, directory.as_deref()).await?;
            let renewed = Self(Owned::new(Place::new(installed.connector, scope)));
            Ok((renewed, installed.directory, installed.is_on_path))
        })
    }
}
