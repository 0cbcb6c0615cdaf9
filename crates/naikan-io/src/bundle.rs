use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, TensorReader, TensorWriter};

const KIND: &str = "naikan.kind";
const VERSION: &str = "naikan.version";

/// What a stored file is, and the version of its layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Format {
    /// Such as `"concepts"`.
    pub kind: &'static str,
    /// Counts from 1. A reader takes this version and earlier ones.
    pub version: u32,
}

impl Format {
    /// A format of your own.
    pub const fn new(kind: &'static str, version: u32) -> Self {
        Self { kind, version }
    }

    /// The notes that mark a safetensors file as being in this format.
    pub fn notes(self) -> BTreeMap<String, String> {
        BTreeMap::from([
            (KIND.into(), self.kind.into()),
            (VERSION.into(), self.version.to_string()),
        ])
    }

    /// Checks the kind and version that the file at `path` declares.
    pub fn check(self, path: &Path, kind: Option<&str>, version: Option<u32>) -> Result<()> {
        let problem = match (kind, version) {
            (Some(kind), _) if kind != self.kind => format!("holds {kind}, not {}", self.kind),
            (Some(_), Some(version)) if (1..=self.version).contains(&version) => return Ok(()),
            (Some(kind), Some(version)) => format!(
                "holds {kind} in format {version}, and this release reads up to {}; upgrade naikan",
                self.version
            ),
            _ => format!("not a file of {} written by naikan", self.kind),
        };
        Err(Error::content(path, problem))
    }
}

/// Numbers in row-major order, with their shape.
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
}

/// Named arrays and notes, stored together as one versioned safetensors file: in f32 if that
/// loses nothing, and otherwise in f64.
#[derive(Debug, Clone, Default)]
pub struct Bundle {
    pub(crate) arrays: BTreeMap<String, Array>,
    pub(crate) notes: BTreeMap<String, String>,
    /// Where it was read from, for errors.
    path: PathBuf,
}

impl Bundle {
    /// Adds or replaces an array.
    pub fn insert(&mut self, name: &str, array: Array) {
        self.arrays.insert(name.into(), array);
    }

    /// Adds or replaces a note, which is stored as JSON.
    pub fn insert_note(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value).map_err(|e| Error::content(&self.path, e))?;
        self.notes.insert(name.into(), json);
        Ok(())
    }

    /// The array `name`, which must have this many dimensions.
    pub fn array(&self, name: &str, dimensions: usize) -> Result<&Array> {
        self.arrays.get(name).filter(|array| array.shape.len() == dimensions).ok_or_else(|| {
            Error::content(&self.path, format!("no {dimensions}-dimensional tensor `{name}`"))
        })
    }

    /// The note `name`.
    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let json = (self.notes.get(name))
            .ok_or_else(|| Error::content(&self.path, format!("no note `{name}`")))?;
        serde_json::from_str(json)
            .map_err(|e| Error::content(&self.path, format!("damaged note `{name}`: {e}")))
    }

    /// Writes the file atomically.
    pub fn save(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        let mut notes = self.notes.clone();
        notes.extend(format.notes());
        let shapes: Vec<_> =
            self.arrays.iter().map(|(name, array)| (name.clone(), array.shape.clone())).collect();
        let mut values = self.arrays.values().flat_map(|array| &array.values);
        let is_single = values.all(|&value| f64::from(value as f32).to_bits() == value.to_bits());
        let dtype = if is_single { Dtype::F32 } else { Dtype::F64 };
        let mut writer = TensorWriter::create(path, dtype, &shapes, &notes)?;
        for (name, array) in &self.arrays {
            writer.append(name, array.values.iter().copied())?;
        }
        writer.finish()
    }

    /// Reads a file of the given kind, in its version or an earlier one.
    pub fn load(path: impl AsRef<Path>, format: Format) -> Result<Self> {
        let path = path.as_ref();
        let mut reader = TensorReader::open(path)?;
        let notes = reader.notes();
        let version = notes.get(VERSION).and_then(|version| version.parse().ok());
        format.check(path, notes.get(KIND).map(String::as_str), version)?;
        let arrays = (reader.names().into_iter())
            .map(|name| reader.read(&name).map(|array| (name, array)))
            .collect::<Result<_>>()?;
        Ok(Self { arrays, notes, path: path.into() })
    }
}
