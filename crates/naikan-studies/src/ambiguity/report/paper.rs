//! The published figures.

use crate::ambiguity::{Condition, Results};

const MODELS: [&str; 5] = ["Qwen3-4B", "Qwen3-8B", "Qwen3-14B", "Gemma-3-4B", "Gemma-3-12B"];

/// Table 6.1: exact match and text F1, by condition and model.
#[rustfmt::skip]
const TEXT: [[[f64; 2]; 5]; 8] = [
    [[0.019, 0.473], [0.002, 0.473], [0.237, 0.486], [0.021, 0.473], [0.035, 0.485]],
    [[0.184, 0.472], [0.214, 0.487], [0.293, 0.500], [0.045, 0.473], [0.202, 0.486]],
    [[0.227, 0.498], [0.008, 0.496], [0.514, 0.496], [0.013, 0.472], [0.157, 0.483]],
    [[0.266, 0.499], [0.462, 0.498], [0.534, 0.510], [0.083, 0.472], [0.309, 0.508]],
    [[0.088, 0.584], [0.030, 0.524], [0.098, 0.627], [0.014, 0.485], [0.120, 0.577]],
    [[0.170, 0.537], [0.229, 0.613], [0.317, 0.596], [0.043, 0.486], [0.203, 0.551]],
    [[0.251, 0.529], [0.154, 0.582], [0.478, 0.583], [0.034, 0.482], [0.258, 0.511]],
    [[0.210, 0.511], [0.419, 0.588], [0.490, 0.624], [0.074, 0.533], [0.275, 0.598]],
];

/// One of the paper's models: the run's own if it is among them, and otherwise Qwen3-14B.
#[derive(Clone, Copy)]
pub(crate) struct Paper(usize);

impl Paper {
    pub(crate) fn nearest(results: &Results) -> Self {
        let name = results.model.name.to_lowercase();
        Self(MODELS.iter().position(|model| name.contains(&model.to_lowercase())).unwrap_or(2))
    }

    pub(crate) fn note(self) -> String {
        format!(
            "The paper's figures are for {} on all of IGLU, where 9% of games are ambiguous, with its own prompts.",
            MODELS[self.0]
        )
    }

    /// Exact match and text F1.
    pub(crate) fn text(self, condition: Condition) -> [f64; 2] {
        TEXT[Condition::all().take_while(|&other| other != condition).count()][self.0]
    }

    /// Tables 6.2 to 6.4: the best probe's macro F1.
    pub(crate) fn probe(self, condition: Condition) -> Option<f64> {
        match (condition.to_string().as_str(), self.0) {
            ("hint+cot+few", model) => Some([0.606, 0.625, 0.625, 0.584, 0.621][model]),
            ("cot+few", model) => Some([0.640, 0.652, 0.659, 0.586, 0.625][model]),
            ("zero", 2) => Some(0.651),
            ("cot+zero", 2) => Some(0.608),
            ("few", 2) => Some(0.648),
            _ => None,
        }
    }
}
