//! Runs the manual's Rust code as documentation tests.
#![cfg(doctest)]

#[doc = include_str!("../../docs/hooking.md")]
struct Hooking;

#[doc = include_str!("../../docs/fine_tuning.md")]
struct FineTuning;

#[doc = include_str!("../../docs/analyses.md")]
struct Analyses;

#[doc = include_str!("../../docs/ioi.md")]
struct IndirectObjects;
