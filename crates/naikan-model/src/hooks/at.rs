use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Prompt, Result};

/// The positions of a hook, which are found anew in each prompt. Each variant gives its form as
/// text. "Generated" tokens are a reply's, or a continuation's when scoring.
///
/// ```
/// use naikan_model::{At, Prompt};
///
/// let prompts = [Prompt::from_ids([7, 8, 9, 10, 11])?.with_span("city", 1..3)?];
/// assert_eq!(At::Last.positions(&prompts, 0)?, 4..5);
/// assert_eq!(At::last_of("city").positions(&prompts, 0)?, 2..3);
/// assert_eq!(At::predicting("city").positions(&prompts, 0)?, 0..2);
/// assert_eq!("span:city".parse::<At>()?, At::span("city"));
/// # Ok::<(), naikan_model::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum At {
    /// `all`: every token, generated ones included.
    All,
    /// `prompt`: every token of the prompt.
    Prompt,
    /// `last`: the prompt's last token.
    Last,
    /// `3`: one token of the prompt, counted from 0 with special tokens included.
    Index(usize),
    /// `span:NAME`: the span's tokens.
    Span(String),
    /// `first:NAME`: the span's first token.
    FirstOf(String),
    /// `last:NAME`: the span's last token.
    LastOf(String),
    /// `predicting:NAME`: the tokens whose logits predict the span's, each one place before.
    Predicting(String),
    /// `generated`: every generated token. An edit here cannot change the first of them, which
    /// the prompt alone decides.
    Generated,
    /// `replying`: the prompt's last token and every generated one, which together predict the reply.
    Replying,
    /// `last-generated`: the reply's last token before any end-of-turn token. For captures only,
    /// since it is known only afterwards.
    LastGenerated,
    /// `reply:TEXT`: the token with which the reply first contains the text. A reply without the
    /// text has no such position.
    ReplyText(String),
    /// `from-reply:TEXT`: that token and all later ones.
    FromReplyText(String),
}

/// What follows the prompts in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sequel {
    None,
    Continuations,
    Reply,
}

impl At {
    /// [`At::Span`].
    pub fn span(name: &str) -> Self {
        Self::Span(name.into())
    }

    /// [`At::FirstOf`].
    pub fn first_of(name: &str) -> Self {
        Self::FirstOf(name.into())
    }

    /// [`At::LastOf`].
    pub fn last_of(name: &str) -> Self {
        Self::LastOf(name.into())
    }

    /// [`At::Predicting`].
    pub fn predicting(name: &str) -> Self {
        Self::Predicting(name.into())
    }

    /// [`At::ReplyText`].
    pub fn reply_text(text: &str) -> Self {
        Self::ReplyText(text.into())
    }

    /// [`At::FromReplyText`].
    pub fn from_reply_text(text: &str) -> Self {
        Self::FromReplyText(text.into())
    }

    /// Its positions in `prompts[index]` when nothing is generated.
    pub fn positions(&self, prompts: &[Prompt], index: usize) -> Result<Range<usize>> {
        self.resolve(prompts, index, Sequel::None)
    }

    /// A range that goes on through generated tokens ends at `usize::MAX`. One that waits for a
    /// text in the reply is empty until then.
    pub(crate) fn resolve(
        &self,
        prompts: &[Prompt],
        index: usize,
        sequel: Sequel,
    ) -> Result<Range<usize>> {
        let error = |problem: String| Error::Position { at: self.clone(), prompt: index, problem };
        let prompt = prompts.get(index).ok_or_else(|| error("there is no such prompt".into()))?;
        let length = prompt.ids().len();
        let end = if sequel == Sequel::None { length } else { usize::MAX };
        let span = |name: &str| {
            let names = || prompt.span_names().collect::<Vec<_>>();
            prompt
                .span(name)
                .ok_or_else(|| error(format!("no such span; the prompt has {:?}", names())))
        };
        Ok(match self {
            Self::All => 0..end,
            Self::Prompt => 0..length,
            Self::Last => length - 1..length,
            &Self::Index(position) if position < length => position..position + 1,
            Self::Index(_) => return Err(error(format!("the prompt has only {length} tokens"))),
            Self::Span(name) => span(name)?,
            Self::FirstOf(name) => span(name).map(|span| span.start..span.start + 1)?,
            Self::LastOf(name) => span(name).map(|span| span.end - 1..span.end)?,
            Self::Predicting(name) => match span(name)? {
                Range { start: 0, .. } => return Err(error("no token precedes the span".into())),
                Range { start, end } => start - 1..end - 1,
            },
            Self::Replying => length - 1..end,
            Self::Generated if sequel != Sequel::None => length..end,
            _ if sequel != Sequel::Reply => {
                return Err(error("this run generates no reply".into()));
            }
            Self::ReplyText(text) | Self::FromReplyText(text) if text.is_empty() => {
                return Err(error("the text to wait for is empty".into()));
            }
            Self::ReplyText(_) | Self::FromReplyText(_) => end..end,
            Self::Generated | Self::LastGenerated => length..end,
        })
    }

    /// Whether it can be several tokens of a prompt.
    pub(crate) fn is_stretch(&self) -> bool {
        matches!(self, Self::All | Self::Prompt | Self::Span(_) | Self::Predicting(_))
    }

    /// The positions of a hook that waits for a text, if `reply`, which ends at `position`, has it.
    pub(crate) fn found_in(&self, reply: &str, position: usize) -> Option<Range<usize>> {
        match self {
            Self::ReplyText(text) if reply.contains(text) => Some(position..position + 1),
            Self::FromReplyText(text) if reply.contains(text) => Some(position..usize::MAX),
            _ => None,
        }
    }
}

impl From<&At> for At {
    fn from(at: &At) -> Self {
        at.clone()
    }
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => write!(f, "all"),
            Self::Prompt => write!(f, "prompt"),
            Self::Last => write!(f, "last"),
            Self::Index(position) => write!(f, "{position}"),
            Self::Span(name) => write!(f, "span:{name}"),
            Self::FirstOf(name) => write!(f, "first:{name}"),
            Self::LastOf(name) => write!(f, "last:{name}"),
            Self::Predicting(name) => write!(f, "predicting:{name}"),
            Self::Generated => write!(f, "generated"),
            Self::Replying => write!(f, "replying"),
            Self::LastGenerated => write!(f, "last-generated"),
            Self::ReplyText(text) => write!(f, "reply:{text}"),
            Self::FromReplyText(text) => write!(f, "from-reply:{text}"),
        }
    }
}

impl FromStr for At {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        use At::*;
        let name = text.split_once(':').map_or("", |(_, name)| name);
        let named = [Span, FirstOf, LastOf, Predicting, ReplyText, FromReplyText];
        let mut forms = ([All, Prompt, Last, Generated, Replying, LastGenerated].into_iter())
            .chain(text.parse().ok().map(Index))
            .chain(named.map(|form| form(name.into())));
        forms.find(|form| form.to_string() == text).ok_or(Error::Parse {
            text: text.into(),
            what: "a position",
            choices: "all, prompt, last, a number, span:NAME, first:NAME, last:NAME, predicting:NAME, \
                      generated, replying, last-generated, reply:TEXT or from-reply:TEXT",
        })
    }
}

/// As its text.
impl Serialize for At {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for At {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
