//! Everything that must tell bound variables from free ones.

use std::collections::BTreeSet;

use crate::{Formula, Term};

/// `x`, `y`, `z`, `x1`, `y1`, …
pub(crate) fn variable_name(index: usize) -> String {
    let letter = ["x", "y", "z"][index % 3];
    if index < 3 { letter.into() } else { format!("{letter}{}", index / 3) }
}

pub(crate) fn fresh_variable(taken: impl Fn(&str) -> bool) -> String {
    let mut index = 0;
    while taken(&variable_name(index)) {
        index += 1;
    }
    variable_name(index)
}

impl Term {
    fn replace_variables(&self, value: &impl Fn(&str) -> Option<Term>) -> Self {
        match self {
            Self::Var(name) => value(name).unwrap_or_else(|| self.clone()),
            Self::Apply(name, arguments) => Self::Apply(
                name.clone(),
                arguments.iter().map(|term| term.replace_variables(value)).collect(),
            ),
        }
    }

    pub(crate) fn variables(&self) -> BTreeSet<&str> {
        let mut found = BTreeSet::new();
        self.visit(&mut |term| {
            if let Self::Var(name) = term {
                found.insert(name.as_str());
            }
        });
        found
    }
}

impl Formula {
    /// The variables that no quantifier binds.
    pub fn free_variables(&self) -> BTreeSet<&str> {
        let mut free: BTreeSet<_> = self.terms().into_iter().flat_map(Term::variables).collect();
        free.extend(self.parts().into_iter().flat_map(Self::free_variables));
        if let Self::All(variable, _) | Self::Exists(variable, _) = self {
            free.remove(variable.as_str());
        }
        free
    }

    pub(crate) fn has_free(&self, variable: &str) -> bool {
        self.free_variables().contains(variable)
    }

    /// Puts `term` for each free `variable`. A quantifier that would capture one of the term's
    /// variables is renamed.
    ///
    /// ```
    /// use naikan_logic::{Formula, Term};
    ///
    /// let formula: Formula = "∃y Loves(x, y)".parse()?;
    /// assert_eq!(formula.substitute("x", &Term::Var("y".into())).to_string(), "∃z Loves(y, z)");
    /// # Ok::<(), naikan_logic::Error>(())
    /// ```
    pub fn substitute(&self, variable: &str, term: &Term) -> Self {
        let incoming = term.variables();
        match self {
            Self::All(bound, body) | Self::Exists(bound, body) => {
                if !self.has_free(variable) {
                    return self.clone();
                }
                if !incoming.contains(bound.as_str()) {
                    return self.rebound(bound, body.substitute(variable, term));
                }
                let free = body.free_variables();
                let fresh = fresh_variable(|name| {
                    name == bound || free.contains(name) || incoming.contains(name)
                });
                let body = body.substitute(bound, &Term::Var(fresh.clone()));
                self.rebound(&fresh, body.substitute(variable, term))
            }
            Self::Atom(..) | Self::Equal(..) => {
                self.replace_variables(&|name| (name == variable).then(|| term.clone()))
            }
            _ => self.map_parts(|part| part.substitute(variable, term)),
        }
    }

    /// Whether the two differ at most in the names of bound variables.
    pub fn same_as(&self, other: &Formula) -> bool {
        let mut free = self.free_variables();
        free.extend(other.free_variables());
        let rename = |formula: &Formula| formula.renamed(&|_| false, &free);
        rename(self) == rename(other)
    }

    /// Renames the bound variables so that none shadows another or is in `reserved`, which must
    /// hold the free ones. A name is kept if it can be and `acceptable` allows it.
    pub(crate) fn renamed(
        &self,
        acceptable: &impl Fn(&str) -> bool,
        reserved: &BTreeSet<&str>,
    ) -> Self {
        self.renamed_in(&mut Vec::new(), acceptable, reserved)
    }

    fn renamed_in(
        &self,
        scope: &mut Vec<(String, String)>,
        acceptable: &impl Fn(&str) -> bool,
        reserved: &BTreeSet<&str>,
    ) -> Self {
        match self {
            Self::All(old, body) | Self::Exists(old, body) => {
                let taken =
                    |name: &str| reserved.contains(name) || scope.iter().any(|pair| pair.1 == name);
                let new = if acceptable(old) && !taken(old) {
                    old.clone()
                } else {
                    fresh_variable(taken)
                };
                scope.push((old.clone(), new.clone()));
                let body = body.renamed_in(scope, acceptable, reserved);
                scope.pop();
                self.rebound(&new, body)
            }
            Self::Atom(..) | Self::Equal(..) => self.replace_variables(&|name| {
                scope.iter().rfind(|pair| pair.0 == name).map(|pair| Term::Var(pair.1.clone()))
            }),
            _ => self.map_parts(|part| part.renamed_in(scope, acceptable, reserved)),
        }
    }

    /// This quantifier over another variable and body.
    fn rebound(&self, variable: &str, body: Formula) -> Self {
        match self {
            Self::All(..) => Self::all(variable, body),
            _ => Self::exists(variable, body),
        }
    }

    /// For an atom or an equation.
    fn replace_variables(&self, value: &impl Fn(&str) -> Option<Term>) -> Self {
        let change = |term: &Term| term.replace_variables(value);
        match self {
            Self::Atom(name, terms) => Self::Atom(name.clone(), terms.iter().map(change).collect()),
            Self::Equal(a, b) => Self::Equal(change(a), change(b)),
            other => other.clone(),
        }
    }
}
