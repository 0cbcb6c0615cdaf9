//! Where attention heads look.

mod command;

use std::fmt;

pub use command::{Command, Results};
use naikan_kit::Batches;
use naikan_model::{Architecture, At, Model, Prompt, Site};
use naikan_report::{Cell, Figure, Panel, Series, Table};
use serde::{Deserialize, Serialize};

use crate::inputs::refuse;
use crate::numbers::rows;
use crate::{Host, Result, Token};

/// A map grows with the square of its prompt.
const PROMPTS_IN_A_BATCH: usize = 8;

/// One attention head, written as `9.6` for head 6 of layer 9. Both count from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Head {
    /// Its block.
    pub layer: usize,
    /// Its number in that block.
    pub head: usize,
}

/// Some heads' attention over one prompt.
///
/// ```
/// use naikan_analysis::attention::{Head, Patterns};
/// use naikan_analysis::model::{Model, Placement};
///
/// let model = Model::load("HuggingFaceTB/SmolLM2-135M-Instruct", &Placement::default())?;
/// let prompts = [model.prompt("Osaka is in", &[])?];
/// let patterns = Patterns::of(&model, &prompts, &[Head::new(3, 1)])?.remove(0);
/// assert_eq!(patterns.heads[0].weights[0], [1.0]); // The first token sees only itself.
/// let svg = patterns.figure("attention", "Head 3.1").to_svg();
/// # Ok::<(), naikan_analysis::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Patterns {
    /// The prompt.
    pub tokens: Vec<Token>,
    /// In the order in which they were asked for.
    pub heads: Vec<Pattern>,
}

/// One head's attention.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pattern {
    /// Whose it is.
    pub head: Head,
    /// `[query][key]`, for the keys up to the query's own.
    pub weights: Vec<Vec<f64>>,
}

impl Head {
    /// The heads that `names` stand for, each once. `9.6` is one head, and `9` every head of that layer.
    pub fn named(names: &[String], architecture: &Architecture) -> Result<Vec<Self>> {
        let mut heads = Vec::new();
        for name in names {
            let numbers: Option<Vec<usize>> =
                name.trim().split('.').map(|part| part.parse().ok()).collect();
            let mut named = match numbers.as_deref() {
                Some(&[layer]) => {
                    (0..architecture.heads()).map(|head| Self::new(layer, head)).collect()
                }
                Some(&[layer, head]) => vec![Self::new(layer, head)],
                _ => {
                    return refuse(format!(
                        "`{name}` is not a head; write LAYER.HEAD, such as 9.6"
                    ));
                }
            };
            named.retain(|head| !heads.contains(head));
            heads.extend(named);
        }
        Ok(heads)
    }

    /// Head `head` of block `layer`.
    pub fn new(layer: usize, head: usize) -> Self {
        Self { layer, head }
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.layer, self.head)
    }
}

impl Patterns {
    /// Those of `heads`, for each prompt.
    pub fn of<'a>(
        model: impl Into<Host<'a>>,
        prompts: &[Prompt],
        heads: &[Head],
    ) -> Result<Vec<Self>> {
        let host = model.into();
        let count = host.architecture().heads();
        if heads.is_empty() {
            return refuse("no head was given");
        }
        for head in heads {
            Site::Pattern(head.layer).check(host.architecture())?;
            if head.head >= count {
                return refuse(format!("head {head}: a layer has {count} heads, counted from 0"));
            }
        }
        let batches = Batches::new("Reading attention").with_size(PROMPTS_IN_A_BATCH);
        host.map(batches, prompts, |batch| {
            host.compute("attention-patterns", 1, &(batch, heads), |model, (batch, heads)| {
                capture(model, batch, heads)
            })
        })
    }

    /// A panel for each head, with a row for each query. `name` is for its file.
    pub fn figure(&self, name: &str, title: &str) -> Figure {
        let labels = Vec::from_iter(self.tokens.iter().map(Token::label));
        let note =
            "Each row is a token, and shows how its attention is divided among those up to it.";
        let mut figure = Figure::new(name, title).with_note(note);
        for Pattern { head, weights } in &self.heads {
            let row = |(label, weights): (&String, &Vec<f64>)| {
                Series::new(label, weights.iter().copied().map(Cell::from))
            };
            let rows = labels.iter().zip(weights).map(row).collect();
            let panel = Panel::heat_map(&format!("Head {head}"), &labels, rows);
            let panel = panel.with_small_cells().with_colour_bar("Attention");
            figure = figure.panel(panel.with_axes("Key", "Query"));
        }
        figure
    }

    /// A row for each prompt, head, query and key that the query can see.
    pub fn table(prompts: &[Self]) -> Table {
        let header =
            ["prompt", "layer", "head", "query", "query_token", "key", "key_token", "weight"];
        let mut table = Table::new("attention", "Attention", &header);
        for (prompt, Self { tokens, heads }) in prompts.iter().enumerate() {
            for Pattern { head, weights } in heads {
                for (query, weights) in weights.iter().enumerate() {
                    for (key, &weight) in weights.iter().enumerate() {
                        table.push([
                            prompt.into(),
                            head.layer.into(),
                            head.head.into(),
                            query.into(),
                            (&tokens[query].text).into(),
                            key.into(),
                            (&tokens[key].text).into(),
                            weight.into(),
                        ]);
                    }
                }
            }
        }
        table
    }
}

fn capture(model: &Model, prompts: &[Prompt], heads: &[Head]) -> Result<Vec<Patterns>> {
    let mut sites = Vec::from_iter(heads.iter().map(|head| Site::Pattern(head.layer)));
    sites.sort();
    sites.dedup();
    let captures = model.run(prompts).capture_each(sites, At::Prompt).forward()?;

    let mut all = Vec::new();
    for prompt in prompts {
        let tokens = Token::each(prompt.ids(), model.tokenizer().ok())?;
        all.push(Patterns { tokens, heads: Vec::new() });
    }
    for &head in heads {
        for (patterns, maps) in
            all.iter_mut().zip(captures.get(Site::Pattern(head.layer))?.tensors())
        {
            let mut weights = rows(&maps.f_select(1, head.head as i64)?)?;
            for (query, weights) in weights.iter_mut().enumerate() {
                weights.truncate(query + 1);
            }
            patterns.heads.push(Pattern { head, weights });
        }
    }
    Ok(all)
}
