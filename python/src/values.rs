//! Values on their way between Python and the runtime's thread.

use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use sandwire::Bytes;

use crate::failure::Failure;

/// A result that the runtime's thread can hand to Python.
pub(crate) trait Value: for<'py> IntoPyObject<'py> + Send + 'static {}

impl<T: for<'py> IntoPyObject<'py> + Send + 'static> Value for T {}

/// Makes a Python object or an exception, on a thread that has the GIL.
pub(crate) type Deferred = Box<dyn FnOnce(Python) -> PyResult<Py<PyAny>> + Send>;

pub(crate) fn defer(outcome: Result<impl Value, Failure>) -> Deferred {
    Box::new(|py| match outcome {
        Ok(value) => value.into_py_any(py),
        Err(failure) => Err(failure.into()),
    })
}

/// Python's `bytes`.
pub(crate) struct Data(pub(crate) Bytes);

impl<T: Into<Bytes>> From<T> for Data {
    fn from(bytes: T) -> Self {
        Self(bytes.into())
    }
}

impl<'py> IntoPyObject<'py> for Data {
    type Target = PyBytes;
    type Output = Bound<'py, PyBytes>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        /// More than this is copied in steps, between which other threads get the GIL.
        const STEP_BYTES: usize = 4 << 20;
        if self.0.len() <= STEP_BYTES {
            return Ok(PyBytes::new(py, &self.0));
        }
        let buffer = py.import("io")?.call_method0("BytesIO")?;
        for step in self.0.chunks(STEP_BYTES) {
            buffer.call_method1("write", (PyBytes::new(py, step),))?;
            py.detach(|| {});
        }
        Ok(buffer.call_method0("getvalue")?.cast_into()?)
    }
}

impl<'py> FromPyObject<'_, 'py> for Data {
    type Error = PyErr;

    /// Without a copy. PyO3 releases the object later, on a thread that has the GIL.
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(Bytes::from_owner(object.extract::<PyBackedBytes>()?)))
    }
}

/// A number of seconds, as Python gives timeouts.
#[derive(Clone, Copy)]
pub(crate) struct Seconds(pub(crate) Duration);

impl<'py> FromPyObject<'_, 'py> for Seconds {
    type Error = PyErr;

    /// A deadline that has passed is a timeout of zero, and an infinite one is a century.
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
        let seconds = object.extract::<f64>()?.clamp(0.0, CENTURY);
        let duration = Duration::try_from_secs_f64(seconds);
        duration.map(Self).map_err(|_| PyValueError::new_err("a time must be a number"))
    }
}

/// For a text that must be one of a few names, or of a set form.
pub(crate) fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> PyResult<T> {
    text.parse().map_err(|error| PyValueError::new_err(format!("{text:?}: {error}")))
}

/// A name in the form of the file protocol, as the system has it.
pub(crate) fn real_name(name: &str) -> std::ffi::OsString {
    let bytes = sandwire::fs::proto::name::unescape(name).unwrap_or_else(|| name.into());
    std::os::unix::ffi::OsStringExt::from_vec(bytes)
}

/// `None` if `work` takes longer than `timeout`.
pub(crate) async fn within<T>(
    timeout: Option<Seconds>,
    work: impl Future<Output = T>,
) -> Option<T> {
    match timeout {
        Some(Seconds(timeout)) => tokio::time::timeout(timeout, work).await.ok(),
        None => Some(work.await),
    }
}
