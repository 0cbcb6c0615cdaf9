/// Why the kernel refused its arguments. It has then written nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A slice is too short for the matrix that it is said to hold.
    #[error("{rows} rows of {columns}, which start {step} apart, do not fit in {length} values")]
    TooShort {
        /// The matrix's rows.
        rows: usize,
        /// Its columns.
        columns: usize,
        /// From one row's start to the next one's.
        step: usize,
        /// The slice's length.
        length: usize,
    },
    /// Two sizes that must be equal are not.
    #[error("{what} is {found}, and should be {expected}")]
    Size {
        /// Which size is wrong.
        what: &'static str,
        /// What the other arguments imply.
        expected: usize,
        /// What it is.
        found: usize,
    },
    /// Another precondition does not hold.
    #[error("{0}")]
    Argument(&'static str),
}

/// A result of this crate.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn check_size(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if found != expected {
        return Err(Error::Size { what, expected, found });
    }
    Ok(())
}
