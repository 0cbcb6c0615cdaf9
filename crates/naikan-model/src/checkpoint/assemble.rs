//! Builds the decoder that an architecture describes from named weights.

use naikan_io::warn;
use tch::{Device, Kind, Tensor};

use super::Weights;
use crate::config::{Mixture, MixtureNames, MlpNames, NormKind, NormNames, NormScope};
use crate::decoder::{
    Attention, Block, Decoder, Experts, FeedForward, Linear, Mlp, Nf4, Norm, Norms, Preparation,
    Projection, Weight,
};
use crate::product::Stack;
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
    let names = &architecture.names;
    let layers = architecture.layers();
    let width = architecture.width();
    let is_root = |root: &&&str| {
        let parts = [names.embedding, names.final_norm];
        parts.iter().any(|part| weights.has(&format!("{root}{part}.weight")))
    };
    let root = names.roots.iter().find(is_root).unwrap_or(&names.roots[0]);
    let device = devices.of_layer(0, layers);
    let mut loader = Loader { architecture, weights, kind: dtype.kind(), device, root, nf4 };

    let embedding = loader.word_table(&loader.embedding_name())?;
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
    let head = loader.head(&embedding)?.map(|head| Stack::new(vec![head], loader.kind));

    let module_root =
        if root.contains("language_model") { "model.language_model." } else { names.roots[0] };
    Ok(Decoder {
        kind: loader.kind,
        embedding,
        embedding_scale: architecture.embedding_scale,
        positions,
        blocks,
        final_norm,
        head,
        logit_cap: architecture.logit_cap,
        module_root,
        mappings: loader.weights.into_mappings(),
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
    /// Of two tied tensors a checkpoint may keep either.
    fn embedding_name(&self) -> String {
        let own = format!("{}{}.weight", self.root, self.architecture.names.embedding);
        match self.stored_head() {
            Some(head) if self.architecture.tied_head && !self.weights.has(&own) => head,
            _ => own,
        }
    }

    fn stored_head(&self) -> Option<String> {
        let names = self.architecture.names.heads.iter().map(|head| format!("{head}.weight"));
        names.into_iter().find(|name| self.weights.is_random() || self.weights.has(name))
    }

    fn word_table(&mut self, name: &str) -> Result<Tensor> {
        self.frozen(name, &[self.architecture.vocabulary(), self.architecture.width()])
    }

    fn head(&mut self, embedding: &Tensor) -> Result<Option<Tensor>> {
        let stored = self.stored_head();
        if self.architecture.tied_head {
            let differs = match &stored {
                Some(head) if self.weights.has(head) => {
                    !self.weights.same(head, &self.embedding_name())?
                }
                _ => false,
            };
            if !differs {
                return Ok(Some(embedding.shallow_clone()));
            }
            warn(
                "the config ties the head to the embedding, but a different one is stored; using that",
            );
        }
        stored.map(|name| self.word_table(&name)).transpose()
    }

    fn block(&mut self, layer: usize, at: &str) -> Result<Block> {
        let a = self.architecture;
        let attention = self.attention(layer, at)?;
        let feed_forward = match a.blocks[layer].mixture {
            Some(mixture) => FeedForward::Mixture(self.experts(at, mixture)?),
            None => FeedForward::Dense(self.mlp(at, a.names.mlp, a.mlp_width())?),
        };
        Ok(Block {
            attention_norms: self.norms(at, a.names.attention_norms)?,
            attention,
            mlp_norms: self.norms(at, a.names.mlp_norms)?,
            feed_forward,
            is_parallel: a.is_parallel,
            device: self.device,
        })
    }

    fn attention(&mut self, layer: usize, at: &str) -> Result<Attention> {
        let a = self.architecture;
        let names = &a.names;
        let queries = a.heads() * a.head_dim();
        let keys = a.kv_heads() * a.head_dim();
        let rows: &[usize] =
            if names.qkv.len() == 1 { &[queries + 2 * keys] } else { &[queries, keys, keys] };
        let out_bias = a.biases.attention_out;
        Ok(Attention {
            qkv: self.linear(at, names.qkv, rows, a.width(), a.biases.qkv)?,
            qkv_order: names.qkv_order,
            out: self.linear(at, &[names.attention_out], &[a.width()], queries, out_bias)?,
            query_preparation: self.preparation(&format!("{at}self_attn.q_norm"), queries)?,
            key_preparation: self.preparation(&format!("{at}self_attn.k_norm"), keys)?,
            heads: a.heads() as i64,
            kv_heads: a.kv_heads() as i64,
            head_dim: a.head_dim() as i64,
            score_cap: a.score_cap,
            spec: a.blocks[layer].clone(),
            layer,
        })
    }

    fn preparation(&mut self, norm: &str, width_of_all_heads: usize) -> Result<Preparation> {
        Ok(match self.architecture.names.qk_norm_scope {
            None => Preparation::NoNorm,
            Some(NormScope::EachHead) => {
                Preparation::NormOfEachHead(self.norm(norm, self.architecture.head_dim())?)
            }
            Some(NormScope::AllHeads) => {
                Preparation::NormOfAllHeads(self.norm(norm, width_of_all_heads)?)
            }
        })
    }

    fn mlp(&mut self, at: &str, names: MlpNames, neurons: usize) -> Result<Mlp> {
        let a = self.architecture;
        let all_rows = if names.is_gated { 2 * neurons } else { neurons };
        let rows = vec![all_rows / names.input.len(); names.input.len()];
        Ok(Mlp {
            input: self.linear(at, names.input, &rows, a.width(), a.biases.mlp)?,
            output: self.linear(at, &[names.output], &[a.width()], neurons, a.biases.mlp)?,
            gated: names.is_gated,
            activation: a.activation,
        })
    }

    fn experts(&mut self, at: &str, spec: Mixture) -> Result<Experts> {
        let router_name = |names: &MixtureNames| format!("{at}{}.weight", names.router);
        let names = match self.weights.has(&router_name(&MixtureNames::MIXTRAL)) {
            true => MixtureNames::MIXTRAL,
            false => MixtureNames::COMMON,
        };
        let shape = [spec.experts, self.architecture.width()];
        let router = Stack::new(vec![self.frozen(&router_name(&names), &shape)?], self.kind);
        let experts_at = format!("{at}{}.", names.experts);
        let experts = if self.weights.has(&format!("{experts_at}gate_up_proj")) {
            self.fused_experts(&experts_at, spec)?
        } else {
            let expert = |number| {
                self.mlp(&format!("{experts_at}{number}."), names.expert, spec.expert_width)
            };
            (0..spec.experts).map(expert).collect::<Result<_>>()?
        };
        Ok(Experts { router, experts, spec })
    }

    /// Experts that are stored as two tensors for them all.
    fn fused_experts(&mut self, at: &str, spec: Mixture) -> Result<Vec<Mlp>> {
        let width = self.architecture.width();
        let input_shape = [spec.experts, 2 * spec.expert_width, width];
        let inputs = self.projections(&format!("{at}gate_up_proj"), &input_shape)?;
        let output_shape = [spec.experts, width, spec.expert_width];
        let outputs = self.projections(&format!("{at}down_proj"), &output_shape)?;
        let linear = |matrix: Tensor| -> Result<Linear> {
            let rows = [matrix.size()[0]];
            Ok(Linear { weight: self.weight(vec![matrix], &rows)?, bias: None, parts: Vec::new() })
        };
        let expert = |number: i64| {
            Ok(Mlp {
                input: linear(inputs.f_get(number)?)?,
                output: linear(outputs.f_get(number)?)?,
                gated: true,
                activation: self.architecture.activation,
            })
        };
        (0..spec.experts as i64).map(expert).collect()
    }

    /// The rows of `parts` as the model holds them. `rows` says how many each projection has.
    fn weight(&self, parts: Vec<Tensor>, rows: &[i64]) -> Result<Weight> {
        let stack = Stack::new(parts, self.kind);
        if !self.nf4 {
            return Ok(Weight::Dense(stack));
        }
        let projections = stack.joined()?.f_split_with_sizes(rows, 0)?;
        Ok(Weight::Nf4(projections.iter().map(Nf4::new).collect::<Result<_>>()?))
    }

    /// The matrix `[out, in]` of each projection, or one for them all if they must be copied anyway.
    fn matrices(
        &mut self,
        at: &str,
        names: &[&str],
        outputs: &[usize],
        input: usize,
    ) -> Result<Vec<Tensor>> {
        let total = outputs.iter().sum();
        let weight_of = |name: &str| format!("{at}{name}.weight");
        if self.architecture.names.transposed {
            let stored = self.projections(&weight_of(names[0]), &[input, total])?;
            return Ok(vec![stored.f_tr()?.f_contiguous()?]);
        } else if self.nf4 || !self.keeps_stored_type() {
            return Ok(vec![self.stacked(at, names, "weight", outputs, &[total, input])?]);
        }
        let part = |(name, &rows): (&&str, _)| self.frozen(&weight_of(name), &[rows, input]);
        names.iter().zip(outputs).map(part).collect()
    }

    /// The projections of one input, as one product.
    fn linear(
        &mut self,
        at: &str,
        names: &[&str],
        outputs: &[usize],
        input: usize,
        has_bias: bool,
    ) -> Result<Linear> {
        let total = outputs.iter().sum();
        let weight = self.matrices(at, names, outputs, input)?;
        let bias = has_bias.then(|| self.stacked(at, names, "bias", outputs, &[total]));
        let rows: Vec<_> = outputs.iter().map(|&rows| rows as i64).collect();
        let weight = self.weight(weight, &rows)?;
        let part = |(name, rows)| Projection {
            name: format!("{}{name}", &at[self.root.len()..]),
            shape: [rows, input as i64],
            built_in: None,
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

    fn norms(&mut self, at: &str, names: NormNames) -> Result<Norms> {
        let width = self.architecture.width();
        let mut norm = |name| self.norm(&format!("{at}{name}"), width);
        let before = names.before.map(&mut norm).transpose()?;
        let after = names.after.map(&mut norm).transpose()?;
        Ok(Norms { before, after })
    }

    /// Whether matrices stay in the type in which they are stored, to be widened as they are used.
    fn keeps_stored_type(&self) -> bool {
        self.device == Device::Cpu && self.kind == Kind::Float
    }

    /// A matrix that is only ever multiplied or looked up in.
    #[allow(unsafe_code, reason = "the tensor may lie in a mapping")]
    fn frozen(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        if !self.keeps_stored_type() {
            return self.tensor(name, shape, self.kind);
        }
        let shape = Vec::from_iter(shape.iter().map(|&size| size as i64));
        // SAFETY: it goes to a decoder, which also gets the mappings. That never writes to a frozen
        // matrix, and gives out only what it has computed from one.
        unsafe { self.weights.as_stored(name, &shape) }
    }

    /// The matrices of projections. Those that will be quantised are not mapped, since their pages
    /// would stay in memory.
    fn projections(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        if self.nf4 { self.tensor(name, shape, self.kind) } else { self.frozen(name, shape) }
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
