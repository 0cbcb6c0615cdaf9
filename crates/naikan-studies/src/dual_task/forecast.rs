//! The work ahead of a run.

use naikan_chat::estimate_tokens;
use naikan_kit::{Batches, HostedChat, Result, StoredModel};
use naikan_model::Assistant;
use naikan_report::{Cell, Table};

use super::blocks::Block;
use super::condition::Task;
use super::settings::Settings;
use crate::lists::shared_start;

/// What a dry run shows.
pub(super) fn table(
    settings: &Settings,
    gate: &[Block],
    test: &[Block],
    server: Option<&HostedChat>,
) -> Table {
    let gate = gate.iter().map(|block| (format!("gate, {}", block.condition), block));
    let test = test.iter().map(|block| (block.condition.to_string(), block));
    let mut rows = Vec::new();
    let mut total = Cost::default();
    for (name, block) in gate.chain(test) {
        let cost = Cost::of(block, settings, server);
        rows.push(cost.row(&name));
        total.add(&cost);
    }
    rows.push(total.row("all"));
    let columns = [
        "Condition",
        "Requests",
        "Answered before",
        "Prompt tokens, about",
        "Reply tokens, at most",
    ];
    Table::of("plan", "Work ahead", columns, rows)
}

/// About how many tokens a local model reads and writes. It reads the instructions once in a batch.
pub(super) fn local_tokens<'a>(
    settings: &Settings,
    model: &StoredModel,
    blocks: impl Iterator<Item = &'a Block>,
) -> Result<usize> {
    let mut tokens = 0;
    for block in blocks {
        for batch in block.stimuli.chunks(Batches::SIZE) {
            let mut before = Vec::new();
            for stimulus in batch {
                let prompt = Assistant::encode(model.checkpoint(), false, &stimulus.conversation)?;
                tokens += prompt.ids().len() - shared_start(prompt.ids(), &before);
                before = prompt.ids().to_vec();
            }
        }
        tokens += Cost::of(block, settings, None).reply_tokens;
    }
    Ok(tokens)
}

/// The requests of some blocks.
#[derive(Default)]
struct Cost {
    requests: usize,
    answered_before: usize,
    prompt_tokens: usize,
    reply_tokens: usize,
}

impl Cost {
    fn of(block: &Block, settings: &Settings, server: Option<&HostedChat>) -> Self {
        let sampling = block.sampling(settings);
        let mut ahead = block.conversations();
        if let Some(server) = server {
            ahead.retain(|turns| !server.has_reply(turns, &sampling));
        }
        let replies = match (settings.forced_choice, block.condition.task) {
            (false, _) => ahead.len(),
            (true, Task::Dual) => block.stimuli.iter().map(|stimulus| stimulus.sums.len()).sum(),
            (true, _) => 0,
        };
        Self {
            requests: ahead.len(),
            answered_before: block.stimuli.len() - ahead.len(),
            prompt_tokens: ahead.iter().map(|turns| estimate_tokens(turns)).sum(),
            reply_tokens: replies * sampling.max_tokens,
        }
    }

    fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.answered_before += other.answered_before;
        self.prompt_tokens += other.prompt_tokens;
        self.reply_tokens += other.reply_tokens;
    }

    fn row(&self, name: &str) -> [Cell; 5] {
        [
            name.into(),
            self.requests.into(),
            self.answered_before.into(),
            self.prompt_tokens.into(),
            self.reply_tokens.into(),
        ]
    }
}
