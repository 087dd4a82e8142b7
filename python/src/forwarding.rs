//! Ports.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use sandwire::exec::{ListeningSocket, Protocol};
use sandwire::{Endpoint, Forwarding};

use crate::operation::Operation;
use crate::runtime::Owned;
use crate::sandbox::Sandbox;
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
    forwarding: Owned<Mutex<Option<Forwarding>>>,
}

impl Forward {
    fn new(forwarding: Forwarding) -> Self {
        let endpoint = match forwarding.endpoint().clone() {
            Endpoint::Port(port) => PortOrPath::Port(port),
            Endpoint::Socket(path) => PortOrPath::Path(path.into()),
        };
        Self { endpoint, forwarding: Owned::new(Mutex::new(Some(forwarding))) }
    }
}

#[pymethods]
impl Forward {
    /// Ends once it no longer listens.
    fn close(&self) -> PyResult<Operation> {
        let forwarding =
            self.forwarding.get()?.lock().unwrap_or_else(PoisonError::into_inner).take();
        Operation::start(async move {
            if let Some(forwarding) = forwarding {
                forwarding.close().await;
            }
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
        let sandbox = sandbox.place()?.sandbox;
        Operation::start(async move { Ok(described(sandbox.ports().await?)) })
    }

    /// Gives whether something listens within `timeout`.
    #[staticmethod]
    fn wait(sandbox: &Sandbox, port: u16, timeout: Option<Seconds>) -> PyResult<Operation> {
        let sandbox = sandbox.place()?.sandbox;
        let timeout = timeout.map(|seconds| seconds.0);
        Operation::start(async move { Ok(sandbox.wait_for_port(port, timeout).await?.is_some()) })
    }

    #[staticmethod]
    fn forward(sandbox: &Sandbox, here: PortOrPath, there: PortOrPath) -> PyResult<Operation> {
        let sandbox = sandbox.place()?.sandbox;
        Operation::start(async move {
            Ok(Forward::new(sandbox.forward(&here.into(), &there.into()).await?))
        })
    }

    #[staticmethod]
    fn reverse_forward(
        sandbox: &Sandbox,
        there: PortOrPath,
        here: PortOrPath,
    ) -> PyResult<Operation> {
        let sandbox = sandbox.place()?.sandbox;
        Operation::start(async move {
            Ok(Forward::new(sandbox.reverse_forward(&there.into(), &here.into()).await?))
        })
    }
}
