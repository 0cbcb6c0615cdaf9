use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::{Cell, Tint, escape, latex};

/// The page never breaks a cell that is no wider than this over two lines.
const UNBROKEN_WIDTH: usize = 16;

/// A titled table. [`Display`](fmt::Display) lays it out for a terminal.
#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    pub(crate) name: String,
    title: String,
    note: String,
    columns: Vec<String>,
    rows: Vec<Vec<Cell>>,
    terminal_columns: usize,
}

impl Table {
    /// An empty table. `name` is for its files.
    pub fn new(name: &str, title: &str, columns: &[impl AsRef<str>]) -> Self {
        let columns = columns.iter().map(|column| column.as_ref().into()).collect();
        Self {
            name: name.into(),
            title: title.into(),
            note: String::new(),
            columns,
            rows: Vec::new(),
            terminal_columns: usize::MAX,
        }
    }

    /// A whole table, whose rows the compiler checks against its columns.
    pub fn of<const N: usize>(
        name: &str,
        title: &str,
        columns: [&str; N],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> Self {
        let mut table = Self::new(name, title, &columns);
        rows.into_iter().for_each(|row| table.push(row));
        table
    }

    /// Sets the text under it.
    pub fn with_note(self, note: &str) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Lets a terminal show only the first `count` columns, so that long text does not wrap there.
    pub fn with_terminal_columns(self, count: usize) -> Self {
        Self { terminal_columns: count, ..self }
    }

    /// Adds a row. A short one is filled with missing cells, and a long one widens the table, so
    /// that no value is ever dropped.
    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        let mut row = Vec::from_iter(row);
        if row.len() > self.columns.len() {
            self.columns.resize(row.len(), String::new());
            self.rows.iter_mut().for_each(|earlier| earlier.resize(row.len(), Cell::Missing));
        }
        row.resize(self.columns.len(), Cell::Missing);
        self.rows.push(row);
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The table without the columns that have nothing in them. It is `None` if it has no rows, or
    /// if that leaves it none of its numbers.
    pub(crate) fn without_empty_columns(&self) -> Option<Self> {
        let has_entries =
            |&column: &usize| self.rows.iter().any(|row| row[column] != Cell::Missing);
        let kept = Vec::from_iter((0..self.columns.len()).filter(has_entries));
        let has_numbers = self.rows.iter().flatten().any(|cell| cell.value().is_some());
        if self.is_empty() || (kept.len() < self.columns.len() && !has_numbers) {
            return None;
        }
        let columns = kept.iter().map(|&column| self.columns[column].clone()).collect();
        let keep = |row: &Vec<Cell>| kept.iter().map(|&column| row[column].clone()).collect();
        let terminal_columns =
            kept.iter().filter(|&&column| column < self.terminal_columns).count();
        let rows = self.rows.iter().map(keep).collect();
        Some(Self { columns, rows, terminal_columns, ..self.clone() })
    }

    /// Numbers are aligned to the right.
    fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().all(|row| !row[column].is_text())
    }

    /// The header and then each row, with text escaped.
    fn lines(&self, escape: fn(&str) -> String) -> Vec<Vec<String>> {
        let cell = |cell: &Cell| match cell.value() {
            Some(_) => cell.to_string(),
            None => escape(&cell.to_string()),
        };
        let header = self.columns.iter().map(|column| escape(column)).collect();
        [header]
            .into_iter()
            .chain(self.rows.iter().map(|row| row.iter().map(cell).collect()))
            .collect()
    }

    fn alignments<'a>(&self, left: &'a str, right: &'a str) -> Vec<&'a str> {
        (0..self.columns.len())
            .map(|column| if self.is_numeric(column) { right } else { left })
            .collect()
    }

    /// Each column's name and cells, as a data frame holds them. A column of estimates becomes three
    /// of numbers: the value, `low` and `high`.
    pub fn plain_columns(&self) -> Vec<(String, Vec<Cell>)> {
        let mut columns = Vec::new();
        for (column, name) in self.columns.iter().enumerate() {
            let cells = || self.rows.iter().map(|row| &row[column]);
            let plain = |cell: &Cell| match *cell {
                Cell::Estimate(value, ..) => Cell::Number(value),
                _ => cell.clone(),
            };
            columns.push((name.clone(), cells().map(plain).collect()));
            if cells().any(|cell| cell.interval().is_some()) {
                let low = |cell: &Cell| cell.interval().map(|(low, _)| low).into();
                let high = |cell: &Cell| cell.interval().map(|(_, high)| high).into();
                columns.push((format!("{name} low"), cells().map(low).collect()));
                columns.push((format!("{name} high"), cells().map(high).collect()));
            }
        }
        columns
    }

    /// CSV of its [plain columns](Self::plain_columns), with numbers in full.
    pub fn to_csv(&self) -> String {
        let columns = self.plain_columns();
        let field = |cell: &Cell| match cell {
            Cell::Text(text) | Cell::Tinted(text, _) => escape::spreadsheet(text),
            _ => cell.value().map_or(String::new(), |number| number.to_string()),
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        // Writing to memory cannot fail.
        writer.write_record(columns.iter().map(|(name, _)| escape::spreadsheet(name))).ok();
        for row in 0..self.rows.len() {
            writer.write_record(columns.iter().map(|(_, cells)| field(&cells[row]))).ok();
        }
        String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
    }

    /// A GitHub-flavoured Markdown table, between its title and its note.
    pub fn to_markdown(&self) -> String {
        let mut lines: Vec<String> = self
            .lines(escape::markdown)
            .iter()
            .map(|row| format!("| {} |", row.join(" | ")))
            .collect();
        lines.insert(1, format!("|{}|", self.alignments("---", "--:").join("|")));
        let (title, note) = (escape::markdown(&self.title), escape::markdown(&self.note));
        format!("**{title}**\n\n{}\n\n{note}", lines.join("\n")).trim_end().to_owned() + "\n"
    }

    /// A `table` environment, which needs the booktabs package. It compiles with pdfLaTeX, which
    /// shows a letter that it has no font for by its code point, as in `[U+6771]`. Other engines get
    /// the letter itself.
    pub fn to_latex(&self) -> String {
        let mut lines: Vec<String> =
            self.lines(latex::escape).iter().map(|row| row.join(" & ") + r" \\").collect();
        lines.insert(1, r"\midrule".into());
        let caption = latex::escape(format!("{}. {}", self.title, self.note).trim_end());
        format!(
            "\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n\\begin{{tabular}}{{{}}}\n\\toprule\n{}\n\
             \\bottomrule\n\\end{{tabular}}\n\\end{{table}}\n",
            self.alignments("l", "r").concat(),
            lines.join("\n"),
        )
    }

    pub(crate) fn to_html(&self) -> String {
        let classes = self.alignments("", r#" class="number""#);
        let mut rows = String::from("<tr>");
        for (name, class) in self.columns.iter().zip(&classes) {
            rows += &format!("<th{class}>{}</th>", escape::xml(name));
        }
        for row in &self.rows {
            rows += "</tr>\n<tr>";
            for (cell, class) in row.iter().zip(&classes) {
                rows += &format!("<td{class}>{}</td>", html(cell));
            }
        }
        rows += "</tr>\n";
        let (title, note) = (escape::xml(&self.title), escape::xml(&self.note));
        format!(
            "<h3>{title}</h3>\n<div class=\"wide\"><table>\n{rows}</table></div>\n<p class=\"note\">{note}</p>\n"
        )
    }
}

fn html(cell: &Cell) -> String {
    let text = escape::xml(&cell.to_string());
    let class = match cell {
        Cell::Tinted(_, Tint::Yes) => "yes",
        Cell::Tinted(_, Tint::No) => "no",
        Cell::Tinted(_, Tint::Open) => "open",
        _ if cell.is_text() && cell.to_string().width() <= UNBROKEN_WIDTH => {
            return format!("<span class=\"whole\">{text}</span>");
        }
        _ => return text,
    };
    format!("<span class=\"tint {class}\">{text}</span>")
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.lines(escape::plain);
        let widths: Vec<(usize, bool)> = (0..self.columns.len().min(self.terminal_columns))
            .map(|column| {
                (
                    lines.iter().map(|line| line[column].width()).max().unwrap_or(0),
                    self.is_numeric(column),
                )
            })
            .collect();
        writeln!(f, "{}", escape::plain(&self.title))?;
        for line in &lines {
            let pad = |(cell, &(width, numeric)): (&String, &(usize, bool))| {
                let space = " ".repeat(width - cell.width());
                if numeric { format!("  {space}{cell}") } else { format!("  {cell}{space}") }
            };
            writeln!(f, "{}", line.iter().zip(&widths).map(pad).collect::<String>().trim_end())?;
        }
        Ok(())
    }
}
