//! The classes `RelationalEmbedding` and `Concepts`.

use std::path::PathBuf;
use std::sync::Arc;

use naikan_probe::Layers;
use pyo3::prelude::*;

use super::{Probe, Subspace};
use crate::arrays::{Array, Numbers};
use crate::call::call;
use crate::error::Result;
use crate::inputs::{LabelNames, Object};

/// A linear map from a subject's state to its object's: `o = weight @ s + bias`
/// (Hernandez et al., 2024).
///
/// `weight` and `bias` are as `Model.jacobians` gives them with `mean`. `layers` are the
/// subject's and the object's.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct RelationalEmbedding(Arc<naikan_probe::RelationalEmbedding>);

#[pymethods]
impl RelationalEmbedding {
    #[new]
    fn new(weight: Numbers, bias: Numbers, layers: (usize, usize)) -> Result<Self> {
        let (subject, object) = layers;
        let embedding = naikan_probe::RelationalEmbedding::new(
            &weight.matrix("the weight")?,
            bias.vector("the bias")?,
            Layers::new(subject, object),
        )?;
        Ok(Self(Arc::new(embedding)))
    }

    /// Reads what `save` wrote.
    #[staticmethod]
    fn load(path: PathBuf) -> Result<Self> {
        Ok(Self(Arc::new(naikan_probe::RelationalEmbedding::load(path)?)))
    }

    /// Writes it to a safetensors file.
    fn save(&self, path: PathBuf) -> Result<()> {
        Ok(self.0.save(path)?)
    }

    /// `[object, subject]`.
    #[getter]
    fn weight(&self) -> Array {
        Array::of_matrix(self.0.weight())
    }

    /// `[object]`.
    #[getter]
    fn bias(&self) -> Array {
        Array::of_vector(self.0.bias())
    }

    /// The subject's layer and the object's.
    #[getter]
    fn layers(&self) -> (usize, usize) {
        (self.0.layers().subject, self.0.layers().object)
    }

    /// The object's state for each row of `subjects`.
    fn predict(&self, py: Python<'_>, subjects: Numbers) -> Result<Array> {
        py.detach(|| {
            Ok(Array::of_matrix(self.0.predict(&subjects.matrix("the subjects")?)?.as_ref()))
        })
    }

    /// The pseudo-inverse of the weight at this rank, `[subject, object]`.
    fn pseudo_inverse(&self, py: Python<'_>, rank: usize) -> Result<Array> {
        let embedding = self.0.clone();
        call(py, move || Ok(Array::of_matrix(embedding.pseudo_inverse(rank)?.to_dense().as_ref())))
    }

    /// The span of the weight's first `rank` right singular vectors: what it reads of a
    /// subject.
    fn subspace(&self, py: Python<'_>, rank: usize) -> Result<Subspace> {
        let embedding = self.0.clone();
        call(py, move || Ok(Subspace(embedding.pseudo_inverse(rank)?.subspace().clone())))
    }

    fn __repr__(&self) -> String {
        let (subject, object) = self.layers();
        format!("<naikan.RelationalEmbedding from layer {subject} to layer {object}>")
    }
}

/// A unit vector in the subject's space for each label.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct Concepts {
    concepts: naikan_probe::Concepts,
    names: LabelNames,
}

#[pymethods]
impl Concepts {
    /// Linear relational concepts (Chanin et al., 2024).
    ///
    /// A label's vector is the mean of `pseudo_inverse(rank) @ (o - bias)` over its rows `o`
    /// of `objects`.
    #[staticmethod]
    fn relational(
        embedding: &RelationalEmbedding,
        rank: usize,
        objects: Numbers,
        labels: &Object<'_>,
    ) -> Result<Self> {
        let embedding = embedding.0.clone();
        let (texts, names) = LabelNames::read(labels, "labels")?;
        let concepts = call(labels.py(), move || {
            let objects = objects.matrix("the objects")?;
            Ok(naikan_probe::Concepts::relational(&embedding, rank, &objects, &texts)?)
        })?;
        Ok(Self { concepts, names })
    }

    /// The mean of each label's rows of `subjects`. `centred` first takes away the mean of
    /// all rows.
    #[staticmethod]
    #[pyo3(signature = (subjects, labels, *, centred = false))]
    fn average(subjects: Numbers, labels: &Object<'_>, centred: bool) -> Result<Self> {
        let (texts, names) = LabelNames::read(labels, "labels")?;
        let subjects = subjects.matrix("the subjects")?;
        let concepts = if centred {
            naikan_probe::Concepts::centred_average(&subjects, &texts)?
        } else {
            naikan_probe::Concepts::input_average(&subjects, &texts)?
        };
        Ok(Self { concepts, names })
    }

    /// Each class's direction, without its intercept.
    #[staticmethod]
    fn from_probe(py: Python<'_>, probe: &Probe) -> Result<Self> {
        let (probe, names) = probe.with_its_names();
        Ok(Self {
            concepts: naikan_probe::Concepts::from_probe(probe)?,
            names: names.clone_ref(py),
        })
    }

    /// Reads what `save` or the hierarchy study wrote. Its labels are as in `Probe.load`.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Self> {
        let concepts = naikan_probe::Concepts::load(path)?;
        let names = LabelNames::in_a_file(py, concepts.names())?;
        Ok(Self { concepts, names })
    }

    /// Writes them to a safetensors file.
    fn save(&self, path: PathBuf) -> Result<()> {
        Ok(self.concepts.save(path)?)
    }

    /// The labels, in the order of the vectors.
    #[getter]
    fn names<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.names.restore(py, self.concepts.names())
    }

    /// `[labels, width]`.
    #[getter]
    fn vectors(&self) -> Array {
        Array::of_matrix(self.concepts.vectors())
    }

    /// The vector of one label.
    fn vector(&self, label: &Object<'_>) -> Result<Array> {
        Ok(Array::of_vector(self.concepts.vector(&LabelNames::text_of(label)?)?))
    }

    /// The dot product of each row of `subjects` with each vector, `[rows, labels]`.
    fn scores(&self, py: Python<'_>, subjects: Numbers) -> Result<Array> {
        py.detach(|| {
            let scores = self.concepts.scores(&subjects.matrix("the subjects")?)?;
            Ok(Array::of_matrix(scores.as_ref()))
        })
    }

    /// For each row of `subjects`, the label with the largest score.
    fn predict<'py>(&self, py: Python<'py>, subjects: Numbers) -> Result<Object<'py>> {
        let labels = py.detach(|| -> Result<_> {
            Ok(self.concepts.predict(&subjects.matrix("the subjects")?)?)
        })?;
        self.names.restore(py, &labels)
    }

    fn __repr__(&self) -> String {
        let (labels, width) = self.concepts.vectors().shape();
        format!("<naikan.Concepts of {labels} labels in {width} dimensions>")
    }
}
