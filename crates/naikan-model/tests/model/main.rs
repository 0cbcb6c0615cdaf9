//! naikan-model against transformers (see ../fixtures) and against itself.
//!
//! `NAIKAN_TEST_DEVICE=cuda` runs the same tests on another device.

mod budgets;
mod bursts;
mod common;
mod edits;
mod errors;
mod files;
mod folders;
mod generation;
mod interrupts;
mod invariance;
mod jacobians;
mod lens;
mod loading;
mod mapping;
mod parity;
mod prompt_files;
mod real;
mod sharing;
mod text;
mod tokenizer_files;
mod tuning;
mod values;
mod weights;
