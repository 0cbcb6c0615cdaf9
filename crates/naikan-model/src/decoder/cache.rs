use std::collections::btree_map::{BTreeMap, Entry};

use tch::Tensor;

use super::batch::{Batch, Slots};
use crate::tensors::indices;
use crate::{Error, Result};

/// The keys and values that a pass attends to besides its own: a prefix that all rows share, and
/// what earlier passes over these rows kept.
pub(crate) struct Cache<'a> {
    /// One row, which is never written to.
    prefix: Option<&'a Cache<'a>>,
    /// The columns to allocate, once, for all passes; `None` keeps nothing.
    capacity: Option<i64>,
    /// Keys and values by layer, `[rows, kv_heads, capacity, head_dim]`.
    layers: BTreeMap<usize, [Tensor; 2]>,
    /// The prefix's columns, and then these rows' own.
    slots: Option<Slots>,
}

impl<'a> Cache<'a> {
    /// For a single pass: each layer's keys are dropped as soon as they are used.
    pub(crate) fn passing(prefix: Option<&'a Cache<'a>>) -> Self {
        Self { prefix, capacity: None, layers: BTreeMap::new(), slots: None }
    }

    /// For passes that add up to `columns` after the prefix.
    pub(crate) fn keeping(prefix: Option<&'a Cache<'a>>, columns: usize) -> Self {
        Self { capacity: Some(columns as i64), ..Self::passing(prefix) }
    }

    /// Those in use after the prefix.
    fn columns(&self) -> i64 {
        let all = |cache: &Cache| cache.slots.as_ref().map_or(0, |slots| slots.positions.size()[1]);
        all(self) - self.prefix.map_or(0, all)
    }

    /// Adds a batch's columns, and returns all of them.
    pub(super) fn admit(&mut self, batch: &Batch) -> Result<Slots> {
        let new = batch.slots()?;
        let old = self.slots.as_ref().or(self.prefix.and_then(|prefix| prefix.slots.as_ref()));
        let join = |table: fn(&Slots) -> &Tensor| match old {
            Some(old) => {
                let old = table(old).f_expand([batch.rows.len() as i64, -1], false)?;
                Tensor::f_cat(&[&old, table(&new)], 1)
            }
            None => Ok(table(&new).shallow_clone()),
        };
        let (positions, branches) =
            (join(|slots| &slots.positions)?, join(|slots| &slots.branches)?);
        let all =
            Slots { positions: positions.shallow_clone(), branches: branches.shallow_clone() };
        self.slots = Some(Slots { positions, branches });
        Ok(all)
    }

    /// Adds the admitted batch's keys and values for one layer, and returns all of that layer's.
    pub(super) fn extend(&mut self, layer: usize, new: [Tensor; 2]) -> Result<Memory> {
        let (rows, heads, added, head_dim) = new[0].size4()?;
        let Some(capacity) = self.capacity else {
            return Ok(Memory { shared: self.shared(layer)?, own: new });
        };
        if let Entry::Vacant(entry) = self.layers.entry(layer) {
            let allocate = || {
                Tensor::f_empty([rows, heads, capacity, head_dim], (new[0].kind(), new[0].device()))
            };
            entry.insert([allocate()?, allocate()?]);
        }
        let memory = self.layer(layer)?;
        for (all, new) in memory.own.iter().zip(&new) {
            all.f_narrow(2, self.columns() - added, added)?.f_copy_(new)?;
        }
        Ok(memory)
    }

    fn shared(&self, layer: usize) -> Result<Option<[Tensor; 2]>> {
        self.prefix.map(|prefix| Ok(prefix.layer(layer)?.own)).transpose()
    }

    /// What is kept for one layer.
    pub(crate) fn layer(&self, layer: usize) -> Result<Memory> {
        let [keys, values] = (self.layers.get(&layer))
            .ok_or_else(|| Error::Torch(format!("layer {layer} is not in the KV cache")))?;
        let own = [keys.f_narrow(2, 0, self.columns())?, values.f_narrow(2, 0, self.columns())?];
        Ok(Memory { shared: self.shared(layer)?, own })
    }

    /// Keeps only these rows, in this order.
    pub(crate) fn retain(&mut self, rows: &[usize]) -> Result<()> {
        let slots =
            self.slots.iter_mut().flat_map(|slots| [&mut slots.positions, &mut slots.branches]);
        for table in self.layers.values_mut().flatten().chain(slots) {
            *table = table.f_index_select(0, &indices(rows.iter().copied(), table.device())?)?;
        }
        Ok(())
    }
}

/// One layer's keys and values, `[rows, kv_heads, columns, head_dim]` each.
pub(crate) struct Memory {
    /// The prefix's, in one row.
    pub(super) shared: Option<[Tensor; 2]>,
    pub(super) own: [Tensor; 2],
}

impl Memory {
    /// With a copy of the prefix in front of each row.
    pub(crate) fn joined(self) -> Result<[Tensor; 2]> {
        let Self { shared: Some(shared), own } = self else { return Ok(self.own) };
        let join = |i: usize| {
            Tensor::f_cat(
                &[&shared[i].f_expand([own[i].size()[0], -1, -1, -1], false)?, &own[i]],
                2,
            )
        };
        Ok([join(0)?, join(1)?])
    }
}
