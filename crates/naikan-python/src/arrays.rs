//! NumPy's arrays, to and from tensors and matrices. Each is a copy, which any thread may hold.

use naikan_linalg::faer::{Mat, MatRef};
use naikan_model::tch::{Device, Kind, TchError, Tensor};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::error::{Result, refuse};
use crate::inputs::helper;

/// Numbers from Python: an array of any real type and layout, a tensor, a data frame or
/// nested lists.
pub(crate) struct Numbers {
    pub(crate) shape: Vec<usize>,
    /// In row-major order.
    values: Vec<f64>,
}

impl<'py> FromPyObject<'_, 'py> for Numbers {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = helper(value.py(), "as_numbers")?.call1((value,))?;
        let array: PyReadonlyArrayDyn<'_, f64> = array.extract()?;
        Ok(Self { shape: array.shape().into(), values: array.as_array().iter().copied().collect() })
    }
}

impl Numbers {
    pub(crate) fn of_vector(values: Vec<f64>) -> Self {
        Self { shape: vec![values.len()], values }
    }

    /// `what` names them in a message.
    pub(crate) fn matrix(&self, what: &str) -> Result<Mat<f64>> {
        let [rows, columns] = self.shape[..] else {
            return refuse(format!("{what} must have two axes, and the shape is {:?}", self.shape));
        };
        Ok(MatRef::from_row_major_slice(&self.values, rows, columns).to_owned())
    }

    pub(crate) fn vector(self, what: &str) -> Result<Vec<f64>> {
        if self.shape.len() != 1 {
            return refuse(format!("{what} must have one axis, and the shape is {:?}", self.shape));
        }
        Ok(self.values)
    }

    pub(crate) fn tensor(&self) -> std::result::Result<Tensor, TchError> {
        let shape = Vec::from_iter(self.shape.iter().map(|&size| size as i64));
        Tensor::f_from_slice(&self.values)?.f_reshape(shape)
    }
}

/// Numbers on their way to Python, where they are an `ndarray`.
pub(crate) struct Array {
    shape: Vec<usize>,
    /// In row-major order.
    values: Values,
}

enum Values {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

impl Array {
    pub(crate) fn new(shape: Vec<usize>, values: Vec<f64>) -> Self {
        Self { shape, values: Values::F64(values) }
    }

    pub(crate) fn of_vector(values: impl Into<Vec<f64>>) -> Self {
        let values = values.into();
        Self::new(vec![values.len()], values)
    }

    /// Of rows that have one length.
    pub(crate) fn of_rows(rows: &[Vec<f64>]) -> Self {
        Self::new(vec![rows.len(), rows.first().map_or(0, Vec::len)], rows.concat())
    }

    pub(crate) fn of_matrix(matrix: MatRef<'_, f64>) -> Self {
        let mut values = Vec::new();
        append_rows(&mut values, matrix);
        Self::new(vec![matrix.nrows(), matrix.ncols()], values)
    }

    /// In f64 if the tensor is, and otherwise in f32.
    pub(crate) fn of_tensor(tensor: &Tensor) -> std::result::Result<Self, TchError> {
        let shape = tensor.size().into_iter().map(|size| size as usize).collect();
        let flat = tensor.f_to_device(Device::Cpu)?.f_reshape([-1])?.f_contiguous()?;
        let values = match flat.f_kind()? {
            Kind::Double => Values::F64(Vec::try_from(&flat)?),
            _ => Values::F32(Vec::try_from(&flat.f_to_kind(Kind::Float)?)?),
        };
        Ok(Self { shape, values })
    }

    /// The same numbers in another shape of the same size.
    pub(crate) fn with_shape(self, shape: Vec<usize>) -> Self {
        Self { shape, ..self }
    }
}

pub(crate) fn append_rows(values: &mut Vec<f64>, matrix: MatRef<'_, f64>) {
    values.reserve(matrix.nrows() * matrix.ncols());
    for row in matrix.row_iter() {
        values.extend(row.iter());
    }
}

impl<'py> IntoPyObject<'py> for Array {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Ok(match self.values {
            Values::F32(values) => values.into_pyarray(py).reshape(self.shape)?.into_any(),
            Values::F64(values) => values.into_pyarray(py).reshape(self.shape)?.into_any(),
        })
    }
}
