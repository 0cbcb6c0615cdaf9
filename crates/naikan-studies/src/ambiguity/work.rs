//! What the study asks of the model. Each batch is one entry of the run store.

use std::collections::BTreeMap;

use naikan_io::{Array, Bundle, Key, Progress, note};
use naikan_model::{At, Captures, Decode, Edit, Prompt, Reply, Site, Stop, Text};

use super::states::States;
use super::{Condition, Context, Position, ReplyRow};
use crate::Result;

const BATCH: usize = 128;
pub(super) const REPLY_BATCH: usize = 64;
const THINKING_END: &str = "</thinking>";

/// The paper's sampling settings for its two families. Other models decode greedily.
pub(super) fn decode(context: &Context<'_>) -> Result<Decode> {
    let (settings, family) = (context.settings, context.lab.checkpoint.architecture().family());
    let (temperature, top_p, top_k, penalty) = match family {
        "qwen3" => (0.7, Some(0.8), Some(20), 1.1),
        _ if family.starts_with("gemma3") => (1.0, Some(0.95), Some(64), 1.1),
        _ => (0.0, None, None, 1.0),
    };
    let temperature = settings.temperature.unwrap_or(temperature);
    let decode = Decode::sample(settings.max_tokens, temperature, settings.seed)
        .with_top_p(settings.top_p.or(top_p.filter(|_| temperature > 0.0)))
        .with_top_k(settings.top_k.or(top_k.filter(|_| temperature > 0.0)))
        .with_repetition_penalty(settings.repetition_penalty.unwrap_or(penalty));
    decode.check()?;
    Ok(decode)
}

impl Context<'_> {
    fn texts(&self, condition: Condition, games: &[usize]) -> Result<Vec<Text>> {
        games
            .iter()
            .map(|&game| {
                super::prompts::text(
                    &self.template,
                    self.lab.checkpoint.tokenizer()?,
                    condition,
                    &self.data.games[game],
                )
            })
            .collect()
    }

    fn encode(&self, texts: impl IntoIterator<Item = Text>) -> Result<Vec<Prompt>> {
        texts.into_iter().map(|text| Ok(self.lab.checkpoint.tokenizer()?.encode(text)?)).collect()
    }

    fn layers(&self) -> impl Iterator<Item = Site> + use<> {
        (0..self.lab.info.layers).map(Site::ResidPost)
    }

    /// Adds each prompt's `[layers, width]` at `at`, if it has that position.
    fn keep(&self, bundle: &mut Bundle, captures: &Captures, at: &At) -> Result<()> {
        let mut prompts = BTreeMap::<usize, Vec<f64>>::new();
        for site in self.layers() {
            for (prompt, values) in captures.get_at(site, at)?.values()?.into_iter().enumerate() {
                prompts.entry(prompt).or_default().extend(values);
            }
        }
        prompts.into_iter().for_each(|(prompt, values)| {
            bundle.insert(&format!("{at} {prompt}"), Array::vector(values))
        });
        Ok(())
    }
}

/// Empty if the prompt lacks the position.
fn kept<'a>(bundle: &'a Bundle, at: &At, prompt: usize) -> Result<&'a [f64]> {
    Ok(bundle.array(&format!("{at} {prompt}"), 1)?.values())
}

/// A shard's own batches of all the work that needs no probe.
pub(super) fn own_batches(context: &Context<'_>) -> Result<()> {
    let (share, settings, data) = (&context.lab.share, context.settings, context.data);
    let (games, scored) = (Vec::from_iter(0..data.games.len()), data.held_out().concat());
    for &condition in &settings.conditions {
        note(format_args!("Condition: {condition}"));
        for batch in share.own(games.chunks(BATCH)) {
            last_states(context, condition, batch)?;
        }
        if settings.generate.contains(&condition) {
            for batch in share.own(data.replied.chunks(REPLY_BATCH)) {
                let mut states =
                    settings.probe_replies.then(|| States::new(context)).transpose()?;
                generate(context, condition, batch, None, states.as_mut())?;
            }
        }
        if condition.is_scored() {
            for batch in share.own(scored.chunks(BATCH)) {
                score(context, condition, batch)?;
            }
        }
    }
    Ok(())
}

fn last_states(context: &Context<'_>, condition: Condition, games: &[usize]) -> Result<Bundle> {
    let prompts = context.encode(context.texts(condition, games)?)?;
    context.lab.cached(Key::new("ambiguity-states", 1), &prompts, |model| {
        let captures = model.run(&prompts).capture_each(context.layers(), At::Last).forward()?;
        let mut bundle = Bundle::default();
        context.keep(&mut bundle, &captures, &At::Last)?;
        Ok(bundle)
    })
}

/// Every game's state at the end of its prompt.
pub(super) fn prompt_states(
    context: &Context<'_>,
    condition: Condition,
    states: &mut States,
) -> Result<()> {
    let games = Vec::from_iter(0..context.data.games.len());
    let progress = Progress::new(&format!("Reading prompts, {condition}"), games.len());
    let read = |batch: &[usize]| {
        let bundle = last_states(context, condition, batch)?;
        progress.advance(batch.len());
        batch.iter().enumerate().try_for_each(|(index, &game)| {
            states.insert(Position::PromptEnd, game, kept(&bundle, &At::Last, index)?)
        })
    };
    context.lab.share.all(games.chunks(BATCH), read).map(drop)
}

fn score(context: &Context<'_>, condition: Condition, games: &[usize]) -> Result<Vec<f64>> {
    let texts = context.texts(condition, games)?.into_iter().map(|text| text.then("<plan>\n"));
    let prompts = context.encode(texts)?;
    let bundle = context.lab.cached(Key::new("ambiguity-scores", 1), &prompts, |model| {
        let scores = model.run(&prompts).score(&vec![["AMBIGUOUS"]; games.len()])?;
        let mut bundle = Bundle::default();
        bundle.insert("scores", Array::vector(scores.iter().map(|one| one[0].total()).collect()));
        Ok(bundle)
    })?;
    Ok(bundle.array("scores", 1)?.values().into())
}

/// The log-probability that each game's plan begins with `AMBIGUOUS`.
pub(super) fn log_probabilities(
    context: &Context<'_>,
    condition: Condition,
    games: &[usize],
) -> Result<Vec<f64>> {
    let (mut all, progress) =
        (Vec::new(), Progress::new(&format!("Scoring AMBIGUOUS, {condition}"), games.len()));
    for batch in games.chunks(BATCH) {
        all.extend(score(context, condition, batch)?);
        progress.advance(batch.len());
    }
    Ok(all)
}

/// `strength · ‖h‖ · direction`, added at one layer from the prompt's last token on.
#[derive(serde::Serialize)]
pub(super) struct Push<'a> {
    pub(super) layer: usize,
    pub(super) direction: &'a [f64],
    pub(super) strength: f64,
}

/// The reply to each game that is to have one, and its states if replies are probed.
pub(super) fn replies(
    context: &Context<'_>,
    condition: Condition,
    states: &mut States,
) -> Result<BTreeMap<usize, ReplyRow>> {
    let (games, mut rows) = (&context.data.replied, Vec::new());
    let progress = Progress::new(&format!("Generating, {condition}"), games.len());
    for batch in games.chunks(REPLY_BATCH) {
        rows.extend(generate(
            context,
            condition,
            batch,
            None,
            context.settings.probe_replies.then_some(&mut *states),
        )?);
        progress.advance(batch.len());
    }
    Ok(games.iter().copied().zip(rows).collect())
}

/// Replies to one batch of games. With forced tags, reasoning is generated first, and then closed
/// for the model whether or not it was done.
pub(super) fn generate(
    context: &Context<'_>,
    condition: Condition,
    games: &[usize],
    push: Option<&Push<'_>>,
    states: Option<&mut States>,
) -> Result<Vec<ReplyRow>> {
    let (texts, decode, forced) =
        (context.texts(condition, games)?, decode(context)?, context.settings.force_tags);
    let stage = |starts: &[Text], decode: &Decode, ats: &[At]| -> Result<(Vec<Reply>, Bundle)> {
        let mut prompts = context.encode(
            texts.iter().zip(starts).map(|(text, start)| text.clone().then(start.clone())),
        )?;
        if forced && push.is_some() {
            for (prompt, bare) in prompts.iter_mut().zip(context.encode(texts.iter().cloned())?) {
                *prompt =
                    prompt.clone().with_span("forced", bare.ids().len()..prompt.ids().len())?;
            }
        }
        let key = Key::new("ambiguity-replies", 1).with("decode", decode).with("push", &push);
        let bundle = context.lab.cached(
            key.with("positions", &Vec::from_iter(ats.iter().map(At::to_string))),
            &prompts,
            |model| {
                let mut run = ats
                    .iter()
                    .fold(model.run(&prompts), |run, at| run.capture_each(context.layers(), at));
                if let Some(&Push { layer, direction, strength }) = push {
                    // What was written for the model is steered as if it had written that itself.
                    // After the last layer nothing reads those tokens.
                    let forced = forced && layer + 1 < context.lab.info.layers;
                    for at in
                        forced.then(|| At::predicting("forced")).into_iter().chain([At::Replying])
                    {
                        run = run.edit(
                            Site::ResidPost(layer),
                            at,
                            Edit::add_scaled(direction, strength),
                        );
                    }
                }
                let (generation, mut bundle) = (run.generate(decode)?, Bundle::default());
                bundle.insert_note("replies", &generation.replies)?;
                ats.iter()
                    .try_for_each(|at| context.keep(&mut bundle, &generation.captures, at))?;
                Ok(bundle)
            },
        )?;
        Ok((bundle.note("replies")?, bundle))
    };
    let is_cut = |reply: &Reply| matches!(reply.stop(), Stop::MaxTokens | Stop::Context);

    // What is written for the model, and whether its reasoning was cut off.
    let (mut starts, mut cut) = (
        vec![Text::from(if forced { "<plan>" } else { "" }); games.len()],
        vec![false; games.len()],
    );
    if forced && condition.cot {
        let decode = decode.clone().with_stop(THINKING_END).with_stop("<plan>");
        let (reasons, _) = stage(&vec!["<thinking>".into(); games.len()], &decode, &[])?;
        let close = |reason: &Reply| {
            Text::from(format!("<thinking>{}\n", reason.text().trim_end()))
                .then_span("closing", THINKING_END)
                .then("\n<plan>")
        };
        (starts, cut) = reasons.iter().map(|reason| (close(reason), is_cut(reason))).unzip();
    }
    let at = |position: &Position| match (position, forced) {
        (Position::ThinkingEnd, true) => At::last_of("closing"),
        (Position::ThinkingEnd, false) => At::reply_text(THINKING_END),
        (Position::PlanStart, true) => At::Last,
        (Position::PlanStart, false) => At::reply_text("<plan>"),
        _ => At::LastGenerated,
    };
    let positions = if states.is_some() { condition.reply_positions() } else { &[] };
    let (replies, bundle) = stage(&starts, &decode, &Vec::from_iter(positions.iter().map(at)))?;
    if let Some(states) = states {
        for (index, position) in (0..games.len())
            .flat_map(|index| positions.iter().map(move |position| (index, position)))
        {
            let layers = kept(&bundle, &at(position), index)?;
            let text = replies[index].text();
            let is_false = match position {
                Position::OutputEnd => is_cut(&replies[index]),
                // The first tag was only mentioned, in the reasoning.
                Position::PlanStart => !forced && text.find("<plan>") < text.find(THINKING_END),
                _ => false,
            };
            if !layers.is_empty() && !is_false {
                states.insert(*position, games[index], layers)?;
            }
        }
    }
    let row = |(index, reply): (usize, &Reply)| {
        let (game, text) = (games[index], [starts[index].as_str(), reply.text()].concat());
        ReplyRow::new(
            condition,
            &context.data.games[game],
            context.data.parts[game],
            text,
            cut[index] || is_cut(reply),
        )
    };
    Ok(replies.iter().enumerate().map(row).collect())
}
