use std::collections::BTreeMap;

use crate::{Figure, Table, escape};

const PAGE_STYLE: &str = "\
font:15px/1.5 system-ui,sans-serif;color:#222;background:#fff;max-width:76rem;margin:2rem auto;padding:0 1rem";

const STYLE: &str = "\
h2{margin-top:2.5rem;border-bottom:1px solid #ccc}h3{font-size:1rem;margin:1.6rem 0 .4rem}\
table{border-collapse:collapse;font-size:.88rem;border-top:2px solid #222;border-bottom:2px solid #222}\
th,td{padding:.2rem .6rem;text-align:left}th{border-bottom:1px solid #222;vertical-align:bottom}\
tr:nth-child(odd) td{background:#f5f5f5}td.number,.whole{white-space:nowrap}\
.number{text-align:right;font-variant-numeric:tabular-nums}\
.tint{padding:0 .4rem;border-radius:.3rem;font-weight:600;white-space:nowrap}\
.yes{background:#c6e2f5}.no{background:#fbd3a5}.open{background:#e2e2e2;font-weight:400}\
pre{background:#f5f5f5;padding:.6rem;font-size:.8rem;white-space:pre-wrap;max-height:22rem;overflow-y:auto}\
.note{color:#555;font-size:.88rem;margin:.4rem 0}.wide{overflow-x:auto}svg{max-width:100%;height:auto}";

/// Text, tables and figures in reading order. The page leaves out what has nothing to show: a table's
/// empty columns, an empty table or figure, and a heading with nothing under it.
#[derive(Debug, Clone)]
pub struct Report {
    title: String,
    body: String,
    /// A heading that nothing has followed yet.
    heading: String,
    text: String,
    text_ends_in_a_table: bool,
    files: BTreeMap<String, String>,
}

impl Report {
    /// An empty report.
    pub fn new(title: &str) -> Self {
        Self {
            title: escape::xml(title),
            body: String::new(),
            heading: String::new(),
            text: String::new(),
            text_ends_in_a_table: false,
            files: BTreeMap::new(),
        }
    }

    /// Starts a section.
    pub fn heading(mut self, text: &str) -> Self {
        self.heading = format!("<h2>{}</h2>\n", escape::xml(text));
        self
    }

    fn show(&mut self, html: &str) {
        self.body += &std::mem::take(&mut self.heading);
        self.body += html;
    }

    /// Adds a paragraph of plain text.
    pub fn paragraph(mut self, text: &str) -> Self {
        self.show(&format!("<p>{}</p>\n", escape::xml(text)));
        if self.text_ends_in_a_table {
            self.text.push('\n');
        }
        self.text += &format!("{text}\n");
        self.text_ends_in_a_table = false;
        self
    }

    /// Adds a [paragraph](Self::paragraph) for each of `texts`.
    pub fn paragraphs(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        texts.into_iter().fold(self, |report, text| report.paragraph(text.as_ref()))
    }

    /// Adds a text with its line breaks, such as a prompt, to the page alone.
    pub fn verbatim(mut self, title: &str, text: &str) -> Self {
        if !text.is_empty() {
            let lines = Vec::from_iter(text.lines().map(escape::xml)).join("\n");
            self.show(&format!("<h3>{}</h3>\n<pre>{lines}</pre>\n", escape::xml(title)));
        }
        self
    }

    /// Adds each of several [tables](Self::table).
    pub fn tables(self, tables: impl IntoIterator<Item = Table>) -> Self {
        tables.into_iter().fold(self, Self::table)
    }

    /// Adds a table to the page, and as CSV, Markdown and LaTeX files.
    pub fn table(mut self, table: Table) -> Self {
        if let Some(shown) = table.without_empty_columns() {
            self.show(&shown.to_html());
            self.text += &format!("\n{shown}");
            self.text_ends_in_a_table = true;
        }
        self.table_files(table)
    }

    /// Adds only a table's files, as for the numbers behind a figure. The CSV has every column, even
    /// if it is empty, so that a script can rely on it.
    pub fn table_files(mut self, table: Table) -> Self {
        let name = escape::file_name(&table.name);
        self.files.insert(format!("tables/{name}.csv"), table.to_csv());
        if let Some(shown) = table.without_empty_columns() {
            self.files.insert(format!("tables/{name}.md"), shown.to_markdown());
            self.files.insert(format!("tables/{name}.tex"), shown.to_latex());
        }
        self
    }

    /// Adds a figure to the page, and as an SVG file.
    pub fn figure(mut self, figure: Figure) -> Self {
        let Some(figure) = figure.without_empty_panels() else { return self };
        let svg = figure.to_svg();
        let title = escape::xml(&figure.title);
        let note = escape::xml(&figure.note);
        self.show(&format!("<h3>{title}</h3>\n{svg}<p class=\"note\">{note}</p>\n"));
        self.files.insert(format!("figures/{}.svg", escape::file_name(&figure.name)), svg);
        self
    }

    /// Its paragraphs and the tables that have rows, laid out for a terminal.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The report as one element for another page, such as a notebook. Its styles apply only within it.
    pub fn to_html_element(&self) -> String {
        let Self { title, body, .. } = self;
        format!(
            "<div class=\"naikan-report\">\n\
             <style>.naikan-report{{{PAGE_STYLE};margin:0;{STYLE}}}</style>\n\
             <h1>{title}</h1>\n{body}</div>\n"
        )
    }

    /// The text of every file by its relative path: `report.html`, `tables/…` and `figures/…`.
    pub fn files(self) -> BTreeMap<String, String> {
        let Self { title, body, mut files, .. } = self;
        let page = format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n<title>{title}</title>\n\
             <style>body{{{PAGE_STYLE}}}{STYLE}</style>\n<h1>{title}</h1>\n{body}</html>\n"
        );
        files.insert("report.html".into(), page);
        files
    }
}
