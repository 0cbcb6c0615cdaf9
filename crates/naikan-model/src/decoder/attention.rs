use tch::{Device, Kind, Tensor};

use super::batch::{Layout, visible};
use super::cache::Memory;
use super::norm::LinearNorm;
use super::rotation::Rotation;
use super::{Cache, Linear, Norm, soft_cap};
use crate::config::BlockSpec;
use crate::hooks::PassHooks;
use crate::product::product;
use crate::tensors::{indices, like, widened};
use crate::{Result, Site};

/// Causal attention in which a group of query heads shares each key-value head.
pub(crate) struct Attention {
    /// The query's rows, then the key's, then the value's.
    pub(crate) qkv: Linear,
    pub(crate) out: Linear,
    pub(crate) head_norms: Option<[Norm; 2]>,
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
        let rotation = self
            .spec
            .rope
            .map(|rope| layout.rotation(&rope, self.head_dim, x.kind()))
            .transpose()?;
        let q = hooks.visit(Site::Query(layer), self.prepare(0, &q, rotation)?)?;
        let k = hooks.visit(Site::Key(layer), self.prepare(1, &k, rotation)?)?;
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
        let all = self.qkv.forward(x)?.f_view([x.size()[0], -1, self.head_dim])?;
        let (heads, kv) = (self.heads, self.kv_heads);
        Ok([
            all.f_narrow(1, 0, heads)?,
            all.f_narrow(1, heads, kv)?,
            all.f_narrow(1, heads + kv, kv)?,
        ])
    }

    /// The head norm and then rope, for queries (`which` is 0) or keys (1).
    fn prepare(&self, which: usize, x: &Tensor, rotation: Option<&Rotation>) -> Result<Tensor> {
        let x = self
            .head_norms
            .as_ref()
            .map_or(Ok(x.shallow_clone()), |norms| norms[which].forward(x))?;
        rotation.map_or(Ok(x.shallow_clone()), |rotation| rotation.apply(&x))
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

    /// The derivative of [`prepare`](Self::prepare) as matrices, `[tokens, heads, head_dim, head_dim]`.
    fn prepare_matrices(
        &self,
        which: usize,
        x: &Tensor,
        rotation: Option<&Rotation>,
    ) -> Result<Tensor> {
        let (tokens, heads, n) = x.size3()?;
        let mut matrices = match rotation {
            Some(rotation) => rotation.matrices()?,
            None => Tensor::f_eye(n, (x.kind(), x.device()))?,
        };
        if let Some(norms) = &self.head_norms {
            matrices = matrices.f_matmul(&norms[which].linearise(x)?.matrices()?)?;
        }
        Ok(matrices.f_expand([tokens, heads, n, n], false)?)
    }

    /// The output for `x`, the last tokens of one row whose keys and values are `kept`, and the
    /// derivative there.
    ///
    /// With pattern `p` and `c`, the slope of the cap, a head's output moves by
    /// `Σ p_j dV_j + Σ u_j (q·dK_j + K_j·dq)`, where `u_j = scale · p_j c_j (V_j − out)`.
    pub(super) fn linearise(
        &self,
        x: &Tensor,
        kept: &[Tensor; 2],
    ) -> Result<(Tensor, LinearAttention<'_>)> {
        let (keys, values) = (widened(&kept[0])?, widened(&kept[1])?);
        let (tokens, length, n) = (x.size()[0], keys.size()[2], self.head_dim);
        let all = Tensor::f_arange(length, (Kind::Int64, x.device()))?;
        let positions = all.f_narrow(0, length - tokens, tokens)?;
        let rotation = self
            .spec
            .rope
            .map(|rope| Rotation::new(&rope, n, &positions, keys.kind()))
            .transpose()?;
        let [raw_q, raw_k, _] = self.project(x)?;
        let (raw_q, raw_k) = (widened(&raw_q)?, widened(&raw_k)?);
        let q = self.prepare(0, &raw_q, rotation.as_ref())?.f_transpose(0, 1)?.f_unsqueeze(0)?;

        let memory = Memory { shared: None, own: [keys.shallow_clone(), values.shallow_clone()] };
        let scores = self.scores(&q, &memory)?; // [1, heads, tokens, length]
        let hidden =
            visible(&positions.f_unsqueeze(1)?.f_sub(&all)?, self.spec.window)?.f_logical_not()?;
        let pattern = scores.f_masked_fill(&hidden, f64::NEG_INFINITY)?.f_softmax(-1, None)?;
        let mixed = self.per_group(&pattern, &values)?; // [1, heads, tokens, n]
        let output =
            self.out.forward(&like(&mixed.f_get(0)?.f_transpose(0, 1)?.f_flatten(1, 2)?, x)?)?;

        let mut weights = pattern.f_mul_scalar(self.spec.score_scale)?;
        if let Some(cap) = self.score_cap {
            weights = weights
                .f_mul(&scores.f_div_scalar(cap)?.f_square()?.f_neg()?.f_add_scalar(1.0)?)?;
        }
        // uᵀ, [heads, tokens, n, length]
        let u = (values.f_transpose(2, 3)?.f_view([self.kv_heads, 1, n, length])?)
            .f_sub(&mixed.f_view([self.kv_heads, -1, n, 1])?)?
            .f_contiguous()?
            .f_view([self.heads, tokens, n, length])?
            .f_mul_(&weights.f_view([self.heads, tokens, 1, length])?)?;
        // The whole dq term, prefix and all, is one small matrix for each head and token.
        let by_query = self
            .per_group(&u.f_view([1, self.heads, -1, length])?, &keys)?
            .f_view([self.heads, tokens, n, n])?
            .f_matmul(&self.prepare_matrices(0, &raw_q, rotation.as_ref())?.f_transpose(0, 1)?)?;
        let linear = LinearAttention {
            attention: self,
            queries: q.f_get(0)?,
            key_matrices: self.prepare_matrices(1, &raw_k, rotation.as_ref())?,
            pattern: pattern.f_get(0)?.f_narrow(2, length - tokens, tokens)?,
            by_score: u.f_narrow(3, length - tokens, tokens)?.f_contiguous()?,
            by_query,
        };
        Ok((output, linear))
    }
}

/// Attention's derivative at the tokens from the subject on. Earlier tokens have no tangent.
pub(super) struct LinearAttention<'a> {
    attention: &'a Attention,
    /// `[heads, tokens, head_dim]`.
    queries: Tensor,
    /// From a raw key's tangent to the prepared key's, `[tokens, kv_heads, head_dim, head_dim]`.
    key_matrices: Tensor,
    /// `[heads, tokens, tokens]`.
    pattern: Tensor,
    /// From the scores' tangents to the output's, `[heads, tokens, head_dim, tokens]`.
    by_score: Tensor,
    /// From the raw query's tangent to the output's, `[heads, tokens, head_dim, head_dim]`.
    by_query: Tensor,
}

impl LinearAttention<'_> {
    /// Pushes the first tokens' `tangents` through `norm` and attention, and gives `each` the
    /// output's tangent for every token in `wanted`, in turn.
    pub(super) fn push(
        &self,
        norm: &LinearNorm,
        tangents: &[Tensor],
        wanted: &[usize],
        mut each: impl FnMut(usize, Tensor) -> Result<()>,
    ) -> Result<()> {
        let &Attention { heads, kv_heads, head_dim: n, .. } = self.attention;
        let (qkv, out) = (self.attention.qkv.matrix()?, self.attention.out.matrix()?);
        let (live, outputs) = (tangents.len() as i64, wanted.len() as i64);
        let (directions, device) = (tangents[0].size()[1], tangents[0].device());
        let rows = indices(wanted.iter().copied(), device)?;
        let queries = self.queries.f_index_select(1, &rows)?.f_view([kv_heads, -1, n])?;
        let empty = |shape| Tensor::f_empty(shape, (queries.kind(), device));
        let d_values = empty([kv_heads, live, n, directions])?;
        let d_scores = empty([live, heads, outputs, directions])?;
        let mut d_queries = Vec::new();
        for (token, tangent) in (0..).zip(tangents) {
            // A token that gives no output needs no query.
            let skipped = if wanted.contains(&(token as usize)) { 0 } else { heads };
            let weight = qkv.f_narrow(0, skipped * n, (heads + 2 * kv_heads - skipped) * n)?;
            let d = norm.push(token, tangent)?.after(&weight)?.f_view([-1, n, directions])?;
            let part = |start, count| d.f_narrow(0, start - skipped, count);
            d_queries.push((skipped == 0).then(|| part(0, heads)).transpose()?);
            let _ = (queries.f_bmm(&self.key_matrices.f_get(token)?)?).f_bmm_out(
                &d_scores.f_get(token)?.f_view([kv_heads, -1, directions])?,
                &part(heads, kv_heads)?,
            )?;
            d_values.f_select(1, token)?.f_copy_(&part(heads + kv_heads, kv_heads)?)?;
        }
        let pattern = self.pattern.f_index_select(1, &rows)?.f_narrow(2, 0, live)?;
        let from_values = (pattern.f_reshape([kv_heads, -1, live])?)
            .f_bmm(&d_values.f_flatten(2, 3)?)?
            .f_view([heads, outputs, n, directions])?;
        for (row, &token) in (0..).zip(wanted) {
            let at = |table: &Tensor| table.f_select(1, token as i64);
            let mut mixed = from_values.f_select(1, row)?.f_baddbmm(
                &at(&self.by_score)?.f_narrow(2, 0, live)?,
                &d_scores.f_select(2, row)?.f_transpose(0, 1)?,
                1.0,
                1.0,
            )?;
            if let Some(d_query) = d_queries.get_mut(token).and_then(Option::take) {
                mixed = mixed.f_baddbmm_(&at(&self.by_query)?, &d_query)?;
            }
            each(token, product(&out, &mixed.f_flatten(0, 1)?)?)?;
        }
        Ok(())
    }
}
