//! naikan-logic, through its public API.

mod english;
#[path = "../../fuzz/checks.rs"]
mod fuzzed;
mod notation;
mod paraphrase;
mod problems;
mod prover;
mod random;
mod rewriting;
mod semantics;

use naikan_logic::Formula;

fn formula(text: &str) -> Formula {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl ToString>, words: &str) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(message.contains(words), "{message}");
}
