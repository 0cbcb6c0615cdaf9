//! A discrimination tree: patterns by their symbols from left to right, with all variables alike.

use super::term::{Symbol, Term};

pub(super) struct Index<T> {
    /// The first is the root.
    nodes: Vec<Node<T>>,
}

struct Node<T> {
    /// By symbol, or by nothing for a variable.
    children: Vec<(Option<Symbol>, usize)>,
    values: Vec<T>,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { nodes: vec![Node { children: Vec::new(), values: Vec::new() }] }
    }
}

impl<T> Index<T> {
    pub(super) fn insert(&mut self, pattern: &Term, value: T) {
        let mut node = 0;
        pattern.visit(&mut Vec::new(), &mut |_, term| node = self.child(node, term.symbol()));
        self.nodes[node].values.push(value);
    }

    fn child(&mut self, parent: usize, key: Option<Symbol>) -> usize {
        if let Some(&(_, child)) = self.nodes[parent].children.iter().find(|child| child.0 == key) {
            return child;
        }
        let child = self.nodes.len();
        self.nodes.push(Node { children: Vec::new(), values: Vec::new() });
        self.nodes[parent].children.push((key, child));
        child
    }

    /// The first answer that `test` gives, among the values of patterns that `term` may be an instance of.
    pub(super) fn find<A>(&self, term: &Term, mut test: impl FnMut(&T) -> Option<A>) -> Option<A> {
        self.find_from(0, &mut vec![term], &mut test)
    }

    /// `ahead` has the terms that are still to be matched, the next one last.
    fn find_from<A>(
        &self,
        node: usize,
        ahead: &mut Vec<&Term>,
        test: &mut impl FnMut(&T) -> Option<A>,
    ) -> Option<A> {
        let Node { children, values } = &self.nodes[node];
        let Some(term) = ahead.pop() else { return values.iter().find_map(test) };
        let others = ahead.len();
        for &(key, child) in
            children.iter().filter(|(key, _)| key.is_none() || *key == term.symbol())
        {
            if key.is_some() {
                ahead.extend(term.arguments().iter().rev());
            }
            if let Some(answer) = self.find_from(child, ahead, test) {
                return Some(answer);
            }
            ahead.truncate(others);
        }
        ahead.push(term);
        None
    }
}
