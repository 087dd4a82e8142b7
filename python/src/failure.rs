//! The library's errors as exceptions. `sandwire._errors` has the classes.

use std::io::ErrorKind;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sandwire::{Error, LinkError, LinkErrorKind, exec, fs, session};

use crate::values::{Data, real_name};

pub(crate) enum Failure {
    Library(Box<Error>),
    /// A command's stream has failed.
    Stream(std::io::Error),
    /// The sandbox has been closed meanwhile.
    Closed,
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Library(Box::new(error.into()))
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        Python::attach(|py| failure.into_pyobject(py).map_or_else(|error| error, Self::from_value))
    }
}

impl<'py> IntoPyObject<'py> for Failure {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let errors = py.import("sandwire._errors")?;
        let error = match self {
            Self::Library(error) => *error,
            Self::Closed => {
                return PyValueError::new_err("the sandbox is closed").into_bound_py_any(py);
            }
            Self::Stream(error) => {
                let is_closed = error.kind() == ErrorKind::BrokenPipe;
                let number = if is_closed { libc::EPIPE } else { libc::ECONNRESET };
                return errors.call_method1("build", (None::<&str>, number, error.to_string()));
            }
        };
        let attributes = PyDict::new(py);
        attributes.set_item("never_started", error.never_started())?;
        if let Some(output) = error.partial_output() {
            attributes.set_item("stdout", Data::from(output.stdout.clone()))?;
            attributes.set_item("stderr", Data::from(output.stderr.clone()))?;
        }
        let class = add_details(&error, &attributes)?;
        errors.call_method(
            "build",
            (class, errno(error.kind()), message(&error)),
            Some(&attributes),
        )
    }
}

/// Returns the name of the class, unless it follows from the error's number.
fn add_details(error: &Error, attributes: &Bound<PyDict>) -> PyResult<Option<&'static str>> {
    match error {
        Error::Files(fs::Error::File { path, .. }) => {
            attributes.set_item("filename", real_name(path))?;
        }
        Error::Files(fs::Error::Stale { path, hash }) => {
            attributes.set_item("filename", real_name(path))?;
            attributes.set_item("hash", hash.map(String::from))?;
            return Ok(Some("FileChangedError"));
        }
        Error::Files(fs::Error::Mismatch { path, mismatch }) => {
            attributes.set_item("filename", real_name(path))?;
            attributes.set_item("index", mismatch.index)?;
            attributes.set_item("count", mismatch.found.count)?;
            attributes.set_item("lines", &mismatch.found.lines)?;
            return Ok(Some("EditError"));
        }
        Error::Exec(exec::Error::Start { failure: exec::StartFailure::User, .. }) => {
            return Ok(Some("UserError"));
        }
        Error::Session(
            session::Error::JobStillRunning { id, .. } | session::Error::Incomplete { id, .. },
        ) => attributes.set_item("job_id", id)?,
        _ => {}
    }
    Ok(match error.link().map(LinkError::kind) {
        Some(LinkErrorKind::NotInstalled) => Some("NotInstalledError"),
        Some(LinkErrorKind::User) => Some("UserError"),
        _ => None,
    })
}

/// Python prints a file's name itself.
fn message(error: &Error) -> String {
    match error {
        Error::Files(fs::Error::File { message, .. }) => {
            sandwire::transport::Printable(message).to_string()
        }
        Error::Files(fs::Error::Mismatch { mismatch, .. }) => mismatch.to_string(),
        Error::Files(fs::Error::Stale { .. }) => "the file has changed since it was read".into(),
        error => error.to_string(),
    }
}

fn errno(kind: ErrorKind) -> Option<i32> {
    Some(match kind {
        ErrorKind::NotFound => libc::ENOENT,
        ErrorKind::PermissionDenied => libc::EACCES,
        ErrorKind::AlreadyExists => libc::EEXIST,
        ErrorKind::NotADirectory => libc::ENOTDIR,
        ErrorKind::IsADirectory => libc::EISDIR,
        ErrorKind::DirectoryNotEmpty => libc::ENOTEMPTY,
        ErrorKind::FileTooLarge => libc::EFBIG,
        ErrorKind::InvalidInput => libc::EINVAL,
        ErrorKind::InvalidFilename => libc::ENAMETOOLONG,
        ErrorKind::ArgumentListTooLong => libc::E2BIG,
        ErrorKind::StorageFull => libc::ENOSPC,
        ErrorKind::QuotaExceeded => libc::EDQUOT,
        ErrorKind::ReadOnlyFilesystem => libc::EROFS,
        ErrorKind::ResourceBusy => libc::EBUSY,
        ErrorKind::AddrInUse => libc::EADDRINUSE,
        ErrorKind::Unsupported => libc::ENOTSUP,
        ErrorKind::BrokenPipe => libc::EPIPE,
        ErrorKind::ConnectionRefused => libc::ECONNREFUSED,
        ErrorKind::ConnectionReset => libc::ECONNRESET,
        ErrorKind::ConnectionAborted => libc::ECONNABORTED,
        _ => return None,
    })
}

/// The error number that a message from the sandbox stands for.
#[pyfunction]
pub(crate) fn errno_in(message: &str) -> Option<i32> {
    errno(sandwire::kind_in(message))
}
