use std::path::Path;

use naikan_io::{read_text, warn};
use serde_json::{Map, Value};

use super::chat::ChatTemplate;
use crate::{ChatOptions, Error, Message, Prompt, Result, Text};

/// A checkpoint's `tokenizer.json` and chat template.
///
/// The file is followed as it is. transformers 5 rebuilds some tokenizers from their class, so for
/// Llama 2 it can differ in the space marker that follows a special token.
#[derive(Debug)]
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    chat: ChatTemplate,
    /// Ordinary tokens to decode after, and their text: at the very start of a text many
    /// decoders drop a space.
    anchor: (Vec<u32>, String),
}

fn failed(error: tokenizers::Error) -> Error {
    Error::Tokenizer(error.to_string())
}

/// Parsing a tokenizer frees tens of megabytes in small pieces, which glibc would keep.
#[allow(unsafe_code)]
fn release_freed_memory() {
    // SAFETY: it has no preconditions.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

impl Tokenizer {
    /// `settings` is `tokenizer_config.json`.
    pub(crate) fn new(path: &Path, settings: &Map<String, Value>) -> Result<Self> {
        let mut inner: tokenizers::Tokenizer = read_text(path)?.parse().map_err(|error| {
            Error::Checkpoint { path: path.into(), problem: format!("not a tokenizer: {error}") }
        })?;
        release_freed_memory();
        // A file saved after training may ask for these, which would change prompts unseen.
        inner.with_padding(None).with_truncation(None).map_err(failed)?;
        let anchor = inner.encode("a", false).map_err(failed)?.get_ids().to_vec();
        let anchor_text = inner.decode(&anchor, false).map_err(failed)?;
        let tokenizer =
            Self { inner, chat: ChatTemplate::new(settings), anchor: (anchor, anchor_text) };

        let first = tokenizer.inner.encode("a", true).map_err(failed)?.get_ids().first().copied();
        let adds_bos = first.is_some() && first == tokenizer.special("bos_token");
        if settings.get("add_bos_token").and_then(Value::as_bool) == Some(!adds_bos) {
            warn("`add_bos_token` in tokenizer_config.json contradicts tokenizer.json, which wins");
        }
        Ok(tokenizer)
    }

    pub(crate) fn require(tokenizer: Option<&Self>) -> Result<&Self> {
        let problem = "this model has no tokenizer.json, so it takes only token ids";
        tokenizer.ok_or_else(|| Error::Tokenizer(problem.into()))
    }

    fn special(&self, name: &str) -> Option<u32> {
        self.inner.token_to_id(self.chat.special_tokens.get(name)?)
    }

    pub(crate) fn end_token(&self) -> Option<u32> {
        self.special("eos_token")
    }

    /// Encodes the whole text at once, and finds each span's tokens by their offsets.
    pub fn encode(&self, text: impl Into<Text>) -> Result<Prompt> {
        let text = text.into();
        if text.string.is_empty() {
            return Err(Error::EmptyPrompt);
        }
        let encoding =
            self.inner.encode(text.as_str(), !text.has_special_tokens).map_err(failed)?;
        let mut prompt = Prompt::from_ids(encoding.get_ids())?;
        for (name, bytes) in &text.spans {
            // Pieces of one character share its offsets, so all of them are found.
            let overlaps =
                |&(start, end): &(usize, usize)| start.max(bytes.start) < end.min(bytes.end);
            let offsets = encoding.get_offsets();
            let first = offsets.iter().position(overlaps).unwrap_or(0);
            let end = offsets.iter().rposition(overlaps).map_or(0, |last| last + 1);
            prompt = prompt.with_span(name, first..end)?;
        }
        prompt.text = Some(text);
        Ok(prompt)
    }

    /// The tokens that `continuation` has when it follows the prompt: the tail of their joint
    /// encoding, which is often not its encoding alone.
    pub fn continuation(&self, prompt: &Prompt, continuation: &str) -> Result<Vec<u32>> {
        let error = |problem: &str| Error::Tokenizer(format!("{continuation:?} {problem}"));
        let text =
            prompt.text.clone().ok_or_else(|| error("cannot follow a prompt made of ids"))?;
        match self.encode(text.then(continuation))?.ids().strip_prefix(prompt.ids()) {
            Some([]) => Err(error("adds no token to its prompt")),
            Some(tail) => Ok(tail.to_vec()),
            None => Err(error(
                "merges with the last token of its prompt; move the prompt's final space or \
                 characters to the start of the continuation",
            )),
        }
    }

    /// The text that these tokens add to whatever precedes them, special tokens included.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        let (anchor, anchor_text) = &self.anchor;
        let text = self.inner.decode(&[anchor, ids].concat(), false).map_err(failed)?;
        (text.strip_prefix(anchor_text).map(String::from))
            .ok_or_else(|| Error::Tokenizer("its decoder rewrites earlier text".into()))
    }

    /// A conversation in the model's chat format, ready for the assistant's turn. The messages'
    /// spans are kept. Append to it to start the reply, then [`encode`](Self::encode) it.
    pub fn chat(&self, messages: &[Message], options: &ChatOptions) -> Result<Text> {
        self.chat.render(messages, options)
    }
}
