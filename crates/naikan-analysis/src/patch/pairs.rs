//! A clean and a corrupted prompt, and the two tokens whose logits are compared.

use std::path::Path;

use naikan_model::{Checkpoint, Prompt, PromptFile, Text, Tokenizer};
use serde::Serialize;

use crate::Result;
use crate::inputs::refuse;
use crate::tokens::shown;

/// Two prompts of equal length. After the clean one the model should prefer `answer` to `foil`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Pair {
    pub(super) clean: Prompt,
    pub(super) corrupted: Prompt,
    pub(super) answer: u32,
    pub(super) foil: u32,
}

impl Pair {
    /// From prompts that are encoded already, and two token ids.
    pub fn new(clean: Prompt, corrupted: Prompt, answer: u32, foil: u32) -> Result<Self> {
        Self { clean, corrupted, answer, foil }.checked(None)
    }

    /// From texts, which are used exactly as they are written. `answer` and `foil` must each be one
    /// token after the prompts, so in English they start with a space.
    pub fn of_texts(
        tokenizer: &Tokenizer,
        clean: impl Into<Text>,
        corrupted: impl Into<Text>,
        answer: &str,
        foil: &str,
    ) -> Result<Self> {
        let clean = tokenizer.encode(clean)?;
        let corrupted = tokenizer.encode(corrupted)?;
        Self::of_prompts(tokenizer, clean, corrupted, answer, foil)
    }

    /// Reads a table or JSONL with `clean`, `corrupted`, `answer` and `foil`. The two prompts take
    /// any form of text that a [`PromptFile`] has. With `chat`, each is the user's turn in the chat format.
    pub fn read(path: impl AsRef<Path>, checkpoint: &Checkpoint, chat: bool) -> Result<Vec<Self>> {
        let path = path.as_ref();
        let clean_file = PromptFile::read_column(path, Some("clean"))?.with_chat(chat);
        let corrupted_file = PromptFile::read_column(path, Some("corrupted"))?.with_chat(chat);
        let answers = PromptFile::read_field(path, "answer")?;
        let foils = PromptFile::read_field(path, "foil")?;
        let clean = clean_file.encode(checkpoint)?;
        let corrupted = corrupted_file.encode(checkpoint)?;
        if [corrupted.len(), answers.len(), foils.len()] != [clean.len(); 3] {
            let problem = "`clean`, `corrupted`, `answer` and `foil` must stand in one header";
            return Err(naikan_io::Error::content(path, problem).into());
        }

        let tokenizer = checkpoint.tokenizer()?;
        let mut pairs = Vec::new();
        let prompts = clean.into_iter().zip(corrupted);
        for (row, (place, (clean, corrupted))) in clean_file.places().zip(prompts).enumerate() {
            let pair = Self::of_prompts(tokenizer, clean, corrupted, &answers[row], &foils[row]);
            let placed = |error| naikan_io::Error::content(path, format!("{place}: {error}"));
            pairs.push(pair.map_err(placed)?);
        }
        Ok(pairs)
    }

    /// The prompt whose activations are patched in.
    pub fn clean(&self) -> &Prompt {
        &self.clean
    }

    /// The prompt that is patched.
    pub fn corrupted(&self) -> &Prompt {
        &self.corrupted
    }

    /// The token that should follow the clean prompt.
    pub fn answer(&self) -> u32 {
        self.answer
    }

    /// The token that the answer is compared with.
    pub fn foil(&self) -> u32 {
        self.foil
    }

    /// The number of tokens in each prompt.
    pub(super) fn tokens(&self) -> usize {
        self.clean.ids().len()
    }

    pub(super) fn is_unchanged(&self) -> bool {
        self.clean.ids() == self.corrupted.ids()
    }

    /// The same for a pair and for its mirror image, in which the two prompts have changed places.
    pub(super) fn sorted_prompts(&self) -> [&[u32]; 2] {
        let mut prompts = [self.clean.ids(), self.corrupted.ids()];
        prompts.sort();
        prompts
    }

    /// How many tokens both prompts start with. No patch there changes anything.
    pub(super) fn common_start(&self) -> usize {
        let side_by_side = self.clean.ids().iter().zip(self.corrupted.ids());
        side_by_side.take_while(|(clean, corrupted)| clean == corrupted).count()
    }

    /// [`of_texts`](Self::of_texts) for prompts that are encoded already.
    pub fn of_prompts(
        tokenizer: &Tokenizer,
        clean: Prompt,
        corrupted: Prompt,
        answer: &str,
        foil: &str,
    ) -> Result<Self> {
        let answer = one_token(tokenizer, [&clean, &corrupted], "answer", answer)?;
        let foil = one_token(tokenizer, [&clean, &corrupted], "foil", foil)?;
        Self { clean, corrupted, answer, foil }.checked(Some(tokenizer))
    }

    fn checked(self, tokenizer: Option<&Tokenizer>) -> Result<Self> {
        let Self { clean, corrupted, .. } = &self;
        let has_moved = |name: &&str| {
            corrupted.span(name).is_some_and(|positions| Some(positions) != clean.span(name))
        };
        let problem = if clean.ids().len() != corrupted.ids().len() {
            "the two prompts must have equally many tokens".into()
        } else if let Some(name) = clean.span_names().find(has_moved) {
            format!("the span `{name}` must cover the same positions in both prompts")
        } else if self.answer == self.foil {
            return refuse("the answer and the foil are the same token");
        } else {
            return Ok(self);
        };
        let clean = shown(clean.ids(), tokenizer)?;
        let corrupted = shown(corrupted.ids(), tokenizer)?;
        refuse(format!("{problem}. The clean one has {clean}. The corrupted one has {corrupted}"))
    }
}

/// The token that `text` is after both prompts. `role` names it in messages.
fn one_token(tokenizer: &Tokenizer, prompts: [&Prompt; 2], role: &str, text: &str) -> Result<u32> {
    if text.is_empty() {
        return refuse(format!("the {role} is empty"));
    }
    let [clean, corrupted] = prompts;
    let after_clean = tokenizer.continuation(clean, text)?;
    let after_corrupted = tokenizer.continuation(corrupted, text)?;
    let tokens = shown(&after_clean, Some(tokenizer))?;
    match after_clean[..] {
        [only] if after_corrupted == after_clean => Ok(only),
        [_] => refuse(format!(
            "the {role} is {tokens} after the clean prompt, and {} after the corrupted one",
            shown(&after_corrupted, Some(tokenizer))?
        )),
        _ if lacks_a_space(clean, text) => refuse(format!(
            "the {role} must be one token, and {text:?} is {tokens}. It has no space before it"
        )),
        _ => refuse(format!("the {role} must be one token, and {text:?} is {tokens}")),
    }
}

/// Spreadsheets and Markdown drop the space before a word.
pub(super) fn lacks_a_space(prompt: &Prompt, word: &str) -> bool {
    let ends_a_word = |last: char| last.is_ascii_alphabetic() || ",.:;?!".contains(last);
    prompt.text().is_some_and(|text| text.ends_with(ends_a_word))
        && word.starts_with(|first: char| first.is_ascii_alphabetic())
}
