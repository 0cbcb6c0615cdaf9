use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

const MOST: usize = 100_000;

/// One of several parts of a study's model work, written `I/N`.
///
/// `I` may count from 0 or from 1: `0/4` and `4/4` are the same shard.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Shard `index` of `count`.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        if !(1..=MOST).contains(&count) || index > count {
            return Err(Error::Setting(format!(
                "there is no shard {index}/{count}: N is from 1 to {MOST}, and I is at most N"
            )));
        }
        Ok(Self { index, count })
    }

    /// The shard of this task of a Slurm job array, if it is one.
    pub fn from_slurm() -> Result<Option<Self>> {
        Self::from_array(|name| std::env::var(format!("SLURM_ARRAY_TASK_{name}")).ok())
    }

    fn from_array(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        if variable("ID").is_none() {
            return Ok(None);
        }
        let number = |name| variable(name)?.parse::<usize>().ok();
        let evenly_spaced = || {
            let first = number("MIN")?;
            let count = number("COUNT")?;
            let step = number("STEP").unwrap_or(1).max(1);
            let offset = number("ID")?.checked_sub(first)?;
            let span = number("MAX")?.checked_sub(first)?;
            let is_even = span == count.checked_sub(1)?.checked_mul(step)? && offset % step == 0;
            is_even.then_some((offset / step, count))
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

    pub(crate) fn owns(self, turn: usize) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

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
