/// The result of a computation on matrices.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a computation has no trustworthy answer.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error("{what} has {value} at row {row}, column {column}")]
    NotFinite { what: &'static str, value: f64, row: usize, column: usize },
    #[error("{what} is {found}, expected {expected}")]
    Size { what: &'static str, expected: usize, found: usize },
    #[error("{what} is empty")]
    Empty { what: &'static str },
    #[error("rank {rank} requested, but it must be from 1 to {most}")]
    Rank { rank: usize, most: usize },
    #[error(
        "rank {rank} requested, but only {found} singular values are above {floor:e} times the \
         largest; ask for a lower rank"
    )]
    BelowFloor { rank: usize, found: usize, floor: f64 },
    #[error("the floor on singular values must be at least 0 and below 1, not {floor}")]
    Floor { floor: f64 },
    #[error("a tolerance must be above 0 and below 1, not {tolerance}")]
    Tolerance { tolerance: f64 },
    #[error("the matrix is not positive definite")]
    NotPositiveDefinite,
    #[error("the SVD of a {rows}×{columns} matrix did not converge")]
    NoConvergence { rows: usize, columns: usize },
    #[error("a product in f32 was refused: {0}")]
    Kernel(#[from] naikan_kernel::Error),
}

pub(crate) fn check_size(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::Size { what, expected, found }) }
}

pub(crate) fn check_rank(rank: usize, most: usize) -> Result<()> {
    if (1..=most).contains(&rank) { Ok(()) } else { Err(Error::Rank { rank, most }) }
}
