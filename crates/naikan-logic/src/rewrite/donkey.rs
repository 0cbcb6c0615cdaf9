use crate::Formula;

/// A universal said as a conditional: "If something is a dog, it barks."
///
/// The paper writes this `∃x Dog(x) → Barks(x)`, by rule 4 without its side condition. Classically
/// the last `x` is then free, so that is no [`Formula`] of ours. A donkey form only changes how a
/// formula is said, and its meaning stays the universal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Donkey {
    meaning: Formula,
}

impl Donkey {
    /// The donkey form of `∀x … (A → B)` or `∀x … ¬(A ∧ B)`, if every variable occurs in `A` and
    /// some in `B`.
    pub fn of(formula: &Formula) -> Option<Self> {
        let donkey = Self { meaning: formula.clone() };
        let (variables, condition, consequent) = donkey.parts()?;
        let fits = variables.iter().all(|variable| condition.has_free(variable))
            && variables.iter().any(|variable| consequent.has_free(variable));
        fits.then_some(donkey)
    }

    /// The universal formula.
    pub fn meaning(&self) -> &Formula {
        &self.meaning
    }

    /// The variables, the condition and the consequent.
    pub(crate) fn parts(&self) -> Option<(Vec<&str>, Formula, Formula)> {
        let (mut variables, mut body) = (Vec::new(), &self.meaning);
        while let Formula::All(variable, inner) = body {
            variables.push(variable.as_str());
            body = inner;
        }
        let (condition, consequent) = body.as_conditional()?;
        Some((variables, condition, consequent))
    }
}

impl Formula {
    /// The condition and consequent of `A → B` or `¬(A ∧ B)`. `A → (B → C)` has the condition
    /// `A ∧ B`.
    pub(crate) fn as_conditional(&self) -> Option<(Formula, Formula)> {
        match self {
            Self::Implies(a, b) => Some(match &**b {
                Self::Implies(..) => {
                    let (more, consequent) = b.as_conditional()?;
                    (Self::and([(**a).clone(), more]), consequent)
                }
                _ => ((**a).clone(), (**b).clone()),
            }),
            Self::Not(inner) => {
                let Self::And(parts) = &**inner else { return None };
                let (last, conditions) = parts.split_last().filter(|_| parts.len() > 1)?;
                Some((Self::and(conditions.iter().cloned()), last.negated()))
            }
            _ => None,
        }
    }
}
