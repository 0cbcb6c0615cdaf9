/// The result of a statistic.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a statistic cannot be computed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error("there are no values to average")]
    Empty,
    #[error("value {index} is {value}")]
    NotFinite { index: usize, value: f64 },
    #[error("a rate must be from 0 to 1, not {rate}")]
    NotARate { rate: f64 },
    #[error("{values} values came with {groups} group labels")]
    Lengths { values: usize, groups: usize },
    #[error("a bootstrap needs at least 2 groups, and there are {found}")]
    TooFewGroups { found: usize },
}
