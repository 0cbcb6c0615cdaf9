//! Trees of concepts, and the relations that their steps give.

mod bundled;
mod relation;

use std::collections::HashMap;

pub use relation::{Relation, Triple};

/// A tree of named nodes. The root has depth 0, and its children are the *branches*.
///
/// A node is identified by its path, so two may share a name. Leaves may be at any depth.
#[derive(Debug, Clone)]
pub struct Hierarchy {
    /// A parent comes before its children.
    nodes: Vec<Node>,
    by_parent_and_name: HashMap<(usize, String), usize>,
}

#[derive(Debug, Clone)]
struct Node {
    name: String,
    parent: usize,
    /// Its ancestor at depth 1, or itself.
    branch: usize,
    depth: usize,
    prominence: f64,
}

impl Hierarchy {
    /// A tree of one node.
    pub fn new(root: &str) -> Self {
        let root = Node { name: root.into(), parent: 0, branch: 0, depth: 0, prominence: 0.0 };
        Self { nodes: vec![root], by_parent_and_name: HashMap::new() }
    }

    /// Adds the nodes of `path`, which starts below the root, where they are missing.
    /// `prominence` says how well known its last node is, in any unit; 0 if that is not known.
    pub fn insert(&mut self, path: &[impl AsRef<str>], prominence: f64) {
        let last = path.iter().fold(0, |parent, name| self.child(parent, name.as_ref()));
        self.nodes[last].prominence = prominence;
    }

    fn child(&mut self, parent: usize, name: &str) -> usize {
        let (next, above) = (self.nodes.len(), &self.nodes[parent]);
        let (depth, branch) = (above.depth + 1, if parent == 0 { next } else { above.branch });
        *self.by_parent_and_name.entry((parent, name.into())).or_insert_with(|| {
            self.nodes.push(Node { name: name.into(), parent, branch, depth, prominence: 0.0 });
            next
        })
    }

    /// The root's name.
    pub fn root(&self) -> &str {
        &self.nodes[0].name
    }

    /// The names at one depth, in the order in which they were added.
    pub fn names_at(&self, depth: usize) -> impl Iterator<Item = &str> {
        self.at(depth).map(|node| node.name.as_str())
    }

    /// How many nodes each depth has, the root first.
    pub fn nodes_per_depth(&self) -> Vec<usize> {
        (0..).map(|depth| self.at(depth).count()).take_while(|&count| count > 0).collect()
    }

    /// The triples whose child is at `depth`.
    pub fn relation(&self, depth: usize) -> Relation {
        let name = |node: usize| self.nodes[node].name.as_str();
        let triple = |node: &Node| {
            Triple::new(&node.name, name(node.parent), name(node.branch), node.prominence)
        };
        Relation::new(depth, self.at(depth).filter(|_| depth > 0).map(triple).collect())
    }

    /// One relation for each step, from depth 2 down. The step to the root has a single parent,
    /// so there is nothing to tell apart.
    pub fn relations(&self) -> Vec<Relation> {
        (2..self.nodes_per_depth().len()).map(|depth| self.relation(depth)).collect()
    }

    fn at(&self, depth: usize) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.depth == depth)
    }
}
