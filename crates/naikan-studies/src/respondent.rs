//! The chat model of a study: a local one or a server's, with its answers kept in the run store.

use std::time::Duration;

use naikan_chat::{Chat, Client, Conversation, Reply, Sampling};
use naikan_io::{Bundle, Key, Progress, note};
use naikan_model::Assistant;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::flags::count;
use crate::lab::{Lab, Tuned};
use crate::shard::Share;
use crate::{Error, ModelInfo, Result, StudyFlags};

pub(crate) const BATCH: usize = 64;
/// How many requests to a server a shard takes at a time.
const REQUESTS: usize = 8;

/// The flags of a study that can ask a server.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct ServerFlags {
    /// An OpenAI-compatible server, such as http://localhost:8000/v1, that has --model
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// The environment variable that holds its key [default: OPENAI_API_KEY, sent only to OpenAI or to this machine]
    #[arg(long, value_name = "NAME")]
    pub key_variable: Option<String>,
    /// The most requests under way at once [default: 4]
    #[arg(long)]
    pub concurrency: Option<usize>,
    /// How long one request may take [default: 120]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<usize>,
}

impl ServerFlags {
    pub(crate) fn client(&self, endpoint: &str, model: &str, flags: &StudyFlags) -> Result<Client> {
        // What was given may be the key itself, so it is not repeated.
        if self
            .key_variable
            .as_ref()
            .is_some_and(|name| name.contains(['=', '\0']) || std::env::var_os(name).is_none())
        {
            return Err(Error::Setting(
                "--key-variable must name an environment variable that is set".into(),
            ));
        }
        let client = Client::new(endpoint, model, flags.open_store()?)?;
        let trusted = ["https://api.openai.com/", "http://localhost:", "http://127.0.0.1:"]
            .iter()
            .any(|start| endpoint.starts_with(start));
        let client = match self.key_variable.as_deref().or(trusted.then_some("OPENAI_API_KEY")) {
            Some(variable) => client.with_key_from(variable)?,
            None => client,
        };
        Ok(client
            .with_concurrency(count("concurrency", self.concurrency, 4, 1)?)
            .with_timeout(Duration::from_secs(count("timeout", self.timeout, 120, 1)? as u64)))
    }
}

/// For a report: a local model, a server's, or a respondent that the caller brought.
pub(crate) fn describe(
    local: Option<&ModelInfo>,
    name: &str,
    endpoint: Option<&str>,
    served_as: &[String],
) -> String {
    match (local, endpoint) {
        (Some(model), _) => model.to_string(),
        (None, Some(endpoint)) => {
            format!("{name} at {endpoint}, which answered as {}", served_as.join(", "))
        }
        (None, None) => "the caller's own".into(),
    }
}

pub(crate) fn note_requests(client: &Client) {
    note(format!(
        "Replies: {} new, {} from the store",
        client.store().computed(),
        client.store().reused()
    ));
}

/// A server whose replies every shard needs, asked so that the shards do not all pay for each one.
pub(crate) struct Divided<'a>(pub(crate) &'a Client, pub(crate) Share);

impl Chat for Divided<'_> {
    fn reply(
        &self,
        conversations: &[Conversation],
        sampling: &Sampling,
    ) -> naikan_chat::Result<Vec<Reply>> {
        let batches = conversations.chunks(REQUESTS);
        Ok(self.1.all(batches, |batch| self.0.reply(batch, sampling))?.concat())
    }
}

/// A local model whose batches go through the store.
#[derive(Clone, Copy)]
pub(crate) struct Local<'a> {
    pub(crate) lab: &'a Lab,
    pub(crate) window: Option<usize>,
    pub(crate) plain: bool,
    pub(crate) tuned: Option<&'a Tuned>,
}

impl<'a> Local<'a> {
    pub(crate) fn new(lab: &'a Lab) -> Self {
        Self { lab, window: None, plain: false, tuned: None }
    }

    fn batches<T: Serialize + DeserializeOwned>(
        &self,
        (label, key): (&str, Key),
        conversations: &[Conversation],
        work: impl Fn(Assistant, &[Conversation]) -> naikan_chat::Result<Vec<T>>,
    ) -> naikan_chat::Result<Vec<T>> {
        let progress = Progress::new(label, conversations.len());
        let answers = self.lab.share.all(conversations.chunks(BATCH), |batch| {
            let key = key.clone().with("window", &self.window).with("conversations", batch);
            let key = if self.plain { key.with("plain", &true) } else { key };
            let bundle = self.lab.cached_with(self.tuned, key, &[], |model| {
                let mut bundle = Bundle::default();
                bundle.insert_note(
                    "answers",
                    &work(
                        Assistant::new(model).with_window(self.window).with_plain_text(self.plain),
                        batch,
                    )?,
                )?;
                Ok(bundle)
            });
            progress.advance(batch.len());
            Ok::<Vec<T>, Error>(bundle?.note("answers")?)
        });
        let answers = answers.map_err(|error| naikan_chat::Error::Other(error.into()))?;
        Ok(answers.into_iter().flatten().collect())
    }
}

impl Chat for Local<'_> {
    fn reply(
        &self,
        conversations: &[Conversation],
        sampling: &Sampling,
    ) -> naikan_chat::Result<Vec<Reply>> {
        let key = Key::new("local-replies", 1).with("sampling", sampling);
        self.batches(("Generating", key), conversations, |model, batch| {
            model.reply(batch, sampling)
        })
    }

    fn score(
        &self,
        conversations: &[Conversation],
        options: &[&str],
    ) -> naikan_chat::Result<Vec<Vec<f64>>> {
        let key = Key::new("local-scores", 1).with("options", options);
        self.batches(("Scoring", key), conversations, |model, batch| model.score(batch, options))
    }
}
