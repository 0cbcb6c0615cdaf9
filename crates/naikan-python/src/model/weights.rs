//! The class `Weights`.

use std::sync::Arc;

use naikan_model::tch::Tensor;
use naikan_model::{ModelWeights, NormWeights};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::Loaded;
use crate::arrays::Array;
use crate::error::Result;
use crate::inputs::{Object, list_of};

/// A model's weights. Each array is a copy, so changing it changes no model.
///
/// An activation is a row, and a matrix multiplies it from the right:
/// `y = x @ weight + bias`. That is TransformerLens's orientation, and the transpose of
/// `torch.nn.Linear`'s. Nothing is centred, and no norm is folded in.
#[pyclass(module = "naikan", frozen)]
pub(crate) struct Weights(pub(super) Arc<Loaded>);

/// `y = x @ weight + bias`.
#[pyclass(module = "naikan", frozen, get_all)]
pub(crate) struct Affine {
    /// `[in, out]`, or `[heads, in, out]`.
    weight: Py<PyAny>,
    /// None in a family without one.
    bias: Option<Py<PyAny>>,
}

/// `y = gain * x / sqrt(mean(x ** 2) + eps)`.
///
/// With a bias it is a LayerNorm, which first takes the mean from `x`, and last adds the
/// bias.
#[pyclass(module = "naikan", frozen, get_all)]
pub(crate) struct Norm {
    /// `[width]`. For Gemma it is one more than the stored weight.
    gain: Py<PyAny>,
    /// `[width]`, or None.
    bias: Option<Py<PyAny>>,
    /// What keeps the root above zero.
    eps: f64,
}

#[pymethods]
impl Weights {
    /// `[vocabulary, width]`. A token's row is its activation at the site "embed".
    fn embedding(&self, py: Python<'_>) -> Result<Py<PyAny>> {
        array(py, &self.read(py, |weights| weights.embedding())?)
    }

    /// `[context, width]` if the model has learned positions, as GPT-2 has, and otherwise
    /// None.
    fn positions(&self, py: Python<'_>) -> Result<Option<Py<PyAny>>> {
        optional_array(py, self.read(py, |weights| weights.positions())?)
    }

    /// `[width, vocabulary]`, or the columns of the tokens `ids`. It takes "final_norm" to
    /// the logits.
    #[pyo3(signature = (ids = None))]
    fn unembedding(&self, py: Python<'_>, ids: Option<&Object<'_>>) -> Result<Py<PyAny>> {
        let ids = ids.map(|ids| list_of(ids, "ids", "a token's id")).transpose()?;
        let matrix = self.read(py, move |weights| match ids {
            Some(ids) => weights.unembedding_of(&ids),
            None => weights.unembedding(),
        })?;
        array(py, &matrix)
    }

    /// Each head's Q, `[heads, width, head_dim]`. Any head norm and rope come after it.
    fn queries(&self, py: Python<'_>, layer: usize) -> Result<Affine> {
        Affine::of(py, self.read(py, move |weights| weights.queries(layer))?)
    }

    /// Each key-value head's K, `[kv_heads, width, head_dim]`.
    fn keys(&self, py: Python<'_>, layer: usize) -> Result<Affine> {
        Affine::of(py, self.read(py, move |weights| weights.keys(layer))?)
    }

    /// Each key-value head's V, `[kv_heads, width, head_dim]`.
    fn values(&self, py: Python<'_>, layer: usize) -> Result<Affine> {
        Affine::of(py, self.read(py, move |weights| weights.values(layer))?)
    }

    /// Each head's O, `[heads, head_dim, width]`. The bias is added once, to the sum over
    /// heads.
    fn outputs(&self, py: Python<'_>, layer: usize) -> Result<Affine> {
        Affine::of(py, self.read(py, move |weights| weights.outputs(layer))?)
    }

    /// The MLP's gate, `[width, mlp_width]`, or None if it has none.
    fn mlp_gate(&self, py: Python<'_>, layer: usize) -> Result<Option<Affine>> {
        let gate = self.read(py, move |weights| weights.mlp_gate(layer))?;
        gate.map(|gate| Affine::of(py, gate)).transpose()
    }

    /// The MLP's input or up projection, `[width, mlp_width]`.
    fn mlp_input(&self, py: Python<'_>, layer: usize) -> Result<Affine> {
        Affine::of(py, self.read(py, move |weights| weights.mlp_input(layer))?)
    }

    /// The MLP's output projection, `[mlp_width, width]`.
    fn mlp_output(&self, py: Python<'_>, layer: usize) -> Result<Affine> {
        Affine::of(py, self.read(py, move |weights| weights.mlp_output(layer))?)
    }

    /// Those that a block has of "before_attention", "after_attention", "before_mlp" and
    /// "after_mlp".
    fn norms<'py>(&self, py: Python<'py>, layer: usize) -> Result<Bound<'py, PyDict>> {
        let block = self.read(py, move |weights| weights.norms(layer))?;
        let norms = PyDict::new(py);
        for (name, norm) in [
            ("before_attention", block.before_attention),
            ("after_attention", block.after_attention),
            ("before_mlp", block.before_mlp),
            ("after_mlp", block.after_mlp),
        ] {
            if let Some(norm) = norm {
                norms.set_item(name, Norm::of(py, norm)?)?;
            }
        }
        Ok(norms)
    }

    /// The norm after the last block.
    fn final_norm(&self, py: Python<'_>) -> Result<Norm> {
        Norm::of(py, self.read(py, |weights| weights.final_norm())?)
    }
}

impl Weights {
    fn read<T: Send + 'static>(
        &self,
        py: Python<'_>,
        read: impl FnOnce(ModelWeights<'_>) -> naikan_model::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.0.work(py, |held| Ok(read(held.model.weights())?))
    }
}

impl Affine {
    fn of(py: Python<'_>, affine: naikan_model::Affine) -> Result<Self> {
        Ok(Self { weight: array(py, &affine.weight)?, bias: optional_array(py, affine.bias)? })
    }
}

impl Norm {
    fn of(py: Python<'_>, norm: NormWeights) -> Result<Self> {
        let gain = array(py, &norm.gain)?;
        Ok(Self { gain, bias: optional_array(py, norm.bias)?, eps: norm.eps })
    }
}

fn array(py: Python<'_>, tensor: &Tensor) -> Result<Py<PyAny>> {
    Ok(Array::of_tensor(tensor)?.into_py_any(py)?)
}

fn optional_array(py: Python<'_>, tensor: Option<Tensor>) -> Result<Option<Py<PyAny>>> {
    tensor.map(|tensor| array(py, &tensor)).transpose()
}
