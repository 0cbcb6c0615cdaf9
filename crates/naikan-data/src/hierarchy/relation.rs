use std::collections::{HashMap, HashSet};

use serde::Serialize;

/// A child and its parent.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Triple {
    /// The subject.
    pub child: String,
    /// The object.
    pub parent: String,
    /// The subtree under the root that holds them, by which data is split.
    pub branch: String,
    /// How well known the child is; for places, the population. 0 if not known.
    pub prominence: f64,
}

impl Triple {
    pub(crate) fn new(child: &str, parent: &str, branch: &str, prominence: f64) -> Self {
        Self { child: child.into(), parent: parent.into(), branch: branch.into(), prominence }
    }

    /// Whether the child's name holds its parent's, in any letter case, as "Eastern Asia" holds
    /// "Asia". That gives the answer away.
    pub fn names_parent(&self) -> bool {
        self.child.to_lowercase().contains(&self.parent.to_lowercase())
    }
}

/// The triples of one step of a hierarchy, sorted, so that the order of a file changes no result.
///
/// A model sees only names. So a child whose name also stands under another parent is left out,
/// and so are the children of a parent whose name stands in two branches.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Relation {
    depth: usize,
    triples: Vec<Triple>,
    ambiguous: usize,
}

impl Relation {
    pub(crate) fn new(depth: usize, mut triples: Vec<Triple>) -> Self {
        triples.sort_by(|a, b| {
            (&a.branch, &a.parent, &a.child).cmp(&(&b.branch, &b.parent, &b.child))
        });
        triples
            .dedup_by(|a, b| (&a.branch, &a.parent, &a.child) == (&b.branch, &b.parent, &b.child));
        let children = with_several(triples.iter().map(|triple| (&triple.child, &triple.parent)));
        let parents = with_several(triples.iter().map(|triple| (&triple.parent, &triple.branch)));
        let before = triples.len();
        triples.retain(|triple| {
            !children.contains(&triple.child) && !parents.contains(&triple.parent)
        });
        Self { depth, ambiguous: before - triples.len(), triples }
    }

    /// The children's depth.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The triples that were kept.
    pub fn triples(&self) -> &[Triple] {
        &self.triples
    }

    /// How many were left out because of a shared name.
    pub fn ambiguous(&self) -> usize {
        self.ambiguous
    }
}

/// The keys that come with more than one value.
fn with_several<'a>(pairs: impl Iterator<Item = (&'a String, &'a String)>) -> HashSet<String> {
    let mut first = HashMap::new();
    pairs
        .filter(|&(key, value)| *first.entry(key).or_insert(value) != value)
        .map(|(key, _)| key.clone())
        .collect()
}
