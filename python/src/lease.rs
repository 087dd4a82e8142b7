//! Ending a session or a job that nobody could find again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use pyo3::prelude::*;
use sandwire::session::{Client, Signal};
use tokio_util::sync::DropGuard;

use crate::runtime::{Owned, Runtime, Scope, runtime};
use crate::sandbox::Sandbox;

/// Shorter than the interpreter's exit waits.
const GRACE: Duration = Duration::from_secs(1);

/// Ends its session or job when it is dropped or its scope ends, unless it has been released.
#[pyclass(frozen)]
pub(crate) struct Lease {
    expiry: Owned<DropGuard>,
    is_released: Arc<AtomicBool>,
}

impl Lease {
    pub(crate) fn of_job(runtime: &Runtime, client: Client, session: String, job: String) -> Self {
        Self::start(runtime, &runtime.exiting, async move {
            _ = client.terminate_job(&session, &job, Signal::Term, GRACE).await;
        })
    }

    fn start(
        runtime: &Runtime,
        scope: &Scope,
        end: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let expiry = scope.child_token();
        let is_released = Arc::<AtomicBool>::default();
        let lease = Self {
            expiry: Owned::new(expiry.clone().drop_guard()),
            is_released: is_released.clone(),
        };
        let watch = async move {
            expiry.cancelled().await;
            if !is_released.load(SeqCst) {
                end.await;
            }
        };
        runtime.cleanups.spawn_on(watch, &runtime.handle);
        lease
    }
}

#[pymethods]
impl Lease {
    #[new]
    fn of_session(sandbox: &Sandbox, session: String) -> PyResult<Self> {
        let client = sandbox.place()?.sandbox.sessions().clone();
        Ok(Self::start(runtime()?, &sandbox.scope()?, async move {
            _ = client.terminate(&session, Signal::Term, GRACE).await;
        }))
    }

    fn release(&self) -> PyResult<()> {
        self.is_released.store(true, SeqCst);
        self.expiry.get()?.token().cancel();
        Ok(())
    }
}
