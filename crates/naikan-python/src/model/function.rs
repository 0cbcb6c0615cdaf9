//! An edit that is a Python function.

use std::collections::BTreeMap;
use std::sync::Arc;

use naikan_model::Place;
use naikan_model::tch::{Device, Kind, TchError, Tensor};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::loaded::IS_IN_AN_EDIT;
use crate::arrays::{Array, Numbers};
use crate::call::Caller;
use crate::error::wrong_type;

pub(super) struct Function {
    pub(super) callable: Py<PyAny>,
    pub(super) takes_places: bool,
}

impl Function {
    /// Has the caller's thread call it on `x`, which has a row for each of `places`.
    pub(super) fn apply(
        self: &Arc<Self>,
        caller: &Caller,
        x: &Tensor,
        places: &[Place],
    ) -> Result<Tensor, TchError> {
        let function = self.clone();
        let given = Array::of_tensor(x)?;
        let places = places.to_vec();
        let Some(returned) = caller.ask(move |py| function.call(py, given, &places)) else {
            return Err(TchError::Torch("the function raised an exception".into()));
        };
        let changed = returned.tensor()?;
        if changed.size() != x.size() {
            let problem = format!("it returned {:?} for {:?}", changed.size(), x.size());
            return Err(TchError::Torch(problem));
        }
        Ok(changed)
    }

    /// [`apply`](Self::apply) for an attention map, whose last axis is padded to the most
    /// keys in the batch. The function gets one position's queries at a time, with only their
    /// own keys, so that the other prompts cannot change what it does.
    pub(super) fn apply_to_map(
        self: &Arc<Self>,
        caller: &Caller,
        map: &Tensor,
        places: &[Place],
    ) -> Result<Tensor, TchError> {
        let mut rows_by_position = BTreeMap::<usize, Vec<i64>>::new();
        for (row, place) in (0..).zip(places) {
            rows_by_position.entry(place.position).or_default().push(row);
        }
        let changed = map.f_to_device_(Device::Cpu, Kind::Double, false, true)?;
        for (position, rows) in rows_by_position {
            let own_places = Vec::from_iter(rows.iter().map(|&row| places[row as usize]));
            let rows = Tensor::f_from_slice(&rows)?;
            let mut own_keys = changed.f_narrow(-1, 0, position as i64 + 1)?;
            let given = own_keys.f_index_select(0, &rows)?.f_to_kind(map.f_kind()?)?;
            let _ = own_keys.f_index_copy_(0, &rows, &self.apply(caller, &given, &own_places)?)?;
        }
        Ok(changed)
    }

    fn call(&self, py: Python<'_>, x: Array, places: &[Place]) -> PyResult<Numbers> {
        let column = |field: fn(&Place) -> usize| {
            Vec::from_iter(places.iter().map(|place| field(place) as i64)).into_pyarray(py)
        };
        let callable = self.callable.bind(py);
        let was_in_an_edit = IS_IN_AN_EDIT.replace(true);
        let returned = if self.takes_places {
            callable.call1((x, column(|place| place.prompt), column(|place| place.position)))
        } else {
            callable.call1((x,))
        };
        IS_IN_AN_EDIT.set(was_in_an_edit);
        let returned = returned?;
        if returned.is_none() {
            wrong_type(
                "an edit's function must return the activations, and this one returned None",
            )?
        }
        returned.extract()
    }
}
