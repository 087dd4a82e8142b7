//! `sandwire._native`: the `sandwire` crate for the Python package, which adds the names and types.
//!
//! Each call starts an [`Operation`](operation::Operation) on one thread of this module's own. That
//! thread never touches Python, so it needs no GIL and cannot get in the way of the interpreter's
//! exit. Python blocks on the operation, or has its event loop woken by a socket.

mod commands;
mod copies;
mod failure;
mod feed;
mod files;
mod forwarding;
mod lease;
mod operation;
mod runtime;
mod sandbox;
mod search;
mod sessions;
mod values;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        commands::{Commands, Process},
        copies::Copies,
        failure::errno_in,
        feed::Feed,
        files::Files,
        forwarding::{Forward, Ports},
        lease::Lease,
        operation::{Notifier, Operation},
        runtime::shutdown,
        sandbox::Sandbox,
        search::Searches,
        sessions::Sessions,
    };
}
