/// The result of fitting or using a probe.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a probe cannot be fitted or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error("{rows} rows came with {labels} labels")]
    Labels { rows: usize, labels: usize },
    #[error("at least {needed} different labels are needed, and there are {found}")]
    TooFewClasses { needed: usize, found: usize },
    #[error("the vector for `{name}` is zero, so it has no direction")]
    NoDirection { name: String },
    #[error("there is no concept or class `{name}`")]
    UnknownConcept { name: String },
    #[error("`{text}` is not a subject layer and a later object layer, such as 12:21")]
    Layers { text: String },
    #[error("{0}")]
    Setting(String),
    #[error("the probe did not converge; scale the features or lower C")]
    NoConvergence,
    #[error(transparent)]
    Stats(#[from] naikan_stats::Error),
    #[error(transparent)]
    Linalg(#[from] naikan_linalg::Error),
    #[error(transparent)]
    Io(#[from] naikan_io::Error),
}
