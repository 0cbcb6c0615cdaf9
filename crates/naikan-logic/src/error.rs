use crate::Interpretation;

/// The result of reading, rewriting or proving a formula.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a formula was refused.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its fields")]
pub enum Error {
    /// Lines and columns count characters from 1.
    #[error("{problem} at {}column {column}: {excerpt}", if *.line > 1 { format!("line {line}, ") } else { String::new() })]
    Syntax { line: usize, column: usize, problem: String, excerpt: String },
    #[error("{what} passes the limit of {limit}")]
    Limit { what: &'static str, limit: usize },
    #[error("not first-order: {0}")]
    HigherOrder(String),
    #[error("no quantifier binds the variable {0}")]
    FreeVariable(String),
    #[error("{0}")]
    Row(String),
    /// For a [`Reader`](crate::Reader) or [`Writer`](crate::Writer) of your own.
    #[error("a stage of paraphrasing failed: {0}")]
    Stage(String),
    #[error("there is no rule \"{name}\"; the rules are {known}")]
    NoSuchRule { name: String, known: String },
    #[error("the rule \"{rule}\" turns {from} into {to}, which is not {}", match .countermodel {
        Some(model) => format!("equivalent: they differ in {model}"),
        None => "proved equivalent within the prover's limits".into(),
    })]
    Unsound { rule: String, from: String, to: String, countermodel: Option<Box<Interpretation>> },
    /// A problem in English has sentences that were declined.
    #[error(transparent)]
    Unread(crate::Unread),
}
