//! Trees as tables: a column for each level, or a `child` and a `parent` column.

use std::collections::{BTreeSet, HashMap};

use naikan_io::{Header, Row, note, warn};

use super::{Located, MAX_DEPTH};

type Result<T> = std::result::Result<T, String>;

const CHILD: [&str; 7] = ["child", "childname", "子", "subject", "node", "name", "item"];
const PARENT: [&str; 4] = ["parent", "parentname", "親", "object"];

pub(super) fn paths(rows: Vec<Row>) -> Result<Vec<Located>> {
    if let Some(header) = Header::find(&rows, &[&CHILD, &PARENT]) {
        let [child, parent] = [&CHILD[..], &PARENT].map(|names| header.column(names).unwrap_or(0));
        let others = header
            .row()
            .cells
            .iter()
            .enumerate()
            .filter(|(index, name)| ![child, parent].contains(index) && !name.is_empty());
        return from_edges(
            &Vec::from_iter(header.rows()),
            [child, parent],
            &Vec::from_iter(others.map(|(_, name)| name)),
        );
    }
    // Titles above the header fill fewer cells than it does, bar an unnamed column of row numbers.
    let width = rows.first().map_or(0, |row| row.cells.len());
    let header = rows.iter().position(|row| row.cells.iter().skip(1).all(|cell| !cell.is_empty()));
    let header = header.filter(|_| width > 1).ok_or(
        "no header was found; give a column for each level, or `child` and `parent` columns, \
         separated by commas, semicolons or tabs",
    )?;
    if let Some(row) = rows[..header].iter().find(|row| filled(row) > 2) {
        return Err(format!(
            "row {} has more cells than row {}; is a comma not quoted?",
            rows[header].line, row.line
        ));
    }
    let below = Header::find(&rows[header..], &[]).into_iter().flat_map(|header| header.rows());
    from_levels(&rows[header], &Vec::from_iter(below))
}

fn filled(row: &Row) -> usize {
    row.cells.iter().filter(|cell| !cell.is_empty()).count()
}

fn from_levels(header: &Row, rows: &[&Row]) -> Result<Vec<Located>> {
    let column = |index: usize| {
        rows.iter().map(move |row| &row.cells[index]).filter(|cell| !cell.is_empty())
    };
    let numeric = |index| {
        column(index).next().is_some() && column(index).all(|cell| cell.parse::<f64>().is_ok())
    };
    // pandas and R put row numbers first, under no name.
    let first = usize::from(header.cells[0].is_empty() && numeric(0));
    if let Some(index) = (first..header.cells.len()).find(|&index| numeric(index)) {
        return Err(format!(
            "column `{}` holds numbers, and every column is a level; remove it",
            header.cells[index]
        ));
    } else if column(first).any(|cell| *cell == header.cells[first]) {
        return Err(format!(
            "row {} looks like data; put a header above it that names the levels",
            header.line
        ));
    }

    note(format!("Row {} names the levels: {}", header.line, header.cells[first..].join(" > ")));
    let mut paths: Vec<Located> = Vec::new();
    let mut parents = HashMap::new();
    for row in rows {
        let (cells, line) = (&row.cells[first..], row.line);
        if cells.iter().all(|cell| is_blank(cell)) {
            continue;
        }
        // Empty cells on the left repeat the row above, as merged cells do; on the right they end the path.
        let start = cells.iter().take_while(|cell| cell.is_empty()).count();
        let end = cells.iter().rposition(|cell| !is_blank(cell)).map_or(start, |last| last + 1);
        let above = paths.last().map_or(&[][..], |path| &path.names).get(..start);
        let names = match above.filter(|_| cells[start..end].iter().all(|cell| !cell.is_empty())) {
            Some(above) => [above, &cells[start..end]].concat(),
            None => return Err(format!("row {line}: a level is empty, and a deeper one is not")),
        };
        for (level, pair) in names.windows(2).enumerate() {
            let (parent, earlier) =
                parents.entry((level, pair[1].clone())).or_insert((pair[0].clone(), line));
            if *parent != pair[0] {
                let problem = two_parents(&pair[1], (parent, *earlier), (&pair[0], line));
                return Err(format!(
                    "{problem}. Columns run from the root on the left to the leaves"
                ));
            }
        }
        paths.push(Located { names, line: Some(line) });
    }
    tops(&paths)?;
    Ok(paths)
}

/// R and databases write these for an empty cell.
fn is_blank(name: &str) -> bool {
    ["", "NA", "N/A", "NULL", "null", "None", "nan", "-"].contains(&name)
}

fn from_edges(
    rows: &[&Row],
    [child, parent]: [usize; 2],
    other_columns: &[&String],
) -> Result<Vec<Located>> {
    let children: BTreeSet<&str> = rows.iter().map(|row| row.cells[child].as_str()).collect();
    let mut parents: HashMap<&str, (Option<&str>, usize)> = HashMap::new();
    for row in rows {
        let (name, above) = (row.cells[child].as_str(), row.cells[parent].as_str());
        if name.is_empty() {
            return Err(format!("row {}: the child is empty", row.line));
        }
        let own = (!is_blank(above) || children.contains(above)).then_some(above);
        let (first, line) = *parents.entry(name).or_insert((own, row.line));
        if first != own {
            return Err(two_parents(name, (first.unwrap_or(""), line), (above, row.line)));
        }
    }

    let mut paths = Vec::new();
    for row in rows {
        let mut names = vec![row.cells[child].clone()];
        while let Some(&(Some(above), line)) = parents.get(names[names.len() - 1].as_str()) {
            if let Some(start) = names.iter().position(|name| name == above) {
                return Err(format!(
                    "row {line}: a cycle: {} > {above}",
                    names[start..].join(" > ")
                ));
            } else if names.len() > MAX_DEPTH {
                break;
            }
            names.push(above.into());
        }
        names.reverse();
        paths.push(Located { names, line: Some(row.line) });
    }
    let tops = tops(&paths)?;
    if tops.len() > 1 && !other_columns.is_empty() {
        return Err(format!(
            "{} names in the parent column are nobody's child, and the columns {other_columns:?} are not read. \
             Remove those, give parents by name, or rename the headers if each column is a level",
            tops.len()
        ));
    } else if tops.len() > 1 {
        let some = Vec::from_iter(tops.iter().take(12));
        warn(format!(
            "{some:?} have no parent, so they are the branches; check for a misspelt name"
        ));
    }
    Ok(paths)
}

fn two_parents(name: &str, first: (&str, usize), second: (&str, usize)) -> String {
    format!(
        "row {}: `{name}` has two parents, `{}` here and `{}` in row {}",
        second.1, second.0, first.0, first.1
    )
}

/// The names that paths start from. Each must have children.
fn tops(paths: &[Located]) -> Result<BTreeSet<&String>> {
    let tops: BTreeSet<&String> =
        paths.iter().filter(|p| p.names.len() > 1).map(|p| &p.names[0]).collect();
    match paths.iter().find(|path| !tops.contains(&path.names[0])) {
        Some(alone) => Err(format!(
            "{}`{}` has no parent and no children; if it is a note, remove it",
            alone.prefix(),
            alone.names[0]
        )),
        None => Ok(tops),
    }
}
