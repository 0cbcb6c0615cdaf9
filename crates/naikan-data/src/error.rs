/// The result of reading a dataset.
pub type Result<T> = std::result::Result<T, Error>;

/// What is wrong with a dataset, and where.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error("{origin}: {problem}")]
    Invalid { origin: String, problem: String },
    #[error(transparent)]
    Io(#[from] naikan_io::Error),
    #[error(transparent)]
    Logic(#[from] naikan_logic::Error),
    #[error("cannot split the data: {0}")]
    Split(#[from] naikan_stats::Error),
}

impl Error {
    pub(crate) fn invalid(origin: impl ToString, problem: impl ToString) -> Self {
        Self::Invalid { origin: origin.to_string(), problem: problem.to_string() }
    }
}
