//! Titles and footers that are as wide as their table, and so would pass for branches.

use std::collections::HashMap;

use naikan_io::warn;

use super::Located;

/// With this many rows, a name that starts them all is taken for the root and not for a branch.
const ROWS_UNDER_A_ROOT: usize = 6;

const FOOTER_WORDS: [&str; 5] = ["total", "note", "notes", "source", "sources"];

/// Where such a row can stand.
#[derive(PartialEq)]
pub(super) enum Edges {
    /// The header was found by its names, so no title was taken for it.
    Last,
    /// If a title was taken for the header, the real header is the first row.
    FirstAndLast,
}

/// A row at an edge that is a whole branch by itself is an error if it is unlike the rest of the
/// table. In a table with other such branches, or too small to tell, it gets a warning.
pub(super) fn refuse(paths: &[Located], edges: Edges) -> Result<(), String> {
    let mut rows_of_top = HashMap::<&str, usize>::new();
    for path in paths {
        *rows_of_top.entry(&path.names[0]).or_default() += 1;
    }
    let is_alone = |path: &Located| rows_of_top[path.names[0].as_str()] == 1;
    let Some(start) = paths.iter().position(|path| !is_alone(path)) else {
        return refuse_marked_footer(paths);
    };
    let end = paths.iter().rposition(|path| !is_alone(path)).map_or(start, |last| last + 1);
    let body = &paths[start..end];
    let has_branches = body.iter().any(|path| path.names[0] != body[0].names[0]);
    let is_body_enough =
        (has_branches || body.len() >= ROWS_UNDER_A_ROOT) && !body.iter().any(is_alone);

    let mut suspects = Vec::new();
    if edges == Edges::FirstAndLast && start > 0 {
        suspects.push((&paths[start - 1], "if it is the header, remove the titles above it"));
    }
    suspects.extend(paths.get(end).map(|path| (path, "if it is a footer, remove it")));
    for (path, advice) in suspects {
        let row = format!("{}`{}`", path.prefix(), path.names.join(" > "));
        let doubt = format!("{row} is a whole branch in one row; {advice}");
        if is_body_enough {
            return Err(format!("{doubt}, and if it is data, move it between two other branches"));
        }
        warn(doubt);
    }
    refuse_marked_footer(paths)
}

/// Last rows such as `Source: …` or `n = 40`, which start branches of their own in a table whose
/// other names have no such marks.
fn refuse_marked_footer(paths: &[Located]) -> Result<(), String> {
    let is_marked = |path: &Located| {
        let has_mark = |name: &String| name.contains([':', '=', '©']);
        path.names.iter().any(has_mark) || FOOTER_WORDS.contains(&&*path.names[0].to_lowercase())
    };
    let (body, footer) = paths.split_at(paths.iter().take_while(|path| !is_marked(path)).count());
    let is_apart = |path: &Located| body.iter().all(|other| other.names[0] != path.names[0]);
    let is_footer = footer.len() < body.len() && footer.iter().all(is_marked);
    match footer.iter().find(|path| is_footer && is_apart(path)) {
        Some(first) => Err(format!(
            "{}`{}` looks like a footer; remove it, or if it is data, move it up",
            first.prefix(),
            first.names.join(" > ")
        )),
        None => Ok(()),
    }
}
