use std::path::PathBuf;

/// The result of a study.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a study stopped. The model work that it finished is in the run store.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error("{0}")]
    Setting(String),
    #[error("{path} would be overwritten with something else; give another --out, or --overwrite")]
    WouldOverwrite { path: PathBuf },
    #[error(transparent)]
    Chat(#[from] naikan_chat::Error),
    #[error(transparent)]
    Data(#[from] naikan_data::Error),
    #[error(transparent)]
    Io(#[from] naikan_io::Error),
    #[error(transparent)]
    Linalg(#[from] naikan_linalg::Error),
    #[error(transparent)]
    Logic(#[from] naikan_logic::Error),
    #[error(transparent)]
    Model(#[from] naikan_model::Error),
    #[error(transparent)]
    Probe(#[from] naikan_probe::Error),
    #[error(transparent)]
    Stats(#[from] naikan_stats::Error),
}
