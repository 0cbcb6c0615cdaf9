//! Estimates, tables, figures and reports, as Python holds and a notebook shows them.

use std::path::{Path, PathBuf};

use naikan_io::write_atomic;
use naikan_report::{Cell, Table};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat};
use serde::Serialize;

use crate::error::{Result, refuse};
use crate::inputs::Object;

/// A table for `pandas.DataFrame`: a list for each column.
pub(crate) type Columns<'py> = Bound<'py, PyDict>;

/// With the columns that its CSV file has.
pub(crate) fn columns<'py>(py: Python<'py>, table: &Table) -> Result<Columns<'py>> {
    let value = |cell: Cell| match cell {
        Cell::Count(count) => count.into_py_any(py),
        Cell::Number(number) | Cell::Exact(number) => number.into_py_any(py),
        Cell::Missing => Ok(py.None()),
        Cell::Text(text) => text.into_py_any(py),
        other => other.to_string().into_py_any(py),
    };
    let columns = PyDict::new(py);
    for (name, cells) in table.plain_columns() {
        columns.set_item(name, cells.into_iter().map(value).collect::<PyResult<Vec<_>>>()?)?;
    }
    Ok(columns)
}

/// As dicts and lists, with the fields that it has in JSON.
pub(crate) fn plain<'py>(py: Python<'py>, value: &impl Serialize) -> Result<Object<'py>> {
    Ok(py.import("json")?.call_method1("loads", (serde_json::to_string(value)?,))?)
}

/// A value with its 95% interval. `float(estimate)` is the value, and so is
/// `f"{estimate:.2f}"`.
#[pyclass(module = "naikan", frozen, get_all)]
pub(crate) struct Estimate {
    /// The value.
    value: f64,
    /// The interval's lower end, or None if the data cannot show how uncertain the value is.
    low: Option<f64>,
    /// The interval's upper end, or None.
    high: Option<f64>,
}

impl From<naikan_stats::Estimate> for Estimate {
    fn from(estimate: naikan_stats::Estimate) -> Self {
        let low = estimate.interval.map(|interval| interval.low);
        let high = estimate.interval.map(|interval| interval.high);
        Self { value: estimate.value, low, high }
    }
}

#[pymethods]
impl Estimate {
    fn __float__(&self) -> f64 {
        self.value
    }

    fn __format__(&self, py: Python<'_>, format: &str) -> Result<String> {
        if format.is_empty() {
            return Ok(self.__repr__());
        }
        Ok(PyFloat::new(py, self.value).call_method1("__format__", (format,))?.extract()?)
    }

    fn __repr__(&self) -> String {
        match self.low.zip(self.high) {
            Some((low, high)) => format!("{:.3} [{low:.3}, {high:.3}]", self.value),
            None => format!("{:.3}", self.value),
        }
    }
}

/// A figure, which shows itself in a notebook.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct Figure {
    /// Its source, as a self-contained SVG.
    #[pyo3(get)]
    svg: String,
}

impl From<naikan_report::Figure> for Figure {
    fn from(figure: naikan_report::Figure) -> Self {
        Self { svg: figure.to_svg() }
    }
}

#[pymethods]
impl Figure {
    /// Writes it to a file whose name ends in `.svg`.
    fn save(&self, path: PathBuf) -> Result<()> {
        save_as(&path, "svg", &self.svg)
    }

    fn _repr_svg_(&self) -> &str {
        &self.svg
    }

    fn __repr__(&self) -> &'static str {
        "<naikan.Figure>"
    }
}

/// Text, tables and figures. A notebook shows all of it, and `print` the text and the
/// tables.
#[pyclass(module = "naikan", frozen)]
#[derive(Clone)]
pub(crate) struct Report(pub(crate) naikan_report::Report);

#[pymethods]
impl Report {
    /// Writes it as one self-contained page, to a file whose name ends in `.html`.
    fn save(&self, path: PathBuf) -> Result<()> {
        let page = self.0.clone().files().remove("report.html").unwrap_or_default();
        save_as(&path, "html", &page)
    }

    pub(crate) fn _repr_html_(&self) -> String {
        self.0.to_html_element()
    }

    pub(crate) fn __repr__(&self) -> String {
        self.0.text().trim().into()
    }
}

fn save_as(path: &Path, extension: &str, text: &str) -> Result<()> {
    if !path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension)) {
        return refuse(format!("{}: the name must end in .{extension}", path.display()));
    }
    Ok(write_atomic(path, text.as_bytes())?)
}
