use super::chat::ChatTemplate;
use super::literal::{self, Encoder, Piece};
use crate::{ChatOptions, Error, Message, Prompt, Result, Text};

/// A checkpoint's tokenizer and chat template. They give the tokens that transformers 5 gives.
#[derive(Debug)]
pub struct Tokenizer {
    encoder: Encoder,
    chat: ChatTemplate,
    special_text: SpecialText,
    /// Ordinary tokens to decode after, and their text: at the very start of a text many
    /// decoders drop a space.
    anchor: (Vec<u32>, String),
}

/// What a checkpoint wants made of a special token's text outside a [value](Text::then_value).
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SpecialText {
    Token,
    /// `sanitize_control_tokens`.
    TextInMessages,
    /// `split_special_tokens`.
    AlwaysText,
}

pub(crate) fn tokenizer_error(error: tokenizers::Error) -> Error {
    Error::Tokenizer(error.to_string())
}

impl Tokenizer {
    pub(crate) fn new(
        mut inner: tokenizers::Tokenizer,
        chat: ChatTemplate,
        special_text: SpecialText,
    ) -> Result<Self> {
        inner.set_encode_special_tokens(special_text == SpecialText::AlwaysText);
        let anchor = inner.encode("a", false).map_err(tokenizer_error)?.get_ids().to_vec();
        let anchor_text = inner.decode(&anchor, false).map_err(tokenizer_error)?;
        Ok(Self { encoder: Encoder::new(inner), chat, special_text, anchor: (anchor, anchor_text) })
    }

    pub(crate) fn require(tokenizer: Option<&Self>) -> Result<&Self> {
        let problem = "this model has no tokenizer.json, and no vocab.json with merges.txt, so it \
                       takes only token ids; transformers' `save_pretrained` makes a tokenizer.json \
                       from a tokenizer.model";
        tokenizer.ok_or_else(|| Error::Tokenizer(problem.into()))
    }

    /// Whether a plain text gets the start token in front.
    pub(crate) fn adds_bos(&self) -> Result<bool> {
        let first = self.encoder.pieces(&"a".into())?.first().map(|piece| piece.id);
        Ok(first.is_some() && first == self.special("bos_token"))
    }

    fn special(&self, name: &str) -> Option<u32> {
        self.encoder.inner.token_to_id(self.chat.special_tokens.get(name)?)
    }

    pub(crate) fn end_token(&self) -> Option<u32> {
        self.special("eos_token")
    }

    /// Encodes the whole text at once, and finds each span's tokens by their offsets. A text
    /// may have up to 16 MiB.
    pub fn encode(&self, text: impl Into<Text>) -> Result<Prompt> {
        let text = text.into();
        if text.string.is_empty() {
            return Err(Error::EmptyPrompt);
        }
        let pieces = self.encoder.pieces(&text)?;
        let mut prompt = Prompt::from_ids(Vec::from_iter(pieces.iter().map(|piece| piece.id)))?;
        for (name, bytes) in &text.spans {
            // Pieces of one character share its offsets, so all of them are found.
            let overlaps = |piece: &Piece| piece.overlaps(bytes);
            let first = pieces.iter().position(overlaps).unwrap_or(0);
            let end = pieces.iter().rposition(overlaps).map_or(0, |last| last + 1);
            prompt = prompt.with_span(name, first..end)?;
        }
        prompt.text = Some(text);
        Ok(prompt)
    }

    /// Whether a long text has more than `tokens` tokens, by counting them in short stretches. It
    /// may miss a text that has only a few more.
    pub(crate) fn surely_exceeds(&self, text: &str, tokens: usize) -> Result<bool> {
        const STRETCH_BYTES: usize = 1 << 16;
        /// Far more than a cut and the tokenizer's frame can add.
        const TOKENS_OF_A_CUT: usize = 64;
        let mut counted = 0;
        let mut rest = text;
        while rest.len() > STRETCH_BYTES && counted <= tokens {
            let end = (0..=STRETCH_BYTES).rfind(|&end| rest.is_char_boundary(end)).unwrap_or(0);
            let (stretch, after) = rest.split_at(end);
            counted += self.encoder.pieces(&stretch.into())?.len().saturating_sub(TOKENS_OF_A_CUT);
            rest = after;
        }
        Ok(counted > tokens)
    }

    /// The tokens that `continuation` has when it follows the prompt: the tail of their joint
    /// encoding, which is often not its encoding alone.
    pub fn continuation(&self, prompt: &Prompt, continuation: &str) -> Result<Vec<u32>> {
        self.continuation_of(prompt, continuation.into())
    }

    /// [`continuation`](Self::continuation) for a text that has [values](Text::then_value) in it.
    pub fn continuation_of(&self, prompt: &Prompt, continuation: Text) -> Result<Vec<u32>> {
        let shown = format!("{:?}", continuation.as_str());
        let error = |problem: &str| Error::Tokenizer(format!("{shown} {problem}"));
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
        let text =
            self.encoder.inner.decode(&[anchor, ids].concat(), false).map_err(tokenizer_error)?;
        (text.strip_prefix(anchor_text).map(String::from))
            .ok_or_else(|| Error::Tokenizer("its decoder rewrites earlier text".into()))
    }

    /// A conversation in the model's chat format, ready for the assistant's turn. The messages'
    /// spans are kept. Append to it to start the reply, then [`encode`](Self::encode) it.
    pub fn chat(&self, messages: &[Message], options: &ChatOptions) -> Result<Text> {
        let mut messages = messages.to_vec();
        let mut is_shielded = false;
        for message in &mut messages {
            if self.special_text == SpecialText::TextInMessages {
                message.content.make_literal();
            }
            is_shielded |= self.encoder.shield(&mut message.content)?;
        }
        let rendered = self.chat.render(&messages, options)?;
        Ok(if is_shielded { literal::unshield(rendered) } else { rendered })
    }
}
