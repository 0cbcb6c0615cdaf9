use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

/// Numbers in row-major order, with their shape.
///
/// In a binary serde format they are packed: in f32 if that loses nothing, and otherwise in f64.
#[derive(Debug, Clone, PartialEq)]
pub struct Array {
    shape: Vec<usize>,
    values: Vec<f64>,
}

impl Array {
    /// An array of any shape.
    pub fn new(shape: Vec<usize>, values: Vec<f64>) -> Result<Self> {
        if shape.iter().product::<usize>() != values.len() {
            return Err(Error::Shape { len: values.len(), shape });
        }
        Ok(Self { shape, values })
    }

    /// An array of one dimension.
    pub fn vector(values: Vec<f64>) -> Self {
        Self { shape: vec![values.len()], values }
    }

    /// An array of two dimensions whose entries are `entry(row, column)`.
    pub fn matrix(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let values = (0..rows * columns).map(|i| entry(i / columns, i % columns)).collect();
        Self { shape: vec![rows, columns], values }
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The entries, the last dimension running fastest.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Whether f32 holds every entry exactly.
    pub(crate) fn fits_f32(&self) -> bool {
        self.values.iter().all(|&value| f64::from(value as f32).to_bits() == value.to_bits())
    }
}

/// Numbers from their bytes, `N` to each.
pub(crate) fn widen<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f64) -> Vec<f64> {
    bytes.as_chunks().0.iter().copied().map(value).collect()
}

/// An array as serde sees it. Bytes are little-endian.
#[derive(Serialize, Deserialize)]
struct Packed {
    shape: Vec<usize>,
    values: Values,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Values {
    Numbers(Vec<f64>),
    F32(#[serde(with = "serde_bytes")] Vec<u8>),
    F64(#[serde(with = "serde_bytes")] Vec<u8>),
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let entries = self.values.iter();
        let values = if serializer.is_human_readable() {
            Values::Numbers(self.values.clone())
        } else if self.fits_f32() {
            Values::F32(entries.flat_map(|&value| (value as f32).to_le_bytes()).collect())
        } else {
            Values::F64(entries.flat_map(|value| value.to_le_bytes()).collect())
        };
        Packed { shape: self.shape.clone(), values }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let Packed { shape, values } = Packed::deserialize(deserializer)?;
        let values = match values {
            Values::Numbers(values) => values,
            Values::F32(bytes) => widen(&bytes, |bytes| f32::from_le_bytes(bytes).into()),
            Values::F64(bytes) => widen(&bytes, f64::from_le_bytes),
        };
        Self::new(shape, values).map_err(D::Error::custom)
    }
}
