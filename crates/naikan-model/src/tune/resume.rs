//! The training checkpoint: a file from which a run goes on exactly.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use naikan_io::{Dtype, Format, TensorReader, TensorWriter, warn};
use sha2::{Digest, Sha256};
use tch::{Kind, Tensor};

use super::adamw::AdamW;
use crate::tensors::to_vec;
use crate::{Error, Result};

/// Version 2 adds the checksum.
const FORMAT: Format = Format::new("training checkpoint", 2);
/// How the header of every checkpoint starts, after the eight bytes of its length.
const HEADER_START: &[u8] = br#"{"__metadata__":{"losses":"["#;

#[derive(Debug, Clone)]
pub(super) struct CheckpointFile {
    pub(super) path: PathBuf,
    /// The steps between saves.
    pub(super) every: usize,
    /// In a run store the path comes from the training's own key, so whatever is there and does not
    /// fit is damage. At a path that the user chose it may be something else of hers.
    pub(super) in_store: bool,
}

/// A checkpoint that has been read through and found sound.
struct Saved {
    file: TensorReader,
    run: String,
    losses: Vec<f64>,
    sizes: Vec<usize>,
    has_checksum: bool,
}

impl CheckpointFile {
    /// `run` identifies everything that decides the training.
    pub(super) fn save(&self, state: &AdamW, run: &str) -> Result<()> {
        let losses = serde_json::json!(state.losses).to_string();
        let mut checksum = Checksum::new(run, &losses);
        let mut shapes = Vec::new();
        for (number, tensor) in state.tensors().enumerate() {
            checksum.add(&to_vec(tensor)?);
            shapes.push((number.to_string(), vec![tensor.numel()]));
        }
        let mut notes = FORMAT.notes();
        notes.insert("run".into(), run.into());
        notes.insert("losses".into(), losses);
        notes.insert("naikan.checksum".into(), checksum.finish());

        let is_double = state.tensors().any(|tensor| tensor.kind() == Kind::Double);
        let dtype = if is_double { Dtype::F64 } else { Dtype::F32 };
        let mut file = TensorWriter::create(&self.path, dtype, &shapes, &notes)?;
        for (number, tensor) in state.tensors().enumerate() {
            file.append(&number.to_string(), to_vec(tensor)?)?;
        }
        Ok(file.finish()?)
    }

    /// Puts the saved state into `state`, if there is one. A damaged file is passed over with a
    /// warning, and the next save replaces it.
    pub(super) fn restore(&self, state: &mut AdamW, run: &str) -> Result<()> {
        let mut saved = match self.read() {
            Ok(saved) => saved,
            // Another process may have just finished the same training, and deleted it.
            Err(_) if !self.path.exists() => return Ok(()),
            Err(error @ naikan_io::Error::Content { .. }) if self.holds_a_checkpoint() => {
                warn_of_damage(&error);
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        let sizes: Vec<usize> = state.tensors().map(Tensor::numel).collect();
        if saved.run != run || saved.sizes != sizes {
            let problem = "it is from a run with another model, start, data or settings";
            if self.in_store {
                warn_of_damage(&self.error(problem));
                return Ok(());
            }
            return Err(self.error(&format!("{problem}; give another path, or delete it")).into());
        }
        if !saved.has_checksum {
            let path = self.path.display();
            warn(format!("{path} is a checkpoint of version 1, which has no checksum to verify"));
        }
        for (number, tensor) in state.tensors_mut().enumerate() {
            let values = saved.file.read(&number.to_string())?;
            tensor.f_copy_(&Tensor::f_from_slice(values.values())?.f_view_as(tensor)?)?;
        }
        state.losses = saved.losses;
        Ok(())
    }

    /// The error for a run that diverged at `step`.
    pub(super) fn diverged(file: Option<&Self>, step: usize) -> Error {
        let path = file.map(|file| file.path.clone());
        Error::Diverged { step, checkpoint: path.filter(|path| path.exists()) }
    }

    fn read(&self) -> naikan_io::Result<Saved> {
        let mut file = TensorReader::open(&self.path)?;
        let version = FORMAT.check_notes(&file)?;
        let notes = file.notes();
        let note = |name: &str| {
            notes.get(name).ok_or_else(|| self.error(&format!("it has no note `{name}`")))
        };
        let mut checksum = Checksum::new(note("run")?, note("losses")?);
        let mut sizes = Vec::new();
        for number in 0..file.names().len() {
            let values = file.read(&number.to_string())?;
            checksum.add(values.values());
            sizes.push(values.values().len());
        }
        let has_checksum = version > 1;
        if has_checksum && *note("naikan.checksum")? != checksum.finish() {
            return Err(self.error("its checksum does not match"));
        }
        let losses = serde_json::from_str(note("losses")?);
        let losses = losses.map_err(|error| self.error(&error.to_string()))?;
        Ok(Saved { file, run: note("run")?.clone(), losses, sizes, has_checksum })
    }

    /// Whether a file that could not be read is a damaged checkpoint, and so may be replaced.
    fn holds_a_checkpoint(&self) -> bool {
        if self.in_store {
            return true;
        }
        if let Ok(file) = TensorReader::open(&self.path)
            && let Some(kind) = file.notes().get("naikan.kind")
            && kind == FORMAT.kind
        {
            // A later release's checkpoint is not damaged.
            return FORMAT.check_notes(&file).is_ok();
        }
        let mut start = Vec::new();
        let wanted = 8 + HEADER_START.len() as u64;
        let read =
            File::open(&self.path).and_then(|file| file.take(wanted).read_to_end(&mut start));
        match read {
            Ok(0) => true,
            Ok(9..) => HEADER_START.starts_with(&start[8..]),
            _ => false,
        }
    }

    fn error(&self, problem: &str) -> naikan_io::Error {
        naikan_io::Error::content(&self.path, problem)
    }
}

fn warn_of_damage(error: &naikan_io::Error) {
    warn(format!("training again from the start, since the checkpoint is damaged: {error}"));
}

struct Checksum(Sha256);

impl Checksum {
    fn new(run: &str, losses: &str) -> Self {
        Self(Sha256::new_with_prefix(run).chain_update(losses))
    }

    fn add(&mut self, values: &[f64]) {
        self.0.update(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>());
    }

    fn finish(self) -> String {
        format!("{:x}", self.0.finalize())
    }
}
