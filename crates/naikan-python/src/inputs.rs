//! Lists, names and labels from Python. `_inputs.py` does what Python does better.

use clap::ValueEnum;
use naikan_model::At;
use naikan_stats::Part;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict};

use crate::error::{Result, refuse, wrong_type};

pub(crate) type Object<'py> = Bound<'py, PyAny>;

/// A function of `_inputs.py`.
pub(crate) fn helper<'py>(py: Python<'py>, name: &str) -> PyResult<Object<'py>> {
    py.import("naikan._inputs")?.getattr(name)
}

/// The items of a list, an array or a column. A single value is one item. `what` names
/// the argument.
pub(crate) fn items<'py>(value: &Object<'py>, what: &str) -> PyResult<Vec<Object<'py>>> {
    helper(value.py(), "as_list")?.call1((value, what))?.extract()
}

/// [`items`] that are each of one type, which `expected` describes.
pub(crate) fn list_of<'py, T: FromPyObjectOwned<'py>>(
    value: &Object<'py>,
    what: &str,
    expected: &str,
) -> Result<Vec<T>> {
    let mut list = Vec::new();
    for (index, item) in items(value, what)?.iter().enumerate() {
        match item.extract() {
            // To Python, a mask of True and False is also a list of ones and zeros.
            Ok(one) if !item.is_instance_of::<PyBool>() => list.push(one),
            _ => {
                return wrong_type(format!(
                    "{what}[{index}] must be {expected}, not {}",
                    brief(item)
                ));
            }
        }
    }
    Ok(list)
}

pub(crate) fn texts(value: &Object<'_>, what: &str) -> Result<Vec<String>> {
    list_of(value, what, "a text")
}

/// The layers that were chosen, or with `None` an empty list, which stands for all.
pub(crate) fn layers(value: Option<&Object<'_>>) -> Result<Vec<usize>> {
    let Some(value) = value else { return Ok(Vec::new()) };
    let layers = list_of(value, "layers", "a whole number from 0")?;
    if layers.is_empty() {
        return refuse("the list of layers is empty; leave it out for every layer");
    }
    Ok(layers)
}

/// The start of a value's `repr`, for a message.
pub(crate) fn brief(value: &Object<'_>) -> String {
    format!("{value:?}").chars().take(60).collect()
}

/// The variant that the command line calls `name`.
pub(crate) fn choice<T: ValueEnum>(name: &str, what: &str) -> Result<T> {
    T::from_str(name, false).or_else(|_| {
        let values = T::value_variants().iter().filter_map(T::to_possible_value);
        let names = Vec::from_iter(values.map(|value| value.get_name().to_owned()));
        refuse(format!("`{name}` is not {what}; use {}", names.join(", ")))
    })
}

/// The positions of a hook: their form as text, or one index.
pub(crate) struct Positions(pub(crate) At);

impl<'py> FromPyObject<'_, 'py> for Positions {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self::of(&value)?)
    }
}

impl Positions {
    fn of(value: &Object<'_>) -> Result<Self> {
        if let Ok(text) = value.extract::<String>() {
            return Ok(Self(text.parse()?));
        }
        match value.extract::<isize>() {
            Ok(-1) => Ok(Self(At::Last)),
            Ok(index @ 0..) if !value.is_instance_of::<PyBool>() => {
                Ok(Self(At::Index(index as usize)))
            }
            _ => wrong_type(format!(
                "positions are an index from 0, or a text such as \"last\" or \"span:city\", not {}",
                brief(value)
            )),
        }
    }
}

/// The crates' labels are texts. This gives them back as the values that the user passed.
pub(crate) struct LabelNames {
    originals: Py<PyDict>,
    /// Whether they are texts or a categorical, and so no measurements.
    pub(crate) are_classes: bool,
}

impl LabelNames {
    /// Each of `labels` as text.
    pub(crate) fn read(labels: &Object<'_>, what: &str) -> Result<(Vec<String>, Self)> {
        let read = helper(labels.py(), "as_labels")?.call1((labels, what))?;
        let (texts, originals, are_classes) = read.extract()?;
        Ok((texts, Self { originals, are_classes }))
    }

    /// For a file's classes, which it holds as `texts`.
    pub(crate) fn in_a_file(py: Python<'_>, texts: &[String]) -> Result<Self> {
        let originals =
            helper(py, "labels_in_a_file")?.call1((texts,))?.extract().map_err(PyErr::from)?;
        Ok(Self { originals, are_classes: true })
    }

    /// The label that a table's `cell` stands for. A cell that is no label stays as it is.
    pub(crate) fn original<'py>(&self, cell: Object<'py>) -> PyResult<Object<'py>> {
        Ok(self.originals.bind(cell.py()).get_item(&cell)?.unwrap_or(cell))
    }

    /// One label as text.
    pub(crate) fn text_of(label: &Object<'_>) -> Result<String> {
        Ok(helper(label.py(), "spelling")?.call1((label,))?.extract()?)
    }

    /// An array of the labels that `texts` stand for.
    pub(crate) fn restore<'py>(
        &self,
        py: Python<'py>,
        texts: &[impl AsRef<str>],
    ) -> Result<Object<'py>> {
        let texts = Vec::from_iter(texts.iter().map(AsRef::as_ref));
        Ok(helper(py, "labels_of")?.call1((texts, &self.originals))?)
    }

    pub(crate) fn clone_ref(&self, py: Python<'_>) -> Self {
        Self { originals: self.originals.clone_ref(py), are_classes: self.are_classes }
    }
}

/// The name of each row's group, if there are groups.
pub(crate) fn groups(value: Option<&Object<'_>>) -> Result<Option<Vec<String>>> {
    let Some(value) = value else { return Ok(None) };
    let (names, _) = LabelNames::read(value, "groups")?;
    Ok(Some(names))
}

/// Each row's part of a split.
pub(crate) fn parts(value: &Object<'_>) -> Result<Vec<Part>> {
    let part = |name: String| match name.as_str() {
        "train" => Ok(Part::Train),
        "validation" => Ok(Part::Validation),
        "test" => Ok(Part::Test),
        _ => refuse(format!("`{name}` is not a part; use train, validation or test")),
    };
    texts(value, "parts")?.into_iter().map(part).collect()
}
