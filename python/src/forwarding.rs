//! Ports.

use std::path::PathBuf;

use pyo3::prelude::*;
use sandwire::exec::{ListeningSocket, Protocol};
use sandwire::{Endpoint, Forwarding};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::operation::Operation;
use crate::runtime::{Owned, Scope, runtime};
use crate::sandbox::{Place, Sandbox};
use crate::values::{Seconds, Value};

#[derive(Clone, FromPyObject, IntoPyObject)]
enum PortOrPath {
    Port(u16),
    Path(std::ffi::OsString),
}

impl From<PortOrPath> for Endpoint {
    fn from(endpoint: PortOrPath) -> Self {
        match endpoint {
            PortOrPath::Port(port) => Self::Port(port),
            PortOrPath::Path(path) => Self::Socket(PathBuf::from(path)),
        }
    }
}

/// Dropping it ends the forward.
#[pyclass(frozen)]
pub(crate) struct Forward {
    #[pyo3(get)]
    endpoint: PortOrPath,
    /// Asks for its end.
    closing: Owned<DropGuard>,
    /// Tells of it.
    closed: CancellationToken,
}

impl Forward {
    fn new(forwarding: Forwarding, scope: &Scope) -> Self {
        let endpoint = match forwarding.endpoint().clone() {
            Endpoint::Port(port) => PortOrPath::Port(port),
            Endpoint::Socket(path) => PortOrPath::Path(path.into()),
        };
        let closing = scope.child_token();
        let closed = CancellationToken::new();
        let forward = Self {
            endpoint,
            closing: Owned::new(closing.clone().drop_guard()),
            closed: closed.clone(),
        };
        tokio::spawn(async move {
            closing.cancelled().await;
            forwarding.close().await;
            closed.cancel();
        });
        forward
    }
}

#[pymethods]
impl Forward {
    /// Ends once it no longer listens.
    fn close(&self) -> PyResult<Operation> {
        self.closing.get()?.token().cancel();
        let closed = self.closed.clone();
        Operation::start(&runtime()?.exiting, async move {
            closed.cancelled().await;
            Ok(())
        })
    }
}

fn described(sockets: Vec<ListeningSocket>) -> impl Value {
    let sockets = sockets.into_iter().map(|socket| {
        let protocol = match socket.protocol {
            Protocol::Tcp => "tcp",
            Protocol::Udp => "udp",
            Protocol::Unix => "unix",
        };
        (protocol, socket.address, socket.port, socket.pid, socket.program)
    });
    sockets.collect::<Vec<_>>()
}

#[pyclass(frozen)]
pub(crate) struct Ports;

#[pymethods]
impl Ports {
    #[staticmethod]
    fn list(sandbox: &Sandbox) -> PyResult<Operation> {
        let Place { sandbox, scope, .. } = sandbox.place()?;
        Operation::start(&scope, async move { Ok(described(sandbox.ports().await?)) })
    }

    /// Gives whether something listens within `timeout`.
    #[staticmethod]
    fn wait(sandbox: &Sandbox, port: u16, timeout: Option<Seconds>) -> PyResult<Operation> {
        let Place { sandbox, scope, .. } = sandbox.place()?;
        let timeout = timeout.map(|seconds| seconds.0);
        Operation::start(&scope, async move {
            Ok(sandbox.wait_for_port(port, timeout).await?.is_some())
        })
    }

    #[staticmethod]
    fn forward(sandbox: &Sandbox, here: PortOrPath, there: PortOrPath) -> PyResult<Operation> {
        let Place { sandbox, scope, .. } = sandbox.place()?;
        Operation::start(&scope.clone(), async move {
            Ok(Forward::new(sandbox.forward(&here.into(), &there.into()).await?, &scope))
        })
    }

    #[staticmethod]
    fn reverse_forward(
        sandbox: &Sandbox,
        there: PortOrPath,
        here: PortOrPath,
    ) -> PyResult<Operation> {
        let Place { sandbox, scope, .. } = sandbox.place()?;
        Operation::start(&scope.clone(), async move {
            Ok(Forward::new(sandbox.reverse_forward(&there.into(), &here.into()).await?, &scope))
        })
    }
}
