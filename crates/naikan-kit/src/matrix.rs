use std::ops::Deref;

use faer::{Mat, MatRef};
use naikan_io::Array;
use naikan_linalg::AsMatrix;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A faer matrix that serde can write, alone or inside another value. The run store keeps it in f32
/// if that loses nothing, and otherwise in f64.
#[derive(Debug, Clone, PartialEq)]
pub struct Matrix(pub Mat<f64>);

impl From<Mat<f64>> for Matrix {
    fn from(matrix: Mat<f64>) -> Self {
        Self(matrix)
    }
}

impl Deref for Matrix {
    type Target = Mat<f64>;

    fn deref(&self) -> &Mat<f64> {
        &self.0
    }
}

impl AsMatrix for Matrix {
    fn as_matrix(&self) -> MatRef<'_, f64> {
        self.0.as_matrix()
    }
}

impl Serialize for Matrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entry = |row, column| self.0[(row, column)];
        Array::matrix(self.nrows(), self.ncols(), entry).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let array = Array::deserialize(deserializer)?;
        let &[rows, columns] = array.shape() else {
            return Err(D::Error::custom("a matrix has two dimensions"));
        };
        Ok(Self(MatRef::from_row_major_slice(array.values(), rows, columns).to_owned()))
    }
}
