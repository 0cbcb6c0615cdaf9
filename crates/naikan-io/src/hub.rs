//! The Hugging Face hub, through the cache that the Python libraries use.
//!
//! Written over ureq because the hf-hub crate either ignores the system's certificates, which
//! fails behind a proxy, or needs OpenSSL's headers, which would be one more thing to install.

use std::fs;
use std::path::{Path, PathBuf};

use ureq::Agent;

use crate::download::{Download, Hash, agent, header, unreachable};
use crate::folders::{path_variable, user_cache, variable};
use crate::{Error, Result, warn, write_atomic};

/// A cached file up to this size is checked against its hash each time that it is asked for.
/// Weights are checked only as they arrive.
const SMALL_FILE_BYTES: u64 = 64 << 20;

/// Where models come from and where they are kept.
#[derive(Clone)]
pub struct Hub {
    endpoint: String,
    cache: PathBuf,
    token: Option<String>,
    offline: bool,
    agent: Agent,
}

/// One commit of a model's repository.
pub struct Snapshot {
    hub: Hub,
    repo: String,
    commit: String,
}

/// What the hub says of a file.
struct Remote {
    commit: String,
    etag: String,
    size: Option<u64>,
}

enum Answer {
    File(Remote),
    /// A proxy may answer 404 too, so only the hub's own word is `certain`.
    Absent {
        certain: bool,
    },
}

impl Hub {
    /// Follows `HF_HOME`, `HF_HUB_CACHE`, `HF_ENDPOINT`, `HF_HUB_OFFLINE` and `HF_TOKEN`, or else
    /// the token that `hf auth login` saved.
    pub fn from_env() -> Self {
        let home = path_variable("HF_HOME").unwrap_or_else(|| user_cache().join("huggingface"));
        let token_file = path_variable("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"));
        let token = variable("HF_TOKEN").or_else(|| fs::read_to_string(token_file).ok());
        let offline = variable("HF_HUB_OFFLINE")
            .is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let cache = path_variable("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub"));
        Self::new(&endpoint, cache).with_token(token.as_deref()).with_offline(offline)
    }

    /// A hub at `endpoint`, cached in `cache`, with no token.
    pub fn new(endpoint: &str, cache: impl Into<PathBuf>) -> Self {
        let endpoint = endpoint.trim_end_matches('/').into();
        Self { endpoint, cache: cache.into(), token: None, offline: false, agent: agent() }
    }

    /// Sets the access token for gated and private models.
    pub fn with_token(self, token: Option<&str>) -> Self {
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        Self { token: token.map(String::from), ..self }
    }

    /// When offline, only the cache is read.
    pub fn with_offline(self, offline: bool) -> Self {
        Self { offline, ..self }
    }

    /// Pins a branch, tag or commit of a model.
    ///
    /// A branch that the cache knows keeps its cached commit, so results do not move when the
    /// model's authors push. Name a commit to get another.
    pub fn snapshot(&self, repo: &str, revision: &str) -> Result<Snapshot> {
        if !is_safe_path(repo) || repo.matches('/').count() > 1 {
            return Err(problem(repo, "not a folder, and not a hub id such as `owner/name`"));
        } else if !is_safe_path(revision) {
            return Err(problem(repo, format!("`{revision}` is not a branch, tag or commit")));
        }
        let reference = self.folder(repo).join("refs").join(revision);
        let cached = fs::read_to_string(&reference).ok().filter(|text| is_hex(text.trim(), 40));
        let commit = if is_hex(revision, 40) {
            revision.into()
        } else if let Some(commit) = cached {
            commit.trim().into()
        } else {
            let mut answer = self.ask(repo, revision, "config.json")?;
            if matches!(answer, Answer::Absent { .. }) {
                answer = self.ask(repo, revision, "adapter_config.json")?;
            }
            let Answer::File(remote) = answer else {
                let text = format!("no such model on the hub, or no revision `{revision}`");
                return Err(problem(repo, text));
            };
            write_atomic(reference, &remote.commit)?;
            remote.commit
        };
        Ok(Snapshot { hub: self.clone(), repo: repo.into(), commit })
    }

    fn folder(&self, repo: &str) -> PathBuf {
        self.cache.join(format!("models--{}", repo.replace('/', "--")))
    }

    fn url(&self, repo: &str, revision: &str, file: &str) -> String {
        format!("{}/{repo}/resolve/{}/{file}", self.endpoint, revision.replace('/', "%2F"))
    }

    fn ask(&self, repo: &str, revision: &str, file: &str) -> Result<Answer> {
        if self.offline {
            let text = format!("{file} at `{revision}` is not cached, and HF_HUB_OFFLINE is set");
            return Err(problem(repo, text));
        }
        let mut url = self.url(repo, revision, file);
        // The first answer that names the commit describes the file. A renamed repository
        // redirects before that; a large file redirects to storage after it.
        for _ in 0..5 {
            let mut request = self.agent.head(&url).config().max_redirects(0).build();
            if let Some(token) = &self.token {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            let response = request.call().map_err(|e| unreachable(&url, e))?;
            let get = |name| header(&response, name);
            match (response.status().as_u16(), get("x-error-code"), get("x-repo-commit")) {
                (_, Some("RevisionNotFound"), _) => {
                    return Err(problem(repo, format!("no revision `{revision}`")));
                }
                (401 | 403, code, _) | (404, code @ Some("RepoNotFound"), _) => {
                    return Err(self.refusal(repo, code == Some("GatedRepo")));
                }
                (404, code, _) => {
                    return Ok(Answer::Absent { certain: code == Some("EntryNotFound") });
                }
                (status @ 200..=399, _, Some(commit)) => {
                    let etag = get("x-linked-etag").or(get("etag")).unwrap_or_default();
                    let etag = etag.trim_start_matches("W/").trim_matches('"');
                    if !is_hex(commit, 40) || !is_safe_path(etag) {
                        break;
                    }
                    let size = get("x-linked-size")
                        .or(get("content-length").filter(|_| status == 200))
                        .and_then(|size| size.parse().ok());
                    return Ok(Answer::File(Remote {
                        commit: commit.into(),
                        etag: etag.into(),
                        size,
                    }));
                }
                (300..=399, ..) => match get("location").filter(|to| to.starts_with('/')) {
                    Some(to) => url = format!("{}{to}", self.endpoint),
                    None => break,
                },
                (200..=299, ..) => break,
                _ => {
                    let problem =
                        format!("the hub answered {}; try again later", response.status());
                    return Err(Error::Download { url, problem });
                }
            }
        }
        Err(Error::Download {
            url,
            problem: "it does not answer as a Hugging Face hub does".into(),
        })
    }

    fn refusal(&self, repo: &str, gated: bool) -> Error {
        let cause = if gated { "this model is gated" } else { "misspelt, private or gated" };
        let token = match self.token {
            Some(_) => "check that HF_TOKEN belongs to that account",
            None => "set HF_TOKEN to a token of that account",
        };
        let page = format!("{}/{repo}", self.endpoint);
        problem(repo, format!("access refused: {cause}. Ask for access at {page}, and {token}"))
    }
}

impl Snapshot {
    /// The commit's hash.
    pub fn commit(&self) -> &str {
        &self.commit
    }

    /// The path of `file` if the cache has it.
    pub fn cached(&self, file: &str) -> Option<PathBuf> {
        Some(self.entry("snapshots", file)).filter(|path| is_safe_path(file) && path.is_file())
    }

    /// The path of `file`, downloaded if need be; `None` if the repository has no such file.
    pub fn file(&self, file: &str) -> Result<Option<PathBuf>> {
        self.get(file, false)
    }

    /// Like [`file`](Self::file) for a file that many repositories lack. Offline, one of
    /// which the cache knows nothing counts as absent, with a warning. A request that fails is an
    /// error.
    pub fn optional_file(&self, file: &str) -> Result<Option<PathBuf>> {
        self.get(file, true)
    }

    fn get(&self, file: &str, optional: bool) -> Result<Option<PathBuf>> {
        if !is_safe_path(file) {
            return Err(problem(&self.repo, format!("`{file}` is not a plain file name")));
        }
        if let Some(path) = self.cached(file) {
            if is_sound(&path)? {
                return Ok(Some(path));
            }
            self.set_aside(&path)?;
        }
        let absent = self.entry(".no_exist", file);
        if absent.exists() {
            return Ok(None);
        }
        let remote = match self.hub.ask(&self.repo, &self.commit, file) {
            Ok(Answer::File(remote)) => remote,
            Ok(Answer::Absent { certain }) => {
                // Only a shortcut for next time, so a read-only cache is no reason to stop.
                certain.then(|| write_atomic(absent, "").ok());
                return Ok(None);
            }
            Err(_) if optional && self.hub.offline => {
                let repo = &self.repo;
                warn(format!("offline, {repo} counts as having no {file}, since none is cached"));
                return Ok(None);
            }
            Err(error @ Error::Network { .. }) if optional => {
                let text = format!(
                    "cannot tell whether it has {file}: {error}. HF_HUB_OFFLINE=1 goes on with \
                     what is cached"
                );
                return Err(problem(&self.repo, text));
            }
            Err(error) => return Err(error),
        };
        let blob = self.hub.folder(&self.repo).join("blobs").join(&remote.etag);
        let download = Download {
            url: &self.hub.url(&self.repo, &self.commit, file),
            label: &format!("{}/{file}", self.repo),
            token: self.hub.token.as_deref(),
            size: remote.size,
            hash: hash_in(&remote.etag),
        };
        download.save(&self.hub.agent, &blob)?;
        let path = self.entry("snapshots", file);
        let up = "../".repeat(2 + file.matches('/').count());
        link(&Path::new(&up).join("blobs").join(&remote.etag), &path)
            .map_err(Error::write(&path))?;
        Ok(Some(path))
    }

    /// Makes way for a new copy of a damaged file. Someone may have edited it, so it is kept.
    fn set_aside(&self, path: &Path) -> Result<()> {
        let damaged = format!("{} does not have the hash that the hub gave it", path.display());
        if self.hub.offline {
            let text = format!("{damaged}; unset HF_HUB_OFFLINE to have it downloaded again");
            return Err(problem(&self.repo, text));
        }
        let blob = path.canonicalize().map_err(Error::read(path))?;
        let kept = blob.with_extension("damaged");
        fs::rename(&blob, &kept).map_err(Error::write(&kept))?;
        warn(format!("{damaged}; downloading it again, and keeping this as {}", kept.display()));
        Ok(())
    }

    fn entry(&self, part: &str, file: &str) -> PathBuf {
        self.hub.folder(&self.repo).join(part).join(&self.commit).join(file)
    }
}

/// A large file's tag is its SHA-256, and a small one's is its git hash.
fn hash_in(etag: &str) -> Option<Hash<'_>> {
    if is_hex(etag, 64) {
        Some(Hash::Sha256(etag))
    } else if is_hex(etag, 40) {
        Some(Hash::GitBlob(etag))
    } else {
        None
    }
}

/// Whether a cached file is not known to be damaged. It is a link to a file named by its tag.
fn is_sound(path: &Path) -> Result<bool> {
    let blob = path.canonicalize().map_err(Error::read(path))?;
    let is_small = blob.metadata().map_err(Error::read(path))?.len() <= SMALL_FILE_BYTES;
    match blob.file_name().and_then(|name| hash_in(name.to_str()?)) {
        Some(hash) if is_small => hash.fits(&blob),
        _ => Ok(true),
    }
}

fn link(target: &Path, path: &Path) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    #[cfg(unix)]
    let linked = std::os::unix::fs::symlink(target, path);
    #[cfg(not(unix))]
    let linked = fs::hard_link(folder.join(target), path);
    // Another process may have made the same link meanwhile.
    linked.or_else(|error| if path.is_file() { Ok(()) } else { Err(error) })
}

/// Names become paths in the cache and parts of addresses, so they may not climb or need escaping.
fn is_safe_path(name: &str) -> bool {
    name.split('/').all(|part| {
        !matches!(part, "" | "." | "..")
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    })
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.chars().all(|c| c.is_ascii_hexdigit())
}

fn problem(repo: &str, problem: impl Into<String>) -> Error {
    Error::Hub { repo: repo.into(), problem: problem.into() }
}
