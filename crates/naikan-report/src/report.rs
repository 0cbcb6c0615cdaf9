use std::collections::BTreeMap;

use crate::{Figure, Table, escape};

const STYLE: &str = "\
body{font:15px/1.5 system-ui,sans-serif;color:#222;background:#fff;max-width:68rem;margin:2rem auto;padding:0 1rem}\
h2{margin-top:2.5rem;border-bottom:1px solid #ccc}h3{font-size:1rem;margin:1.6rem 0 .4rem}\
table{border-collapse:collapse;font-size:.88rem;border-top:2px solid #222;border-bottom:2px solid #222}\
th,td{padding:.2rem .6rem;text-align:left}th{border-bottom:1px solid #222;vertical-align:bottom}\
tr:nth-child(odd) td{background:#f5f5f5}td.number{white-space:nowrap}\
.number{text-align:right;font-variant-numeric:tabular-nums}\
.note{color:#555;font-size:.88rem;margin:.4rem 0}.wide{overflow-x:auto}svg{max-width:100%;height:auto}";

/// Text, tables and figures in reading order.
#[derive(Debug, Clone)]
pub struct Report {
    title: String,
    body: String,
    text: String,
    files: BTreeMap<String, String>,
}

impl Report {
    /// An empty report.
    pub fn new(title: &str) -> Self {
        Self {
            title: escape::xml(title),
            body: String::new(),
            text: String::new(),
            files: BTreeMap::new(),
        }
    }

    /// Starts a section.
    pub fn heading(mut self, text: &str) -> Self {
        self.body += &format!("<h2>{}</h2>\n", escape::xml(text));
        self
    }

    /// Adds a paragraph of plain text.
    pub fn paragraph(mut self, text: &str) -> Self {
        self.body += &format!("<p>{}</p>\n", escape::xml(text));
        self.text += &format!("{text}\n");
        self
    }

    /// Adds a [paragraph](Self::paragraph) for each of `texts`.
    pub fn paragraphs(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        texts.into_iter().fold(self, |report, text| report.paragraph(text.as_ref()))
    }

    /// Adds each of several [tables](Self::table).
    pub fn tables(self, tables: impl IntoIterator<Item = Table>) -> Self {
        tables.into_iter().fold(self, Self::table)
    }

    /// Adds a table to the page, and as CSV, Markdown and LaTeX files.
    pub fn table(mut self, table: Table) -> Self {
        self.body += &table.to_html();
        if !table.is_empty() {
            self.text += &format!("\n{table}");
        }
        self.table_files(table)
    }

    /// Adds only a table's files, as for the numbers behind a figure.
    pub fn table_files(mut self, table: Table) -> Self {
        let name = escape::file_name(&table.name);
        for (extension, text) in
            [("csv", table.to_csv()), ("md", table.to_markdown()), ("tex", table.to_latex())]
        {
            self.files.insert(format!("tables/{name}.{extension}"), text);
        }
        self
    }

    /// Adds a figure to the page, and as an SVG file.
    pub fn figure(mut self, figure: Figure) -> Self {
        let (svg, title, note) =
            (figure.to_svg(), escape::xml(&figure.title), escape::xml(&figure.note));
        self.body += &format!("<h3>{title}</h3>\n{svg}<p class=\"note\">{note}</p>\n");
        self.files.insert(format!("figures/{}.svg", escape::file_name(&figure.name)), svg);
        self
    }

    /// Its paragraphs and the tables that have rows, laid out for a terminal.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text of every file by its relative path: `report.html`, `tables/…` and `figures/…`.
    pub fn files(self) -> BTreeMap<String, String> {
        let Self { title, body, mut files, .. } = self;
        let page = format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n<title>{title}</title>\n\
             <style>{STYLE}</style>\n<h1>{title}</h1>\n{body}</html>\n"
        );
        files.insert("report.html".into(), page);
        files
    }
}
