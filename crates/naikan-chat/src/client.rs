use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use naikan_io::{Bundle, Key, Progress, Store, note, warn};
use serde_json::json;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

use crate::protocol::{Failure, interpret};
use crate::{Chat, Conversation, Error, Reply, Result, Role, Sampling};

const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A server that asks for a longer wait is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(900);

/// A client for an OpenAI-compatible server, such as OpenAI's, vLLM, llama.cpp or Ollama.
///
/// Each reply is stored as soon as it arrives, so after a failure or an interruption only the rest
/// are asked for. The store tells models apart by address and name: if another model comes to be
/// served under the same ones, use another store.
///
/// ```no_run
/// use naikan_chat::{Chat, Client, Message, Sampling, Store};
///
/// let store = Store::open("replies")?;
/// let client = Client::new("https://api.openai.com/v1", "gpt-4o", store)?.with_key_from("OPENAI_API_KEY")?;
/// let replies = client.reply(&[vec![Message::user("Is Osaka in Japan?")]], &Sampling::greedy(16))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Client {
    url: String,
    model: String,
    store: Store,
    key: Option<String>,
    agent: Agent,
    concurrency: usize,
    timeout: Duration,
    retries: u32,
    back_off: Duration,
    new_name: AtomicBool,
}

impl fmt::Debug for Client {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Client")
            .field("url", &self.url)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

impl From<naikan_io::Error> for Error {
    fn from(error: naikan_io::Error) -> Self {
        Self::Other(error.into())
    }
}

impl Client {
    /// `endpoint` is the address before `/chat/completions`, such as `http://localhost:8000/v1`.
    pub fn new(endpoint: &str, model: &str, store: Store) -> Result<Self> {
        // The address is not repeated here, since it may hold a secret.
        let refuse = |problem: &str| Error::Request(format!("the endpoint {problem}"));
        if endpoint.contains(['@', '?', '#']) {
            return Err(refuse(
                "may not hold a password or a query; a key belongs in the environment",
            ));
        }
        let url = format!(
            "{}/chat/completions",
            endpoint.trim().trim_end_matches('/').trim_end_matches("/chat/completions")
        );
        let parsed = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let parsed =
            parsed.ok_or_else(|| refuse("must be an address such as http://localhost:8000/v1"))?;
        let mut config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(concat!("naikan/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0);
        if matches!(parsed.host(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            config = config.proxy(None);
        }
        Ok(Self {
            url,
            model: model.into(),
            store,
            key: None,
            agent: config.build().into(),
            concurrency: 4,
            timeout: Duration::from_secs(120),
            retries: 6,
            back_off: Duration::from_secs(1),
            new_name: false.into(),
        })
    }

    /// Sends the key that is in this environment variable, if it is set.
    pub fn with_key_from(self, variable: &str) -> Result<Self> {
        let key = std::env::var_os(variable).map(|key| key.to_string_lossy().trim().to_owned());
        if key.as_ref().is_some_and(|key| !key.chars().all(|c| c.is_ascii_graphic())) {
            return Err(Error::Request(format!(
                "{variable} holds a character that no API key has"
            )));
        }
        Ok(Self { key: key.filter(|key| !key.is_empty()), ..self })
    }

    /// The most requests under way at once. It is 4 at first, and kept from 1 to 256.
    pub fn with_concurrency(self, requests: usize) -> Self {
        Self { concurrency: requests.clamp(1, 256), ..self }
    }

    /// How long one attempt may take. It is two minutes at first.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How often a request is tried again, and the first wait, which doubles each time. They are
    /// 6 and a second at first.
    pub fn with_retries(self, retries: u32, back_off: Duration) -> Self {
        Self { retries, back_off, ..self }
    }

    /// The store, which counts the replies that were asked for and those that it had.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether the reply is in the store, and so costs nothing.
    pub fn has_reply(&self, conversation: &Conversation, sampling: &Sampling) -> bool {
        self.store.has(&self.store_key(conversation, sampling))
    }

    fn store_key(&self, conversation: &Conversation, sampling: &Sampling) -> Key {
        let seed = if sampling.temperature > 0.0 { sampling.seed } else { 0 };
        let sampling = Sampling { seed, ..sampling.clone() };
        Key::new("chat", 1)
            .with("model", &(&self.url, &self.model))
            .with("messages", conversation)
            .with("sampling", &sampling)
    }

    fn attempt(
        &self,
        conversation: &Conversation,
        sampling: &Sampling,
    ) -> std::result::Result<Reply, Failure> {
        let mut body = json!({"model": self.model, "messages": conversation, "temperature": sampling.temperature, "stream": false});
        body[if self.new_name.load(Relaxed) { "max_completion_tokens" } else { "max_tokens" }] =
            sampling.max_tokens.into();
        if sampling.temperature > 0.0 {
            body["seed"] = sampling.seed.into();
        }
        if !sampling.stop.is_empty() {
            body["stop"] = json!(sampling.stop);
        }
        let mut request =
            self.agent.post(&self.url).config().timeout_global(Some(self.timeout)).build();
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let broken = |error: ureq::Error| Failure::Passing(self.redacted(error.to_string()), None);
        let mut response =
            request.content_type("application/json").send(body.to_string()).map_err(broken)?;
        let text = self.redacted(response.body_mut().read_to_string().map_err(broken)?);
        interpret(response.status().as_u16(), response.headers(), &text)
    }

    /// Some servers echo the request. A short key is a placeholder, and could be any word.
    fn redacted(&self, text: String) -> String {
        let Some(key) = self.key.as_ref().filter(|key| key.len() >= 8) else { return text };
        text.replace(key, "[key]").replace(&key.replace('/', "\\/"), "[key]")
    }

    fn ask(
        &self,
        conversation: &Conversation,
        sampling: &Sampling,
        stopped: impl Fn() -> bool,
    ) -> Result<Reply> {
        let failed = |problem: String| Error::Server { url: self.url.clone(), problem };
        let (mut tries, mut renamed) = (0, false);
        loop {
            let (problem, asked) = match self.attempt(conversation, sampling) {
                Ok(reply) => return Ok(reply),
                Err(Failure::Final(problem)) => return Err(failed(problem)),
                Err(Failure::NeedsNewName) if renamed => {
                    return Err(failed("it takes no limit on tokens".into()));
                }
                Err(Failure::NeedsNewName) => {
                    if !self.new_name.swap(true, Relaxed) {
                        note("The server wants max_tokens under the name max_completion_tokens");
                    }
                    renamed = true;
                    continue;
                }
                Err(Failure::Passing(problem, asked)) => (problem, asked.unwrap_or_default()),
            };
            tries += 1;
            if tries > self.retries || asked > LONGEST_WAIT {
                let wait = if asked.is_zero() {
                    String::new()
                } else {
                    format!(", and was told to wait {} s", asked.as_secs())
                };
                return Err(failed(format!(
                    "{problem}. Tried {tries} times{wait}; the replies so far are stored"
                )));
            }
            // Jitter keeps the workers from all coming back at once.
            let jitter = 0.5 + RandomState::new().hash_one(tries) as f64 / u64::MAX as f64 / 2.0;
            let back_off =
                self.back_off.saturating_mul(1 << (tries - 1).min(20)).min(LONGEST_BACK_OFF);
            let (wait, start) = (asked.max(back_off.mul_f64(jitter)), Instant::now());
            warn(format_args!(
                "{}: {problem}; trying again in {:.1} s",
                self.url,
                wait.as_secs_f64()
            ));
            while start.elapsed() < wait {
                if stopped() {
                    return Err(failed(problem));
                }
                std::thread::sleep(
                    wait.saturating_sub(start.elapsed()).min(Duration::from_millis(100)),
                );
            }
        }
    }
}

impl Chat for Client {
    fn reply(&self, conversations: &[Conversation], sampling: &Sampling) -> Result<Vec<Reply>> {
        if conversations.iter().any(|turns| turns.last().is_none_or(|turn| turn.role != Role::User))
        {
            return Err(Error::Request(
                "a conversation for a server must end with the user's turn".into(),
            ));
        }
        let slots: HashMap<_, _> =
            conversations.iter().map(|turns| (turns, OnceLock::<Reply>::new())).collect();
        let mut seen = std::collections::HashSet::new();
        let distinct: Vec<_> = conversations.iter().filter(|turns| seen.insert(*turns)).collect();
        let progress = Progress::new(&format!("Asking {}", self.model), distinct.len());
        let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
        let stopped = || failure.get().is_some();
        let one = |turns: &Conversation| -> Result<Reply> {
            let stored = self.store.get_or_compute(&self.store_key(turns, sampling), || {
                let mut bundle = Bundle::default();
                bundle.insert_note("reply", &self.ask(turns, sampling, stopped)?)?;
                Ok::<_, Error>(bundle)
            });
            Ok(stored?.note("reply")?)
        };
        // After a failure no new request starts, and those under way finish and are stored.
        let work = || {
            while let Some(turns) = distinct.get(next.fetch_add(1, Relaxed)).filter(|_| !stopped())
            {
                match one(turns) {
                    Ok(reply) => drop(slots[turns].set(reply)),
                    Err(error) => drop(failure.set(error)),
                }
                progress.advance(1);
            }
        };
        std::thread::scope(|scope| {
            (0..self.concurrency.min(distinct.len())).for_each(|_| drop(scope.spawn(work)))
        });
        match failure.into_inner() {
            Some(error) => Err(error),
            None => {
                Ok(conversations.iter().filter_map(|turns| slots[turns].get().cloned()).collect())
            }
        }
    }
}
