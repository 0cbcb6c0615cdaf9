//! Files of prompts.

mod forms;
mod record;

use std::path::{Path, PathBuf};

use naikan_io::read_text;

use crate::{ChatOptions, Checkpoint, Error, Message, Prompt, Result, Text};

/// A prompt a line, a table with a column of prompts, or JSON: a value a line, or one array. Each
/// value is a string, or an object with one of these fields.
///
/// | Field | Holds |
/// |---|---|
/// | `prompt` or `text` | The text. With `"spans": {"city": "Osaka"}` it is a template for [`Text::fill`] |
/// | `messages` | A conversation, `[{"role": "user", "content": "…"}]`; a turn may have `spans` |
/// | `ids` | Tokens, used as they are |
///
/// A field or column `system` is the system message. A turn's content may be a list of OpenAI's
/// text parts, which are joined with nothing between them. Other fields are ignored, unless they
/// would change the prompt, as `tools` would.
///
/// Results are matched to prompts by their order, so an empty line between plain prompts is an
/// error and is not skipped.
#[derive(Debug, Clone)]
pub struct PromptFile {
    path: PathBuf,
    entries: Vec<Placed>,
    chat: bool,
    options: ChatOptions,
    most_tokens: Option<usize>,
}

#[derive(Debug, Clone)]
struct Placed {
    /// Such as `line 3`.
    place: String,
    entry: Entry,
}

#[derive(Debug, Clone)]
enum Entry {
    Text { system: Option<String>, text: Text },
    Messages(Vec<Message>),
    Ids(Vec<u32>),
}

impl PromptFile {
    /// Reads a file in any encoding that [`read_text`] takes. It is JSON if its name or its first
    /// characters say so, and a table if its name ends in `.csv` or `.tsv`, or in `.md` and it
    /// has a rule such as `|---|`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_column(path, None)
    }

    /// [`read`](Self::read), where `column` names the column or field that holds the prompts. With
    /// it, any file that is not JSON is a table. The field may hold a whole record, with spans of its own.
    pub fn read_column(path: impl AsRef<Path>, column: Option<&str>) -> Result<Self> {
        let path = path.as_ref();
        let entries = forms::entries(path, &read_text(path)?, column)?;
        let options = ChatOptions::default();
        Ok(Self { path: path.into(), entries, chat: false, options, most_tokens: None })
    }

    /// Another column or field of such a file, such as each prompt's answer, exactly as it is written.
    pub fn read_field(path: impl AsRef<Path>, name: &str) -> Result<Vec<String>> {
        let path = path.as_ref();
        Ok(forms::field(path, &read_text(path)?, name)?)
    }

    /// Where each prompt stands in the file, such as `line 3`.
    pub fn places(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|placed| placed.place.as_str())
    }

    /// Keeps only the first `tokens` of each prompt, as of the documents of a corpus. A prompt that
    /// is cut loses its text and its spans.
    pub fn with_most_tokens(self, tokens: usize) -> Self {
        Self { most_tokens: Some(tokens), ..self }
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
    /// One that is longer than the model's context is an error.
    pub fn encode(&self, checkpoint: &Checkpoint) -> Result<Vec<Prompt>> {
        let is_conversation = |placed: &Placed| matches!(placed.entry, Entry::Messages(_));
        let has_chat = self.chat || self.entries.iter().any(is_conversation);
        if !has_chat && self.options != ChatOptions::default() {
            return Err(Error::Chat(
                "it was given options, and no prompt is in the chat format".into(),
            ));
        }
        let mut prompts = Vec::new();
        for Placed { place, entry } in &self.entries {
            let prompt = self.encode_entry(entry, checkpoint).map_err(|error| {
                naikan_io::Error::content(&self.path, format!("{place}: {error}"))
            })?;
            prompts.push(prompt);
        }
        Ok(Prompt::number_copies(prompts))
    }

    fn encode_entry(&self, entry: &Entry, checkpoint: &Checkpoint) -> Result<Prompt> {
        let chat = |messages: &[Message]| checkpoint.tokenizer()?.chat(messages, &self.options);
        let text = match entry {
            Entry::Text { system, text } if self.chat => {
                let mut messages = Vec::from_iter(system.iter().map(Message::system));
                messages.push(Message::user(text.clone()));
                chat(&messages)?
            }
            Entry::Text { system: None, text } => text.clone(),
            Entry::Text { .. } => {
                let problem = "it has a system message, which needs the chat format; give --chat";
                return Err(Error::request(problem));
            }
            Entry::Messages(messages) => chat(messages)?,
            Entry::Ids(_) if self.chat => {
                return Err(Error::Chat("token ids cannot be put in it".into()));
            }
            Entry::Ids(ids) => {
                return self.cut(Prompt::from_ids(ids.clone())?, checkpoint);
            }
        };
        match self.most_tokens {
            Some(_) => self.cut(checkpoint.tokenizer()?.encode(text)?, checkpoint),
            None => checkpoint.encode_within_context(text),
        }
    }

    fn cut(&self, mut prompt: Prompt, checkpoint: &Checkpoint) -> Result<Prompt> {
        if let Some(most) = self.most_tokens.filter(|&most| most < prompt.ids().len()) {
            prompt = prompt.first_tokens(most)?;
        }
        checkpoint.check_room(prompt.ids().len())?;
        Ok(prompt)
    }
}
