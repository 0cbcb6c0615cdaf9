//! The tokens that are matched whole before a text is cut into pieces.
//!
//! Up to four files name them. If `tokenizer_config.json` has an `added_tokens_decoder`,
//! transformers reads neither `special_tokens_map.json` nor `added_tokens.json`.

use std::collections::BTreeMap;

use naikan_io::warn;
use serde::Deserialize;
use serde_json::Value;
use tokenizers::AddedToken;

use super::classes::Class;
use super::pipeline::Pipeline;
use crate::checkpoint::small_files::{Object, SmallFiles};
use crate::text::tokenizer_error;
use crate::{Error, Result};

/// In the order in which they get new ids.
const USUAL_NAMES: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];
/// The list of special tokens without names, and what transformers 4 calls it.
const EXTRA: &str = "extra_special_tokens";
const OLD_EXTRA: &str = "additional_special_tokens";

pub(super) struct AddedTokens {
    /// By the id that the files give them.
    numbered: BTreeMap<u32, AddedToken>,
    /// Special tokens with a name such as `eos_token`.
    named: Vec<(String, AddedToken)>,
    /// The other special tokens.
    extra: Vec<AddedToken>,
}

/// A token as the settings give it.
#[derive(Deserialize)]
#[serde(untagged)]
enum Described {
    Text(String),
    WithFlags {
        content: String,
        #[serde(default)]
        single_word: bool,
        #[serde(default)]
        lstrip: bool,
        #[serde(default)]
        rstrip: bool,
        normalized: Option<bool>,
        special: Option<bool>,
    },
}

/// `place` says where the description stands, and `is_special` whether that place implies it.
fn token(description: &Value, place: &str, is_special: bool) -> Result<AddedToken> {
    let described = Described::deserialize(description).map_err(|_| {
        Error::Tokenizer(format!("`{place}` holds {description}, which is no token"))
    })?;
    Ok(match described {
        Described::Text(content) => AddedToken::from(content, is_special),
        Described::WithFlags { content, single_word, lstrip, rstrip, normalized, special } => {
            let special = is_special || special.unwrap_or(false);
            let normalized = normalized.unwrap_or(!special);
            AddedToken { content, single_word, lstrip, rstrip, normalized, special }
        }
    })
}

impl AddedTokens {
    pub(super) fn read(
        files: &mut SmallFiles,
        settings: &Object,
        class: Class,
        pipeline: &Pipeline,
    ) -> Result<Self> {
        let mut settings = settings.clone();
        let has_extra = settings.get(EXTRA).is_some_and(|extra| !is_empty(extra));
        if !has_extra && let Some(extra) = settings.shift_remove(OLD_EXTRA) {
            settings.insert(EXTRA.into(), extra);
        }
        let listed = settings.shift_remove("added_tokens_decoder");
        if listed.is_none() {
            take_over(&mut settings, files.object("special_tokens_map.json")?);
        }
        for &(name, text) in class.default_tokens() {
            settings.entry(name).or_insert(text.into());
        }
        // GPT-2's class says outright that it has no token to pad with.
        if let Some(padding) = &pipeline.padding
            && class != Class::Gpt2
        {
            settings.entry("pad_token").or_insert(padding.pad_token.as_str().into());
        }

        let mut tokens = Self {
            numbered: BTreeMap::new(),
            named: named_tokens(&settings)?,
            extra: extra_tokens(&settings)?,
        };
        tokens.numbered = match listed {
            Some(listed) => numbered_in_settings(listed)?,
            None => tokens.numbered_in_other_files(files, pipeline)?,
        };
        Ok(tokens)
    }

    /// Those of `added_tokens.json`, and over them those of `tokenizer.json`.
    fn numbered_in_other_files(
        &self,
        files: &mut SmallFiles,
        pipeline: &Pipeline,
    ) -> Result<BTreeMap<u32, AddedToken>> {
        let mut numbered = BTreeMap::new();
        for (text, id) in files.object("added_tokens.json")? {
            let id = u32::deserialize(&id).map_err(|_| {
                Error::Tokenizer(format!("added_tokens.json gives `{text}` the id {id}"))
            })?;
            let is_special = self.is_special(&text);
            numbered.insert(id, AddedToken::from(text, is_special));
        }
        numbered.extend(pipeline.added_tokens.iter().map(|one| (one.id, one.token.clone())));
        Ok(numbered)
    }

    fn special(&self) -> impl Iterator<Item = &AddedToken> {
        self.named.iter().map(|(_, token)| token).chain(&self.extra)
    }

    fn is_special(&self, text: &str) -> bool {
        self.special().any(|token| token.content == text)
    }

    /// The text of a named token.
    pub(super) fn text_of(&self, name: &str) -> Option<&str> {
        let (_, token) = self.named.iter().find(|(known, _)| known == name)?;
        Some(&token.content)
    }

    pub(super) fn texts_by_name(&self) -> BTreeMap<String, String> {
        self.named.iter().map(|(name, token)| (name.clone(), token.content.clone())).collect()
    }

    /// A token that the vocabulary lacks gets the next free id, whatever id the files give it.
    pub(super) fn add_to(&self, tokenizer: &mut tokenizers::Tokenizer) -> Result<()> {
        tokenizer.add_tokens(self.numbered.values().cloned()).map_err(tokenizer_error)?;
        let mut unmarked = tokenizer.get_added_tokens_decoder();
        unmarked.retain(|_, token| !token.special && self.is_special(&token.content));
        let marked = unmarked.into_values().map(|token| token.special(true));
        tokenizer.add_tokens(marked).map_err(tokenizer_error)?;

        let known = tokenizer.get_added_vocabulary().get_vocab().clone();
        let others = self.special().filter(|token| !known.contains_key(&token.content));
        tokenizer.add_tokens(others.cloned()).map_err(tokenizer_error)?;

        for (&listed, token) in &self.numbered {
            if let Some(id) = tokenizer.token_to_id(&token.content).filter(|&id| id != listed) {
                warn(format!(
                    "the tokenizer's files give `{}` the id {listed}, but it gets {id}, as in \
                     transformers",
                    token.content
                ));
                break;
            }
        }
        Ok(())
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(Object::is_empty)
}

/// `special_tokens_map.json` wins over the settings, except that its list adds to theirs.
fn take_over(settings: &mut Object, map: Object) {
    for (key, value) in map {
        match (settings.get_mut(&key), value) {
            (Some(Value::Array(known)), Value::Array(more)) if key == EXTRA => known.extend(more),
            (_, value) => {
                settings.insert(key, value);
            }
        }
    }
}

fn named_tokens(settings: &Object) -> Result<Vec<(String, AddedToken)>> {
    let usual = USUAL_NAMES.iter().filter_map(|name| settings.get_key_value(*name));
    // A flag such as `add_bos_token` ends like a name too.
    let is_token = |value: &Value| value.is_string() || value.get("content").is_some();
    let mut own = Vec::from_iter(settings.iter().filter(|(key, value)| {
        key.ends_with("_token") && !USUAL_NAMES.contains(&key.as_str()) && is_token(value)
    }));
    let entries_of = |key| settings.get(key).and_then(Value::as_object).into_iter().flatten();
    own.extend(entries_of(EXTRA));
    if own.is_empty() {
        own.extend(entries_of("model_specific_special_tokens"));
    }
    let given = usual.chain(own).filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| Ok((name.clone(), token(value, name, true)?))).collect()
}

fn extra_tokens(settings: &Object) -> Result<Vec<AddedToken>> {
    let list = |key| settings.get(key).and_then(Value::as_array);
    let descriptions = list(EXTRA).or(list(OLD_EXTRA)).into_iter().flatten();
    descriptions.map(|description| token(description, EXTRA, true)).collect()
}

fn numbered_in_settings(listed: Value) -> Result<BTreeMap<u32, AddedToken>> {
    let place = "added_tokens_decoder";
    let listed: BTreeMap<u32, Value> = serde_json::from_value(listed)
        .map_err(|error| Error::Tokenizer(format!("`{place}`: {error}")))?;
    listed.iter().map(|(&id, description)| Ok((id, token(description, place, false)?))).collect()
}
