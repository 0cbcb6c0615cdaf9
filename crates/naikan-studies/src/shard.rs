//! Dividing a study's model work among processes that share nothing but a run store.
//!
//! Every shard walks through the study as a whole run does, so it makes the same batches. None
//! waits for another, so they may run in any order, and any may be killed.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;

use crate::random::{shuffled, stream};
use crate::{Error, Result};

const MOST: usize = 100_000;

/// One of several shares of a study's model work, written `I/N`.
///
/// `I` may count from 0 or from 1: `0/4` and `4/4` are the same share.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Share `index` of `count`.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        if !(1..=MOST).contains(&count) || index > count {
            return Err(Error::Setting(format!(
                "there is no shard {index}/{count}: N is from 1 to {MOST}, and I is at most N"
            )));
        }
        Ok(Self { index, count })
    }

    /// The share of this task of a Slurm job array, if it is one.
    pub fn from_slurm() -> Result<Option<Self>> {
        Self::from_array(|name| std::env::var(format!("SLURM_ARRAY_TASK_{name}")).ok())
    }

    fn from_array(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        if variable("ID").is_none() {
            return Ok(None);
        }
        let number = |name| variable(name)?.parse::<usize>().ok();
        let evenly_spaced = || {
            let (first, count, step) = (number("MIN")?, number("COUNT")?, number("STEP"));
            let (offset, step) = (number("ID")?.checked_sub(first)?, step.unwrap_or(1).max(1));
            let span = number("MAX")?.checked_sub(first)?;
            (Some(span) == count.checked_sub(1)?.checked_mul(step) && offset % step == 0)
                .then_some((offset / step, count))
        };
        let (index, count) = evenly_spaced().ok_or_else(|| {
            Error::Setting(
                "Slurm's array variables do not describe evenly spaced tasks; give --shard I/N, \
                 or --no-shard for a whole run"
                    .into(),
            )
        })?;
        Self::new(index, count).map(Some)
    }

    fn owns(self, turn: usize) -> bool {
        turn % self.count == self.index % self.count
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers =
            text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
        let (index, count) = numbers
            .ok_or_else(|| Error::Setting(format!("`{text}` is not a shard such as 2/8")))?;
        Self::new(index, count)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

/// What this process does of each list of independent work. Without a shard it does all, in order.
pub(crate) struct Share {
    shard: Option<Shard>,
    /// Units are dealt in turn across lists, so that short lists do not all fall to one shard.
    dealt: Cell<usize>,
}

impl Share {
    pub(crate) fn new(shard: Option<Shard>) -> Self {
        Self { shard, dealt: Cell::new(0) }
    }

    pub(crate) fn is_part(&self) -> bool {
        self.shard.is_some()
    }

    /// Its own units, of work that only the final results need. Every shard must make the same
    /// calls, so none may be made within an own unit.
    pub(crate) fn own<T>(&self, units: impl IntoIterator<Item = T>) -> Vec<T> {
        let is_own = |_: &T| {
            let turn = self.dealt.replace(self.dealt.get() + 1);
            self.shard.is_none_or(|shard| shard.owns(turn))
        };
        units.into_iter().filter(is_own).collect()
    }

    /// Each unit's result, in order, of work that later work needs. A shard does its own units
    /// first, and by then finds most others in the store. It takes those in an order of its own,
    /// so that two shards seldom do the same one.
    pub(crate) fn all<T, R, E>(
        &self,
        units: impl IntoIterator<Item = T>,
        mut work: impl FnMut(T) -> std::result::Result<R, E>,
    ) -> std::result::Result<Vec<R>, E> {
        let mut units = Vec::from_iter(units.into_iter().enumerate());
        if let Some(shard) = self.shard {
            units = shuffled(units, &mut stream(shard.index as u64, "shard"));
            units.sort_by_key(|(turn, _)| !shard.owns(*turn));
        }
        let done = units.into_iter().map(|(turn, unit)| Ok((turn, work(unit)?)));
        let mut done = done.collect::<std::result::Result<Vec<_>, E>>()?;
        done.sort_by_key(|pair| pair.0);
        Ok(done.into_iter().map(|pair| pair.1).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_counted_from_0_or_1_divide_short_lists_evenly() {
        for indices in [0..3, 1..4] {
            let shares = indices.map(|index| Share::new(Shard::new(index, 3).ok()));
            let mut owned: Vec<_> = shares
                .map(|share| [0..1, 1..3, 3..6].map(|list| share.own(list)).concat())
                .collect();
            owned.sort();
            assert_eq!(owned, [[0, 3], [1, 4], [2, 5]]);
        }
    }

    #[test]
    fn needed_work_starts_with_its_own_and_comes_back_in_order() {
        let (share, mut order) = (Share::new("1/4".parse().ok()), Vec::new());
        let results = share.all(0..9, |unit| {
            order.push(unit);
            Ok::<_, ()>(unit)
        });
        assert_eq!(results.unwrap(), Vec::from_iter(0..9));
        assert!(order[..2].contains(&1) && order[..2].contains(&5), "{order:?}");
    }

    #[test]
    fn slurms_arrays_are_read_only_if_evenly_spaced() {
        let read = |values: &str| {
            let named = ["ID", "MIN", "MAX", "COUNT", "STEP"].into_iter().zip(values.split(' '));
            let variable = |name: &str| Some(named.clone().find(|pair| pair.0 == name)?.1.into());
            Shard::from_array(variable).map(|shard| shard.unwrap().to_string()).ok()
        };
        let good = ["2 0 3 4 1", "4 1 4 4 1", "14 10 16 4 2", "1 0 1 2"].map(read);
        assert_eq!(good.map(Option::unwrap), ["2/4", "3/4", "2/4", "1/2"]);
        assert_eq!(["5 1 7 3 1", "3", "x 0 3 4 1"].map(read), [None, None, None]);
        assert!(Shard::from_array(|_| None).unwrap().is_none());
    }
}
