//! A model on an OpenAI-compatible server, with its replies kept in the run store.

use std::rc::Rc;
use std::time::Duration;

use naikan_chat::{Chat, Client, Conversation, Reply, Sampling};
use naikan_io::Store;

use crate::dealer::{Dealer, Role};
use crate::{Error, Result, count_flag};

/// How many requests a shard takes at a time, of those that every shard needs.
const REQUESTS: usize = 8;
/// Where `OPENAI_API_KEY` is sent without being asked for.
const TRUSTED: [&str; 3] = ["https://api.openai.com/", "http://localhost:", "http://127.0.0.1:"];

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
    pub(crate) fn client(&self, endpoint: &str, model: &str, store: Store) -> Result<Client> {
        let key_variable = self.key_variable(endpoint)?;
        let concurrency = count_flag("concurrency", self.concurrency, 4, 1)?;
        let seconds = count_flag("timeout", self.timeout, 120, 1)?;
        let mut client = Client::new(endpoint, model, store)?;
        if let Some(variable) = key_variable {
            client = client.with_key_from(variable)?;
        }
        Ok(client.with_concurrency(concurrency).with_timeout(Duration::from_secs(seconds as u64)))
    }

    fn key_variable(&self, endpoint: &str) -> Result<Option<&str>> {
        match self.key_variable.as_deref() {
            // What was given may be the key itself, so it is not repeated.
            Some(name) if name.contains(['=', '\0']) || std::env::var_os(name).is_none() => {
                let problem = "--key-variable must name an environment variable that is set";
                Err(Error::Setting(problem.into()))
            }
            Some(name) => Ok(Some(name)),
            None if TRUSTED.iter().any(|start| endpoint.starts_with(start)) => {
                Ok(Some("OPENAI_API_KEY"))
            }
            None => Ok(None),
        }
    }
}

/// A server's model as a [`Chat`], from [`Lab::hosted`](crate::Lab::hosted). Each reply is stored
/// as it arrives, shards seldom both pay for one, and a dry run asks for none.
#[derive(Debug, Clone)]
pub struct HostedChat {
    client: Rc<Client>,
    dealer: Rc<Dealer>,
}

impl HostedChat {
    pub(crate) fn new(client: Client, dealer: &Rc<Dealer>) -> Self {
        Self { client: Rc::new(client), dealer: dealer.clone() }
    }

    /// Whether the reply is in the store, and so costs nothing.
    pub fn has_reply(&self, conversation: &Conversation, sampling: &Sampling) -> bool {
        self.client.has_reply(conversation, sampling)
    }

    pub(crate) fn store(&self) -> &Store {
        self.client.store()
    }
}

impl Chat for HostedChat {
    fn reply(
        &self,
        conversations: &[Conversation],
        sampling: &Sampling,
    ) -> naikan_chat::Result<Vec<Reply>> {
        if self.dealer.role == Role::DryRun {
            return Err(Error::Stopped.into());
        } else if !self.dealer.is_in_common_work() {
            return self.client.reply(conversations, sampling);
        }
        let ask = |batch| Ok(self.client.reply(batch, sampling)?);
        Ok(self.dealer.complete(conversations.chunks(REQUESTS).collect(), ask)?.concat())
    }
}
