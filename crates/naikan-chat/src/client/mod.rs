//! The client: what it sends, how often, and what it keeps.

mod address;
mod api_key;
mod extra_body;
mod protocol;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use address::Address;
use api_key::ApiKey;
pub use extra_body::ExtraBody;
use naikan_io::http::{self, Retries, Setback};
use naikan_io::{Bundle, Key, Progress, Store, Watch, check_interrupt, note, warn_once};
use protocol::{Failure, interpret, message_in};
use serde_json::{Map, Value, json};
use ureq::Agent;
use ureq::http::HeaderName;

use crate::{Chat, Conversation, Error, Reply, Result, Role, Sampling, Usage};

/// No model reads or writes this many tokens at once. A server means "unknown" by such a count.
const IMPOSSIBLE_TOKENS: usize = 1_000_000_000;

/// A client for an OpenAI-compatible server, such as OpenAI's, vLLM, llama.cpp or Ollama.
///
/// Each reply is stored as soon as it arrives, so after a failure or an interruption only the rest
/// are asked for. Clients that share a store wait for each other's replies, and pay for none twice.
/// The store tells models apart by address and name: if another model comes to be served under the
/// same ones, use another store.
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
    key: Option<ApiKey>,
    /// Without one the key is a bearer token.
    key_header: Option<HeaderName>,
    extra_body: ExtraBody,
    agent: Agent,
    concurrency: usize,
    timeout: Duration,
    retries: Retries,
    new_name: AtomicBool,
    retries_empty: bool,
    /// The requests that have had their one more try.
    retried: Mutex<HashSet<String>>,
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
    /// It may have a query, such as Azure's `?api-version=…`, but not one that holds a key.
    pub fn new(endpoint: &str, model: &str, store: Store) -> Result<Self> {
        let address = Address::new(endpoint)?;
        let mut config = http::config().max_redirects(0);
        if address.is_this_machine {
            config = config.proxy(None);
        }
        Ok(Self {
            url: address.url,
            model: model.into(),
            store,
            key: None,
            key_header: None,
            extra_body: ExtraBody::default(),
            agent: config.build().into(),
            concurrency: 4,
            timeout: Duration::from_secs(120),
            retries: Retries { most: 6, first_wait: Duration::from_secs(1) },
            new_name: false.into(),
            retries_empty: false,
            retried: Mutex::default(),
        })
    }

    /// Sends the key that is in this environment variable, if it is set.
    pub fn with_key_from(self, variable: &str) -> Result<Self> {
        Ok(Self { key: ApiKey::from_variable(variable)?, ..self })
    }

    /// Sends the key as it is in this header, such as Azure's `api-key`. By default it goes as
    /// `Authorization: Bearer KEY`.
    pub fn with_key_header(self, name: &str) -> Result<Self> {
        // What was given may hold the key itself, so it is not repeated.
        let refusal = |_| Error::Request("a key's header is a name such as api-key".into());
        Ok(Self { key_header: Some(name.parse().map_err(refusal)?), ..self })
    }

    /// Sets fields to add to each request, or to leave out of it. The store keeps replies to other
    /// fields apart.
    pub fn with_extra_body(self, extra_body: ExtraBody) -> Self {
        Self { extra_body, ..self }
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
        Self { retries: Retries { most: retries, first_wait: back_off }, ..self }
    }

    /// Sets whether a stored reply that has no text is asked for again, once, and replaced. By
    /// default it is kept, since it was paid for.
    pub fn with_retry_of_empty_replies(self, retries_empty: bool) -> Self {
        Self { retries_empty, ..self }
    }

    /// The store, which counts the replies that were asked for and those that it had.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether the reply is in the store, and so costs nothing.
    pub fn has_reply(&self, conversation: &Conversation, sampling: &Sampling) -> bool {
        let stored = self.store.get(&self.store_key(conversation, sampling));
        stored.is_some_and(|stored| !(self.retries_empty && has_no_text(stored)))
    }

    /// Every release must find the replies of earlier ones, so a new setting joins it only when used.
    fn store_key(&self, conversation: &Conversation, sampling: &Sampling) -> Key {
        let seed = if sampling.temperature > 0.0 { sampling.seed } else { 0 };
        let sampling = Sampling { seed, ..sampling.clone() };
        let key = Key::new("chat", 1)
            .with("model", &(&self.url, &self.model))
            .with("messages", conversation)
            .with("sampling", &sampling);
        if self.extra_body.is_empty() {
            return key;
        }
        key.with("extra body", &self.extra_body.sorted())
    }

    fn body(&self, conversation: &Conversation, sampling: &Sampling) -> Value {
        let limit =
            if self.new_name.load(Relaxed) { "max_completion_tokens" } else { "max_tokens" };
        let mut body = Map::new();
        body.insert("model".into(), json!(self.model));
        body.insert("messages".into(), json!(conversation));
        body.insert("temperature".into(), json!(sampling.temperature));
        body.insert("stream".into(), json!(false));
        body.insert(limit.into(), json!(sampling.max_tokens));
        if sampling.temperature > 0.0 {
            body.insert("seed".into(), json!(sampling.seed));
        }
        if !sampling.stop.is_empty() {
            body.insert("stop".into(), json!(sampling.stop));
        }
        self.extra_body.apply_to(&mut body);
        body.into()
    }

    fn attempt(
        &self,
        conversation: &Conversation,
        sampling: &Sampling,
    ) -> std::result::Result<Reply, Failure> {
        let mut request =
            self.agent.post(&self.url).config().timeout_global(Some(self.timeout)).build();
        if let Some(ApiKey { secret, .. }) = &self.key {
            request = match &self.key_header {
                Some(name) => request.header(name, secret),
                None => request.header("authorization", format!("Bearer {secret}")),
            };
        }
        let broken =
            |error: ureq::Error| Failure::Passing(Setback::new(self.redacted(&error.to_string())));
        let body = self.body(conversation, sampling).to_string();
        let mut response = request.content_type("application/json").send(body).map_err(broken)?;
        let bytes = response.body_mut().read_to_vec().map_err(broken)?;
        let text = self.redacted(&String::from_utf8_lossy(&bytes));
        let mut outcome = interpret(response.status().as_u16(), response.headers(), &text);
        if let Some(key) = &self.key
            && let Some(message) = message_in(&mut outcome)
        {
            *message = key.pieces_hidden_in(message);
        }
        outcome
    }

    fn redacted(&self, text: &str) -> String {
        self.key.as_ref().map_or_else(|| text.into(), |key| key.hidden_in(text))
    }

    /// From the store, or else from the server.
    fn answer(
        &self,
        conversation: &Conversation,
        sampling: &Sampling,
        stopped: impl Fn() -> bool,
    ) -> Result<Reply> {
        let key = self.store_key(conversation, sampling);
        if self.retries_empty {
            let request = json!([conversation, sampling]).to_string();
            if self.retried.lock().unwrap_or_else(PoisonError::into_inner).insert(request) {
                self.store.remove_if(&key, has_no_text)?;
            }
        }
        let stored = self.store.get_or_compute_once(&key, || {
            let mut bundle = Bundle::default();
            bundle.insert_note("reply", &self.ask(conversation, sampling, stopped)?)?;
            Ok::<_, Error>(bundle)
        })?;
        let mut reply: Reply = stored.note("reply")?;
        if reply.usage.take_if(|usage| is_impossible(*usage)).is_some() {
            warn_once("the server's impossible counts of tokens are left out");
        }
        Ok(reply)
    }

    fn ask(
        &self,
        conversation: &Conversation,
        sampling: &Sampling,
        stopped: impl Fn() -> bool,
    ) -> Result<Reply> {
        let failed = |problem: String| Error::Server { url: self.url.clone(), problem };
        let mut tries = 0;
        let mut renamed = false;
        loop {
            let setback = match self.attempt(conversation, sampling) {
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
                Err(Failure::Passing(setback)) => setback,
            };
            tries += 1;
            let waited = self.retries.wait(&self.url, setback, tries, &stopped);
            waited
                .map_err(|problem| failed(format!("{problem}; the replies so far are stored")))?;
        }
    }
}

fn has_no_text(stored: Bundle) -> bool {
    stored.note::<Reply>("reply").is_ok_and(|reply| !reply.has_text())
}

fn is_impossible(usage: Usage) -> bool {
    usage.prompt_tokens.max(usage.completion_tokens) >= IMPOSSIBLE_TOKENS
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
        let mut seen = HashSet::new();
        let distinct: Vec<_> = conversations.iter().filter(|turns| seen.insert(*turns)).collect();
        let progress = Progress::new(&format!("Asking {}", self.model), distinct.len());
        let next = AtomicUsize::new(0);
        let failure = OnceLock::new();
        let stopped = || failure.get().is_some() || check_interrupt().is_err();
        // After a failure or an interruption no new request starts, and those under way finish and are stored.
        let work = || {
            while let Some(turns) = distinct.get(next.fetch_add(1, Relaxed)).filter(|_| !stopped())
            {
                match self.answer(turns, sampling, stopped) {
                    Ok(reply) => drop(slots[turns].set(reply)),
                    Err(error) => drop(failure.set(error)),
                }
                progress.advance(1);
            }
        };
        let watch = Watch::current();
        std::thread::scope(|scope| {
            for _ in 0..self.concurrency.min(distinct.len()) {
                scope.spawn(|| watch.over(work));
            }
        });
        check_interrupt()?;
        match failure.into_inner() {
            Some(error) => Err(error),
            None => {
                Ok(conversations.iter().filter_map(|turns| slots[turns].get().cloned()).collect())
            }
        }
    }
}
