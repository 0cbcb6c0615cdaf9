//! Attention's derivative, for the tuned Jacobian.

use tch::{Kind, Tensor};

use super::Attention;
use super::preparation::LinearPreparation;
use crate::Result;
use crate::decoder::Context;
use crate::decoder::batch::visible;
use crate::decoder::cache::Memory;
use crate::decoder::norm::LinearNorms;
use crate::decoder::rotation::{Positions, Rotation};
use crate::product::product;
use crate::tensors::{indices, like, widened};

impl Attention {
    /// The output for `x`, the last tokens of `context`, and the derivative there.
    ///
    /// With pattern `p` and `c`, the slope of the cap, a head's output moves by
    /// `Σ p_j dV_j + Σ u_j (q·dK_j + K_j·dq)`, where `u_j = scale · p_j c_j (V_j − out)`.
    pub(in crate::decoder) fn linearise(
        &self,
        x: &Tensor,
        context: &Context,
    ) -> Result<(Tensor, LinearAttention<'_>)> {
        let keys = widened(&context.keys)?;
        let values = widened(&context.values)?;
        let (tokens, length, n) = (x.size()[0], keys.size()[2], self.head_dim);
        let all = Tensor::f_arange(length, (Kind::Int64, x.device()))?;
        let positions = Positions {
            numbers: all.f_narrow(0, length - tokens, tokens)?,
            in_long_sequence: Tensor::from(context.is_long).f_to_device(x.device())?,
        };
        let rotation = match &self.spec.rope {
            Some(rope) => Some(&Rotation::new(rope, &positions, keys.kind())?),
            None => None,
        };
        let [raw_q, raw_k, _] = self.project(x)?;
        let raw_q = widened(&raw_q)?;
        let raw_k = widened(&raw_k)?;
        let q =
            self.query_preparation.apply(&raw_q, rotation)?.f_transpose(0, 1)?.f_unsqueeze(0)?;
        let query_preparation = self.query_preparation.linearise(&raw_q, rotation)?;
        let key_preparation = self.key_preparation.linearise(&raw_k, rotation)?;

        let memory = Memory { shared: None, own: [keys.shallow_clone(), values.shallow_clone()] };
        let scores = self.scores(&q, &memory)?; // [1, heads, tokens, length]
        let distances = positions.numbers.f_unsqueeze(1)?.f_sub(&all)?;
        let hidden = visible(&distances, self.spec.window)?.f_logical_not()?;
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
            .f_matmul(&query_preparation.within_heads.f_transpose(0, 1)?)?;
        let linear = LinearAttention {
            attention: self,
            queries: q.f_get(0)?,
            query_preparation,
            key_preparation,
            pattern: pattern.f_get(0)?.f_narrow(2, length - tokens, tokens)?,
            by_score: u.f_narrow(3, length - tokens, tokens)?.f_contiguous()?,
            by_query,
        };
        Ok((output, linear))
    }
}

/// Attention's derivative at the tokens from the subject on. Earlier tokens have no tangent.
pub(in crate::decoder) struct LinearAttention<'a> {
    attention: &'a Attention,
    /// `[heads, tokens, head_dim]`.
    queries: Tensor,
    query_preparation: LinearPreparation,
    key_preparation: LinearPreparation,
    /// `[heads, tokens, tokens]`.
    pattern: Tensor,
    /// From the scores' tangents to the output's, `[heads, tokens, head_dim, tokens]`.
    by_score: Tensor,
    /// From the query's tangent before `within_heads` to the output's,
    /// `[heads, tokens, head_dim, head_dim]`.
    by_query: Tensor,
}

impl LinearAttention<'_> {
    /// Pushes the first tokens' `tangents` through the first of `norms` and attention, and gives
    /// `each` the output's tangent for every token in `wanted`, in turn.
    pub(in crate::decoder) fn push(
        &self,
        norms: &LinearNorms,
        tangents: &[Tensor],
        wanted: &[usize],
        mut each: impl FnMut(usize, Tensor) -> Result<()>,
    ) -> Result<()> {
        let &Attention { heads, kv_heads, head_dim: n, .. } = self.attention;
        let qkv = self.attention.ordered_by_part(self.attention.qkv.matrix()?, 0)?;
        let out = self.attention.out.matrix()?;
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
            let d = norms.enter(token, tangent)?.after(&weight)?.f_view([-1, n, directions])?;
            let part = |start, count| d.f_narrow(0, start - skipped, count);
            let d_query = match skipped {
                0 => Some(self.query_preparation.push_across_heads(token, part(0, heads)?)?),
                _ => None,
            };
            d_queries.push(d_query);
            let d_key = self.key_preparation.push_across_heads(token, part(heads, kv_heads)?)?;
            let by_key = queries.f_bmm(&self.key_preparation.within_heads.f_get(token)?)?;
            let own_scores = d_scores.f_get(token)?.f_view([kv_heads, -1, directions])?;
            let _ = by_key.f_bmm_out(&own_scores, &d_key)?;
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
