//! LoRA adapters in PEFT's format.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use naikan_io::{Array, Bundle, Dtype, Format, TensorWriter, read_json, sha256, write_json};
use serde_json::{Value, json};

use super::targets::key_that_leaves_out;
use crate::Result;
use crate::checkpoint::TensorFile;

const FORMAT: Format = Format::new("adapter", 1);
pub(crate) const CONFIG: &str = "adapter_config.json";
/// The first is the one that is written.
pub(crate) const WEIGHTS: [&str; 2] = ["adapter_model.safetensors", "adapter_model.bin"];
const PREFIX: &str = "base_model.model.";
const SUFFIXES: [&str; 2] = [".lora_A.weight", ".lora_B.weight"];
/// Settings of PEFT's that change what an adapter computes, and are not implemented.
const UNSUPPORTED: [&str; 11] = [
    "use_dora",
    "use_qalora",
    "lora_bias",
    "modules_to_save",
    "rank_pattern",
    "alpha_pattern",
    "layer_replication",
    "trainable_token_indices",
    "target_parameters",
    "alora_invocation_tokens",
    "arrow_config",
];

/// Low-rank updates to some of a model's projections. It is plain data, on no device.
#[derive(Clone, PartialEq)]
pub struct Adapter {
    pub(super) rank: usize,
    pub(super) alpha: f64,
    /// Whether alpha is divided by the rank's root, and not by the rank.
    pub(super) stabilised: bool,
    /// Whether the model stores its matrices `[in, out]`, which PEFT wants to be told.
    pub(super) transposed: bool,
    /// By the module's path in transformers: `[rank, in]` and `[out, rank]`, row by row.
    pub(super) factors: BTreeMap<String, [Vec<f32>; 2]>,
}

impl std::fmt::Debug for Adapter {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            out,
            "Adapter(rank {}, alpha {}, {} projections)",
            self.rank,
            self.alpha,
            self.factors.len()
        )
    }
}

fn is_set(value: &Value) -> bool {
    ![json!(null), json!(false), json!([]), json!({})].contains(value)
}

impl Adapter {
    /// Reads a folder that PEFT or [`save`](Self::save) wrote. A variant such as DoRA, or an update
    /// to anything but a projection, is an error.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let weights = WEIGHTS.iter().find(|file| folder.join(file).exists());
        let weights = folder.join(weights.unwrap_or(&WEIGHTS[0]));
        Self::read(&folder.join(CONFIG), || Ok(weights))
    }

    /// Reads the config at `path`, and only if that is sound asks where the `weights` are.
    pub(crate) fn read(path: &Path, weights: impl FnOnce() -> Result<PathBuf>) -> Result<Self> {
        let config: Value = read_json(path)?;
        let refuse = |problem: String| Err(naikan_io::Error::content(path, problem).into());
        // PiSSA and its like also change the base model, and their adapters assume that.
        let start = config["init_lora_weights"]
            .as_str()
            .filter(|name| !["gaussian", "eva", "orthogonal"].contains(name));
        let odd = [
            ("peft_type", config["peft_type"] != "LORA"),
            ("init_lora_weights", start.is_some()),
            ("bias", config["bias"].as_str().is_some_and(|bias| bias != "none")),
        ];
        let unsupported = UNSUPPORTED.map(|name| (name, is_set(&config[name])));
        if let Some((name, _)) = odd.iter().chain(&unsupported).find(|setting| setting.1) {
            return refuse(format!("{name} is {}, and only plain LoRA is supported", config[name]));
        }
        let (Some(rank @ 1..), Some(alpha)) = (config["r"].as_u64(), config["lora_alpha"].as_f64())
        else {
            return refuse("it needs a positive r, and lora_alpha".into());
        };

        let mut file = TensorFile::open(weights()?)?;
        if let TensorFile::Safetensors(file) = &file
            && file.kind().is_some()
        {
            FORMAT.check_notes(file)?;
        }
        let mut factors = BTreeMap::<_, [Vec<f32>; 2]>::new();
        for name in file.names() {
            let part = |side: usize| {
                Some((name.strip_prefix(PREFIX)?.strip_suffix(SUFFIXES[side])?, side))
            };
            let array = file.array(&name)?;
            let problem = match part(0).or(part(1)) {
                None => "is not a projection's lora_A or lora_B",
                Some((_, side))
                    if array.shape().len() != 2 || array.shape()[side] as u64 != rank =>
                {
                    "does not have the config's rank"
                }
                Some(_) if !array.values().iter().all(|value| value.is_finite()) => {
                    "holds NaN or infinity"
                }
                Some((module, side)) => {
                    factors.entry(module.to_owned()).or_default()[side] =
                        array.values().iter().map(|&value| value as f32).collect();
                    continue;
                }
            };
            return Err(
                naikan_io::Error::content(file.path(), format!("`{name}` {problem}")).into()
            );
        }
        if factors.is_empty() {
            return Err(naikan_io::Error::content(file.path(), "it has no tensors").into());
        }
        for module in factors.keys() {
            if let Some(key) = key_that_leaves_out(&config, module) {
                return refuse(format!("{key} leaves out `{module}`, for which there are weights"));
            }
        }
        let (stabilised, transposed) =
            (config["use_rslora"] == true, config["fan_in_fan_out"] == true);
        Ok(Self { rank: rank as usize, alpha, stabilised, transposed, factors })
    }

    /// Writes a folder that `PeftModel.from_pretrained` loads.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let (mut shapes, mut values) = (Vec::new(), Vec::new());
        for (module, [down, up]) in &self.factors {
            let sizes =
                [vec![self.rank, down.len() / self.rank], vec![up.len() / self.rank, self.rank]];
            shapes.extend(
                SUFFIXES.map(|suffix| format!("{PREFIX}{module}{suffix}")).into_iter().zip(sizes),
            );
            values.extend([down, up]);
        }
        let mut notes = FORMAT.notes();
        notes.insert("format".into(), "pt".into());
        let mut file =
            TensorWriter::create(folder.as_ref().join(WEIGHTS[0]), Dtype::F32, &shapes, &notes)?;
        for ((name, _), values) in shapes.iter().zip(values) {
            file.append(name, values.iter().map(|&value| value.into()))?;
        }
        file.finish()?;
        // Whole paths, since a short name could also match another module, as in a vision tower.
        let targets: BTreeSet<_> = self.factors.keys().collect();
        let config = json!({
            "peft_type": "LORA", "task_type": "CAUSAL_LM", "r": self.rank, "lora_alpha": self.alpha, "lora_dropout": 0.0,
            "use_rslora": self.stabilised, "fan_in_fan_out": self.transposed, "bias": "none", "target_modules": targets,
        });
        Ok(write_json(folder.as_ref().join(CONFIG), &config)?)
    }

    /// As an entry for a run [`Store`](naikan_io::Store).
    pub fn to_bundle(&self) -> Result<Bundle> {
        let (mut bundle, modules) = (Bundle::default(), Vec::from_iter(self.factors.keys()));
        bundle.insert_note(
            "adapter",
            &(self.rank, self.alpha, self.stabilised, self.transposed, modules),
        )?;
        for (module, pair) in &self.factors {
            for (suffix, values) in SUFFIXES.iter().zip(pair) {
                let values = values.iter().map(|&value| value.into()).collect();
                bundle.insert(&format!("{module}{suffix}"), Array::vector(values));
            }
        }
        Ok(bundle)
    }

    /// The reverse of [`to_bundle`](Self::to_bundle).
    pub fn from_bundle(bundle: &Bundle) -> Result<Self> {
        let (rank, alpha, stabilised, transposed, modules): (NonZeroUsize, _, _, _, Vec<String>) =
            bundle.note("adapter")?;
        let mut factors = BTreeMap::new();
        for module in modules {
            let read = |side: usize| -> Result<Vec<f32>> {
                let array = bundle.array(&format!("{module}{}", SUFFIXES[side]), 1)?;
                Ok(array.values().iter().map(|&value| value as f32).collect())
            };
            let pair = [read(0)?, read(1)?];
            factors.insert(module, pair);
        }
        Ok(Self { rank: rank.get(), alpha, stabilised, transposed, factors })
    }

    /// A SHA-256 of everything that decides what it computes.
    pub fn digest(&self) -> String {
        let hash = |values: &Vec<f32>| {
            sha256(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
        };
        let parts: Vec<_> =
            self.factors.iter().map(|(module, pair)| (module, pair.each_ref().map(hash))).collect();
        sha256(json!([self.scale(), parts]).to_string())
    }

    pub(super) fn scale(&self) -> f64 {
        self.alpha / if self.stabilised { (self.rank as f64).sqrt() } else { self.rank as f64 }
    }
}
