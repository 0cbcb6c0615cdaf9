use std::ops::Range;

use faer::Mat;
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};

use super::Hook;
use crate::tensors::{copy, resize_last, to_ids, to_matrix, to_vec, wide};
use crate::{At, Error, Model, Result, Site};

/// One prompt's activations at consecutive positions, `[positions, …]`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub(crate) positions: Range<usize>,
    #[serde(with = "crate::tensors::as_array")]
    pub(crate) values: Tensor,
}

impl Piece {
    /// A copy of its part at `positions`, if it has one. `site` is where it was taken.
    pub(crate) fn within(&self, site: Site, positions: Range<usize>) -> Result<Option<Self>> {
        let start = positions.start.max(self.positions.start);
        let end = positions.end.min(self.positions.end);
        if start >= end {
            return Ok(None);
        }
        let skipped = start - self.positions.start;
        let mut values = self.values.f_narrow(0, skipped as i64, (end - start) as i64)?;
        if site.hidden().is_some() {
            values = values.f_narrow(2, 0, end as i64)?;
        }
        Ok(Some(Self { positions: start..end, values: copy(&values)? }))
    }

    /// Pieces that follow each other, as one.
    pub(crate) fn join(model: &Model, site: Site, pieces: &[Self]) -> Result<Self> {
        let (Some(first), Some(last)) = (pieces.first(), pieces.last()) else {
            let shape = [0].into_iter().chain(site.shape(model.architecture(), 0));
            let shape: Vec<i64> = shape.map(|size| size as i64).collect();
            let values = Tensor::f_zeros(shape, (wide(model.dtype().kind()), Device::Cpu))?;
            return Ok(Piece { positions: 0..0, values });
        };
        let positions = first.positions.start..last.positions.end;
        let padded = |piece: &Piece| match site.hidden() {
            Some(hidden) => resize_last(&piece.values, positions.end as i64, hidden),
            None => Ok(piece.values.shallow_clone()),
        };
        let values = match pieces {
            [only] => only.values.shallow_clone(),
            _ => Tensor::f_cat(&pieces.iter().map(padded).collect::<Result<Vec<_>>>()?, 0)?,
        };
        Ok(Piece { positions, values })
    }
}

impl Clone for Piece {
    fn clone(&self) -> Self {
        Self { positions: self.positions.clone(), values: self.values.shallow_clone() }
    }
}

/// What one capture took from every prompt: on the CPU, in f32 (f64 from an f64 model), and free
/// of NaN.
#[derive(Debug, Serialize, Deserialize)]
pub struct Activations {
    site: Site,
    at: At,
    prompts: Vec<Piece>,
}

/// Everything that a run captured.
#[derive(Debug, Serialize, Deserialize)]
pub struct Captures(Vec<Activations>);

impl Captures {
    /// `pieces` holds, for each prompt and each of `hooks`, what successive passes took.
    pub(crate) fn new(
        model: &Model,
        hooks: &[Hook],
        wanted: impl Fn(&Hook) -> bool,
        pieces: &[Vec<Vec<Piece>>],
    ) -> Result<Self> {
        let activations = |(index, hook): (usize, &Hook)| {
            let prompts = pieces.iter().map(|prompt| Piece::join(model, hook.site, &prompt[index]));
            Ok(Activations {
                site: hook.site,
                at: hook.at.clone(),
                prompts: prompts.collect::<Result<_>>()?,
            })
        };
        let wanted = hooks.iter().enumerate().filter(|(_, hook)| wanted(hook));
        Ok(Self(wanted.map(activations).collect::<Result<_>>()?))
    }

    /// The capture at `site`, which must be the only one there.
    pub fn get(&self, site: Site) -> Result<&Activations> {
        match self.iter().filter(|found| found.site == site).collect::<Vec<_>>()[..] {
            [] => Err(Error::Request(format!("{site} was not captured"))),
            [first, ref others @ ..] if others.iter().all(|other| other.at == first.at) => {
                Ok(first)
            }
            _ => Err(Error::Request(format!(
                "{site} was captured at several positions; use `get_at`"
            ))),
        }
    }

    /// The capture at `site` and `at`.
    pub fn get_at(&self, site: Site, at: &At) -> Result<&Activations> {
        (self.iter().find(|found| found.site == site && found.at == *at))
            .ok_or_else(|| Error::Request(format!("{site} was not captured at `{at}`")))
    }

    /// All of them, in the order in which they were asked for.
    pub fn iter(&self) -> impl Iterator<Item = &Activations> {
        self.0.iter()
    }

    /// The same as plain numbers, `[prompt][capture]`, each in row-major order.
    pub fn by_prompt(&self) -> Result<Vec<Vec<Vec<f64>>>> {
        let mut prompts = Vec::new();
        for activations in self.iter() {
            prompts.resize(activations.prompts.len(), Vec::new());
            for (captured, values) in prompts.iter_mut().zip(activations.values()?) {
                captured.push(values);
            }
        }
        Ok(prompts)
    }
}

impl Activations {
    /// Where in the model they are from.
    pub fn site(&self) -> Site {
        self.site
    }

    /// Where in the text they are from.
    pub fn at(&self) -> &At {
        &self.at
    }

    /// Each prompt's activations, `[positions, …]` with the site's [shape](Site::shape). A reply
    /// that lacks the position has none.
    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.prompts.iter().map(|piece| &piece.values)
    }

    /// The same as plain numbers, in row-major order.
    pub fn values(&self) -> Result<Vec<Vec<f64>>> {
        self.tensors().map(to_vec).collect()
    }

    /// The positions taken from each prompt.
    pub fn positions(&self) -> impl Iterator<Item = Range<usize>> {
        self.prompts.iter().map(|piece| piece.positions.clone())
    }

    /// `[prompts, width]`, with heads side by side, when each prompt has exactly one position.
    pub fn matrix(&self) -> Result<Mat<f64>> {
        match self.positions().enumerate().find(|(_, positions)| positions.len() > 1) {
            Some((prompt, positions)) => Err(self.error(
                prompt,
                format!("it has {} positions, and a matrix takes one; see `mean`", positions.len()),
            )),
            None => self.mean(),
        }
    }

    /// `[prompts, width]`: the mean over each prompt's positions.
    pub fn mean(&self) -> Result<Mat<f64>> {
        let mean = |(prompt, piece): (usize, &Piece)| {
            if piece.positions.is_empty() {
                return Err(self.error(prompt, "the reply has no such position".into()));
            } else if piece.values.size()[1..] != self.prompts[0].values.size()[1..] {
                return Err(
                    self.error(prompt, "it has another number of keys than prompt 0".into())
                );
            }
            Ok(piece.values.f_mean_dim(0, true, tch::Kind::Double)?)
        };
        let rows: Vec<Tensor> = self.prompts.iter().enumerate().map(mean).collect::<Result<_>>()?;
        to_matrix(&Tensor::f_cat(&rows, 0)?)
    }

    /// The index of the largest entry at each position of each prompt. For logits that is the
    /// token that greedy decoding would choose.
    pub fn argmax(&self) -> Result<Vec<Vec<u32>>> {
        self.tensors().map(|values| to_ids(&values.f_flatten(1, -1)?.f_argmax(1, false)?)).collect()
    }

    fn error(&self, prompt: usize, problem: String) -> Error {
        Error::Position { at: self.at.clone(), prompt, problem }
    }
}
