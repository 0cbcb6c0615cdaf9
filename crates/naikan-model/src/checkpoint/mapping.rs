//! Safetensors files that are mapped into memory, so that their weights need no copy.
#![allow(unsafe_code, reason = "a mapped file is memory that Rust does not own")]

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::time::SystemTime;

use memmap2::Mmap;
use naikan_io::TensorReader;
use tch::{Device, Tensor};

use super::tensor_file::Stored;
use crate::{Error, Result};

pub(crate) struct Mapping {
    bytes: Mmap,
    file: File,
    path: PathBuf,
    as_mapped: Stamp,
}

/// What changes when a file is written to. Deleting it, or moving another into its place, leaves
/// the mapped one as it is.
#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(file: &File) -> std::io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { length: metadata.len(), modified: metadata.modified()? })
    }
}

impl Mapping {
    pub(super) fn new(reader: &TensorReader) -> Result<Self> {
        let path = reader.path();
        let map = || {
            let file = reader.file().try_clone()?;
            let as_mapped = Stamp::of(&file)?;
            // SAFETY: the bytes are only ever read as numbers, and `check_unchanged` keeps any
            // result from being used once another program has written to the file.
            let bytes = unsafe { Mmap::map(&file) }?;
            Ok(Self { bytes, file, path: path.into(), as_mapped })
        };
        map().map_err(|cause: std::io::Error| Error::Checkpoint {
            path: path.into(),
            problem: format!("it cannot be mapped into memory: {cause}"),
        })
    }

    /// The tensor in those bytes. Nothing if they are not aligned to its type, which the format allows.
    ///
    /// # Safety
    ///
    /// The tensor and its views must not be written to, or be used after the mapping is dropped.
    pub(super) unsafe fn tensor(
        &self,
        bytes: Range<u64>,
        stored: &Stored,
    ) -> Result<Option<Tensor>> {
        let bytes = self.bytes.get(bytes.start as usize..bytes.end as usize);
        let Some(bytes) = bytes.filter(|bytes| bytes.len() == stored.bytes()) else {
            return Err(self.changed());
        };
        if !bytes.as_ptr().addr().is_multiple_of(stored.kind.elt_size_in_bytes()) {
            return Ok(None);
        }
        let mut strides = vec![1; stored.shape.len()];
        for axis in (1..strides.len()).rev() {
            strides[axis - 1] = strides[axis] * stored.shape[axis];
        }
        // SAFETY: the bytes are as many as the shape needs, and the caller answers for the rest.
        let tensor = unsafe {
            Tensor::f_from_blob(bytes.as_ptr(), &stored.shape, &strides, stored.kind, Device::Cpu)
        };
        Ok(Some(tensor?))
    }

    /// An error if the file was written to, since the model would then hold other weights.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        match Stamp::of(&self.file) {
            Ok(now) if now == self.as_mapped => Ok(()),
            Ok(_) => Err(self.changed()),
            Err(cause) => Err(naikan_io::Error::Read { path: self.path.clone(), cause }.into()),
        }
    }

    fn changed(&self) -> Error {
        let problem = "it was changed while the model was using it; load the model again";
        Error::Checkpoint { path: self.path.clone(), problem: problem.into() }
    }
}
