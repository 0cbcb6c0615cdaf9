//! AdamW with PyTorch's defaults. tch's own optimiser cannot save its state.

use std::path::Path;

use naikan_io::{Dtype, Format, TensorReader, TensorWriter};
use tch::{Kind, Tensor};

use crate::Result;
use crate::tensors::to_vec;

const FORMAT: Format = Format::new("training checkpoint", 1);
const BETAS: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;

/// All that a run needs to go on.
pub(super) struct AdamW {
    /// Each parameter, and the running means of its gradient and of that's square.
    slots: Vec<[Tensor; 3]>,
    /// Of each step that has been taken.
    pub(super) losses: Vec<f64>,
}

impl AdamW {
    pub(super) fn new(parameters: &[&Tensor]) -> Result<Self> {
        let slot = |parameter: &&Tensor| {
            Ok([parameter.f_detach()?, parameter.f_zeros_like()?, parameter.f_zeros_like()?])
        };
        Ok(Self { slots: parameters.iter().map(slot).collect::<Result<_>>()?, losses: Vec::new() })
    }

    /// Changes the parameters in place, by `gradients` times `factor`.
    pub(super) fn step(
        &mut self,
        loss: f64,
        gradients: &[Tensor],
        factor: f64,
        rate: f64,
        decay: f64,
    ) -> Result<()> {
        self.losses.push(loss);
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powf(self.losses.len() as f64));
        for ([parameter, mean, square], gradient) in self.slots.iter_mut().zip(gradients) {
            let gradient = gradient.f_mul_scalar(factor)?;
            let _ = mean.f_lerp_(&gradient, 1.0 - BETAS[0])?;
            let _ = square.f_lerp_(&gradient.f_square()?, 1.0 - BETAS[1])?;
            let spread = square.f_sqrt()?.f_div_scalar_(second.sqrt())?.f_add_scalar_(EPSILON)?;
            let _ = parameter
                .f_mul_scalar_(1.0 - rate * decay)?
                .f_addcdiv_(&mean.f_mul_scalar(-rate / first)?, &spread)?;
        }
        Ok(())
    }

    /// `run` identifies everything that decides the training.
    pub(super) fn save(&self, path: &Path, run: &str) -> Result<()> {
        let tensors = || self.slots.iter().flatten().enumerate();
        let shapes: Vec<_> =
            tensors().map(|(at, tensor)| (at.to_string(), vec![tensor.numel()])).collect();
        let mut notes = FORMAT.notes();
        notes.extend([
            ("run".into(), run.into()),
            ("losses".into(), serde_json::json!(self.losses).to_string()),
        ]);
        let dtype = if self.slots[0][0].kind() == Kind::Double { Dtype::F64 } else { Dtype::F32 };
        let mut file = TensorWriter::create(path, dtype, &shapes, &notes)?;
        for (at, tensor) in tensors() {
            file.append(&at.to_string(), to_vec(tensor)?)?;
        }
        Ok(file.finish()?)
    }

    pub(super) fn restore(&mut self, path: &Path, run: &str) -> Result<()> {
        let mut file = TensorReader::open(path)?;
        let notes = file.notes();
        let note = |name: &str| notes.get(name).map(String::as_str);
        FORMAT.check(
            path,
            note("naikan.kind"),
            note("naikan.version").and_then(|version| version.parse().ok()),
        )?;
        if note("run") != Some(run) {
            let problem = "it is from a run with another model, start, data or settings; give another path, or delete it";
            return Err(naikan_io::Error::content(path, problem).into());
        }
        let losses = serde_json::from_str(note("losses").unwrap_or_default());
        self.losses = losses.map_err(|error| naikan_io::Error::content(path, error))?;
        for (at, tensor) in self.slots.iter_mut().flatten().enumerate() {
            tensor.f_copy_(
                &Tensor::f_from_slice(file.read(&at.to_string())?.values())?.f_view_as(tensor)?,
            )?;
        }
        Ok(())
    }
}
