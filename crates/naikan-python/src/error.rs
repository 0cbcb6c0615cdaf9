//! The crates' errors as Python's exceptions.

use pyo3::exceptions::{PyException, PyTypeError, PyUserWarning};
use pyo3::{PyErr, create_exception};

create_exception!(
    naikan,
    Error,
    PyException,
    "A call was refused, or its work failed. The message names the cause."
);

create_exception!(
    naikan,
    Caution,
    PyUserWarning,
    "The category of naikan's warnings: a reason to doubt an input or a result."
);

/// An exception that any crate's error converts into with `?`. Making one does not need
/// the GIL.
#[derive(Debug)]
pub(crate) struct Failure(PyErr);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

/// Raises `naikan.Error`.
pub(crate) fn refuse<T>(message: impl ToString) -> Result<T> {
    Err(Failure(Error::new_err(message.to_string())))
}

/// Raises `TypeError`.
pub(crate) fn wrong_type<T>(message: impl ToString) -> Result<T> {
    Err(Failure(PyTypeError::new_err(message.to_string())))
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

macro_rules! raise_with_their_messages {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self(Error::new_err(error.to_string()))
            }
        }
    )*};
}

raise_with_their_messages!(
    naikan_io::Error,
    naikan_kit::Error,
    naikan_linalg::Error,
    naikan_logic::Error,
    naikan_model::Error,
    naikan_probe::Error,
    naikan_stats::Error,
    serde_json::Error
);

impl From<naikan_model::tch::TchError> for Failure {
    fn from(error: naikan_model::tch::TchError) -> Self {
        naikan_model::Error::from(error).into()
    }
}
