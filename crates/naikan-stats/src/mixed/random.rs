//! The random effects' share of the linear predictor, `Z Λ u` with `u ~ N(0, I)`.
//!
//! `Λ` has a lower triangle for each random term, repeated for each of its groups, and the triangles'
//! entries are the parameters `θ`. A row of `Z` has only a few entries, one for each column of each
//! term. Those are its *slots*.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::design::RandomTerm;

/// `Z`, and the shape of `Λ`.
pub(super) struct RandomEffects {
    pub(super) rows: usize,
    /// The number of slots in a row.
    pub(super) width: usize,
    /// The length of `u`.
    pub(super) count: usize,
    /// `[rows, width]`: the entries of `Z`.
    values: Vec<f64>,
    /// `[rows, width]`: the element of `u` that each multiplies. They rise along a row.
    places: Vec<usize>,
    /// Term by term, and column by column within a term.
    pub(super) parameters: Vec<Parameter>,
}

/// An entry of `θ`, by its place in the triangles.
pub(super) struct Parameter {
    pub(super) term: usize,
    /// The slot of its row.
    down: usize,
    /// The slot of its column.
    across: usize,
    /// How many groups inform it.
    pub(super) groups: usize,
}

impl RandomEffects {
    pub(super) fn new(rows: usize, terms: &[RandomTerm]) -> Self {
        let mut parameters = Vec::new();
        let mut first_places = Vec::new();
        let mut width = 0;
        let mut count = 0;
        for (number, term) in terms.iter().enumerate() {
            let groups = term.grouping.count;
            let end = width + term.width();
            for across in width..end {
                for down in across..end {
                    parameters.push(Parameter { term: number, down, across, groups });
                }
            }
            first_places.push(count);
            width = end;
            count += groups * term.width();
        }

        let mut values = Vec::new();
        let mut places = Vec::new();
        for row in 0..rows {
            for (term, first_place) in terms.iter().zip(&first_places) {
                let first_of_group = first_place + term.grouping.of[row] * term.width();
                places.extend(first_of_group..first_of_group + term.width());
                values.extend(term.basis.columns.row(row).iter());
            }
        }
        Self { rows, width, count, values, places, parameters }
    }

    /// The `θ` of `Λ = I`, where lme4 starts too.
    pub(super) fn identity(&self) -> DVector<f64> {
        let entries = self.parameters.iter().map(|one| f64::from(one.down == one.across));
        DVector::from_iterator(self.parameters.len(), entries)
    }

    /// The triangle of one term, which has `width` columns.
    pub(super) fn triangle(&self, theta: &[f64], term: usize, width: usize) -> DMatrix<f64> {
        let mut triangle = DMatrix::zeros(width, width);
        let own = self.parameters.iter().zip(theta).filter(|(one, _)| one.term == term);
        let mut first_slot = None;
        for (parameter, &value) in own {
            let first = *first_slot.get_or_insert(parameter.across);
            triangle[(parameter.down - first, parameter.across - first)] = value;
        }
        triangle
    }

    /// Where a row lies in anything that has a value for each slot.
    pub(super) fn slots(&self, row: usize) -> Range<usize> {
        row * self.width..(row + 1) * self.width
    }

    pub(super) fn places(&self, row: usize) -> &[usize] {
        &self.places[self.slots(row)]
    }

    /// `Z Λ` at this `θ`.
    pub(super) fn loadings(&self, theta: &[f64]) -> Loadings<'_> {
        let mut values = vec![0.0; self.values.len()];
        for (Parameter { down, across, .. }, entry) in self.parameters.iter().zip(theta) {
            for first in (0..values.len()).step_by(self.width) {
                values[first + across] += self.values[first + down] * entry;
            }
        }
        Loadings { effects: self, values }
    }

    /// The chain rule, from a function's slopes by each entry of `Z Λ` to its slopes by `θ`.
    pub(super) fn slopes_by_theta(&self, by_loading: &[f64]) -> Vec<f64> {
        let slope = |Parameter { down, across, .. }: &Parameter| {
            let firsts = (0..by_loading.len()).step_by(self.width);
            firsts.map(|first| self.values[first + down] * by_loading[first + across]).sum()
        };
        self.parameters.iter().map(slope).collect()
    }
}

/// `Z Λ`, which has the same slots as `Z`.
pub(super) struct Loadings<'a> {
    pub(super) effects: &'a RandomEffects,
    values: Vec<f64>,
}

impl Loadings<'_> {
    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.values[self.effects.slots(row)]
    }

    /// `Z Λ u`, with a value for each row.
    pub(super) fn spread(&self, u: &[f64]) -> DVector<f64> {
        DVector::from_fn(self.effects.rows, |row, _| {
            let slots = self.row(row).iter().zip(self.effects.places(row));
            slots.map(|(loading, &place)| loading * u[place]).sum()
        })
    }

    /// `(Z Λ)ᵀ v`, from a value for each row.
    pub(super) fn gather(&self, v: &[f64]) -> DVector<f64> {
        let mut sums = vec![0.0; self.effects.count];
        for (row, value) in v.iter().enumerate() {
            for (loading, &place) in self.row(row).iter().zip(self.effects.places(row)) {
                sums[place] += loading * value;
            }
        }
        sums.into()
    }
}
