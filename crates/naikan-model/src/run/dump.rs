//! Captures written to a file batch by batch, so that they need not fit in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use naikan_io::{Dtype, Format, TensorWriter};
use tch::Kind;

use super::Run;
use super::plan::Plan;
use crate::hooks::{Piece, Sequel};
use crate::tensors::{resize_last, to_vec};
use crate::{Error, Result};

/// The index is stored in f32 like the rest, which counts exactly this far.
const MOST_PROMPTS: usize = 1 << 24;

/// A safetensors file for [`Run::dump`] to write, with an f32 tensor for each capture.
///
/// - A tensor is named after its site. If the captures are at several kinds of position, `@` and
///   the position follow, as in `resid_post.3@last`.
/// - It is `[prompts, width]`, heads side by side, where each prompt gives one token or a mean.
/// - Otherwise it is `[tokens, width]`, and `index`, `[tokens, 2]`, has each row's prompt and position.
/// - An attention map is `[rows, heads, keys]`, padded as hidden keys are.
#[derive(Debug, Clone)]
pub struct Dump {
    path: PathBuf,
    mean: bool,
    notes: BTreeMap<String, String>,
}

impl Dump {
    /// The format of the file.
    pub const FORMAT: Format = Format::new("activations", 1);

    /// The file appears at `path` only once it is complete. It replaces an earlier dump and
    /// nothing else.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), mean: false, notes: Self::FORMAT.notes() }
    }

    /// Whether to keep only the mean over each prompt's positions.
    pub fn with_mean(self, mean: bool) -> Self {
        Self { mean, ..self }
    }

    /// Adds text to the file's metadata, such as the model's name.
    pub fn with_note(mut self, name: &str, text: &str) -> Self {
        self.notes.entry(name.into()).or_insert(text.into());
        self
    }
}

/// Where one capture goes.
struct Target {
    hook: usize,
    name: String,
    shape: Vec<usize>,
    /// Each prompt's first row.
    starts: Vec<usize>,
    /// The name of its index, if it needs one.
    index: Option<String>,
}

impl Run<'_> {
    /// Like [`forward`](Self::forward), but each batch's captures go straight to a file.
    /// Returns the name and shape of each tensor.
    pub fn dump(self, dump: &Dump) -> Result<Vec<(String, Vec<usize>)>> {
        if self.prompts.len() > MOST_PROMPTS {
            return Err(Error::Request(format!("a dump holds at most {MOST_PROMPTS} prompts")));
        }
        Dump::FORMAT.check_output(&dump.path, &[])?;
        let _guard = tch::no_grad_guard();
        let plan = Plan::new(self, Sequel::None)?;
        let targets = plan.targets(dump.mean)?;
        let indexed: BTreeMap<&String, &Target> =
            targets.iter().filter_map(|target| Some((target.index.as_ref()?, target))).collect();
        let shapes: Vec<_> = (targets
            .iter()
            .map(|target| (target.name.clone(), target.shape.clone())))
        .chain(indexed.iter().map(|(&name, target)| (name.clone(), vec![target.shape[0], 2])))
        .collect();

        let positions = BTreeSet::from_iter(
            targets.iter().map(|target| plan.run.hooks[target.hook].at.to_string()),
        );
        let mut notes = dump.notes.clone();
        notes.insert("positions".into(), Vec::from_iter(positions).join(","));
        notes.insert("mean".into(), dump.mean.to_string());
        let mut file = TensorWriter::create(&dump.path, Dtype::F32, &shapes, &notes)?;
        for (name, target) in indexed {
            for (prompt, ranges) in plan.ranges.iter().enumerate() {
                file.append(
                    name,
                    ranges[target.hook]
                        .clone()
                        .flat_map(|position| [prompt as f64, position as f64]),
                )?;
            }
        }
        plan.each_pass(|prompts, outcome| {
            for (&prompt, pieces) in prompts.iter().zip(&outcome.pieces) {
                for target in &targets {
                    let site = plan.run.hooks[target.hook].site;
                    let values = Piece::join(plan.run.model, site, &pieces[target.hook])?.values;
                    let values = match site.hidden() {
                        Some(hidden) => resize_last(&values, target.shape[2] as i64, hidden)?,
                        None if dump.mean => values.f_mean_dim(0, true, Kind::Double)?,
                        None => values,
                    };
                    let row_length: usize = target.shape[1..].iter().product();
                    file.write_at(
                        &target.name,
                        target.starts[prompt] * row_length,
                        to_vec(&values)?,
                    )?;
                }
            }
            Ok(vec![(); prompts.len()])
        })?;
        file.finish()?;
        Ok(shapes)
    }
}

impl Plan<'_> {
    fn targets(&self, mean: bool) -> Result<Vec<Target>> {
        let captures = || self.run.hooks.iter().enumerate().filter(|(_, hook)| hook.captures());
        let mut targets: Vec<Target> = Vec::new();
        for (index, hook) in captures() {
            let mixed = captures().any(|(_, other)| other.at != hook.at);
            let suffix = if mixed { format!("@{}", hook.at) } else { String::new() };
            let name = format!("{}{suffix}", hook.site);
            if targets.iter().any(|target| target.name == name) {
                continue;
            }
            let (mut starts, mut rows, mut keys) = (Vec::new(), 0, 0);
            for range in self.ranges.iter().map(|ranges| &ranges[index]) {
                starts.push(rows);
                (rows, keys) = (rows + if mean { 1 } else { range.len() }, keys.max(range.end));
            }
            let each = hook.site.shape(self.run.model.architecture(), keys);
            let shape = match hook.site.hidden() {
                Some(_) if mean => {
                    return Err(hook.cannot_fire("attention maps have no mean over positions"));
                }
                Some(_) => [vec![rows], each].concat(),
                None => vec![rows, each.iter().product()],
            };
            let has_index = !mean && hook.at.is_stretch();
            targets.push(Target {
                hook: index,
                name,
                shape,
                starts,
                index: has_index.then(|| format!("index{suffix}")),
            });
        }
        Ok(targets)
    }
}
