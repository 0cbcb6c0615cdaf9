//! Tables, SVG figures and one HTML page that needs no network. It only makes text; the caller
//! writes the files. Whatever a name holds, it stays text in every format.
//!
//! ```
//! use naikan_report::{Cell, Figure, Panel, Report, Series, Table};
//!
//! let mut table = Table::new("scores", "Accuracy", &["Method", "Accuracy"]);
//! table.push(["LHC".into(), Cell::estimate(0.63, 0.55, 0.70)]);
//! let series = Series::new("LHC", [Cell::from(0.4), 0.63.into()]);
//! let figure = Figure::new("rank", "By rank").panel(Panel::lines("Places", &["8", "32"], vec![series]));
//!
//! let files = Report::new("A study").table(table).figure(figure).files();
//! assert!(files["report.html"].contains("<svg") && files["tables/scores.tex"].contains("0.63"));
//! ```
//!
//! The figures are drawn here and not by a plotting crate: those lay out text through the
//! system's fonts, so their output differs between machines, and they lack annotated heat maps.

mod cell;
mod escape;
mod figure;
mod report;
mod table;

pub use cell::Cell;
pub use figure::{Figure, Panel, Series};
pub use report::Report;
pub use table::Table;
