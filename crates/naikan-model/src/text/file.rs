//! Files of prompts.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use naikan_io::{Location, parse_jsonl, read_text, warn};
use serde::Deserialize;
use serde_json::Value;

use crate::{ChatOptions, Checkpoint, Error, Message, Prompt, Result, Text};

/// A prompt a line, or JSON: a value a line, or one array. Each value is a string, or an object
/// with one of these fields; its other fields are ignored.
///
/// | Field | Holds |
/// |---|---|
/// | `prompt` or `text` | The text. With `"spans": {"city": "Osaka"}` it is a template for [`Text::fill`] |
/// | `messages` | A conversation, `[{"role": "user", "content": "…"}]`; a turn may have `spans` |
/// | `ids` | Tokens, used as they are |
///
/// Results are matched to prompts by their order, so an empty line between plain prompts is an
/// error and is not skipped.
#[derive(Debug, Clone)]
pub struct PromptFile {
    path: PathBuf,
    /// Each with its place in the file.
    entries: Vec<(String, Entry)>,
    chat: bool,
    options: ChatOptions,
}

#[derive(Debug, Clone)]
enum Entry {
    Text(Text),
    Messages(Vec<Message>),
    Ids(Vec<u32>),
}

#[derive(Deserialize)]
struct Record {
    #[serde(alias = "text")]
    prompt: Option<String>,
    spans: Option<Spans>,
    messages: Option<Vec<Turn>>,
    ids: Option<Vec<u32>>,
}

#[derive(Deserialize)]
struct Turn {
    role: String,
    content: String,
    spans: Option<Spans>,
}

type Spans = BTreeMap<String, String>;

impl PromptFile {
    /// Reads a file in any encoding that [`read_text`] takes. It is JSON if its name or its first
    /// characters say so.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = read_text(path)?;
        let start: String = text.chars().filter(|c| !c.is_whitespace()).take(3).collect();
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_json = ["json", "jsonl", "ndjson"].contains(&&*extension)
            || ["{\"", "[{\""].iter().any(|json| start.starts_with(json));
        let entries = if start.is_empty() {
            Err("it holds no prompt".into())
        } else if is_json {
            json_entries(parse_jsonl(path, &text)?)
        } else if ["csv", "tsv"].contains(&&*extension) {
            Err("a table; save its prompts as text, one a line, or as JSONL".into())
        } else {
            plain_entries(&text)
        };
        let entries = entries.map_err(|problem| naikan_io::Error::content(path, problem))?;
        Ok(Self { path: path.into(), entries, chat: false, options: ChatOptions::default() })
    }

    /// Whether a text is put in the chat format, as the user's turn. `messages` always are.
    pub fn with_chat(self, chat: bool) -> Self {
        Self { chat, ..self }
    }

    /// Sets what the chat template is given.
    pub fn with_options(self, options: ChatOptions) -> Self {
        Self { options, ..self }
    }

    /// The prompts, in the file's order. Copies of one prompt are [numbered](Prompt::with_sample).
    pub fn encode(&self, checkpoint: &Checkpoint) -> Result<Vec<Prompt>> {
        let has_chat =
            self.chat || self.entries.iter().any(|(_, entry)| matches!(entry, Entry::Messages(_)));
        if !has_chat && self.options != ChatOptions::default() {
            return Err(Error::Chat(
                "it was given options, and no prompt is in the chat format".into(),
            ));
        }
        let chat = |messages: &[Message]| {
            let tokenizer = checkpoint.tokenizer()?;
            tokenizer.encode(tokenizer.chat(messages, &self.options)?)
        };
        let encode = |entry: &Entry| match entry {
            Entry::Text(text) if self.chat => chat(&[Message::user(text.clone())]),
            Entry::Text(text) => checkpoint.tokenizer()?.encode(text.clone()),
            Entry::Messages(messages) => chat(messages),
            Entry::Ids(_) if self.chat => Err(Error::Chat("token ids cannot be put in it".into())),
            Entry::Ids(ids) => Prompt::from_ids(ids.clone()),
        };
        let mut copies = HashMap::new();
        let located = |(place, entry): &(String, Entry)| {
            let prompt = encode(entry).map_err(|error| {
                naikan_io::Error::content(&self.path, format!("{place}: {error}"))
            })?;
            let copy =
                copies.entry(prompt.ids().to_vec()).and_modify(|copy| *copy += 1).or_insert(0);
            Ok(prompt.with_sample(*copy))
        };
        self.entries.iter().map(located).collect()
    }
}

type Entries = std::result::Result<Vec<(String, Entry)>, String>;

fn plain_entries(text: &str) -> Entries {
    let mut lines: Vec<&str> = text.lines().collect();
    while lines.pop_if(|line| line.trim().is_empty()).is_some() {}
    if let Some(index) = lines.iter().position(|line| line.trim().is_empty()) {
        return Err(format!(
            "line {} is empty; remove it, or use JSONL for prompts of several lines",
            index + 1
        ));
    } else if let Some(index) = lines.iter().position(|line| line.trim() != *line) {
        warn(format!(
            "line {} starts or ends with white space, which is kept and changes its tokens",
            index + 1
        ));
    }
    Ok((1..)
        .zip(lines)
        .map(|(number, line)| (format!("line {number}"), Entry::Text(line.into())))
        .collect())
}

fn json_entries(placed: Vec<(Location, Value)>) -> Entries {
    let entry = |(place, value): (Location, Value)| match json_entry(value) {
        Ok(entry) => Ok((place.to_string(), entry)),
        Err(problem) => Err(format!("{place}: {problem}")),
    };
    placed.into_iter().map(entry).collect()
}

fn json_entry(value: Value) -> Result<Entry> {
    let text = |text: String, spans: Option<Spans>| match spans {
        Some(spans) => Text::fill(
            &text,
            &Vec::from_iter(spans.iter().map(|(name, value)| (&**name, &**value))),
        ),
        None => Ok(text.into()),
    };
    let record = match value {
        Value::String(prompt) => return Ok(Entry::Text(prompt.into())),
        Value::Object(_) => {
            Record::deserialize(value).map_err(|error| Error::Request(error.to_string()))?
        }
        _ => return Err(Error::request("a prompt is a string or an object")),
    };
    match record {
        Record { prompt: Some(prompt), spans, messages: None, ids: None } => {
            Ok(Entry::Text(text(prompt, spans)?))
        }
        Record { prompt: None, spans: None, messages: Some(turns), ids: None } => {
            let message = |turn: Turn| Message::new(&turn.role, text(turn.content, turn.spans)?);
            Ok(Entry::Messages(turns.into_iter().map(message).collect::<Result<_>>()?))
        }
        Record { prompt: None, spans: None, messages: None, ids: Some(ids) } => Ok(Entry::Ids(ids)),
        _ => Err(Error::request(
            "give exactly one of `prompt`, `messages` and `ids`; `spans` goes with a text",
        )),
    }
}
