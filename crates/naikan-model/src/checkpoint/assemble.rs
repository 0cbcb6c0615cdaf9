//! Builds the decoder that an architecture describes from named weights.

use naikan_io::warn;
use tch::{Device, Kind, Tensor};

use super::Weights;
use crate::config::NormKind;
use crate::decoder::{Attention, Block, Decoder, Linear, Mlp, Nf4, Norm, Projection, Weight};
use crate::tensors::wide;
use crate::{Architecture, Devices, Dtype, Result};

pub(crate) fn assemble(
    architecture: &Architecture,
    weights: Weights,
    devices: &Devices,
    dtype: Dtype,
    nf4: bool,
) -> Result<Decoder> {
    let _guard = tch::no_grad_guard();
    let (names, layers) = (&architecture.names, architecture.layers());
    let (vocabulary, width) = (architecture.vocabulary(), architecture.width());
    let embedding_at = |root: &str| format!("{root}{}.weight", names.embedding);
    let root = names.roots.iter().find(|root| weights.has(&embedding_at(root)));
    let root = root.unwrap_or(&names.roots[0]);
    let device = devices.of_layer(0, layers);
    let mut loader = Loader { architecture, weights, kind: dtype.kind(), device, root, nf4 };

    let embedding = loader.tensor(&embedding_at(root), &[vocabulary, width], loader.kind)?;
    let positions = (names.learned_positions)
        .map(|name| format!("{root}{name}.weight"))
        .map(|name| loader.tensor(&name, &[architecture.context(), width], loader.kind))
        .transpose()?;
    let blocks_at = format!("{root}{}.", names.blocks);
    let mut blocks = Vec::new();
    for layer in 0..layers {
        loader.device = devices.of_layer(layer, layers);
        blocks.push(loader.block(layer, &format!("{blocks_at}{layer}."))?);
    }
    loader.weights.check_all_used(&blocks_at)?;
    let final_norm = loader.norm(&format!("{root}{}", names.final_norm), width)?;

    let heads = ["lm_head.weight", "language_model.lm_head.weight"];
    let stored = heads.into_iter().find(|name| loader.weights.has(name));
    let tied = match stored {
        Some(head) if architecture.tied_head => loader.weights.same(head, &embedding_at(root))?,
        _ => architecture.tied_head,
    };
    if architecture.tied_head && !tied {
        warn(
            "the config ties the head to the embedding, but a different one is stored; using that",
        );
    }
    let head = if tied {
        embedding.shallow_clone()
    } else {
        loader.tensor(stored.unwrap_or(heads[0]), &[vocabulary, width], loader.kind)?
    };
    let (embedding_scale, logit_cap) = (architecture.embedding_scale, architecture.logit_cap);
    let module_root =
        if root.contains("language_model") { "model.language_model." } else { names.roots[0] };
    Ok(Decoder {
        embedding,
        embedding_scale,
        positions,
        blocks,
        final_norm,
        head,
        logit_cap,
        module_root,
    })
}

struct Loader<'a> {
    architecture: &'a Architecture,
    weights: Weights,
    kind: Kind,
    device: Device,
    root: &'a str,
    nf4: bool,
}

impl Loader<'_> {
    fn block(&mut self, layer: usize, at: &str) -> Result<Block> {
        let a = self.architecture;
        let (names, width, head_dim) = (&a.names, a.width(), a.head_dim());
        let (queries, keys) = (a.heads() * head_dim, a.kv_heads() * head_dim);
        let qkv: &[usize] =
            if names.qkv.len() == 1 { &[queries + 2 * keys] } else { &[queries, keys, keys] };
        let attention = Attention {
            qkv: self.linear(at, names.qkv, qkv, width, a.biases.qkv)?,
            out: self.linear(
                at,
                &[names.attention_out],
                &[width],
                queries,
                a.biases.attention_out,
            )?,
            head_norms: self.norm_pair(at, names.head_norms, head_dim)?,
            heads: a.heads() as i64,
            kv_heads: a.kv_heads() as i64,
            head_dim: head_dim as i64,
            score_cap: a.score_cap,
            spec: a.blocks[layer].clone(),
            layer,
        };
        let neurons = vec![a.mlp_width(); names.mlp_in.len()];
        let mlp = Mlp {
            input: self.linear(at, names.mlp_in, &neurons, width, a.biases.mlp)?,
            output: self.linear(at, &[names.mlp_out], &[width], a.mlp_width(), a.biases.mlp)?,
            gated: neurons.len() == 2,
            activation: a.activation,
        };
        Ok(Block {
            attention_norm: self.norm(&format!("{at}{}", names.attention_norm), width)?,
            attention,
            mlp_norm: self.norm(&format!("{at}{}", names.mlp_norm), width)?,
            mlp,
            post_norms: self.norm_pair(at, names.post_norms, width)?,
        })
    }

    /// Projections of one input are stacked, so that one product serves them all.
    fn linear(
        &mut self,
        at: &str,
        names: &[&str],
        outputs: &[usize],
        input: usize,
        has_bias: bool,
    ) -> Result<Linear> {
        let total = outputs.iter().sum();
        let weight = if self.architecture.names.transposed {
            self.tensor(&format!("{at}{}.weight", names[0]), &[input, total], self.kind)?.f_t_()?
        } else {
            self.stacked(at, names, "weight", outputs, &[total, input])?
        };
        let bias = has_bias.then(|| self.stacked(at, names, "bias", outputs, &[total]));
        let rows: Vec<_> = outputs.iter().map(|&rows| rows as i64).collect();
        let weight = match self.nf4 {
            true => Weight::Nf4(
                weight.f_split_with_sizes(&rows, 0)?.iter().map(Nf4::new).collect::<Result<_>>()?,
            ),
            false => Weight::Dense(weight),
        };
        let part = |(name, rows)| Projection {
            name: format!("{}{name}", &at[self.root.len()..]),
            shape: [rows, input as i64],
            update: None,
        };
        Ok(Linear {
            weight,
            bias: bias.transpose()?,
            parts: names.iter().zip(rows).map(part).collect(),
        })
    }

    fn stacked(
        &mut self,
        at: &str,
        names: &[&str],
        part: &str,
        rows: &[usize],
        shape: &[usize],
    ) -> Result<Tensor> {
        let whole = self.empty(shape, self.kind)?;
        let mut start = 0;
        for (name, &rows) in names.iter().zip(rows) {
            let mut target = whole.f_narrow(0, start, rows as i64)?;
            self.weights.fill(&format!("{at}{name}.{part}"), &mut target)?;
            start += rows as i64;
        }
        Ok(whole)
    }

    fn norm(&mut self, name: &str, width: usize) -> Result<Norm> {
        let (kind, eps) = (self.architecture.norm, self.architecture.norm_eps);
        let mut part = |part| self.tensor(&format!("{name}.{part}"), &[width], wide(self.kind));
        let weight = part("weight")?;
        let gain = if kind == NormKind::RmsAroundOne { weight.f_add_scalar(1.0)? } else { weight };
        let bias = (kind == NormKind::Layer).then(|| part("bias")).transpose()?;
        Ok(Norm { gain, bias, eps })
    }

    fn norm_pair(
        &mut self,
        at: &str,
        names: Option<[&str; 2]>,
        width: usize,
    ) -> Result<Option<[Norm; 2]>> {
        let mut norm = |name| self.norm(&format!("{at}{name}"), width);
        names.map(|[first, second]| Ok([norm(first)?, norm(second)?])).transpose()
    }

    fn tensor(&mut self, name: &str, shape: &[usize], kind: Kind) -> Result<Tensor> {
        let mut tensor = self.empty(shape, kind)?;
        self.weights.fill(name, &mut tensor)?;
        Ok(tensor)
    }

    fn empty(&self, shape: &[usize], kind: Kind) -> Result<Tensor> {
        let shape: Vec<i64> = shape.iter().map(|&size| size as i64).collect();
        Ok(Tensor::f_empty(shape, (kind, self.device))?)
    }
}
