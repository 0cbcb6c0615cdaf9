//! Mixed models from a data frame.

use std::collections::{BTreeMap, HashMap};

use naikan_io::warn;
use naikan_stats::mixed::{self, Effect, Family, Fit, Frame, Method};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use serde_json::json;

use crate::call::call;
use crate::error::{Result, refuse};
use crate::inputs::Object;
use crate::shown::{Columns, plain};

/// A fitted mixed model, as lme4's `glmer` and `lmer` fit it. It prints as their summary
/// does.
///
/// An effect is a dict with "estimate", "se", "z", "p", and the 95% interval "low" and
/// "high". It is in log-odds in a binomial model. In a linear one "z" is Student's t,
/// with Satterthwaite's "df".
#[pyclass(module = "naikan", frozen)]
pub(crate) struct MixedModel(Fit);

#[pymethods]
impl MixedModel {
    /// Fits a formula such as "correct ~ task * plausibility + (1 + task | item)".
    ///
    /// `data` is a data frame or a dict of columns. Texts, booleans and categoricals are
    /// factors, and rows with None, NaN or an empty text are left out. `family` is "binomial"
    /// or "gaussian". A linear model is fitted by REML unless `ml` is set. `success` names
    /// the response that counts as one. `reference` gives factors' reference levels, and
    /// `quadrature` is lme4's `nAGQ`.
    #[staticmethod]
    #[pyo3(signature = (
        formula, data, *, family = "binomial", ml = false, success = None, reference = None,
        quadrature = 1,
    ))]
    fn fit(
        formula: &str,
        data: &Object<'_>,
        family: &str,
        ml: bool,
        success: Option<&Object<'_>>,
        reference: Option<&Bound<'_, PyDict>>,
        quadrature: usize,
    ) -> Result<Self> {
        let family = match family {
            "binomial" => Family::Binomial,
            "gaussian" => Family::Gaussian,
            _ => return refuse(format!("`{family}` is not a family; use binomial, gaussian")),
        };
        let mut model =
            mixed::MixedModel::new(formula)?.with_family(family).with_quadrature(quadrature);
        if ml {
            model = model.with_method(Method::Ml);
        }
        if let Some(success) = success {
            model = model.with_success(&level(success)?);
        }
        for (factor, level) in reference.map(named_levels).transpose()?.unwrap_or_default() {
            model = model.with_reference(&factor, &level);
        }
        let Data { frame, cautions } = Data::read(data, &model.columns())?;
        call(data.py(), move || {
            cautions.iter().for_each(warn);
            let fit = model.fit(&frame)?;
            fit.warnings.iter().for_each(warn);
            Ok(Self(fit))
        })
    }

    /// The log-likelihood at its maximum. Under REML it is the restricted one.
    #[getter]
    fn log_lik(&self) -> f64 {
        self.0.log_lik
    }

    /// The SD of each grouping factor's intercepts. `to_dict` has the slopes and the
    /// correlations too.
    #[getter]
    fn random_sd(&self) -> &BTreeMap<String, f64> {
        &self.0.random_sd
    }

    /// Any reasons to distrust the fit. Each was also a `Caution`.
    #[getter]
    fn cautions(&self) -> Vec<String> {
        self.0.warnings.iter().map(ToString::to_string).collect()
    }

    /// A table of the fixed effects, for `pandas.DataFrame`.
    fn table<'py>(&self, py: Python<'py>) -> Result<Columns<'py>> {
        let table = PyDict::new(py);
        table.set_item("term", Vec::from_iter(self.0.fixed.iter().map(|fixed| &fixed.term)))?;
        let rows = Vec::from_iter(self.0.fixed.iter().map(|fixed| fields(fixed.value)));
        for (column, (name, _)) in rows.first().into_iter().flatten().enumerate() {
            table.set_item(name, Vec::from_iter(rows.iter().map(|row| row[column].1)))?;
        }
        Ok(table)
    }

    /// All of the fit, as the command `glmm` prints it with `--json`.
    fn to_dict<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        plain(py, &self.0)
    }

    /// The effect at some factors' `levels`, such as `{"task": "dual"}`, for an average
    /// group.
    ///
    /// As in emmeans, other factors are averaged over, and numeric columns are held at their
    /// means.
    fn marginal_mean<'py>(&self, levels: &Bound<'py, PyDict>) -> Result<Bound<'py, PyDict>> {
        let mean = self.0.marginal_mean(&borrowed(&named_levels(levels)?))?;
        effect(levels.py(), mean)
    }

    /// The `first` marginal mean less the `second`. In a binomial model it is the log of
    /// their odds ratio.
    fn difference<'py>(
        &self,
        first: &Bound<'py, PyDict>,
        second: &Bound<'py, PyDict>,
    ) -> Result<Bound<'py, PyDict>> {
        let difference = self
            .0
            .difference(&borrowed(&named_levels(first)?), &borrowed(&named_levels(second)?))?;
        effect(first.py(), difference)
    }

    /// Wald's test that all of a term's coefficients are zero, with "chi_squared", "df" and
    /// "p".
    fn wald<'py>(&self, py: Python<'py>, term: &str) -> Result<Object<'py>> {
        plain(py, &json!(self.0.wald(term)?))
    }

    /// The likelihood-ratio test against a fit with fewer terms, with "chi_squared", "df" and
    /// "p".
    ///
    /// Linear models with different fixed terms must both be fitted with `ml`.
    fn likelihood_ratio<'py>(&self, py: Python<'py>, smaller: &Self) -> Result<Object<'py>> {
        plain(py, &json!(self.0.likelihood_ratio(&smaller.0)?))
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// What `_frames.py` makes of a column.
#[derive(FromPyObject)]
struct Column {
    cells: Vec<String>,
    levels: Option<Vec<String>>,
    caution: Option<String>,
}

/// The data, with any reasons to doubt that it was read as it was meant.
struct Data {
    frame: Frame,
    cautions: Vec<String>,
}

impl Data {
    /// Only the `used` columns are read, so the others may hold anything. Messages count rows
    /// from 0.
    fn read(data: &Object<'_>, used: &[&str]) -> Result<Self> {
        let frames = data.py().import("naikan._frames")?;
        let names: Vec<String> = frames.call_method1("column_names", (data,))?.extract()?;
        let (names, unused): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| used.contains(&name.as_str()));
        frames.call_method1("check_alignment", (data, &names))?;

        let mut frame = Frame::default();
        let mut cautions = Vec::new();
        for name in names {
            let Column { cells, levels, caution } =
                frames.call_method1("as_column", (data, &name))?.extract()?;
            cautions.extend(caution);
            frame = frame.with_row_numbers(0..cells.len());
            frame = match levels {
                Some(levels) => {
                    let code_of: HashMap<_, _> = levels.iter().zip(0..).collect();
                    let codes = Vec::from_iter(cells.iter().map(|cell| code_of.get(cell).copied()));
                    frame.with_factor(&name, &levels, &codes)?
                }
                None => frame.with_column(&name, cells),
            };
        }
        // The message about a missing column lists the others.
        for name in unused {
            frame = frame.with_column(&name, [""; 0]);
        }
        Ok(Self { frame, cautions })
    }
}

fn level(value: &Object<'_>) -> Result<String> {
    Ok(value.py().import("naikan._frames")?.call_method1("level", (value,))?.extract()?)
}

/// Each factor's name, and its level as the frame spells it.
fn named_levels(by_factor: &Bound<'_, PyDict>) -> Result<Vec<(String, String)>> {
    by_factor.iter().map(|(factor, value)| Ok((factor.extract()?, level(&value)?))).collect()
}

fn borrowed(levels: &[(String, String)]) -> Vec<(&str, &str)> {
    levels.iter().map(|(factor, level)| (factor.as_str(), level.as_str())).collect()
}

fn fields(effect: Effect) -> Vec<(&'static str, f64)> {
    let Effect { estimate, se, z, p, df, .. } = effect;
    let interval = effect.interval();
    let mut fields = vec![("estimate", estimate), ("se", se), ("z", z), ("p", p)];
    fields.extend([("low", interval.low), ("high", interval.high)]);
    fields.extend(df.map(|df| ("df", df)));
    fields
}

fn effect(py: Python<'_>, effect: Effect) -> Result<Bound<'_, PyDict>> {
    Ok(fields(effect).into_py_dict(py)?)
}
