use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use naikan_io::{Dtype, TensorReader, read_json};
use serde::Deserialize;
use tch::{Kind, Tensor};

use super::Source;
use crate::{Error, Result};

const SINGLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
/// Tensors are read in pieces of this size, so loading needs little more than the model does.
const PIECE_BYTES: usize = 1 << 16;

/// Where a decoder's numbers come from.
pub(crate) enum Weights {
    Files(Shards),
    Random,
}

pub(crate) struct Shards {
    name: PathBuf,
    files: Vec<TensorReader>,
    /// The file of each tensor.
    owners: BTreeMap<String, usize>,
    used: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Weights {
    /// Opens the single file, or else the shards that the index names and no others.
    pub(super) fn files(source: &Source) -> Result<Self> {
        let cached_shards = source.local(SINGLE).is_none() && source.local(INDEX).is_some();
        let single = if cached_shards { None } else { source.find(SINGLE)? };
        let (files, owners);
        if let Some(path) = single {
            files = vec![TensorReader::open(path)?];
            owners = files[0].names().into_iter().map(|name| (name, 0)).collect();
        } else {
            let problem = format!("it has neither {SINGLE} nor {INDEX}; only safetensors are read");
            let index: Index =
                read_json(source.find(INDEX)?.ok_or_else(|| source.error(problem))?)?;
            let names = Vec::from_iter(BTreeSet::from_iter(index.weight_map.values()));
            files = (names.iter())
                .map(|name| Ok(TensorReader::open(source.required(name)?)?))
                .collect::<Result<_>>()?;
            let owner = |file| names.partition_point(|&name| name < file);
            owners =
                index.weight_map.iter().map(|(name, file)| (name.clone(), owner(file))).collect();
        }
        Ok(Self::Files(Shards { name: source.name().into(), files, owners, used: BTreeSet::new() }))
    }

    fn shards(&self) -> Option<&Shards> {
        if let Self::Files(shards) = self { Some(shards) } else { None }
    }

    pub(super) fn paths(&self) -> Vec<PathBuf> {
        self.shards().iter().flat_map(|s| &s.files).map(|file| file.path().into()).collect()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.shards().is_some_and(|shards| shards.owners.contains_key(name))
    }

    /// Fills `target`, converting to its type and device. The shapes must be equal.
    pub(super) fn fill(&mut self, name: &str, target: &mut Tensor) -> Result<()> {
        let Self::Files(shards) = self else {
            // Matrices that keep their input's scale, and gains and biases of order one.
            let bound = (3.0 / *target.size().last().unwrap_or(&1) as f64).sqrt();
            let (low, high) = if target.dim() == 1 { (0.5, 1.5) } else { (-bound, bound) };
            let _ = target.f_uniform_(low, high)?;
            return Ok(());
        };
        let (kind, shape) = shards.describe(name)?;
        if shape != target.size() {
            let expected = target.size();
            return Err(
                shards.error(format!("`{name}` is {shape:?}, and the config implies {expected:?}"))
            );
        }
        let (flat, size) = (target.f_view([-1])?, kind.elt_size_in_bytes());
        let total = flat.numel() * size;
        for offset in (0..total).step_by(PIECE_BYTES) {
            let bytes = shards.piece(name, offset, total)?;
            let count = (bytes.len() / size) as i64;
            let piece = Tensor::f_from_data_size(&bytes, &[count], kind)?;
            flat.f_narrow(0, (offset / size) as i64, count)?.f_copy_(&piece)?;
        }
        shards.used.insert(name.into());
        Ok(())
    }

    /// Whether two stored tensors are the same, bit for bit.
    pub(super) fn same(&mut self, a: &str, b: &str) -> Result<bool> {
        let Self::Files(shards) = self else { return Ok(false) };
        let (kind, shape) = shards.describe(a)?;
        let total = shape.iter().product::<i64>() as usize * kind.elt_size_in_bytes();
        if (kind, shape) != shards.describe(b)? {
            return Ok(false);
        }
        for offset in (0..total).step_by(PIECE_BYTES) {
            if shards.piece(a, offset, total)? != shards.piece(b, offset, total)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A tensor in the blocks that nothing read would have changed the result.
    pub(super) fn check_all_used(&self, blocks: &str) -> Result<()> {
        let Some(shards) = self.shards() else { return Ok(()) };
        // Older checkpoints store these, which follow from the config.
        let buffers = [".attn.bias", ".attn.masked_bias", ".rotary_emb.inv_freq"];
        let unused = |name: &&String| {
            name.starts_with(blocks)
                && !shards.used.contains(*name)
                && !buffers.iter().any(|buffer| name.ends_with(buffer))
        };
        shards.owners.keys().find(unused).map_or(Ok(()), |name| {
            Err(shards.error(format!("it has `{name}`, for which its config has no place")))
        })
    }
}

impl Shards {
    fn owner(&self, name: &str) -> Result<usize> {
        self.owners.get(name).copied().ok_or_else(|| self.error(format!("`{name}` is missing")))
    }

    fn describe(&self, name: &str) -> Result<(Kind, Vec<i64>)> {
        let (dtype, shape) = self.files[self.owner(name)?].describe(name)?;
        let kind = match dtype {
            Dtype::F64 => Kind::Double,
            Dtype::F32 => Kind::Float,
            Dtype::BF16 => Kind::BFloat16,
            Dtype::F16 => Kind::Half,
            other => return Err(self.error(format!("`{name}` is quantised to {other}"))),
        };
        Ok((kind, shape.iter().map(|&size| size as i64).collect()))
    }

    fn piece(&mut self, name: &str, offset: usize, total: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; PIECE_BYTES.min(total - offset)];
        let owner = self.owner(name)?;
        self.files[owner].read_bytes(name, offset, &mut bytes)?;
        Ok(bytes)
    }

    fn error(&self, problem: String) -> Error {
        Error::Checkpoint { path: self.name.clone(), problem }
    }
}
