//! Attention's forward pass.

mod derivative;
mod preparation;

pub(crate) use preparation::Preparation;
use tch::{Device, Tensor};

use super::batch::Layout;
use super::cache::Memory;
use super::{Cache, Linear, soft_cap};
use crate::config::{BlockSpec, QkvOrder};
use crate::hooks::PassHooks;
use crate::tensors::{like, widened};
use crate::{Result, Site};

/// Causal attention in which a group of query heads shares each key-value head.
pub(crate) struct Attention {
    pub(crate) qkv: Linear,
    pub(crate) qkv_order: QkvOrder,
    pub(crate) out: Linear,
    pub(crate) query_preparation: Preparation,
    pub(crate) key_preparation: Preparation,
    pub(crate) heads: i64,
    pub(crate) kv_heads: i64,
    pub(crate) head_dim: i64,
    pub(crate) score_cap: Option<f64>,
    pub(crate) spec: BlockSpec,
    pub(crate) layer: usize,
}

impl Attention {
    pub(super) fn forward(
        &self,
        x: &Tensor,
        layout: &mut Layout,
        cache: &mut Cache<'_>,
        hooks: &mut PassHooks<'_>,
    ) -> Result<Tensor> {
        let layer = self.layer;
        let [q, k, v] = self.project(x)?;
        let rotation = match &self.spec.rope {
            Some(rope) => Some(layout.rotation(rope, x.kind())?),
            None => None,
        };
        let q = hooks.visit(Site::Query(layer), self.query_preparation.apply(&q, rotation)?)?;
        let k = hooks.visit(Site::Key(layer), self.key_preparation.apply(&k, rotation)?)?;
        let v = hooks.visit(Site::Value(layer), v)?;

        let q = layout.pad(&q)?; // [rows, heads, columns, head_dim]
        let memory = cache.extend(layer, [layout.pad(&k)?, layout.pad(&v)?])?;
        let mask = layout.mask(self.spec.window)?;
        let watched = hooks.watches(Site::Scores(layer)) || hooks.watches(Site::Pattern(layer));
        // The fused kernels need the prefix in every row. Few queries have fewer scores than that.
        let (rows, _, columns, _) = q.size4()?;
        let shares = memory.shared.is_some()
            && (rows > 1 || columns == 1)
            && columns * self.heads <= 2 * self.kv_heads * self.head_dim;
        let mixed = if watched || shares || self.score_cap.is_some() {
            let mut visit = |site, map: Tensor| match hooks.watches(site) {
                true => layout.pad(&hooks.visit_map(
                    site,
                    layout.pack(&map)?,
                    &layout.map_view(&mask)?,
                )?),
                false => Ok(map),
            };
            let scores = self
                .scores(&q, &memory)?
                .f_masked_fill(&mask.f_logical_not()?, f64::NEG_INFINITY)?;
            let pattern = visit(Site::Scores(layer), scores)?.f_softmax(-1, None)?;
            self.mix(&like(&visit(Site::Pattern(layer), pattern)?, &v)?, &memory)?
        } else {
            let [k, v] = memory.joined()?;
            self.fused(&q, &k, &v, &mask)?
        };
        let mixed = hooks.visit(Site::HeadOut(layer), layout.pack(&mixed)?)?;
        self.out.forward(&mixed.f_flatten(1, 2)?)
    }

    /// Attention by libtorch's fused kernels.
    fn fused(&self, q: &Tensor, k: &Tensor, v: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let attend = |q: &Tensor, k: &Tensor, v: &Tensor, grouped: bool| {
            Tensor::f_scaled_dot_product_attention(
                q,
                k,
                v,
                Some(mask),
                0.0,
                false,
                self.spec.score_scale,
                grouped,
            )
        };
        let (rows, _, columns, n) = q.size4()?;
        let group = self.heads / self.kv_heads;
        Ok(if columns == 1 {
            // A group's heads have one mask, so they can stand as its queries and read its keys once.
            attend(&q.f_reshape([rows, self.kv_heads, group, n])?, k, v, false)?.f_reshape_as(q)?
        } else if group == 1 || q.device() == Device::Cpu {
            attend(q, k, v, group > 1)?
        } else {
            // CUDA's memory-saving kernel takes a mask but not grouped heads.
            let repeat = |x: &Tensor| x.f_repeat_interleave_self_int(group, 1, None);
            attend(q, &repeat(k)?, &repeat(v)?, false)?
        })
    }

    /// Queries, keys and values, `[tokens, heads, head_dim]`.
    fn project(&self, x: &Tensor) -> Result<[Tensor; 3]> {
        let all = self.ordered_by_part(self.qkv.forward(x)?, 1)?;
        let all = all.f_view([x.size()[0], -1, self.head_dim])?;
        let (heads, kv) = (self.heads, self.kv_heads);
        Ok([
            all.f_narrow(1, 0, heads)?,
            all.f_narrow(1, heads, kv)?,
            all.f_narrow(1, heads + kv, kv)?,
        ])
    }

    /// Puts the outputs of `qkv`, which lie along `axis`, in the order [`QkvOrder::ByPart`].
    fn ordered_by_part(&self, outputs: Tensor, axis: i64) -> Result<Tensor> {
        if self.qkv_order == QkvOrder::ByPart {
            return Ok(outputs);
        }
        let by_head = outputs.f_unflatten(axis, [self.heads, 3, self.head_dim])?;
        Ok(by_head.f_transpose(axis, axis + 1)?.f_flatten(axis, axis + 2)?)
    }

    /// Scaled and capped, `[rows, heads, queries, keys]`, in at least f32.
    fn scores(&self, q: &Tensor, memory: &Memory) -> Result<Tensor> {
        // Widened before the product, as in the fused kernels: bf16 holds a score of 1,000 to ±2.
        let (q, parts) = (widened(q)?, memory.shared.iter().chain([&memory.own]));
        let parts = parts.map(|[keys, _]| self.per_group(&q, &widened(keys)?.f_transpose(2, 3)?));
        let mut products = Tensor::f_cat(&parts.collect::<Result<Vec<_>>>()?, 3)?;
        soft_cap(products.f_mul_scalar_(self.spec.score_scale)?, self.score_cap)
    }

    /// The values, weighted by `pattern`.
    fn mix(&self, pattern: &Tensor, memory: &Memory) -> Result<Tensor> {
        let Some([_, shared]) = &memory.shared else {
            return self.per_group(pattern, &memory.own[1]);
        };
        let parts = pattern.f_split_with_sizes([shared.size()[2], memory.own[1].size()[2]], 3)?;
        Ok(self.per_group(&parts[0], shared)?.f_add(&self.per_group(&parts[1], &memory.own[1])?)?)
    }

    /// `[rows, heads, m, k]` times `[rows, kv_heads, k, n]`, without repeating the shared side.
    /// That may also have one row for all.
    fn per_group(&self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        let (rows, heads, m, k) = left.size4()?;
        let left = left.f_reshape([rows, self.kv_heads, -1, k])?;
        let product = if right.size()[0] == rows {
            left.f_matmul(right)?
        } else {
            let stacked = left.f_transpose(0, 1)?.f_flatten(1, 2)?.f_bmm(&right.f_get(0)?)?;
            stacked.f_unflatten(1, [rows, -1])?.f_transpose(0, 1)?
        };
        Ok(product.f_reshape([rows, heads, m, -1])?)
    }
}
