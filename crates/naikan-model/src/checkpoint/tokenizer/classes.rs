//! transformers' tokenizer classes. Most keep only the vocabulary, the merges and the post-processor
//! of `tokenizer.json`, and bring the other steps themselves.

use naikan_io::warn;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokenizers::ModelWrapper;

use super::added::AddedTokens;
use super::is_set;
use super::pipeline::Pipeline;
use crate::checkpoint::small_files::Object;
use crate::{Error, Result};

/// Where Qwen's tokenizer cuts a text before it looks for pieces.
const QWEN2_CUTS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
/// What stands for a space in a vocabulary that SentencePiece made.
const SPACE_MARK: &str = "▁";
const END_OF_TEXT: &str = "<|endoftext|>";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// `tokenizer.json` is followed as it is.
    AsSaved,
    Gpt2,
    GptNeoX,
    Qwen2,
    Llama,
    CodeLlama,
    Gemma,
}

impl Class {
    /// The class that `AutoTokenizer` takes.
    pub(super) fn choose(
        settings: &Object,
        model_config: &Value,
        pipeline: &Pipeline,
    ) -> Result<Self> {
        let in_settings = settings.get("tokenizer_class").and_then(Value::as_str);
        let declared = in_settings.or(model_config["tokenizer_class"].as_str());
        let model_type = model_config["model_type"].as_str().unwrap_or_default();
        let class = match (model_type, declared) {
            // transformers does not trust what checkpoints of these types declare.
            ("mistral" | "mixtral" | "olmo2" | "phi3", _) => Self::AsSaved,
            ("qwen2", _) => Self::Qwen2,
            (_, Some(name)) => Self::named(name),
            ("gemma" | "gemma2" | "gemma3" | "gemma3_text", None) => Self::Gemma,
            ("gpt2", None) => Self::Gpt2,
            ("gpt_neox", None) => Self::GptNeoX,
            ("qwen3" | "qwen3_moe", None) => Self::Qwen2,
            (_, None) => Self::AsSaved,
        };
        if class == Self::Llama && pipeline.is_byte_level() {
            return Ok(Self::AsSaved);
        }
        if !pipeline.is_from_json && ![Self::Gpt2, Self::GptNeoX, Self::Qwen2].contains(&class) {
            return Err(Error::Tokenizer(
                "vocab.json and merges.txt do not say how a text is cut, and this checkpoint's \
                 tokenizer class does not either; it needs a tokenizer.json"
                    .into(),
            ));
        }
        Ok(class)
    }

    fn named(name: &str) -> Self {
        match name.trim_end_matches("Fast") {
            "PreTrainedTokenizer" | "TokenizersBackend" | "PythonBackend" => Self::AsSaved,
            "GPT2Tokenizer" => Self::Gpt2,
            "GPTNeoXTokenizer" => Self::GptNeoX,
            "Qwen2Tokenizer" => Self::Qwen2,
            "LlamaTokenizer" => Self::Llama,
            "CodeLlamaTokenizer" => Self::CodeLlama,
            "GemmaTokenizer" => Self::Gemma,
            _ => {
                warn(format!(
                    "the tokenizer class `{name}` is not known here, so tokenizer.json is followed \
                     as it is; transformers may cut a text differently"
                ));
                Self::AsSaved
            }
        }
    }

    /// The named special tokens that it assumes where the files are silent.
    pub(super) fn default_tokens(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::AsSaved => &[],
            Self::Gpt2 => &[
                ("bos_token", END_OF_TEXT),
                ("eos_token", END_OF_TEXT),
                ("unk_token", END_OF_TEXT),
            ],
            Self::GptNeoX => &[
                ("bos_token", END_OF_TEXT),
                ("eos_token", END_OF_TEXT),
                ("unk_token", END_OF_TEXT),
                ("pad_token", "<|padding|>"),
            ],
            Self::Qwen2 => &[
                ("eos_token", END_OF_TEXT),
                ("unk_token", END_OF_TEXT),
                ("pad_token", END_OF_TEXT),
            ],
            Self::Llama => &[("bos_token", "<s>"), ("eos_token", "</s>"), ("unk_token", "<unk>")],
            Self::CodeLlama => &[
                ("bos_token", "<s>"),
                ("eos_token", "</s>"),
                ("unk_token", "<unk>"),
                ("prefix_token", "▁<PRE>"),
                ("middle_token", "▁<MID>"),
                ("suffix_token", "▁<SUF>"),
                ("eot_token", "▁<EOT>"),
                ("fill_token", "<FILL_ME>"),
            ],
            Self::Gemma => &[
                ("bos_token", "<bos>"),
                ("eos_token", "<eos>"),
                ("unk_token", "<unk>"),
                ("pad_token", "<pad>"),
                ("mask_token", "<mask>"),
            ],
        }
    }

    /// Puts the class's own steps in place of the file's.
    pub(super) fn rebuild(
        self,
        pipeline: &mut Pipeline,
        settings: &Object,
        added: &AddedTokens,
    ) -> Result<()> {
        let Some(steps) = self.steps(settings) else { return Ok(()) };
        let ModelWrapper::BPE(model) = &mut pipeline.model else {
            let problem = format!("the {self:?} class needs a BPE model, and the file has another");
            return Err(Error::Tokenizer(problem));
        };
        let has_byte_pieces = [Self::Llama, Self::CodeLlama, Self::Gemma].contains(&self);
        model.byte_fallback = has_byte_pieces;
        model.fuse_unk = has_byte_pieces;
        model.unk_token = match self {
            Self::CodeLlama | Self::Gemma => added.text_of("unk_token").map(String::from),
            _ => None,
        };
        model.dropout = None;
        model.ignore_merges = false;
        model.continuing_subword_prefix = None;
        model.end_of_word_suffix = None;

        pipeline.normalizer = step(steps.normalizer)?;
        pipeline.pre_tokenizer = step(steps.pre_tokenizer)?;
        pipeline.decoder = step(steps.decoder)?;
        pipeline.added_tokens.clear();
        if self == Self::GptNeoX {
            pipeline.post_processor = None;
        }
        Ok(())
    }

    fn steps(self, settings: &Object) -> Option<Steps> {
        let prefix_space = settings.get("add_prefix_space").and_then(Value::as_bool);
        let bytes = |cuts_itself: bool| {
            json!({
                "type": "ByteLevel",
                "add_prefix_space": prefix_space.unwrap_or(false),
                "trim_offsets": true,
                "use_regex": cuts_itself,
            })
        };
        let composed = json!({"type": "NFC"});
        Some(match self {
            Self::AsSaved => return None,
            Self::Gpt2 => {
                Steps { normalizer: Value::Null, pre_tokenizer: bytes(true), decoder: bytes(true) }
            }
            Self::GptNeoX => {
                Steps { normalizer: composed, pre_tokenizer: bytes(true), decoder: bytes(true) }
            }
            Self::Qwen2 => {
                let cuts = split(json!({"Regex": QWEN2_CUTS}), "Isolated");
                let pre_tokenizer =
                    json!({"type": "Sequence", "pretokenizers": [cuts, bytes(false)]});
                Steps { normalizer: composed, pre_tokenizer, decoder: bytes(true) }
            }
            Self::Llama | Self::CodeLlama => {
                let marked_starts = match prefix_space {
                    Some(false) => "never",
                    _ if self == Self::Llama && is_set(settings, "legacy") => "always",
                    _ => "first",
                };
                let pre_tokenizer = json!({
                    "type": "Metaspace",
                    "replacement": SPACE_MARK,
                    "prepend_scheme": marked_starts,
                    "split": false,
                });
                Steps { normalizer: Value::Null, pre_tokenizer, decoder: space_mark_decoder() }
            }
            Self::Gemma => Steps {
                normalizer: replace(" ", SPACE_MARK),
                pre_tokenizer: split(json!({"String": " "}), "MergedWithPrevious"),
                decoder: space_mark_decoder(),
            },
        })
    }
}

/// Each as `tokenizer.json` would have it.
struct Steps {
    normalizer: Value,
    pre_tokenizer: Value,
    decoder: Value,
}

fn step<T: DeserializeOwned>(description: Value) -> Result<Option<T>> {
    serde_json::from_str(&description.to_string())
        .map_err(|error| Error::Tokenizer(error.to_string()))
}

fn split(pattern: Value, behaviour: &str) -> Value {
    json!({"type": "Split", "pattern": pattern, "behavior": behaviour, "invert": false})
}

fn replace(old: &str, new: &str) -> Value {
    json!({"type": "Replace", "pattern": {"String": old}, "content": new})
}

/// It keeps a space at the start, since [`Tokenizer::decode`](crate::Tokenizer::decode) gives what
/// tokens add to an earlier text.
fn space_mark_decoder() -> Value {
    let steps =
        [replace(SPACE_MARK, " "), json!({"type": "ByteFallback"}), json!({"type": "Fuse"})];
    json!({"type": "Sequence", "decoders": steps})
}
