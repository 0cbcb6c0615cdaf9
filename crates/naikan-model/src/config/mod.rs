//! `config.json`, resolved once into the plain description that the one decoder reads.

mod families;
mod fields;
mod names;
mod rope;

pub(crate) use names::Names;
pub(crate) use rope::Rope;

use crate::{Dtype, Error, Result};

/// A decoder's sizes and arithmetic, whatever family it is of.
#[derive(Debug, Clone, PartialEq)]
pub struct Architecture {
    family: &'static str,
    vocabulary: usize,
    width: usize,
    mlp_width: usize,
    heads: usize,
    kv_heads: usize,
    head_dim: usize,
    context: usize,
    pub(crate) blocks: Vec<BlockSpec>,
    pub(crate) norm: NormKind,
    pub(crate) norm_eps: f64,
    pub(crate) activation: Activation,
    pub(crate) biases: Biases,
    pub(crate) embedding_scale: Option<f64>,
    pub(crate) score_cap: Option<f64>,
    pub(crate) logit_cap: Option<f64>,
    pub(crate) tied_head: bool,
    /// Also says which parts exist: a part with no name is absent.
    pub(crate) names: Names,
    /// What the checkpoint was saved in.
    pub(crate) dtype: Dtype,
}

/// What may differ from one block to the next.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct BlockSpec {
    pub(crate) rope: Option<Rope>,
    /// How many keys a query sees, its own included.
    pub(crate) window: Option<usize>,
    pub(crate) score_scale: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum NormKind {
    Rms,
    /// The stored weight is the gain less one.
    RmsAroundOne,
    Layer,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Activation {
    Silu,
    Gelu,
    GeluTanh,
    Relu,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Biases {
    pub(crate) qkv: bool,
    pub(crate) attention_out: bool,
    pub(crate) mlp: bool,
}

impl Architecture {
    /// Resolves the text of a `config.json` as transformers 4 or 5 writes it. A family, rope type
    /// or setting whose arithmetic is not implemented is an error that names it.
    pub fn from_json(config: &str) -> Result<Self> {
        Self::from_value(&serde_json::from_str(config).map_err(|e| Error::Config(e.to_string()))?)
    }

    pub(crate) fn from_value(config: &serde_json::Value) -> Result<Self> {
        let resolved = families::resolve(fields::Fields::new(config)?)?;
        let Self { heads, kv_heads, head_dim, .. } = resolved;
        if heads % kv_heads != 0 {
            let problem = format!("{heads} heads cannot share {kv_heads} key-value heads equally");
            return Err(Error::Config(problem));
        }
        if head_dim == 0 || (head_dim % 2 == 1 && resolved.blocks[0].rope.is_some()) {
            return Err(Error::Config(format!("a head cannot have {head_dim} dimensions")));
        }
        Ok(resolved)
    }

    /// The config's `model_type`, such as `llama`.
    pub fn family(&self) -> &str {
        self.family
    }

    /// The number of blocks.
    pub fn layers(&self) -> usize {
        self.blocks.len()
    }

    /// The width of the residual stream.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of neurons in each MLP.
    pub fn mlp_width(&self) -> usize {
        self.mlp_width
    }

    /// The number of query heads.
    pub fn heads(&self) -> usize {
        self.heads
    }

    /// The number of key and value heads.
    pub fn kv_heads(&self) -> usize {
        self.kv_heads
    }

    /// The width of one head.
    pub fn head_dim(&self) -> usize {
        self.head_dim
    }

    /// The number of logits.
    pub fn vocabulary(&self) -> usize {
        self.vocabulary
    }

    /// The most tokens that a prompt and its reply may hold.
    pub fn context(&self) -> usize {
        self.context
    }
}
