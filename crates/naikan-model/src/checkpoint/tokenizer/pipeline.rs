//! The steps from text to tokens, as a checkpoint's vocabulary files give them.

use std::collections::BTreeMap;
use std::path::Path;

use naikan_io::{read_json, read_text};
use serde::Deserialize;
use tokenizers::models::bpe::{BPE, Merges, Vocab};
use tokenizers::{
    AddedToken, DecoderWrapper, ModelWrapper, NormalizerWrapper, PostProcessorWrapper,
    PreTokenizerWrapper,
};

use crate::checkpoint::small_files::SmallFiles;
use crate::text::tokenizer_error;
use crate::{Error, Result};

/// `tokenizer.json`. Its padding and truncation are never applied, since they would change prompts
/// unseen.
#[derive(Deserialize)]
pub(super) struct Pipeline {
    pub(super) normalizer: Option<NormalizerWrapper>,
    pub(super) pre_tokenizer: Option<PreTokenizerWrapper>,
    pub(super) model: ModelWrapper,
    pub(super) post_processor: Option<PostProcessorWrapper>,
    pub(super) decoder: Option<DecoderWrapper>,
    #[serde(default)]
    pub(super) added_tokens: Vec<NumberedToken>,
    pub(super) padding: Option<Padding>,
    /// Whether it is from `tokenizer.json`, and not from `vocab.json` and `merges.txt`.
    #[serde(skip)]
    pub(super) is_from_json: bool,
}

#[derive(Deserialize)]
pub(super) struct NumberedToken {
    pub(super) id: u32,
    #[serde(flatten)]
    pub(super) token: AddedToken,
}

#[derive(Deserialize)]
pub(super) struct Padding {
    pub(super) pad_token: String,
}

impl Pipeline {
    pub(super) fn read(files: &mut SmallFiles) -> Result<Option<Self>> {
        if let Some(path) = files.path("tokenizer.json")? {
            let pipeline: Self = serde_json::from_str(&read_text(&path)?).map_err(|error| {
                Error::Checkpoint { path, problem: format!("not a tokenizer: {error}") }
            })?;
            return Ok(Some(Self { is_from_json: true, ..pipeline }));
        }
        let Some(vocabulary) = files.path("vocab.json")? else { return Ok(None) };
        let Some(merges) = files.path("merges.txt")? else {
            return Err(files.source.error("it has vocab.json, but merges.txt is missing"));
        };
        Ok(Some(Self {
            normalizer: None,
            pre_tokenizer: None,
            model: read_bpe(&vocabulary, &merges)?.into(),
            post_processor: None,
            decoder: None,
            added_tokens: Vec::new(),
            padding: None,
            is_from_json: false,
        }))
    }

    /// Whether it turns text into bytes before it looks for pieces.
    pub(super) fn is_byte_level(&self) -> bool {
        let steps = serde_json::json!([self.pre_tokenizer, self.decoder]);
        steps.to_string().contains(r#""type":"ByteLevel""#)
    }

    pub(super) fn into_tokenizer(self) -> Result<tokenizers::Tokenizer> {
        let mut tokenizer = tokenizers::Tokenizer::new(self.model);
        tokenizer.with_normalizer(self.normalizer).map_err(tokenizer_error)?;
        tokenizer.with_pre_tokenizer(self.pre_tokenizer);
        tokenizer.with_post_processor(self.post_processor);
        tokenizer.with_decoder(self.decoder);
        let added = self.added_tokens.into_iter().map(|numbered| numbered.token);
        tokenizer.add_tokens(added).map_err(tokenizer_error)?;
        Ok(tokenizer)
    }
}

fn read_bpe(vocabulary: &Path, merges_file: &Path) -> Result<BPE> {
    let error = |problem: String| Error::Checkpoint { path: merges_file.into(), problem };
    let vocabulary: BTreeMap<String, u32> = read_json(vocabulary)?;
    let mut merges = Merges::new();
    for (number, line) in (1..).zip(read_text(merges_file)?.lines()) {
        if line.is_empty() || line.starts_with("#version") {
            continue;
        }
        let Some((left, right)) = line.split_once(' ') else {
            return Err(error(format!("line {number} is not two pieces with a space between")));
        };
        merges.push((left.into(), right.into()));
    }
    let builder = BPE::builder().vocab_and_merges(Vocab::from_iter(vocabulary), merges);
    builder.build().map_err(|cause| error(cause.to_string()))
}
