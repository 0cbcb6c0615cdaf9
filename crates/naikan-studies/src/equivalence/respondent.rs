//! How a model is asked for a line of text or for a choice, and how its replies are read.

use naikan_chat::{Chat, Conversation, Finish, Reply, Sampling};
use naikan_data::entailment::Label;
use naikan_kit::{LocalChat, Result};

/// The temperature at which a model is asked again for a paraphrase.
const TEMPERATURE: f64 = 0.8;

pub(super) struct Respondent<'a> {
    pub(super) answerer: Answerer<'a>,
    pub(super) max_tokens: usize,
}

pub(super) enum Answerer<'a> {
    /// A local model, which can score options.
    Local(LocalChat),
    /// A server's model or the caller's, which can only write.
    Writing(&'a dyn Chat),
}

pub(super) struct Choice {
    /// Nothing if the reply could not be read.
    pub(super) index: Option<usize>,
    pub(super) log_probs: Option<Vec<f64>>,
    pub(super) reply: Option<Reply>,
}

impl Choice {
    /// For a choice among [`Label::ALL`].
    pub(super) fn label(&self) -> Option<Label> {
        self.index.map(|index| Label::ALL[index])
    }

    /// The total variation between the two choices' probabilities, `½ Σ |p − q|`.
    pub(super) fn distance_from(&self, other: &Self) -> Option<f64> {
        let pairs = self.probabilities()?.into_iter().zip(other.probabilities()?);
        Some(pairs.map(|(own, others)| (own - others).abs()).sum::<f64>() / 2.0)
    }

    /// Among the options alone, so that they sum to 1.
    fn probabilities(&self) -> Option<Vec<f64>> {
        let log_probs = self.log_probs.as_ref()?;
        let largest = log_probs.iter().copied().reduce(f64::max)?;
        let weights = Vec::from_iter(log_probs.iter().map(|log_prob| (log_prob - largest).exp()));
        let total: f64 = weights.iter().sum();
        Some(weights.into_iter().map(|weight| weight / total).collect())
    }
}

/// Finds an option's index in a reply.
type Read = fn(&str) -> Option<usize>;

impl Respondent<'_> {
    /// The [first line](first_line) of each reply. With a seed it is sampled, and otherwise greedy.
    pub(super) fn lines(
        &self,
        conversations: &[Conversation],
        seed: Option<u64>,
    ) -> Result<Vec<Option<String>>> {
        let sampling = match seed {
            Some(seed) => Sampling::sample(self.max_tokens, TEMPERATURE, seed),
            None => Sampling::greedy(self.max_tokens),
        };
        let replies = match &self.answerer {
            Answerer::Local(chat) => chat.reply(conversations, &sampling.with_stop("\n"))?,
            // Some servers refuse a stop text, and theirs are chat models that stop by themselves.
            Answerer::Writing(chat) => chat.reply(conversations, &sampling)?,
        };
        Ok(replies.iter().map(first_line).collect())
    }

    /// Which of `options` each conversation gets: a local model's likeliest, or what `read` finds
    /// in a server's reply.
    pub(super) fn choose(
        &self,
        conversations: &[Conversation],
        options: &[&str],
        read: Read,
    ) -> Result<Vec<Choice>> {
        match &self.answerer {
            Answerer::Local(chat) => {
                let scores = chat.score(conversations, options)?;
                Ok(scores.into_iter().map(likeliest).collect())
            }
            Answerer::Writing(chat) => {
                let replies = chat.reply(conversations, &Sampling::greedy(self.max_tokens))?;
                Ok(replies.into_iter().map(|reply| written_choice(reply, read)).collect())
            }
        }
    }
}

/// The first line after any "Here it is:", unless that is empty, cut off or refused.
fn first_line(reply: &Reply) -> Option<String> {
    let is_content =
        |line: &&str| !line.is_empty() && !line.starts_with("```") && !line.ends_with(':');
    let mut lines = reply.text.lines().map(str::trim).filter(is_content);
    let first = lines.next()?;
    let is_whole = match reply.finish {
        Finish::Length => lines.next().is_some(),
        Finish::Refused(_) => false,
        _ => true,
    };
    if is_whole { Some(first.into()) } else { None }
}

/// Of options that tie, it takes the first.
fn likeliest(log_probs: Vec<f64>) -> Choice {
    let index = (0..log_probs.len()).rev().max_by(|&a, &b| log_probs[a].total_cmp(&log_probs[b]));
    Choice { index, log_probs: Some(log_probs), reply: None }
}

fn written_choice(reply: Reply, read: Read) -> Choice {
    let first_word = reply.text.split_whitespace().next().unwrap_or_default();
    let index = match reply.finish {
        // What was cut off may have been on its way to any answer, unless it began with one.
        Finish::Length if first_word.ends_with(['.', ',', '*']) => read(first_word),
        Finish::Length | Finish::Refused(_) => None,
        _ => read(&reply.text),
    };
    Choice { index, log_probs: None, reply: Some(reply) }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    #[test]
    fn a_distance_is_between_the_options_shares_and_ignores_other_tokens() {
        let choice = |probabilities: [f64; 3]| super::likeliest(probabilities.map(f64::ln).into());
        // These are (0.5, 0.3, 0.2) and (0.1, 0.6, 0.3) of the options' mass.
        let distance = choice([0.05, 0.03, 0.02]).distance_from(&choice([0.08, 0.48, 0.24]));
        assert_abs_diff_eq!(distance.unwrap(), 0.4, epsilon = 1e-12);
    }
}
