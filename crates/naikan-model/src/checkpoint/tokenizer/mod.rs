//! A checkpoint's tokenizer, put together from its files as transformers 5 does it.

mod added;
mod classes;
mod pipeline;

use added::AddedTokens;
use classes::Class;
use naikan_io::{read_text, warn};
use pipeline::Pipeline;
use serde_json::Value;
use tokenizers::processors::template::TemplateProcessing;

use super::small_files::{Object, SmallFiles};
use crate::text::{ChatTemplate, SpecialText};
use crate::{Error, Result, Tokenizer};

/// `None` if the checkpoint has no vocabulary in a form that is read. A `template` takes the place
/// of the chat template in `files`.
pub(super) fn read(
    files: &mut SmallFiles,
    model_config: &Value,
    template: Option<String>,
) -> Result<Option<Tokenizer>> {
    let Some(mut pipeline) = Pipeline::read(files)? else { return Ok(None) };
    let settings = files.object("tokenizer_config.json")?;
    refuse_unsupported(&settings, model_config)?;
    let class = Class::choose(&settings, model_config, &pipeline)?;
    let added = AddedTokens::read(files, &settings, class, &pipeline)?;
    class.rebuild(&mut pipeline, &settings, &added)?;

    let is_from_json = pipeline.is_from_json;
    let mut inner = pipeline.into_tokenizer()?;
    added.add_to(&mut inner)?;
    if let Some(frame) = Frame::of(class, is_from_json, &settings) {
        frame.put_on(&mut inner, &added)?;
    }
    release_freed_memory();

    let special_text = if is_set(&settings, "split_special_tokens") {
        SpecialText::AlwaysText
    } else if is_set(&settings, "sanitize_control_tokens") {
        SpecialText::TextInMessages
    } else {
        SpecialText::Token
    };
    let template = template.or(chat_template(files, &settings)?);
    let chat = ChatTemplate::new(template, added.texts_by_name());
    let tokenizer = Tokenizer::new(inner, chat, special_text)?;
    if settings.get("add_bos_token").and_then(Value::as_bool) == Some(!tokenizer.adds_bos()?) {
        warn("`add_bos_token` in tokenizer_config.json has no effect here, as in transformers 5");
    }
    Ok(Some(tokenizer))
}

fn is_set(settings: &Object, key: &str) -> bool {
    match settings.get(key) {
        Some(Value::Bool(flag)) => *flag,
        Some(Value::Array(items)) => !items.is_empty(),
        Some(Value::Null) | None => false,
        Some(_) => true,
    }
}

fn refuse_unsupported(settings: &Object, model_config: &Value) -> Result<()> {
    let mut keys = vec!["fast_tokenizer_files", "init_inputs", "gguf_file"];
    if is_set(settings, "sanitize_control_tokens") {
        keys.push("chat_control_tokens");
    }
    // Later versions of transformers save the corrected pattern itself.
    let version = model_config["transformers_version"].as_str().unwrap_or("4.");
    if model_config["model_type"] == "mistral" && version.starts_with("4.") {
        keys.push("fix_mistral_regex");
    }
    match keys.into_iter().find(|key| is_set(settings, key)) {
        Some(key) => Err(Error::Tokenizer(format!(
            "`{key}` in tokenizer_config.json changes the tokens and is not supported"
        ))),
        None => Ok(()),
    }
}

/// The special tokens around every plain text.
struct Frame {
    adds_bos: bool,
    adds_eos: bool,
}

impl Frame {
    /// `None` where `tokenizer.json` has its own. With that file, transformers drops the two flags
    /// of the settings unread.
    fn of(class: Class, is_from_json: bool, settings: &Object) -> Option<Self> {
        if !is_from_json {
            let adds_bos = is_set(settings, "add_bos_token");
            Some(Self { adds_bos, adds_eos: is_set(settings, "add_eos_token") })
        } else if class == Class::CodeLlama {
            Some(Self { adds_bos: true, adds_eos: false })
        } else {
            None
        }
    }

    fn put_on(&self, tokenizer: &mut tokenizers::Tokenizer, added: &AddedTokens) -> Result<()> {
        let named = |is_wanted: bool, name: &str| {
            let text = if is_wanted { added.text_of(name)? } else { return None };
            Some((text.to_owned(), tokenizer.token_to_id(text)?))
        };
        let bos = named(self.adds_bos, "bos_token");
        let eos = named(self.adds_eos, "eos_token");
        let mut pieces = vec!["$A".to_owned()];
        pieces.splice(0..0, bos.iter().map(|(text, _)| format!("{text}:0")));
        pieces.extend(eos.iter().map(|(text, _)| format!("{text}:0")));
        let mut builder = TemplateProcessing::builder();
        builder.try_single(pieces).map_err(Error::Tokenizer)?;
        builder.special_tokens(Vec::from_iter(bos.into_iter().chain(eos)));
        let processor = builder.build().map_err(|error| Error::Tokenizer(error.to_string()))?;
        tokenizer.with_post_processor(Some(processor));
        Ok(())
    }
}

/// The chat template in a folder that has no vocabulary, as an adapter's may be.
pub(super) fn lone_template(files: &mut SmallFiles) -> Result<Option<String>> {
    let settings = files.object("tokenizer_config.json")?;
    chat_template(files, &settings)
}

/// The Jinja source. Of several named templates it is the one called `default`.
fn chat_template(files: &mut SmallFiles, settings: &Object) -> Result<Option<String>> {
    if let Some(path) = files.path("chat_template.jinja")? {
        return Ok(Some(read_text(path)?));
    }
    let template = match settings.get("chat_template") {
        Some(template) => template.clone(),
        None => files.object("chat_template.json")?.remove("chat_template").unwrap_or_default(),
    };
    let source = match &template {
        Value::Array(named) => {
            named.iter().find(|one| one["name"] == "default").map(|one| &one["template"])
        }
        Value::Object(named) => named.get("default"),
        only => Some(only),
    };
    Ok(source.and_then(Value::as_str).map(String::from))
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
