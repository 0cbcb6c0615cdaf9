use std::collections::btree_map::{BTreeMap, Entry};

use tch::Tensor;

use super::batch::{Batch, Slots};
use crate::{Error, Result};

/// The keys and values that a pass attends to besides its own: a prefix that all rows share, and
/// what earlier passes over these rows kept.
pub(crate) struct Cache<'a> {
    /// One row, which is never written to.
    prefix: Option<&'a Cache<'a>>,
    /// The columns to allocate, once, for the prefix and all passes; `None` keeps nothing.
    capacity: Option<i64>,
    /// Keys and values by layer, `[rows, kv_heads, capacity, head_dim]`.
    layers: BTreeMap<usize, [Tensor; 2]>,
    slots: Option<Slots>,
}

impl<'a> Cache<'a> {
    /// For a single pass: each layer's keys are dropped as soon as they are used.
    pub(crate) fn passing(prefix: Option<&'a Cache<'a>>) -> Self {
        Self { prefix, capacity: None, layers: BTreeMap::new(), slots: None }
    }

    /// For passes that add up to `columns` after the prefix.
    pub(crate) fn keeping(prefix: Option<&'a Cache<'a>>, columns: usize) -> Self {
        let capacity = prefix.map_or(0, Cache::columns) + columns as i64;
        Self { capacity: Some(capacity), ..Self::passing(prefix) }
    }

    fn columns(&self) -> i64 {
        self.slots.as_ref().map_or(0, |slots| slots.positions.size()[1])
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
    pub(super) fn extend(&mut self, layer: usize, new: [Tensor; 2]) -> Result<[Tensor; 2]> {
        let (rows, heads, added, head_dim) = new[0].size4()?;
        let prefix = self.prefix.map(|prefix| prefix.layer(layer)).transpose()?;
        let Some(capacity) = self.capacity else {
            let Some(prefix) = prefix else { return Ok(new) };
            let join = |i: usize| {
                Tensor::f_cat(&[&prefix[i].f_expand([rows, -1, -1, -1], false)?, &new[i]], 2)
            };
            return Ok([join(0)?, join(1)?]);
        };
        if let Entry::Vacant(entry) = self.layers.entry(layer) {
            let allocate = |i: usize| -> Result<Tensor> {
                let options = (new[i].kind(), new[i].device());
                let store = Tensor::f_empty([rows, heads, capacity, head_dim], options)?;
                if let Some(prefix) = &prefix {
                    store.f_narrow(2, 0, prefix[i].size()[2])?.f_copy_(&prefix[i])?;
                }
                Ok(store)
            };
            entry.insert([allocate(0)?, allocate(1)?]);
        }
        let all = self.layer(layer)?;
        for (all, new) in all.iter().zip(&new) {
            all.f_narrow(2, self.columns() - added, added)?.f_copy_(new)?;
        }
        Ok(all)
    }

    /// The kept keys and values of one layer, `[rows, kv_heads, columns, head_dim]`.
    pub(crate) fn layer(&self, layer: usize) -> Result<[Tensor; 2]> {
        let [keys, values] = (self.layers.get(&layer))
            .ok_or_else(|| Error::Torch(format!("layer {layer} is not in the KV cache")))?;
        Ok([keys.f_narrow(2, 0, self.columns())?, values.f_narrow(2, 0, self.columns())?])
    }
}
