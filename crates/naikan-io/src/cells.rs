//! What a cell means: a number, or a gap where a value should be.

/// Text that programs and people write where they have no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// Nothing, or what R and pandas write for a missing value, such as `NA` and `<NA>`.
    Missing,
    /// A spreadsheet's formula failed, as in `#DIV/0!`.
    Failed,
    /// It may stand for a missing value, or be a word: `.`, `-`, `None`, `NULL` and their like.
    Doubtful,
}

impl Gap {
    /// The kind of gap that a tidied cell is, if any.
    pub fn of(cell: &str) -> Option<Self> {
        match cell {
            "" | "NA" | "<NA>" | "#N/A" | "NaN" | "nan" => Some(Self::Missing),
            "#NAME?" | "#ERROR" => Some(Self::Failed),
            _ if is_failed_formula(cell) => Some(Self::Failed),
            "." | "-" | "?" | "N/A" | "n/a" | "None" | "null" | "NULL" | "NaT" | "\\N" => {
                Some(Self::Doubtful)
            }
            _ => None,
        }
    }
}

/// Spreadsheets translate `#VALUE!` and the rest, but keep their shape.
fn is_failed_formula(cell: &str) -> bool {
    cell.starts_with('#') && cell.ends_with('!') && !cell.contains(char::is_lowercase)
}

/// A number with a decimal point or a decimal comma, and a hyphen or a true minus sign.
pub fn parse_number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| cell.replacen(',', ".", 1).replace('−', "-").parse().ok())
}

/// One spelling for all the ways to write a word or a number: `Owl` is `owl`, and `1.0` and `True`
/// are `1`. A number stays as it is if it is so long that two ids could be the same `f64`.
pub fn plain_spelling(cell: &str) -> String {
    match (cell.parse::<f64>(), cell.to_lowercase().as_str()) {
        // Adding zero turns −0 into 0.
        (Ok(number), _) if number.abs() < 1e15 => (number + 0.0).to_string(),
        (_, "false") => "0".into(),
        (_, "true") => "1".into(),
        (_, word) => word.into(),
    }
}

/// The numbers of a column, whose cells come with their rows. It is an error if one is no finite
/// number, or if their commas or points may as well mark thousands.
pub fn parse_numbers(cells: &[(usize, &str)]) -> Result<Vec<f64>, String> {
    let number = |&(row, cell): &(usize, &str)| match parse_number(cell) {
        Some(value) if value.abs() < 1e100 => Ok(value),
        Some(_) => Err(format!("row {row} has {cell}, which is infinite or too large")),
        None => Err(format!("row {row} has \"{cell}\", which is no number")),
    };
    let numbers = cells.iter().map(number).collect::<Result<_, _>>()?;
    let texts = Vec::from_iter(cells.iter().map(|&(_, cell)| cell));
    if commas_may_mark_thousands(&texts) {
        Err("its commas may mark decimals or thousands; save it with neither or with points".into())
    } else if points_may_mark_thousands(&texts) {
        Err("its points may mark decimals or thousands; save it without grouping".into())
    } else {
        Ok(numbers)
    }
}

fn is_zero(whole_part: &str) -> bool {
    whole_part.trim_start_matches(['-', '−']) == "0"
}

fn commas_may_mark_thousands(cells: &[&str]) -> bool {
    let is_grouped = |&(whole, rest): &(&str, &str)| rest.len() == 3 && !is_zero(whole);
    let with_commas = Vec::from_iter(cells.iter().filter_map(|cell| cell.split_once(',')));
    !with_commas.is_empty() && with_commas.iter().all(is_grouped)
}

/// As when 987 stands beside 1.234.
fn points_may_mark_thousands(cells: &[&str]) -> bool {
    let is_grouped =
        |&(whole, rest): &(&str, &str)| rest.len() == 3 && whole.len() < 4 && !is_zero(whole);
    let with_points = Vec::from_iter(cells.iter().filter_map(|cell| cell.split_once('.')));
    let plain = Vec::from_iter(cells.iter().filter(|cell| !cell.contains('.')));
    !with_points.is_empty()
        && !plain.is_empty()
        && with_points.iter().all(is_grouped)
        && plain.iter().all(|cell| cell.len() <= 3)
}
