use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::Serialize;

use crate::{Error, Result, Text};

/// At least one token, with named ranges of positions. [`Tokenizer::encode`](crate::Tokenizer::encode)
/// and [`Model::prompt`](crate::Model::prompt) make one from text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Prompt {
    ids: Vec<u32>,
    spans: BTreeMap<String, Range<usize>>,
    pub(super) text: Option<Text>,
    pub(crate) sample: u64,
}

impl Prompt {
    /// A prompt of exactly these tokens.
    pub fn from_ids(ids: impl Into<Vec<u32>>) -> Result<Self> {
        let ids = ids.into();
        if ids.is_empty() {
            return Err(Error::EmptyPrompt);
        }
        Ok(Self { ids, spans: BTreeMap::new(), text: None, sample: 0 })
    }

    /// Names a range of token positions.
    pub fn with_span(mut self, name: &str, positions: Range<usize>) -> Result<Self> {
        let problem = if positions.is_empty() {
            "covers no token".into()
        } else if positions.end > self.ids.len() {
            format!("covers {positions:?}, and the prompt has {} tokens", self.ids.len())
        } else if self.spans.insert(name.into(), positions).is_some() {
            "is given twice".into()
        } else {
            return Ok(self);
        };
        Err(Error::Span { name: name.into(), problem })
    }

    /// Numbers this copy of a prompt. A reply's random draws depend only on the seed, the prompt's
    /// tokens and this number, so copies need different numbers to get different replies.
    pub fn with_sample(self, sample: u64) -> Self {
        Self { sample, ..self }
    }

    /// [Numbers](Self::with_sample) the copies of each prompt from 0, in their order.
    pub fn number_copies(mut prompts: Vec<Self>) -> Vec<Self> {
        let mut copies = HashMap::new();
        for prompt in &mut prompts {
            let seen = copies.entry(prompt.ids.clone()).or_insert(0);
            prompt.sample = *seen;
            *seen += 1;
        }
        prompts
    }

    /// A prompt of its first `most` tokens, or of all if it has fewer. It has no text and no spans.
    pub fn first_tokens(&self, most: usize) -> Result<Self> {
        Self::from_ids(&self.ids()[..most.min(self.ids().len())])
    }

    /// The tokens, special ones included.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }

    /// The text, unless it was made from ids.
    pub fn text(&self) -> Option<&str> {
        self.text.as_ref().map(Text::as_str)
    }

    /// The positions of the tokens that overlap a span.
    pub fn span(&self, name: &str) -> Option<Range<usize>> {
        self.spans.get(name).cloned()
    }

    /// The names of its spans, sorted.
    pub fn span_names(&self) -> impl Iterator<Item = &str> {
        self.spans.keys().map(String::as_str)
    }
}
