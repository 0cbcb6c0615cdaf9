//! Gradients through frozen weights that libtorch never multiplies.
//!
//! Autograd would keep a widened copy of every weight for its backward pass, and tch cannot give it
//! a backward function of ours. So on a CPU in f32 the graph is *cut* at each such product: what
//! follows starts from new leaves. The backward pass then goes from the last cut to the first.
//! Autograd brings the gradient to a cut's leaves, and we carry it across.

use tch::{Device, Kind, Tensor};

use super::Stack;
use crate::Result;

/// The leaves and cuts of one pass. Elsewhere than on a CPU in f32, it makes no cuts.
#[derive(Default)]
pub(crate) struct Tape {
    leaves: Vec<Tensor>,
    /// The leaves whose gradients are wanted.
    watched: Vec<usize>,
    cuts: Vec<Cut>,
    /// Whether blocks meet only in the residual stream, as they do without hooks.
    has_separate_blocks: bool,
    is_uncut: bool,
    /// The first leaf that what is computed now can depend on.
    first_in_reach: usize,
}

struct Cut {
    /// The end of the graph before the cut.
    before: Tensor,
    /// The leaf that stands for it afterwards.
    leaf: usize,
    /// The first leaf that `before` can depend on.
    first_in_reach: usize,
    /// What it is multiplied by. The next leaf is then a zero that is added to the product.
    weight: Option<Stack>,
}

impl Tape {
    /// For a pass without hooks. Knowing that makes the backward pass faster.
    pub(crate) fn without_hooks() -> Self {
        Self { has_separate_blocks: true, ..Self::default() }
    }

    /// For a pass that runs the user's code, which may differentiate by tensors of its own. The graph
    /// stays whole, and so holds a widened copy of every weight that it passes.
    pub(crate) fn uncut() -> Self {
        Self { is_uncut: true, ..Self::default() }
    }

    /// Asks for the gradient by `leaf`. Returns its place among [`gradients`](Self::gradients).
    pub(crate) fn watch(&mut self, leaf: &Tensor) -> usize {
        self.watched.push(self.leaves.len());
        self.leaves.push(leaf.shallow_clone());
        self.watched.len() - 1
    }

    /// Cuts the residual stream, so that no cut's gradient passes through several blocks at once.
    pub(crate) fn enter_block(&mut self, x: &Tensor) -> Result<Tensor> {
        if !needs_cut(x) || self.is_uncut {
            return Ok(x.shallow_clone());
        }
        let after = self.cut(x, None)?;
        if self.has_separate_blocks {
            self.first_in_reach = self.leaves.len() - 1;
        }
        Ok(after)
    }

    /// Returns what stands for `x` from now on, and `x Wᵀ`.
    pub(crate) fn linear(&mut self, x: &Tensor, weight: &Stack) -> Result<(Tensor, Tensor)> {
        if !needs_cut(x) {
            return Ok((x.shallow_clone(), weight.linear(x)?));
        } else if self.is_uncut {
            return Ok((x.shallow_clone(), weight.for_graph()?.linear(x)?));
        }
        let mut product = weight.linear(&x.f_detach()?)?;
        let after = self.cut(x, Some(weight.clone()))?;
        // One number stands for the whole zero, so the tape does not keep the product alive.
        let zero = Tensor::f_zeros([1], (Kind::Float, Device::Cpu))?.f_expand_as(&product)?;
        Ok((after, product.f_add_(&self.new_leaf(&zero)?)?))
    }

    fn cut(&mut self, x: &Tensor, weight: Option<Stack>) -> Result<Tensor> {
        let leaf = self.leaves.len();
        let first_in_reach = self.first_in_reach;
        self.cuts.push(Cut { before: x.shallow_clone(), leaf, first_in_reach, weight });
        self.new_leaf(x)
    }

    fn new_leaf(&mut self, value: &Tensor) -> Result<Tensor> {
        let leaf = value.f_detach()?.f_set_requires_grad(true)?;
        self.leaves.push(leaf.shallow_clone());
        Ok(leaf)
    }

    /// The gradient of `scalar` by each watched leaf, if it depends on that. With `again`, the graph
    /// is kept for another call.
    pub(crate) fn gradients(&self, scalar: &Tensor, again: bool) -> Result<Vec<Option<Tensor>>> {
        let mut sums = Vec::from_iter(self.leaves.iter().map(|_| None));
        let keeps_graph = again || !self.cuts.is_empty();
        add_gradients(scalar, &self.leaves, &mut sums, keeps_graph)?;
        for cut in self.cuts.iter().rev() {
            let mut gradient = sums[cut.leaf].take();
            if let Some(weight) = &cut.weight
                && let Some(by_product) = sums[cut.leaf + 1].take()
            {
                add_to(&mut gradient, weight.backward(&by_product)?)?;
            }
            let Some(gradient) = gradient else { continue };
            // tch differentiates only scalars. This one has the same gradient by all earlier leaves.
            let scalar = cut.before.f_mul(&gradient)?.f_sum(None)?;
            let reach = cut.first_in_reach..cut.leaf;
            add_gradients(&scalar, &self.leaves[reach.clone()], &mut sums[reach], true)?;
        }
        Ok(self.watched.iter().map(|&leaf| sums[leaf].take()).collect())
    }
}

fn needs_cut(x: &Tensor) -> bool {
    x.requires_grad() && x.device() == Device::Cpu && x.kind() == Kind::Float
}

fn add_gradients(
    scalar: &Tensor,
    leaves: &[Tensor],
    sums: &mut [Option<Tensor>],
    keeps_graph: bool,
) -> Result<()> {
    if leaves.is_empty() || !scalar.requires_grad() {
        return Ok(());
    }
    let gradients = Tensor::f_run_backward(&[scalar], leaves, keeps_graph, false)?;
    for (sum, gradient) in sums.iter_mut().zip(gradients) {
        if gradient.defined() {
            add_to(sum, gradient)?;
        }
    }
    Ok(())
}

fn add_to(sum: &mut Option<Tensor>, term: Tensor) -> Result<()> {
    *sum = Some(match sum {
        Some(sum) => sum.f_add(&term)?,
        None => term,
    });
    Ok(())
}
