use std::path::{Path, PathBuf};

/// The result of reading, writing or downloading.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, and with which file or address.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: std::io::Error },
    #[error("{path}: {problem}")]
    Content { path: PathBuf, problem: String },
    #[error("{len} values cannot have the shape {shape:?}")]
    Shape { len: usize, shape: Vec<usize> },
    #[error("cannot reach {}: {cause}. Check the network and any proxy", without_password(url))]
    Network { url: String, cause: String },
    #[error("cannot download {}: {problem}", without_password(url))]
    Download { url: String, problem: String },
    #[error("{repo}: {problem}")]
    Hub { repo: String, problem: String },
    #[error("the work was interrupted")]
    Interrupted,
}

impl Error {
    /// An error about what the file at `path` holds.
    pub fn content(path: &Path, problem: impl ToString) -> Self {
        Self::Content { path: path.into(), problem: problem.to_string() }
    }

    pub(crate) fn read(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Read { path: path.into(), cause }
    }

    pub(crate) fn write(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Write { path: path.into(), cause }
    }
}

/// An address as a message may show it. A mirror's can begin with `name:password@`.
pub(crate) fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    match rest.rsplit_once('@') {
        // An `@` may also be in the path.
        Some((login, place)) if login.contains(':') || !login.contains('/') => {
            format!("{scheme}://…@{place}")
        }
        _ => url.into(),
    }
}
