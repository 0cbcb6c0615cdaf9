//! The tokens of one pass, and how they are padded and masked for attention.

use tch::{Device, Kind, Tensor};

use super::rotation::{Positions, Rotation};
use crate::Result;
use crate::config::Rope;
use crate::tensors::indices;

/// A token knows its position, so nothing depends on the column that padding puts it in.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Token {
    pub(crate) id: u32,
    pub(crate) position: usize,
    /// 0 in the prompt. Continuations of one prompt share its row, each on a branch of its own
    /// that the others cannot see.
    pub(crate) branch: usize,
    /// Whether its sequence [is long](crate::Architecture::is_long) to longrope.
    pub(crate) in_long_sequence: bool,
}

/// The new tokens of each row. A row may be empty, as a finished reply is.
pub(crate) struct Batch {
    pub(crate) rows: Vec<Vec<Token>>,
}

/// The position and branch in each column of each row, `[rows, columns]`; −1 for padding.
pub(crate) struct Slots {
    pub(super) positions: Tensor,
    pub(super) branches: Tensor,
}

impl Batch {
    /// The tokens in packed order.
    pub(crate) fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.rows.iter().flatten()
    }

    pub(crate) fn columns(&self) -> usize {
        self.rows.iter().map(Vec::len).max().unwrap_or(0)
    }

    pub(super) fn slots(&self) -> Result<Slots> {
        let columns = self.columns();
        let table = |value: fn(&Token) -> usize| {
            let cell = |token: Option<&Token>| token.map_or(-1, |token| value(token) as i64);
            let cells =
                self.rows.iter().flat_map(|row| (0..columns).map(move |c| cell(row.get(c))));
            Tensor::f_from_slice(&cells.collect::<Vec<_>>())?.f_view([-1, columns as i64])
        };
        Ok(Slots {
            positions: table(|token| token.position)?,
            branches: table(|token| token.branch)?,
        })
    }
}

/// A batch's geometry on one device, shared by that device's blocks.
pub(super) struct Layout {
    rows: i64,
    columns: i64,
    /// Packed to padded and back; `None` when no row needs padding.
    padding: Option<(Tensor, Tensor)>,
    /// Of the packed tokens.
    positions: Positions,
    /// `[rows, keys]`.
    key_positions: Tensor,
    /// Query position less key position, `[rows, 1, columns, keys]`; −1 where the key is hidden.
    distances: Tensor,
    masks: Vec<(Option<usize>, Tensor)>,
    rotations: Vec<(Rope, Rotation)>,
}

impl Layout {
    pub(super) fn new(batch: &Batch, keys: &Slots, device: Device) -> Result<Self> {
        let (rows, columns) = (batch.rows.len(), batch.columns());
        let padding = if batch.rows.iter().all(|row| row.len() == columns) {
            None
        } else {
            // Padding repeats token 0, which keeps it finite; the mask hides it.
            let (mut pad, mut pack) = (vec![0; rows * columns], Vec::new());
            for (row, tokens) in batch.rows.iter().enumerate() {
                for (cell, source) in
                    pad.iter_mut().enumerate().skip(row * columns).take(tokens.len())
                {
                    *source = pack.len();
                    pack.push(cell);
                }
            }
            Some((indices(pad, device)?, indices(pack, device)?))
        };

        let (rows, columns) = (rows as i64, columns as i64);
        let as_keys = |table: &Tensor| table.f_to_device(device)?.f_view([rows, 1, 1, -1]);
        let as_queries = |table: &Tensor| {
            table.f_narrow(3, table.size()[3] - columns, columns)?.f_transpose(2, 3)
        };
        let (positions, branches) = (as_keys(&keys.positions)?, as_keys(&keys.branches)?);
        let queries = as_queries(&positions)?;
        let on_path =
            branches.f_eq(0)?.f_logical_or(&branches.f_eq_tensor(&as_queries(&branches)?)?)?;
        let distances = (queries.f_to_kind(Kind::Int)?.f_sub(&positions.f_to_kind(Kind::Int)?)?)
            .f_masked_fill_(&on_path.f_logical_not()?, -1)?
            // A padding query sees everything, since a softmax over nothing is NaN.
            .f_masked_fill_(&queries.f_lt(0)?, 0)?;
        let in_long_sequence = Vec::from_iter(batch.tokens().map(|token| token.in_long_sequence));
        Ok(Self {
            rows,
            columns,
            padding,
            positions: Positions {
                numbers: indices(batch.tokens().map(|token| token.position), device)?,
                in_long_sequence: Tensor::f_from_slice(&in_long_sequence)?.f_to_device(device)?,
            },
            key_positions: positions.f_view([rows, -1])?,
            distances,
            masks: Vec::new(),
            rotations: Vec::new(),
        })
    }

    /// `[tokens, heads, n]` to `[rows, heads, columns, n]`.
    pub(super) fn pad(&self, x: &Tensor) -> Result<Tensor> {
        let (_, heads, n) = x.size3()?;
        let padded = match &self.padding {
            Some((pad, _)) => &x.f_index_select(0, pad)?,
            None => x,
        };
        Ok(padded.f_reshape([self.rows, self.columns, heads, n])?.f_transpose(1, 2)?)
    }

    /// `[rows, heads, columns, n]` to `[tokens, heads, n]`.
    pub(super) fn pack(&self, x: &Tensor) -> Result<Tensor> {
        let cells = x.f_transpose(1, 2)?.f_flatten(0, 1)?;
        let Some((_, pack)) = &self.padding else { return Ok(cells) };
        Ok(cells.f_index_select(0, pack)?)
    }

    /// Which keys each query sees, `[rows, 1, columns, keys]`.
    pub(super) fn mask(&mut self, window: Option<usize>) -> Result<Tensor> {
        if let Some((_, mask)) = self.masks.iter().find(|(known, _)| *known == window) {
            return Ok(mask.shallow_clone());
        }
        let mask = visible(&self.distances, window)?;
        self.masks.push((window, mask.shallow_clone()));
        Ok(mask)
    }

    pub(super) fn rotation(&mut self, rope: &Rope, kind: Kind) -> Result<&Rotation> {
        let index = self.rotations.iter().take_while(|(known, _)| known != rope).count();
        if index == self.rotations.len() {
            self.rotations.push((rope.clone(), Rotation::new(rope, &self.positions, kind)?));
        }
        Ok(&self.rotations[index].1)
    }

    /// How the packed rows of an attention map under `mask` read by position.
    pub(super) fn map_view(&self, mask: &Tensor) -> Result<MapView> {
        let positions = self.key_positions.f_view([self.rows, 1, 1, -1])?.f_expand_as(mask)?;
        Ok(MapView { visible: self.pack(mask)?, positions: self.pack(&positions)? })
    }
}

/// A query sees the keys at a distance from 0, its own, to one less than the window.
pub(super) fn visible(distances: &Tensor, window: Option<usize>) -> Result<Tensor> {
    let causal = distances.f_ge(0)?;
    let Some(window) = window else { return Ok(causal) };
    Ok(causal.f_logical_and(&distances.f_lt(window as i64)?)?)
}

/// Converts rows of an attention map between the cache's columns, which have padding and other
/// branches among them, and the form that hooks see, where column `j` is the key at position `j`.
pub(crate) struct MapView {
    /// Both `[tokens, 1, keys]`.
    visible: Tensor,
    positions: Tensor,
}

impl MapView {
    /// Those tokens alone, for maps of `length` positions.
    pub(crate) fn select(&self, tokens: &Tensor, length: i64) -> Result<Self> {
        let visible = self.visible.f_index_select(0, tokens)?;
        // Hidden keys all go to one spare column past the end.
        let positions = self
            .positions
            .f_index_select(0, tokens)?
            .f_masked_fill(&visible.f_logical_not()?, length)?;
        Ok(Self { visible, positions })
    }

    /// `[tokens, heads, keys]` to `[tokens, heads, length]`, with `hidden` where no key is seen.
    pub(crate) fn by_position(&self, map: &Tensor, length: i64, hidden: f64) -> Result<Tensor> {
        let (tokens, heads, _) = map.size3()?;
        let blank =
            Tensor::f_full([tokens, heads, length + 1], hidden, (map.kind(), map.device()))?;
        Ok(blank.f_scatter(2, &self.positions.f_expand_as(map)?, map)?.f_narrow(2, 0, length)?)
    }

    /// Back to the columns of `map`. Hidden keys keep their value, so no edit can reveal one.
    pub(crate) fn by_column(&self, edited: &Tensor, map: &Tensor) -> Result<Tensor> {
        let spread = edited.f_constant_pad_nd([0, 1])?.f_gather(
            2,
            &self.positions.f_expand_as(map)?,
            false,
        )?;
        Ok(spread.f_where_self(&self.visible, map)?)
    }
}
