//! Linear hierarchical concepts: is a child's parent linearly readable from the child's state, and
//! does the model use that direction? `docs/hierarchy.md` gives the method.

mod analyses;
mod candidates;
mod causality;
mod compare;
mod conditions;
mod context;
mod data;
mod draw;
mod filter;
mod grid;
mod item;
mod jacobians;
mod methods;
mod pool;
mod prompts;
mod relation;
mod report;
mod results;
mod scores;
mod settings;
mod study;
mod tuning;

pub use naikan_probe::Layers;
pub use results::{
    Choice, DataInfo, DomainInfo, Funnel, ItemRow, Method, Overlap, RelationInfo, Results, Score,
    ScoreRow, Step, Transfer, Trial,
};
pub use settings::{Analysis, Flags, Scope, Settings};
pub use study::{Study, command};
