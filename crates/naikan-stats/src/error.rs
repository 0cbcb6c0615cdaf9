/// The result of a statistic.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a statistic cannot be computed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error("there are no values")]
    Empty,
    #[error("value {index} is {value}")]
    NotFinite { index: usize, value: f64 },
    #[error("a rate must be from 0 to 1, not {rate}")]
    NotARate { rate: f64 },
    #[error("{values} values came with {labels} labels")]
    Lengths { values: usize, labels: usize },
    #[error("at least {needed} groups are needed, and there are {found}")]
    TooFewGroups { needed: usize, found: usize },
    #[error("both classes are needed, and there is only one")]
    OneClass,
    #[error("a split needs two or more positive shares, not {shares:?}")]
    Shares { shares: Vec<f64> },
    #[error("the statistic is undefined in more than a twentieth of the resamples")]
    Unstable,
    #[error("the formula: {0}")]
    Formula(String),
    #[error("column `{name}`: {problem}")]
    Column { name: String, problem: String },
    #[error("{0}")]
    Model(String),
    #[error("the fit was interrupted")]
    Interrupted,
}
