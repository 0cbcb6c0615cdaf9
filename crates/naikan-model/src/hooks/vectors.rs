use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use faer::{Mat, MatRef};
use serde::{Serialize, Serializer};
use tch::{Device, Kind, Tensor};

use super::pass::Selected;
use crate::tensors::{all_finite, copy, indices, like, resize_last};
use crate::transfer::fetch;
use crate::{Activations, Result, Site, SteeringFile};

/// The vectors of an [`Edit`](crate::Edit): one for all prompts, or one for each.
///
/// A slice or a one-dimensional tensor is one vector. A matrix, or a tensor of more dimensions,
/// has a row for each prompt, or a single row for all. Type and device are converted as needed.
#[derive(Clone)]
pub struct Vectors(Rc<std::result::Result<Table, String>>);

#[derive(Serialize)]
pub(super) struct Table {
    /// `[rows, …]`, f64 on the CPU.
    #[serde(with = "crate::tensors::as_array")]
    pub(super) values: Tensor,
    /// For a patch, the rows of each prompt: one for each position.
    pub(super) positions: Option<Vec<Range<usize>>>,
    /// For a patch, its site and where it began in each prompt.
    pub(super) origin: Option<(Site, Vec<usize>)>,
    /// The values on each device, and in each type, that has needed them.
    #[serde(skip)]
    copies: Mutex<Vec<Tensor>>,
}

impl Vectors {
    /// The vectors of a [`SteeringFile`], each with its site.
    pub fn read(path: impl AsRef<Path>, site: Option<Site>) -> Result<Vec<(Site, Self)>> {
        Ok(SteeringFile::read(path, site)?.into_vectors())
    }

    /// Each vector at length 1, as [`Edit::add_scaled`](crate::Edit::add_scaled) wants it for a
    /// strength that is a share of the activation's length.
    pub fn normalised(&self) -> Self {
        let table = || {
            let table = self.table().map_err(crate::Error::Request)?;
            let rows = table.values.f_flatten(1, -1)?;
            let units = rows.f_div(&rows.f_norm_scalaropt_dim(2, 1, true)?)?;
            if !all_finite(&units)? {
                return Err(crate::Error::request("a zero vector has no direction"));
            }
            let values = units.f_reshape_as(&table.values)?;
            let positions = table.positions.clone();
            Ok(Table { positions, origin: table.origin.clone(), ..Table::of(values) })
        };
        Self::new(table())
    }

    /// A failure is kept until the run, so that building an edit needs no `?`.
    fn new(table: Result<Table>) -> Self {
        Self(Rc::new(table.map_err(|error| error.to_string())))
    }

    fn from_rows(values: Result<Tensor>) -> Self {
        Self::new(values.and_then(|values| {
            // The caller may go on to change its tensor.
            let values = copy(&fetch(&values)?.f_to_kind(Kind::Double)?)?;
            let values = if values.dim() < 2 { values.f_reshape([1, -1])? } else { values };
            if !all_finite(&values)? {
                return Err(crate::Error::request("its vectors hold NaN or infinity"));
            }
            Ok(Table::of(values))
        }))
    }

    /// A vector for each position, from activations that were kept as plain tensors. Each of `prompts`
    /// is one prompt's `[positions, …]` at `site`, as [`Activations::tensors`] gives them.
    /// [`Edit::replace`](crate::Edit::replace) with them is a patch.
    pub fn by_position(site: Site, prompts: &[Tensor]) -> Self {
        let table = || {
            let mut tensors = Vec::new();
            let mut starts = Vec::new();
            for tensor in prompts {
                let tensor = fetch(tensor)?;
                let [positions, .., last] = tensor.size()[..] else {
                    return Err(crate::Error::request("a patch has a row for each position"));
                };
                let visible = match site.hidden() {
                    Some(hidden) => tensor.f_masked_fill(&tensor.f_eq(hidden)?, 0.0)?,
                    None => tensor.shallow_clone(),
                };
                if !all_finite(&visible)? {
                    return Err(crate::Error::request("its vectors hold NaN or infinity"));
                }
                // Only an attention map's start matters. Its last query is its last key.
                starts.push((last - positions).max(0) as usize);
                tensors.push(tensor);
            }
            Table::of_patch(site, &Vec::from_iter(&tensors), starts)
        };
        Self::new(table())
    }

    pub(super) fn from_activations(activations: &Activations) -> Self {
        let tensors = Vec::from_iter(activations.tensors());
        let starts = activations.positions().map(|taken| taken.start).collect();
        Self::new(Table::of_patch(activations.site(), &tensors, starts))
    }

    pub(super) fn table(&self) -> std::result::Result<&Table, String> {
        self.0.as_ref().as_ref().map_err(String::clone)
    }
}

impl Serialize for Vectors {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.table().serialize(serializer)
    }
}

impl Table {
    fn of(values: Tensor) -> Self {
        Self { values, positions: None, origin: None, copies: Mutex::default() }
    }

    /// `starts` has the position of the first row of each of `tensors`.
    fn of_patch(site: Site, tensors: &[&Tensor], starts: Vec<usize>) -> Result<Self> {
        let widths = tensors.iter().filter_map(|tensor| tensor.size().last().copied());
        let most_keys = widths.max().unwrap_or(0);
        let mut padded = Vec::new();
        let mut positions = Vec::new();
        let mut end = 0;
        for tensor in tensors {
            padded.push(match site.hidden() {
                Some(hidden) => resize_last(tensor, most_keys, hidden)?,
                None => tensor.shallow_clone(),
            });
            let start = end;
            end += tensor.size()[0] as usize;
            positions.push(start..end);
        }
        let rows = Self::of(Tensor::f_cat(&padded, 0)?);
        Ok(Self { positions: Some(positions), origin: Some((site, starts)), ..rows })
    }

    /// How many prompts it has vectors for.
    pub(super) fn prompts(&self) -> usize {
        self.positions.as_ref().map_or(self.values.size()[0] as usize, Vec::len)
    }

    /// A row for each of the tokens, in the type and on the device of `target`.
    pub(super) fn select(&self, tokens: &[Selected], target: &Tensor) -> Result<Tensor> {
        let prompts = self.prompts();
        let row = |token: &Selected| {
            let prompt = token.place.prompt % prompts;
            self.positions.as_ref().map_or(prompt, |rows| rows[prompt].start + token.nth)
        };
        let rows = |device| indices(tokens.iter().map(row), device);
        if self.positions.is_some() {
            // A patch may be large, and each of its rows is used once.
            return like(&self.values.f_index_select(0, &rows(Device::Cpu)?)?, target);
        }
        Ok(self.copy_like(target)?.f_index_select(0, &rows(target.device())?)?)
    }

    /// Steering uses the same vectors at every token, so they go to the device once.
    fn copy_like(&self, target: &Tensor) -> Result<Tensor> {
        let mut copies = self.copies.lock().unwrap_or_else(PoisonError::into_inner);
        let fits =
            |copy: &&Tensor| copy.device() == target.device() && copy.kind() == target.kind();
        if let Some(copy) = copies.iter().find(fits) {
            return Ok(copy.shallow_clone());
        }
        let copy = like(&self.values, target)?;
        copies.push(copy.shallow_clone());
        Ok(copy)
    }
}

impl From<&Tensor> for Vectors {
    fn from(tensor: &Tensor) -> Self {
        Self::from_rows(Ok(tensor.shallow_clone()))
    }
}

impl From<&[f64]> for Vectors {
    fn from(vector: &[f64]) -> Self {
        Self::from_rows(Tensor::f_from_slice(vector).map_err(Into::into))
    }
}

impl From<&Vec<f64>> for Vectors {
    fn from(vector: &Vec<f64>) -> Self {
        vector.as_slice().into()
    }
}

impl From<&[f32]> for Vectors {
    fn from(vector: &[f32]) -> Self {
        Self::from_rows(Tensor::f_from_slice(vector).map_err(Into::into))
    }
}

impl From<MatRef<'_, f64>> for Vectors {
    fn from(rows: MatRef<'_, f64>) -> Self {
        let values: Vec<f64> = rows.row_iter().flat_map(|row| row.iter().copied()).collect();
        let shape = [rows.nrows() as i64, rows.ncols() as i64];
        Self::from_rows(
            Tensor::f_from_slice(&values).and_then(|t| t.f_view(shape)).map_err(Into::into),
        )
    }
}

impl From<&Mat<f64>> for Vectors {
    fn from(rows: &Mat<f64>) -> Self {
        rows.as_ref().into()
    }
}
