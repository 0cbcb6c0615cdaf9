//! One file from one address: resumable, checked, and atomic.

use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use sha1::{Digest, Sha1};

use crate::connection::{Attempt, Connection, Failure};
use crate::http::Setback;
use crate::lock::{Lock, with_suffix};
use crate::{Error, Progress, Result, announce_download, sha256_file, warn};

/// Makes `path` hold the file at `url`, whose SHA-256 is `sha256`. A copy that is already there is
/// checked, and fetched again with a warning if it is damaged.
pub fn fetch(url: &str, sha256: &str, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    if path.exists() && sha256_file(path)? != sha256 {
        warn(format!("{} is damaged; downloading it again", path.display()));
        // Another process may have been first.
        fs::remove_file(path)
            .or_else(|cause| if path.exists() { Err(cause) } else { Ok(()) })
            .map_err(Error::write(path))?;
    }
    let label = url.rsplit('/').next().unwrap_or(url);
    let hash = Some(Hash::Sha256(sha256));
    Download { url, label, token: None, size: None, hash }.save(&Connection::default(), path)
}

/// What a file's content must hash to, in hexadecimal.
#[derive(Clone, Copy)]
pub(crate) enum Hash<'a> {
    Sha256(&'a str),
    /// The name that git gives the content.
    GitBlob(&'a str),
}

impl Hash<'_> {
    pub(crate) fn fits(self, path: &Path) -> Result<bool> {
        match self {
            Self::Sha256(expected) => Ok(sha256_file(path)? == expected),
            Self::GitBlob(expected) => {
                let content = fs::read(path).map_err(Error::read(path))?;
                let hasher = Sha1::new_with_prefix(format!("blob {}\0", content.len()));
                Ok(format!("{:x}", hasher.chain_update(content).finalize()) == expected)
            }
        }
    }
}

impl fmt::Display for Hash<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sha256(hash) => write!(f, "SHA-256 {hash}"),
            Self::GitBlob(hash) => write!(f, "git hash {hash}"),
        }
    }
}

/// A file to fetch, and what is known of it in advance.
pub(crate) struct Download<'a> {
    pub(crate) url: &'a str,
    pub(crate) label: &'a str,
    /// Dropped on a redirect to another host, so it never reaches a storage host.
    pub(crate) token: Option<&'a str>,
    pub(crate) size: Option<u64>,
    pub(crate) hash: Option<Hash<'a>>,
}

impl Download<'_> {
    /// Fetches into `path` unless it exists. Several processes may ask at once.
    pub(crate) fn save(&self, connection: &Connection, path: &Path) -> Result<()> {
        if path.exists() {
            return Ok(());
        }
        fs::create_dir_all(path.parent().unwrap_or(path)).map_err(Error::write(path))?;
        let _lock = Lock::on(path)?;
        if !path.exists() {
            let partial = with_suffix(path, ".partial");
            self.complete(connection, &partial)?;
            fs::rename(&partial, path).map_err(Error::write(path))?;
        }
        Ok(())
    }

    fn complete(&self, connection: &Connection, partial: &Path) -> Result<()> {
        let length = || fs::metadata(partial).map_or(0, |metadata| metadata.len());
        let mut furthest = length();
        connection.persist(self.url, |attempt| match self.resume(attempt, partial, length()) {
            Err(Failure::Passing(setback)) if length() > furthest => {
                furthest = length();
                Err(Failure::AfterProgress(setback))
            }
            result => result,
        })?;
        let problem = match (self.size, self.hash) {
            (Some(size), _) if size != length() => format!("got {} bytes of {size}", length()),
            (_, Some(hash)) if !hash.fits(partial)? => format!("it does not have the {hash}"),
            _ => return Ok(()),
        };
        fs::remove_file(partial).map_err(Error::write(partial))?;
        Err(self.failed(format!("{problem}; nothing was kept, so try again")))
    }

    fn resume(
        &self,
        attempt: &Attempt<'_>,
        partial: &Path,
        have: u64,
    ) -> std::result::Result<(), Failure> {
        let response = attempt.get(self.token, have)?;
        let (file, mut have) = match response.status().as_u16() {
            200 => (File::create(partial), 0),
            206 => (File::options().append(true).open(partial), have),
            // Nothing is left to fetch; the checks decide whether what is here is right.
            416 if have > 0 => return Ok(()),
            _ => {
                let problem = format!("the server answered {}", response.status());
                return Err(self.failed(problem).into());
            }
        };
        let mut file = file.map_err(Error::write(partial))?;
        let total = have.saturating_add(response.body().content_length().unwrap_or(0));
        announce_download(self.label, total - have);
        let verb = if have == 0 { "Downloading" } else { "Resuming" };
        let label = format!("{verb} {}", self.label);
        let progress = Progress::start(&label, total, true);
        progress.advance(have as usize);
        let mut body = response.into_body().into_reader();
        let mut buffer = vec![0; 1 << 18];
        loop {
            crate::check_interrupt()?;
            let read = body.read(&mut buffer);
            let count = read.map_err(|cause| Failure::Passing(attempt.broken(cause.into())))?;
            if count == 0 {
                break;
            }
            file.write_all(&buffer[..count]).map_err(Error::write(partial))?;
            have += count as u64;
            progress.advance(count);
        }
        if let Some(size) = self.size.filter(|&size| have < size) {
            let problem = format!("it ended after {have} bytes of {size}");
            return Err(Failure::Passing(Setback::new(problem)));
        }
        Ok(file.sync_all().map_err(Error::write(partial))?)
    }

    fn failed(&self, problem: String) -> Error {
        Error::Download { url: self.url.into(), problem }
    }
}
