//! A function stands in a key by its name and version, so two functions must not share them.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::{Mutex, PoisonError};

#[derive(Clone, Copy)]
struct Owner {
    address: usize,
    given_at: &'static Location<'static>,
}

/// Gives `name` to the function at `address` for the rest of this process. The error says where
/// another function got it.
#[track_caller]
pub fn claim_name(name: &str, address: usize) -> Result<(), String> {
    static OWNERS: Mutex<BTreeMap<String, Owner>> = Mutex::new(BTreeMap::new());
    let claimant = Owner { address, given_at: Location::caller() };
    let mut owners = OWNERS.lock().unwrap_or_else(PoisonError::into_inner);
    let owner = *owners.entry(name.into()).or_insert(claimant);
    // The compiler may give one function several addresses, so a difference there proves nothing.
    if owner.address == address || owner.given_at == claimant.given_at {
        return Ok(());
    }
    Err(format!(
        "{name} is one function at {} and another at {}; give each a name of its own",
        owner.given_at, claimant.given_at
    ))
}
