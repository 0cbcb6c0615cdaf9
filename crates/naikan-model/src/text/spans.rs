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
/// let text = Text::fill("{city} is part of", &[("city", "Osaka")])?.then(" ").then_value("country", "Japan");
/// assert_eq!(text.as_str(), "Osaka is part of Japan");
/// assert_eq!(text.span("country"), Some("Japan"));
/// # Ok::<(), naikan_model::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Text {
    pub(super) string: String,
    /// Byte ranges, in order and apart.
    pub(super) spans: Vec<(String, Range<usize>)>,
    /// Byte ranges that stay text even where they spell a special token.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) literals: Vec<Range<usize>>,
    /// A chat template writes the special tokens itself, so the tokenizer must add none.
    pub(super) has_special_tokens: bool,
}

impl Text {
    /// Replaces each `{name}` with its field, as [`then_value`](Self::then_value) adds it. With a
    /// single field `{}` will do. `{{` and `}}` are literal braces. Each field must be used exactly
    /// once.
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
            (text, rest) = (text.then_value(name, value), after);
        }
        for (name, _) in fields {
            let uses = text.spans.iter().filter(|span| span.0 == *name).count();
            if uses != 1 {
                return Err(error(format!("`{{{name}}}` must appear once, not {uses} times")));
            }
        }
        Ok(text.then(rest))
    }

    /// A text that stays text even where it spells a special token, such as `</s>`.
    pub fn literal(value: impl Into<String>) -> Self {
        let mut text = Self::from(value.into());
        text.make_literal();
        text
    }

    /// From a chat template it has some only where a value spells a special token.
    pub(crate) fn has_literals(&self) -> bool {
        !self.literals.is_empty()
    }

    pub(super) fn make_literal(&mut self) {
        let whole = 0..self.string.len();
        self.literals = vec![whole];
    }

    /// Puts `new` in place of `bytes`, inside which no range starts or ends.
    pub(super) fn replace(&mut self, bytes: Range<usize>, new: &str) {
        self.string.replace_range(bytes.clone(), new);
        let ranges = self.spans.iter_mut().map(|(_, range)| range).chain(&mut self.literals);
        for bound in ranges.flat_map(|range| [&mut range.start, &mut range.end]) {
            if *bound > bytes.start {
                *bound = *bound + new.len() - bytes.len();
            }
        }
    }

    /// Appends more text, with any spans that it has.
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        let more = more.into();
        let shift = self.string.len();
        let shifted = |at: Range<usize>| at.start + shift..at.end + shift;
        self.spans.extend(more.spans.into_iter().map(|(name, at)| (name, shifted(at))));
        self.literals.extend(more.literals.into_iter().map(shifted));
        self.string.push_str(&more.string);
        self.has_special_tokens |= more.has_special_tokens;
        self
    }

    /// Appends data, such as a name, as a span called `name`. It is [literal](Self::literal).
    pub fn then_value(self, name: &str, value: &str) -> Self {
        self.then(Self { spans: vec![(name.into(), 0..value.len())], ..Self::literal(value) })
    }

    /// Appends `value` as a span called `name`. A special token that it spells becomes that token,
    /// so use [`then_value`](Self::then_value) for data.
    pub fn then_span(self, name: &str, value: &str) -> Self {
        self.then(Self { spans: vec![(name.into(), 0..value.len())], ..value.into() })
    }

    /// The same text with no names for its stretches. Its values stay literal.
    pub fn without_spans(self) -> Self {
        Self { spans: Vec::new(), ..self }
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
