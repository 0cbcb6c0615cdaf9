//! Where a model runs, and in what precision.

mod driver;
mod libtorch;
mod nvrtc;
mod room;

use std::fmt;
use std::str::FromStr;

pub use driver::{Card, Driver};
pub use libtorch::Libtorch;
#[cfg(target_os = "linux")]
pub(crate) use libtorch::main_library;
use naikan_io::warn;
pub(crate) use room::{Ceiling, HOST_BYTES, Room};
use tch::{Device, Kind, Tensor};

use crate::tensors::to_vec;
use crate::{Architecture, Error, Result};

/// The type of a model's weights and activations.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dtype {
    /// For checking derivatives.
    F64,
    /// The default on a CPU.
    F32,
    /// Half the memory of f32 and its range, with under three digits of precision.
    Bf16,
    /// Half the memory of f32; overflows in some models, such as Gemma 3.
    F16,
}

/// The devices that a model's layers are spread over, parsed from `auto`, `cpu`, `cuda`, `cuda:N`,
/// `mps`, or a list such as `cuda:0,cuda:1`.
///
/// `auto`, the default, is the first CUDA device if there is one and otherwise the CPU.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Devices(Vec<Device>);

/// The devices and precision to load a model with.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Placement {
    devices: Devices,
    dtype: Option<Dtype>,
    pub(crate) nf4: bool,
}

impl Placement {
    /// Sets the devices.
    pub fn with_devices(self, devices: Devices) -> Self {
        Self { devices, ..self }
    }

    /// Sets the precision. With none it is f32 on a CPU, and the checkpoint's own elsewhere.
    pub fn with_dtype(self, dtype: impl Into<Option<Dtype>>) -> Self {
        Self { dtype: dtype.into(), ..self }
    }

    /// Holds the blocks' projections in QLoRA's 4-bit NF4, and decodes each one when it is used,
    /// unless generation has [room](crate::Run::with_memory_budget) to keep it.
    /// That takes 28% of their memory in bf16, and changes what the model computes.
    pub fn with_nf4(self, nf4: bool) -> Self {
        Self { nf4, ..self }
    }

    /// What `auto` and the default precision come to on this machine, for this model. A device
    /// that is missing is an error.
    pub fn resolve(&self, architecture: &Architecture) -> Result<(Devices, Dtype)> {
        let devices = self.devices.resolve()?;
        if devices.0.len() > architecture.layers() {
            let problem = format!("the model has only {} layers", architecture.layers());
            return Err(Error::Device { device: devices.to_string(), problem });
        }
        let default = if devices.has_cpu() { Dtype::F32 } else { architecture.dtype };
        let dtype = self.dtype.unwrap_or(default);
        if dtype == Dtype::F64 && devices.0.contains(&Device::Mps) {
            return Err(Error::Device { device: "mps".into(), problem: "Metal has no f64".into() });
        }
        Ok((devices, dtype))
    }
}

impl Devices {
    /// The CPU alone.
    pub fn cpu() -> Self {
        Self(vec![Device::Cpu])
    }

    /// How many the layers are spread over. `auto` is one.
    pub fn count(&self) -> usize {
        self.0.len().max(1)
    }

    /// Whether its cards round the factors of a product in f32 to TF32, which keeps three digits.
    /// `None` without a CUDA device. It is measured, since several variables of the environment
    /// turn TF32 on; naikan never does.
    pub fn uses_tf32(&self) -> Result<Option<bool>> {
        let devices = self.resolve()?;
        devices.0.into_iter().find(|device| device.is_cuda()).map(rounds_to_tf32).transpose()
    }

    /// Devices that compute the same as these: every card is `cuda:0`, and a list of one kind of
    /// device is that one alone. Whoever stores what a model computed should make this part of the key.
    pub fn without_numbers(&self) -> Self {
        let first_of_its_kind =
            |&device: &Device| if device.is_cuda() { Device::Cuda(0) } else { device };
        let mut devices = Vec::from_iter(self.0.iter().map(first_of_its_kind));
        if devices.iter().all(|device| *device == devices[0]) {
            devices.truncate(1);
        }
        Self(devices)
    }

    /// The device of block `layer` of `layers`: each device takes an equal run of blocks.
    pub(crate) fn of_layer(&self, layer: usize, layers: usize) -> Device {
        self.0[layer * self.0.len() / layers]
    }

    pub(crate) fn has_cpu(&self) -> bool {
        self.0.contains(&Device::Cpu)
    }

    fn resolve(&self) -> Result<Self> {
        // Even for the CPU: libtorch looks for its CUDA backend once, and remembers a miss.
        let cuda = &Libtorch::get().cuda_devices();
        if self.0.is_empty() {
            if let (Err(problem), true) = (cuda, has_nvidia_driver()) {
                warn(format!("using the CPU although there is an NVIDIA driver: {problem}"));
            }
            return Ok(Self(vec![if cuda.is_ok() { Device::Cuda(0) } else { Device::Cpu }]));
        }
        for &device in &self.0 {
            let problem = match (device, cuda) {
                (Device::Cuda(_), Err(problem)) => problem.clone(),
                (Device::Cuda(index), Ok(count)) if index >= *count => {
                    format!("this machine has {count} CUDA devices, counted from 0")
                }
                (Device::Mps, _) if !tch::utils::has_mps() => "it needs a Mac with Metal".into(),
                _ => continue,
            };
            return Err(Error::Device { device: Self(vec![device]).to_string(), problem });
        }
        Ok(self.clone())
    }
}

fn has_nvidia_driver() -> bool {
    std::path::Path::new("/proc/driver/nvidia/version").exists()
}

/// Whether a product in f32 loses a bit that TF32 has no room for.
fn rounds_to_tf32(device: Device) -> Result<bool> {
    // cuBLAS uses its tensor cores only for matrices of some size.
    const SIZE: i64 = 512;
    let fine = 1.0 + 2_f64.powi(-16);
    let left = Tensor::f_full([SIZE, SIZE], fine, (Kind::Float, device))?;
    let product = left.f_mm(&Tensor::f_eye(SIZE, (Kind::Float, device))?)?;
    Ok(to_vec(&product.f_get(0)?)?[0] != fine)
}

/// Limits libtorch and the linear algebra to `threads` threads.
pub fn set_threads(threads: std::num::NonZeroU16) {
    tch::set_num_threads(threads.get().into());
    naikan_linalg::set_threads(threads);
}

impl FromStr for Devices {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let one = |name: &str| match name.trim() {
            "cpu" => Some(Device::Cpu),
            "mps" => Some(Device::Mps),
            "cuda" => Some(Device::Cuda(0)),
            name => name.strip_prefix("cuda:")?.parse().ok().map(Device::Cuda),
        };
        match text.to_lowercase().trim() {
            "auto" => Ok(Self::default()),
            list => list.split(',').map(one).collect::<Option<_>>().map(Self).ok_or(Error::Parse {
                text: text.into(),
                what: "a device",
                choices: "auto, cpu, cuda:N, mps, or a list such as cuda:0,cuda:1",
            }),
        }
    }
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |device: &Device| match device {
            Device::Cuda(index) => format!("cuda:{index}"),
            other => format!("{other:?}").to_lowercase(),
        };
        let names: Vec<String> = self.0.iter().map(name).collect();
        f.write_str(&if names.is_empty() { "auto".into() } else { names.join(",") })
    }
}

impl Dtype {
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::F64 => Kind::Double,
            Self::F32 => Kind::Float,
            Self::Bf16 => Kind::BFloat16,
            Self::F16 => Kind::Half,
        }
    }
}

impl FromStr for Dtype {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "f64" | "float64" => Ok(Self::F64),
            "f32" | "float32" => Ok(Self::F32),
            "bf16" | "bfloat16" => Ok(Self::Bf16),
            "f16" | "float16" => Ok(Self::F16),
            _ => Err(Error::Parse {
                text: text.into(),
                what: "a dtype",
                choices: "f32, bf16, f16 or f64",
            }),
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
