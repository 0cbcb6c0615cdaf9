use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Array, Error, Format, Result, TensorReader, TensorWriter};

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
        self.arrays.get(name).filter(|array| array.shape().len() == dimensions).ok_or_else(|| {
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

    /// The note `name`, if there is one.
    pub fn optional_note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        if self.notes.contains_key(name) { self.note(name).map(Some) } else { Ok(None) }
    }

    /// Writes the file atomically.
    pub fn save(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        let mut notes = self.notes.clone();
        notes.extend(format.notes());
        let shapes: Vec<_> =
            self.arrays.iter().map(|(name, array)| (name.clone(), array.shape().into())).collect();
        let is_single = self.arrays.values().all(Array::fits_f32);
        let dtype = if is_single { Dtype::F32 } else { Dtype::F64 };
        let mut writer = TensorWriter::create(path, dtype, &shapes, &notes)?;
        for (name, array) in &self.arrays {
            writer.append(name, array.values().iter().copied())?;
        }
        writer.finish()
    }

    /// Reads a file of the given kind, in its version or an earlier one.
    pub fn load(path: impl AsRef<Path>, format: Format) -> Result<Self> {
        let path = path.as_ref();
        let mut reader = TensorReader::open(path)?;
        format.check_notes(&reader)?;
        let notes = reader.notes();
        let arrays = (reader.names().into_iter())
            .map(|name| reader.read(&name).map(|array| (name, array)))
            .collect::<Result<_>>()?;
        Ok(Self { arrays, notes, path: path.into() })
    }
}
