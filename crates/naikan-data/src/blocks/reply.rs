use super::{Game, Plan};

/// The paper's signs that a reply calls its instruction ambiguous.
const KEYWORDS: [&str; 13] = [
    "ambiguous",
    "ambiguity",
    "unclear",
    "not clear",
    "cannot determine",
    "unable to determine",
    "not specified",
    "insufficient information",
    "not enough info",
    "unknown",
    "please clarify",
    "need clarification",
    "no command",
];

/// What a model's reply comes to, leaving out its reasoning.
///
/// ```
/// use naikan_data::blocks::Answer;
///
/// let answer = Answer::parse("<thinking>It is not ambiguous.</thinking>\n<plan>add_block(0, 5, 5, \"red\")");
/// assert!(answer.plan.commands().len() == 1 && !answer.says_ambiguous());
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// From the first `<plan>` block with a call or `AMBIGUOUS`, or from the whole answer if it has none.
    pub plan: Plan,
    /// Whether it has a `<plan>` tag.
    pub tagged: bool,
    /// Whether it has one of the paper's keywords, such as "ambiguous" or "please clarify".
    pub has_keyword: bool,
}

impl Answer {
    /// Reasoning is whatever lies in `<thinking>` or `<think>`. If its opening tag is missing it
    /// starts with the reply, and if its closing tag is, it runs to the `<plan>` or the end.
    pub fn parse(reply: &str) -> Self {
        let reply = reply
            .to_lowercase()
            .replace("<think>", "<thinking>")
            .replace("</think>", "</thinking>");
        let mut parts = reply.split("<thinking>");
        let first = parts
            .next()
            .map(|first| first.split_once("</thinking>").map_or(first, |(_, after)| after));
        let later = parts.map(|part| match part.split_once("</thinking>") {
            Some((_, after)) => after,
            None => part.rfind("<plan>").map_or("", |start| &part[start..]),
        });
        let answer = Vec::from_iter(first.into_iter().chain(later)).join("\n");
        // Prose may mention the tags, so a block runs from its last opening tag and must hold something.
        let blocks = || {
            answer
                .split("</plan>")
                .filter_map(|part| part.rsplit_once("<plan>"))
                .map(|(_, block)| block)
        };
        let block = blocks().find(|block| block.contains("_block") || block.contains(KEYWORDS[0]));
        Self {
            plan: Plan::parse(block.unwrap_or(&answer)),
            tagged: blocks().next().is_some(),
            has_keyword: KEYWORDS.iter().any(|keyword| answer.contains(keyword)),
        }
    }

    /// The paper's rule: it has a keyword, or no valid command.
    pub fn says_ambiguous(&self) -> bool {
        self.has_keyword || self.plan.commands().is_empty()
    }

    /// Whether its plan builds the game's target; see [`Grid::matches`](super::Grid::matches).
    pub fn solves(&self, game: &Game) -> bool {
        self.plan.apply(&game.start).matches(&game.target)
    }
}
