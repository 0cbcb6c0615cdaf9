//! Signs that a tree is not what its author meant.

use std::collections::{HashMap, HashSet};

use super::{Hierarchy, Located};

/// "Bird" and "bird" under one parent would be two subtrees, perhaps on both sides of the split.
pub(super) fn check_spellings(paths: &[Located]) -> Result<(), String> {
    let mut spellings = HashMap::new();
    for path in paths {
        for (depth, name) in path.names.iter().enumerate().rev().skip(1) {
            let first =
                *spellings.entry((&path.names[..depth], name.to_lowercase())).or_insert(name);
            if first != name {
                return Err(format!(
                    "{}`{name}` is also spelt `{first}`; use one spelling",
                    path.prefix()
                ));
            }
        }
    }
    Ok(())
}

pub(super) fn list(tree: &Hierarchy) -> Vec<String> {
    let mut doubts = Vec::new();
    let counts = tree.nodes_per_depth();
    let has_no_siblings = |&depth: &usize| {
        HashSet::<_>::from_iter(tree.at(depth).map(|node| node.parent)).len() == counts[depth]
    };
    if let Some(depth) = (2..counts.len()).find(has_no_siblings) {
        doubts.push(format!(
            "no node at depth {depth} has a sibling; is that level a note or a translation?"
        ));
    }
    for depth in 2..counts.len() {
        let mut seen = HashSet::new();
        if let Some(name) = tree.names_at(depth).find(|name| !seen.insert(*name)) {
            doubts.push(format!(
                "`{name}` has two parents at depth {depth}, so it and any like it are left out"
            ));
        }
    }
    let mut sizes = HashMap::new();
    tree.nodes.iter().for_each(|node| *sizes.entry(node.branch).or_insert(0) += 1);
    let (smallest, largest) = (
        tree.at(1).min_by_key(|node| sizes[&node.branch]),
        tree.at(1).max_by_key(|node| sizes[&node.branch]),
    );
    if let Some((small, large)) =
        smallest.zip(largest).filter(|(_, large)| sizes[&large.branch] * 4 > tree.nodes.len() * 3)
    {
        doubts.push(format!(
            "nearly the whole tree is the one branch `{}`; is `{}` a misspelling of it?",
            large.name, small.name
        ));
    }
    doubts
}
