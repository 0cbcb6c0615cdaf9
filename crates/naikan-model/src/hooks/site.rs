use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Architecture, Error, Result};

/// A place in the decoder. The number is the block's, from 0. Sites mean the same in every
/// family, and they sort in the order in which a pass reaches them.
///
/// In every block `ResidPre + AttnOut = ResidMid` and `ResidMid + MlpOut = ResidPost`. Each
/// variant gives its name as text, such as `resid_post.3`, and one token's shape there. A site that
/// a model lacks is an error, and [`Site::of`] lists those that it has.
///
/// ```
/// use naikan_model::{At, Model, Placement, Site};
///
/// let model = Model::load("HuggingFaceTB/SmolLM2-135M-Instruct", &Placement::default())?;
/// let sites = [Site::ResidPre(4), Site::AttnOut(4), "resid_mid.4".parse()?];
/// let prompts = [model.prompt("Osaka is in", &[])?];
/// let captures = model.run(&prompts).capture_each(sites, At::Last).forward()?;
///
/// let state = |site| captures.get(site)?.matrix();
/// let sum = state(sites[0])? + state(sites[1])?;
/// assert!((sum - state(Site::ResidMid(4))?).norm_max() < 1e-4);
/// assert_eq!(Site::Query(4).shape(model.architecture(), 1), [9, 64]);
/// # Ok::<(), naikan_model::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Site {
    /// `embed`, `[width]`: the token's embedding, after Gemma's scaling and before GPT-2's positions.
    Embed,
    /// `resid_pre`, `[width]`: the block's input.
    ResidPre(usize),
    /// `q`, `[heads, head_dim]`: the query, after any head norm and rope.
    Query(usize),
    /// `k`, `[kv_heads, head_dim]`: the key, after any head norm and rope.
    Key(usize),
    /// `v`, `[kv_heads, head_dim]`: the value.
    Value(usize),
    /// `scores`, `[heads, keys]`: what the softmax takes. Column `j` is the key at position `j`,
    /// and −∞ if the query cannot see it.
    Scores(usize),
    /// `pattern`, `[heads, keys]`: what the softmax gives.
    Pattern(usize),
    /// `head_out`, `[heads, head_dim]`: each head's mix of values, before the output projection.
    HeadOut(usize),
    /// `attn_out`, `[width]`: what attention adds to the residual stream, after any post-norm.
    AttnOut(usize),
    /// `resid_mid`, `[width]`: the residual stream between attention and the MLP. A parallel block,
    /// such as Pythia's, has none.
    ResidMid(usize),
    /// `mlp_act`, `[mlp_width]`: the neurons, after the activation and any gate. A mixture of
    /// experts has none.
    MlpAct(usize),
    /// `mlp_out`, `[width]`: what the MLP adds to the residual stream, after any post-norm.
    MlpOut(usize),
    /// `resid_post`, `[width]`: the block's output, which is "layer `l`". Unlike the last of
    /// transformers' `hidden_states`, the last block's is not normalised.
    ResidPost(usize),
    /// `final_norm`, `[width]`: what the head reads.
    FinalNorm,
    /// `logits`, `[vocabulary]`, after any cap.
    Logits,
    /// `router`, `[experts]`: the weight of each expert's output in a mixture of experts, which is 0
    /// for those that were not chosen. It comes after `resid_mid`.
    Router(usize),
}

type InBlock = (&'static str, fn(usize) -> Site);

/// In the order of a pass.
const IN_BLOCK: [InBlock; 13] = [
    ("resid_pre", Site::ResidPre),
    ("q", Site::Query),
    ("k", Site::Key),
    ("v", Site::Value),
    ("scores", Site::Scores),
    ("pattern", Site::Pattern),
    ("head_out", Site::HeadOut),
    ("attn_out", Site::AttnOut),
    ("resid_mid", Site::ResidMid),
    ("router", Site::Router),
    ("mlp_act", Site::MlpAct),
    ("mlp_out", Site::MlpOut),
    ("resid_post", Site::ResidPost),
];

impl Site {
    /// Every site of a model with this many layers, in order, if each block has attention and then
    /// one MLP. [`of`](Self::of) serves every model.
    pub fn all(layers: usize) -> impl Iterator<Item = Self> {
        Self::in_any_family(layers).filter(|site| !matches!(site, Self::Router(_)))
    }

    /// Every site that a model has, in order.
    pub fn of(architecture: &Architecture) -> impl Iterator<Item = Self> {
        Self::in_any_family(architecture.layers()).filter(|site| site.check(architecture).is_ok())
    }

    fn in_any_family(layers: usize) -> impl Iterator<Item = Self> {
        let blocks = (0..layers).flat_map(|layer| IN_BLOCK.map(|(_, site)| site(layer)));
        [Self::Embed].into_iter().chain(blocks).chain([Self::FinalNorm, Self::Logits])
    }

    /// The site that `text` names, or with a name alone, such as `resid_post`, that site in every
    /// block of a model with this many layers.
    pub fn named(text: &str, layers: usize) -> Result<Vec<Self>> {
        match IN_BLOCK.iter().find(|(name, _)| *name == text.trim()) {
            Some((_, site)) => Ok((0..layers).map(site).collect()),
            None => Ok(vec![text.parse()?]),
        }
    }

    /// The block that it is in, if any.
    pub fn layer(self) -> Option<usize> {
        use Site::*;
        match self {
            Embed | FinalNorm | Logits => None,
            ResidPre(l) | Query(l) | Key(l) | Value(l) | Scores(l) | Pattern(l) | HeadOut(l)
            | AttnOut(l) | ResidMid(l) | Router(l) | MlpAct(l) | MlpOut(l) | ResidPost(l) => {
                Some(l)
            }
        }
    }

    /// One token's shape here, when the last query asked for has `keys` keys, its own included.
    pub fn shape(self, architecture: &Architecture, keys: usize) -> Vec<usize> {
        let a = architecture;
        match self {
            Self::Query(_) | Self::HeadOut(_) => vec![a.heads(), a.head_dim()],
            Self::Key(_) | Self::Value(_) => vec![a.kv_heads(), a.head_dim()],
            Self::Scores(_) | Self::Pattern(_) => vec![a.heads(), keys],
            Self::MlpAct(_) => vec![a.mlp_width()],
            Self::Router(_) => vec![a.experts()],
            Self::Logits => vec![a.vocabulary()],
            _ => vec![a.width()],
        }
    }

    /// An error if the model has no such layer, or that block no such site.
    pub fn check(self, architecture: &Architecture) -> Result<()> {
        let Some(layer) = self.layer() else { return Ok(()) };
        let Some(block) = architecture.blocks.get(layer) else {
            return Err(Error::Layer { site: self, layer, layers: architecture.layers() });
        };
        let reason = match self {
            Self::ResidMid(_) if architecture.is_parallel => {
                "its attention and its MLP run side by side, and both read resid_pre"
            }
            Self::MlpAct(_) if block.mixture.is_some() => {
                "that block is a mixture of experts, which has router and mlp_out"
            }
            Self::Router(_) if block.mixture.is_none() => "that block is no mixture of experts",
            _ => return Ok(()),
        };
        Err(Error::NoSite { site: self, family: architecture.family().into(), reason })
    }

    /// Whether a change to a token here is felt by the same token at `other`.
    pub(crate) fn feeds(self, other: Self, architecture: &Architecture) -> bool {
        let is_beside = |layer: usize| {
            (Self::Query(layer)..=Self::AttnOut(layer)).contains(&self)
                && matches!(other, Self::MlpAct(l) | Self::MlpOut(l) if l == layer)
        };
        self <= other && !(architecture.is_parallel && self.layer().is_some_and(is_beside))
    }

    /// For the two attention maps, the value at a key that the query cannot see.
    pub(crate) fn hidden(self) -> Option<f64> {
        match self {
            Self::Scores(_) => Some(f64::NEG_INFINITY),
            Self::Pattern(_) => Some(0.0),
            _ => None,
        }
    }

    /// Whether the two differ at most in their block.
    pub(crate) fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    /// The first site at which a change to one token here can affect later tokens.
    pub(crate) fn seen_by_later_tokens(self, layers: usize) -> Option<Self> {
        match self {
            Self::Embed => Some(Self::Scores(0)),
            Self::ResidPre(layer) | Self::Key(layer) => Some(Self::Scores(layer)),
            Self::Value(layer) => Some(Self::HeadOut(layer)),
            _ => {
                self.layer().map(|layer| layer + 1).filter(|&next| next < layers).map(Self::Scores)
            }
        }
    }

    /// Its index in `IN_BLOCK`.
    fn step(self, layer: usize) -> usize {
        IN_BLOCK.iter().take_while(|(_, site)| site(layer) != self).count()
    }

    fn order(self) -> (u8, usize, usize) {
        match (self, self.layer()) {
            (_, Some(layer)) => (1, layer, self.step(layer)),
            (Self::Embed, _) => (0, 0, 0),
            (Self::FinalNorm, _) => (2, 0, 0),
            _ => (3, 0, 0),
        }
    }
}

impl Ord for Site {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order().cmp(&other.order())
    }
}

impl PartialOrd for Site {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.layer()) {
            (_, Some(layer)) => write!(f, "{}.{layer}", IN_BLOCK[self.step(layer)].0),
            (Self::Embed, _) => f.write_str("embed"),
            (Self::FinalNorm, _) => f.write_str("final_norm"),
            _ => f.write_str("logits"),
        }
    }
}

impl FromStr for Site {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let site = match text.trim().split_once('.') {
            None => Self::all(0).find(|site| site.to_string() == text.trim()),
            Some((name, layer)) => (IN_BLOCK.iter().find(|known| known.0 == name))
                .and_then(|(_, site)| layer.parse().ok().map(site)),
        };
        site.ok_or(Error::Parse {
            text: text.into(),
            what: "a site",
            choices: "embed, final_norm, logits, or NAME.LAYER with NAME one of resid_pre, q, k, v, \
                      scores, pattern, head_out, attn_out, resid_mid, router, mlp_act, mlp_out, \
                      resid_post",
        })
    }
}

/// As its text.
impl Serialize for Site {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Site {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
