//! Safetensors files, read and written in pieces so that none has to fit in memory.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde_json::json;

use crate::array::widen;
use crate::atomic::AtomicFile;
use crate::{Array, Error, Result};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// An open safetensors file whose header and length have been checked.
#[derive(Debug)]
pub struct TensorReader {
    file: File,
    path: PathBuf,
    header: Metadata,
    data_start: u64,
}

impl TensorReader {
    /// Opens `path`. A truncated or foreign file is an error here, before anything is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut file = File::open(path).map_err(Error::read(path))?;
        let size = file.metadata().map_err(Error::read(path))?.len();
        let truncated = |expected: u64| {
            Error::content(path, format!("truncated: it has {size} bytes and needs {expected}"))
        };
        if size < 8 {
            return Err(truncated(8));
        }
        let mut start = [0; 8];
        file.read_exact(&mut start).map_err(Error::read(path))?;
        let header_len = u64::from_le_bytes(start);
        if &start == b"version " {
            return Err(Error::content(path, "a Git LFS pointer; run `git lfs pull`"));
        } else if header_len > MAX_HEADER_BYTES {
            return Err(Error::content(path, "not a safetensors file"));
        }
        let data_start = 8 + header_len;
        if size < data_start {
            return Err(truncated(data_start));
        }
        let mut json = vec![0; header_len as usize];
        file.read_exact(&mut json).map_err(Error::read(path))?;
        let header: Metadata = serde_json::from_slice(&json)
            .map_err(|e| Error::content(path, format!("damaged safetensors header: {e}")))?;
        let expected = data_start.saturating_add(header.data_len() as u64);
        if size < expected {
            return Err(truncated(expected));
        } else if size > expected {
            let extra = size - expected;
            return Err(Error::content(path, format!("damaged: {extra} bytes follow its tensors")));
        }
        Ok(Self { file, path: path.into(), header, data_start })
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The tensors' names, in the order of their data.
    pub fn names(&self) -> Vec<String> {
        self.header.offset_keys()
    }

    /// The text stored beside the tensors.
    pub fn notes(&self) -> BTreeMap<String, String> {
        self.header.metadata().clone().unwrap_or_default().into_iter().collect()
    }

    /// The element type and shape of a tensor.
    pub fn describe(&self, name: &str) -> Result<(Dtype, &[usize])> {
        self.info(name).map(|info| (info.dtype, info.shape.as_slice()))
    }

    /// The open file, for a caller that maps it.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Where a tensor's little-endian bytes lie in the file.
    pub fn byte_range(&self, name: &str) -> Result<Range<u64>> {
        let (start, end) = self.info(name)?.data_offsets;
        Ok(self.data_start + start as u64..self.data_start + end as u64)
    }

    /// Fills `buffer` with a tensor's little-endian bytes, from `offset` bytes into it.
    pub fn read_bytes(&mut self, name: &str, offset: usize, buffer: &mut [u8]) -> Result<()> {
        let (start, end) = self.info(name)?.data_offsets;
        if offset.saturating_add(buffer.len()) > end - start {
            return Err(Error::content(&self.path, format!("read past the end of `{name}`")));
        }
        self.file
            .seek(SeekFrom::Start(self.data_start + (start + offset) as u64))
            .and_then(|_| self.file.read_exact(buffer))
            .map_err(Error::read(&self.path))
    }

    /// Reads a whole floating-point tensor.
    pub fn read(&mut self, name: &str) -> Result<Array> {
        let TensorInfo { dtype, shape, data_offsets: (start, end) } = self.info(name)?.clone();
        let mut bytes = vec![0; end - start];
        self.read_bytes(name, 0, &mut bytes)?;
        let values = match dtype {
            Dtype::F64 => widen(&bytes, f64::from_le_bytes),
            Dtype::F32 => widen(&bytes, |b| f32::from_le_bytes(b).into()),
            Dtype::F16 => widen(&bytes, |b| f16::from_le_bytes(b).into()),
            Dtype::BF16 => widen(&bytes, |b| bf16::from_le_bytes(b).into()),
            other => {
                let problem = format!("`{name}` holds {other}, not floating-point numbers");
                return Err(Error::content(&self.path, problem));
            }
        };
        Array::new(shape, values)
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        self.header.info(name).ok_or_else(|| {
            let names = self.names();
            let shown = names[..names.len().min(8)].join(", ");
            let more = if names.len() > 8 { ", …" } else { "" };
            Error::content(&self.path, format!("no tensor `{name}`; it has {shown}{more}"))
        })
    }
}

/// Writes tensors whose shapes are known in advance, a piece at a time and in any interleaving.
/// The file appears at its path only when [`finish`](Self::finish) finds every tensor full.
pub struct TensorWriter {
    file: AtomicFile,
    value_bytes: usize,
    /// Each tensor's bytes in the file, and how many values it has been given.
    tensors: HashMap<String, (Range<u64>, usize)>,
}

impl TensorWriter {
    /// Starts a file of `dtype` tensors, which is `F32` or `F64`.
    pub fn create(
        path: impl AsRef<Path>,
        dtype: Dtype,
        shapes: &[(String, Vec<usize>)],
        notes: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let path = path.as_ref();
        if !matches!(dtype, Dtype::F32 | Dtype::F64) {
            return Err(Error::content(path, format!("cannot write {dtype}, only F32 and F64")));
        }
        // Built here since the safetensors crate orders the notes at random, and equal content
        // should give equal bytes.
        let mut header = serde_json::Map::from_iter([("__metadata__".into(), json!(notes))]);
        let mut tensors = HashMap::new();
        let mut end = 0;
        for (name, shape) in shapes {
            let start = end;
            end += (shape.iter().product::<usize>() * dtype.bitsize() / 8) as u64;
            let info = json!({"dtype": dtype, "shape": shape, "data_offsets": [start, end]});
            if header.insert(name.clone(), info).is_some() {
                return Err(Error::content(path, format!("two tensors are named `{name}`")));
            }
            tensors.insert(name.clone(), (start..end, 0));
        }
        let mut header = serde_json::Value::Object(header).to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        let start = [&(header.len() as u64).to_le_bytes(), header.as_slice()].concat();
        for (range, _) in tensors.values_mut() {
            *range = range.start + start.len() as u64..range.end + start.len() as u64;
        }
        let file = AtomicFile::create(path)?;
        file.file().write_all(&start).map_err(Error::write(path))?;
        Ok(Self { file, value_bytes: dtype.bitsize() / 8, tensors })
    }

    /// Adds `values` to a tensor, in row-major order, after those it already has.
    pub fn append(&mut self, name: &str, values: impl IntoIterator<Item = f64>) -> Result<()> {
        let written = self.tensors.get(name).map_or(0, |(_, written)| *written);
        self.write_at(name, written, values)
    }

    /// Puts `values` into a tensor from its entry `offset` on, in row-major order. Each entry must
    /// be written once.
    pub fn write_at(
        &mut self,
        name: &str,
        offset: usize,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<()> {
        let values = values.into_iter();
        let bytes: Vec<u8> = match self.value_bytes {
            8 => values.flat_map(f64::to_le_bytes).collect(),
            _ => values.flat_map(|value| (value as f32).to_le_bytes()).collect(),
        };
        let (path, mut file) = (&self.file.path, self.file.file());
        let skipped = offset.saturating_mul(self.value_bytes) as u64;
        let (range, written) = (self.tensors.get_mut(name))
            .filter(|(range, _)| {
                range.end - range.start >= skipped.saturating_add(bytes.len() as u64)
            })
            .ok_or_else(|| Error::content(path, format!("no room for more values in `{name}`")))?;
        file.seek(SeekFrom::Start(range.start + skipped))
            .and_then(|_| file.write_all(&bytes))
            .map_err(Error::write(path))?;
        *written += bytes.len() / self.value_bytes;
        Ok(())
    }

    /// Puts the file in place.
    pub fn finish(self) -> Result<()> {
        for (name, (range, written)) in &self.tensors {
            if (written * self.value_bytes) as u64 != range.end - range.start {
                return Err(Error::content(
                    &self.file.path,
                    format!("`{name}` was left incomplete"),
                ));
            }
        }
        self.file.commit()
    }
}
