//! Language models that you can look inside and change, on libtorch.
//!
//! A [`Model`] holds weights and nothing else. Hooks belong to a [`Run`]: they name a [`Site`] in
//! the model and positions ([`At`]) in the text, so padding, batching and the KV cache are never
//! the caller's problem.
//!
//! ```
//! use naikan_model::{At, Decode, Edit, Model, Placement, Site};
//!
//! # let name = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/llama");
//! // `name` is a hub id, such as "HuggingFaceTB/SmolLM2-135M-Instruct", or a folder.
//! let model = Model::load(name, &Placement::default())?;
//! let prompts = [
//!     model.prompt("{city} is part of", &[("city", "Osaka")])?,
//!     model.prompt("{city} is part of", &[("city", "Lima")])?,
//! ];
//!
//! let (site, city) = (Site::ResidPost(1), At::last_of("city"));
//! let captures = model.run(&prompts).capture(site, &city).forward()?;
//! let states = captures.get(site)?.matrix()?; // [prompts, width]
//!
//! let direction = states.row(1) - states.row(0);
//! let steered = model
//!     .run(&prompts[..1])
//!     .edit(site, &city, Edit::add(direction.as_mat(), 1.0))
//!     .generate(&Decode::greedy(4))?;
//! println!("{}", steered.replies[0].text());
//! # Ok::<(), naikan_model::Error>(())
//! ```
//!
//! A tensor cannot be shared between threads, so one thread owns a model; libtorch spreads each
//! operation over the cores.

mod assistant;
mod checkpoint;
mod config;
mod decoder;
mod device;
mod error;
mod hooks;
mod model;
mod product;
mod run;
mod tensors;
mod text;
mod tune;

pub use assistant::Assistant;
pub use checkpoint::Checkpoint;
pub use config::Architecture;
pub use device::{Devices, Dtype, Placement, set_threads};
pub use error::{Error, Result};
pub use hooks::{Activations, At, Captures, Edit, Place, Site, Vectors};
pub use model::Model;
pub use naikan_linalg::Sketch;
pub use run::{
    ApproximateJacobian, Decode, Derivative, Dump, Generation, Jacobian, JacobianPath, Reply, Run,
    Score, Stop,
};
pub use tch;
pub use text::{ChatOptions, Message, Prompt, PromptFile, Text, Tokenizer};
pub use tune::{Adapter, Decay, Example, Lora, Training};
