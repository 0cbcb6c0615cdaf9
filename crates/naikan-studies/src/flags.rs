use std::num::NonZeroU16;

use naikan_model::{Devices, Dtype, Model, Placement};

/// The model that commands use unless told otherwise.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

/// The flags of every command that runs a model.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct ModelFlags {
    /// A folder, or a hub id with an optional @revision [default: SmolLM2-135M-Instruct]
    #[arg(long, value_name = "ID_OR_DIR")]
    pub model: Option<String>,
    /// auto, cpu, cuda:N, mps, or a list to spread the layers over, such as cuda:0,cuda:1
    #[arg(long, default_value = "auto")]
    pub device: Devices,
    /// f32, bf16, f16 or f64 [default: f32 on a CPU, else the checkpoint's]
    #[arg(long)]
    pub dtype: Option<Dtype>,
    /// CPU threads [default: all cores]
    #[arg(long)]
    pub threads: Option<NonZeroU16>,
}

impl ModelFlags {
    /// The model's name.
    pub fn name(&self) -> &str {
        self.model.as_deref().unwrap_or(DEFAULT_MODEL)
    }

    /// The devices and precision.
    pub fn placement(&self) -> Placement {
        Placement::default().with_devices(self.device.clone()).with_dtype(self.dtype)
    }

    /// Applies `--threads` to this process.
    pub fn limit_threads(&self) {
        self.threads.into_iter().for_each(naikan_model::set_threads);
    }

    /// Applies `--threads` and loads the model.
    pub fn load(&self) -> naikan_model::Result<Model> {
        self.limit_threads();
        Model::load(self.name(), &self.placement())
    }
}
