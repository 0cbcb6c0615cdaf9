use std::ops::Range;

use serde::Serialize;

use crate::{Error, Result};

/// Text in which some stretches have names.
///
/// A span's place is recorded as the text is built and never searched for, so "Niger" in
/// "Niger borders Nigeria" cannot land in the wrong word.
///
/// ```
/// use naikan_model::Text;
///
/// let text = Text::fill("{city} is part of", &[("city", "Osaka")])?.then(" ").then_span("country", "Japan");
/// assert_eq!(text.as_str(), "Osaka is part of Japan");
/// assert_eq!(text.span("country"), Some("Japan"));
/// # Ok::<(), naikan_model::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Text {
    pub(super) string: String,
    /// Byte ranges, in order and apart.
    pub(super) spans: Vec<(String, Range<usize>)>,
    /// A chat template writes the special tokens itself, so the tokenizer must add none.
    pub(super) has_special_tokens: bool,
}

impl Text {
    /// Replaces each `{name}` with its field, which becomes a span of that name. With a single
    /// field `{}` will do. `{{` and `}}` are literal braces. Each field must be used exactly once.
    pub fn fill(template: &str, fields: &[(&str, &str)]) -> Result<Self> {
        let error = |problem: String| Error::Template { template: template.into(), problem };
        let (mut text, mut rest) = (Self::default(), template);
        while let Some(brace) = rest.find(['{', '}']) {
            let (before, from) = rest.split_at(brace);
            text = text.then(before);
            if from.starts_with("{{") || from.starts_with("}}") {
                (text, rest) = (text.then(&from[..1]), &from[2..]);
                continue;
            }
            let (name, after) = (from.strip_prefix('{').and_then(|inner| inner.split_once('}')))
                .ok_or_else(|| error("a brace is unmatched; double it for a literal one".into()))?;
            let (name, value) = (fields.iter())
                .find(|field| field.0 == name || (name.is_empty() && fields.len() == 1))
                .ok_or_else(|| error(format!("there is no value for `{{{name}}}`")))?;
            (text, rest) = (text.then_span(name, value), after);
        }
        for (name, _) in fields {
            let uses = text.spans.iter().filter(|span| span.0 == *name).count();
            if uses != 1 {
                return Err(error(format!("`{{{name}}}` must appear once, not {uses} times")));
            }
        }
        Ok(text.then(rest))
    }

    /// Appends more text, with any spans that it has.
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        let (more, shift) = (more.into(), self.string.len());
        let shifted = |(name, at): (String, Range<usize>)| (name, at.start + shift..at.end + shift);
        self.spans.extend(more.spans.into_iter().map(shifted));
        self.string.push_str(&more.string);
        self.has_special_tokens |= more.has_special_tokens;
        self
    }

    /// Appends `value` as a span called `name`.
    pub fn then_span(self, name: &str, value: &str) -> Self {
        self.then(Self { spans: vec![(name.into(), 0..value.len())], ..value.into() })
    }

    /// The whole text.
    pub fn as_str(&self) -> &str {
        &self.string
    }

    /// The text of a span.
    pub fn span(&self, name: &str) -> Option<&str> {
        self.spans.iter().find(|span| span.0 == name).map(|span| &self.string[span.1.clone()])
    }
}

impl From<String> for Text {
    fn from(string: String) -> Self {
        Self { string, ..Self::default() }
    }
}

impl From<&String> for Text {
    fn from(string: &String) -> Self {
        string.clone().into()
    }
}

impl From<&str> for Text {
    fn from(string: &str) -> Self {
        string.to_owned().into()
    }
}
