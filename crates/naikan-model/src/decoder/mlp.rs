use tch::Tensor;

use super::Linear;
use crate::Result;
use crate::config::Activation;
use crate::product::Sum;
use crate::tensors::{like, widened};

/// `W_out (act(gate) ⊙ up)`, or `W_out act(W_in x)` when it is not gated.
pub(crate) struct Mlp {
    /// The gate's rows, then the up projection's.
    pub(crate) input: Linear,
    pub(crate) output: Linear,
    pub(crate) gated: bool,
    pub(crate) activation: Activation,
}

/// An MLP's derivative at several tokens.
pub(super) struct LinearMlp {
    output: Tensor,
    /// For each part of the input projection: its weight, and what each token multiplies its
    /// rows by, `[tokens, neurons, 1]`.
    parts: Vec<(Tensor, Tensor)>,
}

impl Mlp {
    /// What the output projection reads.
    pub(super) fn neurons(&self, x: &Tensor) -> Result<Tensor> {
        self.activate(&self.split(&self.input.forward(x)?, -1)?)
    }

    fn split(&self, fused: &Tensor, dimension: i64) -> Result<Vec<Tensor>> {
        Ok(fused.f_chunk(if self.gated { 2 } else { 1 }, dimension)?)
    }

    fn activate(&self, parts: &[Tensor]) -> Result<Tensor> {
        let gate = self.activation.apply(&parts[0])?;
        Ok(if self.gated { gate.f_mul(&parts[1])? } else { gate })
    }

    /// The output and the derivative at each token of `x`.
    pub(super) fn linearise(&self, x: &Tensor) -> Result<(Tensor, LinearMlp)> {
        let parts = self.split(&widened(&self.input.forward(x)?)?, -1)?;
        let output = self.output.forward(&like(&self.activate(&parts)?, x)?)?;
        let slope = self.activation.slope(&parts[0])?;
        let factors = match self.gated {
            true => vec![slope.f_mul(&parts[1])?, self.activation.apply(&parts[0])?],
            false => vec![slope],
        };
        let parts: Vec<_> = (self.split(&self.input.matrix()?, 0)?.into_iter().zip(factors))
            .map(|(weight, factor)| Ok((weight, like(&factor, x)?.f_unsqueeze(-1)?)))
            .collect::<Result<_>>()?;
        Ok((output, LinearMlp { output: self.output.matrix()?, parts }))
    }
}

impl LinearMlp {
    /// Pushes a tangent through the derivative at `token`.
    pub(super) fn push(&self, token: i64, tangent: &Sum) -> Result<Tensor> {
        let ((width, directions), neurons) = (tangent.0[0][0].size2()?, self.output.size()[1]);
        // With many directions it pays to form the derivative first, in one product through the
        // neurons, where the tangent would take one for each part and one more.
        let folded =
            width * (neurons + directions) < (self.parts.len() as i64 + 1) * neurons * directions;
        let term = |(weight, factors): &(Tensor, Tensor)| {
            Ok([
                if folded { weight.shallow_clone() } else { tangent.after(weight)? },
                factors.f_get(token)?,
            ])
        };
        let through =
            Sum(self.parts.iter().map(term).collect::<Result<_>>()?).after(&self.output)?;
        if folded { tangent.after(&through) } else { Ok(through) }
    }
}

impl Activation {
    fn apply(self, x: &Tensor) -> Result<Tensor> {
        Ok(match self {
            Self::Silu => x.f_silu(),
            Self::Gelu => x.f_gelu("none"),
            Self::GeluTanh => x.f_gelu("tanh"),
            Self::Relu => x.f_relu(),
        }?)
    }

    fn slope(self, x: &Tensor) -> Result<Tensor> {
        let ones = x.f_ones_like()?;
        Ok(match self {
            Self::Silu => x.f_silu_backward(&ones),
            Self::Gelu => x.f_gelu_backward(&ones, "none"),
            Self::GeluTanh => x.f_gelu_backward(&ones, "tanh"),
            Self::Relu => x.f_gt(0.0)?.f_to_kind(x.kind()),
        }?)
    }
}
