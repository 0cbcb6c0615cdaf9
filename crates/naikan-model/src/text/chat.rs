//! Chat templates, rendered as transformers renders them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::jinja;
use crate::{Error, Result, Text};

/// Stands at both ends of each span while a template runs. Unicode reserves it for such use.
const MARK: char = '\u{fdd0}';

/// One turn of a conversation. Unlike naikan-chat's, its text can have named spans.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    role: &'static str,
    pub(super) content: Text,
}

impl Message {
    /// Instructions that frame the conversation.
    pub fn system(content: impl Into<Text>) -> Self {
        Self { role: "system", content: content.into() }
    }

    /// The user's turn.
    pub fn user(content: impl Into<Text>) -> Self {
        Self { role: "user", content: content.into() }
    }

    /// An earlier turn of the model's.
    pub fn assistant(content: impl Into<Text>) -> Self {
        Self { role: "assistant", content: content.into() }
    }

    /// A turn whose role is `system`, `user` or `assistant`.
    pub fn new(role: &str, content: impl Into<Text>) -> Result<Self> {
        let choices = "system, user or assistant";
        let known = ["system", "user", "assistant"].into_iter().find(|known| *known == role);
        let role = known.ok_or(Error::Parse { text: role.into(), what: "a role", choices })?;
        Ok(Self { role, content: content.into() })
    }
}

/// Such a message is for any model, so it holds no model's special tokens and is all
/// [literal](Text::literal).
impl From<&naikan_chat::Message> for Message {
    fn from(message: &naikan_chat::Message) -> Self {
        Self { role: message.role.name(), content: Text::literal(&message.content) }
    }
}

/// What a chat template may ask for besides the messages.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChatOptions {
    thinking: Option<bool>,
    date: (u16, u8, u8),
    template: Option<String>,
}

impl Default for ChatOptions {
    fn default() -> Self {
        // The date that Llama 3's templates assume when they are given none.
        Self { thinking: None, date: (2024, 7, 26), template: None }
    }
}

impl ChatOptions {
    /// Sets `enable_thinking`. In Qwen3's template only `false` differs from leaving it unset: it
    /// adds an empty think block, which moves the prompt's last token. `true` is an error if the
    /// template has no such switch.
    pub fn with_thinking(self, thinking: impl Into<Option<bool>>) -> Self {
        Self { thinking: thinking.into(), ..self }
    }

    /// Sets the date that the template takes for today's. It is 26 July 2024 by default and never
    /// the clock's, so that a prompt is the same on every day.
    pub fn with_date(self, year: u16, month: u8, day: u8) -> Self {
        Self { date: (year, month, day), ..self }
    }

    /// Uses this Jinja source in place of the checkpoint's template.
    pub fn with_template(self, template: impl Into<String>) -> Self {
        Self { template: Some(template.into()), ..self }
    }
}

#[derive(Debug)]
pub(crate) struct ChatTemplate {
    source: Option<String>,
    /// Such as `bos_token`.
    pub(super) special_tokens: BTreeMap<String, String>,
}

impl ChatTemplate {
    pub(crate) fn new(source: Option<String>, special_tokens: BTreeMap<String, String>) -> Self {
        Self { source, special_tokens }
    }

    pub(super) fn render(&self, messages: &[Message], options: &ChatOptions) -> Result<Text> {
        if messages.iter().all(|message| message.content.string.is_empty()) {
            return Err(Error::EmptyPrompt);
        }
        let source = (options.template.as_ref().or(self.source.as_ref()))
            .ok_or_else(|| Error::Chat("this model has none; give it plain prompts".into()))?;
        let run = |content: fn(&Text) -> String| {
            let turn = |m: &Message| json!({"role": m.role, "content": content(&m.content)});
            self.run(source, messages.iter().map(turn).collect(), options)
        };
        let plain = run(|text| text.string.clone())?;
        let names: Vec<&String> =
            messages.iter().flat_map(|m| &m.content.spans).map(|s| &s.0).collect();
        let text =
            if names.is_empty() { plain.into() } else { unmarked(&run(marked)?, &names, &plain)? };
        Ok(Text { has_special_tokens: true, ..text })
    }

    fn run(&self, source: &str, messages: Value, options: &ChatOptions) -> Result<String> {
        let mut context = json!({"messages": messages, "add_generation_prompt": true, "tools": null, "documents": null});
        for (name, token) in &self.special_tokens {
            context[name] = token.as_str().into();
        }
        context["date_string"] = jinja::format_date("%d %b %Y", options.date)?.into();
        if options.thinking == Some(true) && !source.contains("enable_thinking") {
            return Err(Error::Chat(
                "thinking was asked for, and it has no `enable_thinking`".into(),
            ));
        } else if let Some(thinking) = options.thinking {
            context["enable_thinking"] = thinking.into();
        }
        jinja::render(source, &context, options.date)
    }
}

/// The text with each span, less its outer white space, between marks that carry its name.
/// Templates trim messages, and a mark outside the white space would prevent that.
fn marked(text: &Text) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for (name, bytes) in &text.spans {
        let value = &text.string[bytes.clone()];
        let start = bytes.end - value.trim_start().len();
        result += &format!("{}{MARK}{name}{MARK}{}{MARK}", &text.string[done..start], value.trim());
        done = start + value.trim().len();
    }
    result + &text.string[done..]
}

fn unmarked(rendered: &str, names: &[&String], plain: &str) -> Result<Text> {
    let parts: Vec<&str> = rendered.split(MARK).collect();
    let (spans, rest) = parts[1..].as_chunks();
    let text = (spans.iter()).fold(Text::from(parts[0]), |text, [name, value, after]| {
        text.then_span(name, value).then(*after)
    });
    if !rest.is_empty()
        || text.string != plain
        || names.iter().any(|name| text.span(name).is_none())
    {
        return Err(Error::Chat("it drops or rewrites a part of a message that has a span".into()));
    }
    Ok(text)
}
