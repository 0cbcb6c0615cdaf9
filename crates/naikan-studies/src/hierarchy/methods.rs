//! How each method turns a parent's children into a vector for that parent.

use faer::MatRef;
use naikan_probe::{Concepts, Layers, Learner, RelationalEmbedding};

use super::results::Method;

/// A method, and where and at what rank it reads. A method ignores what it does not use.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub(super) method: Method,
    pub(super) layers: Layers,
    pub(super) rank: usize,
}

impl Reading {
    /// The object layer, if the method reads `o`.
    pub(super) fn object_layer(self) -> Option<usize> {
        match self.method {
            Method::Lhc | Method::RandomW | Method::IdentityW => Some(self.layers.object),
            Method::Svm | Method::InputAverage | Method::CentredAverage => None,
        }
    }

    /// The rank, if the method inverts a matrix.
    pub(super) fn used_rank(self) -> Option<usize> {
        match self.method {
            Method::Lhc | Method::RandomW => Some(self.rank),
            _ => None,
        }
    }

    /// Whether the two differ only in what their method ignores.
    pub(super) fn is_like(self, other: Self) -> bool {
        self.method == other.method
            && self.layers.subject == other.layers.subject
            && self.object_layer() == other.object_layer()
            && self.used_rank() == other.used_rank()
    }
}

/// A method with all that it took from the training subtrees.
pub(super) enum Builder {
    /// The mean of `W⁺(o − b)`, with the pseudo-inverse at this rank.
    Relational { embedding: RelationalEmbedding, rank: usize },
    /// The mean of `o − b`.
    Identity { bias: Vec<f64> },
    /// A linear SVM's weights on `s`.
    Svm,
    /// The mean of `s`.
    Average,
    /// The mean of `s` after centring.
    CentredAverage,
}

impl Builder {
    /// `states` has a row for each child: its `o` if the method reads that, and otherwise its `s`.
    pub(super) fn concepts(
        &self,
        states: MatRef<'_, f64>,
        parents: &[&str],
    ) -> naikan_probe::Result<Concepts> {
        match self {
            Self::Relational { embedding, rank } => {
                Concepts::relational(embedding, *rank, states, parents)
            }
            Self::Identity { bias } => Concepts::average_from(bias, states, parents),
            Self::Svm => Concepts::from_probe(&Learner::svm().fit(states, parents)?),
            Self::Average => Concepts::input_average(states, parents),
            Self::CentredAverage => Concepts::centred_average(states, parents),
        }
    }
}
