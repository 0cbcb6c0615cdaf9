use std::fmt;
use std::str::FromStr;

use rand::Rng;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Error, Result};

/// A kind of sum, written `3x2` for two addends of three digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Sums {
    digits: u32,
    addends: usize,
}

impl Sums {
    /// The paper's four.
    pub const PAPER: [Self; 4] = [
        Self { digits: 1, addends: 2 },
        Self { digits: 1, addends: 3 },
        Self { digits: 3, addends: 2 },
        Self { digits: 3, addends: 3 },
    ];

    /// Up to 30 digits, and up to 7 addends, the most that fit between 17 words.
    pub fn new(digits: u32, addends: usize) -> Result<Self> {
        if !(1..=30).contains(&digits) || !(2..=7).contains(&addends) {
            return Err(Error::invalid(
                format!("{digits}x{addends}"),
                "sums have 1 to 30 digits and 2 to 7 addends",
            ));
        }
        Ok(Self { digits, addends })
    }

    /// In each addend.
    pub fn digits(self) -> u32 {
        self.digits
    }

    /// In each sum.
    pub fn addends(self) -> usize {
        self.addends
    }
}

impl FromStr for Sums {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers =
            text.split_once('x').and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?)));
        let (digits, addends) = numbers
            .ok_or_else(|| Error::invalid(text, "write sums as DIGITSxADDENDS, such as 3x2"))?;
        Self::new(digits, addends)
    }
}

impl fmt::Display for Sums {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}x{}", self.digits, self.addends)
    }
}

impl TryFrom<String> for Sums {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Sums> for String {
    fn from(sums: Sums) -> Self {
        sums.to_string()
    }
}

/// A sum that ends before its sentence does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Sum {
    /// Such as `x1`.
    pub name: String,
    /// What is added.
    #[serde(rename = "addends", serialize_with = "serialize_numbers")]
    pub wide_addends: Vec<u128>,
    /// The right answer.
    #[serde(rename = "total", serialize_with = "serialize_number")]
    pub wide_total: u128,
    /// What is added, with `u64::MAX` for a number that does not fit.
    #[deprecated(note = "it is wrong for sums of more than 18 digits; use `wide_addends`")]
    #[serde(skip)]
    pub addends: Vec<u64>,
    /// The right answer, or `u64::MAX` if that does not fit.
    #[deprecated(note = "it is wrong for sums of more than 18 digits; use `wide_total`")]
    #[serde(skip)]
    pub total: u64,
}

impl Sum {
    #[allow(deprecated, reason = "it fills the narrow fields too")]
    fn new(name: String, wide_addends: Vec<u128>) -> Self {
        let narrow = |&number: &u128| u64::try_from(number).unwrap_or(u64::MAX);
        let wide_total = wide_addends.iter().sum();
        let addends = wide_addends.iter().map(narrow).collect();
        let total = narrow(&wide_total);
        Self { name, wide_addends, wide_total, addends, total }
    }
}

/// JSON's readers round or refuse integers beyond 64 bits, so those are written as text.
#[derive(Serialize)]
#[serde(untagged)]
enum Number {
    Narrow(u64),
    Wide(String),
}

impl From<&u128> for Number {
    fn from(&number: &u128) -> Self {
        u64::try_from(number).map_or_else(|_| Self::Wide(number.to_string()), Self::Narrow)
    }
}

fn serialize_number<S: Serializer>(number: &u128, out: S) -> std::result::Result<S::Ok, S::Error> {
    Number::from(number).serialize(out)
}

fn serialize_numbers<S: Serializer>(
    numbers: &[u128],
    out: S,
) -> std::result::Result<S::Ok, S::Error> {
    out.collect_seq(numbers.iter().map(Number::from))
}

/// A sentence with one token of arithmetic after each word but the last.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Interleaved {
    /// Such as "The 7 owl + saw 1 the = mouse x1 run."
    pub text: String,
    /// Without the one that is cut off.
    pub sums: Vec<Sum>,
}

impl Interleaved {
    /// Interleaves sums of `addends` numbers each, drawn from `number`.
    pub fn new(sentence: &str, addends: usize, mut number: impl FnMut() -> u64) -> Self {
        Self::weave(sentence, addends, || number().into())
    }

    fn weave(sentence: &str, addends: usize, mut number: impl FnMut() -> u128) -> Self {
        let mut tokens = Vec::new();
        let mut sums = Vec::new();
        let mut drawn = Vec::new();
        for (at, word) in sentence.split_whitespace().enumerate() {
            match at.checked_sub(1).map(|gap| gap % (2 * addends + 1)) {
                None => {}
                Some(place) if place == 2 * addends => {
                    let name = format!("x{}", sums.len() + 1);
                    tokens.push(name.clone());
                    sums.push(Sum::new(name, std::mem::take(&mut drawn)));
                }
                Some(place) if place + 1 == 2 * addends => tokens.push("=".into()),
                Some(place) if place % 2 == 1 => tokens.push("+".into()),
                Some(_) => {
                    let addend = number();
                    tokens.push(addend.to_string());
                    drawn.push(addend);
                }
            }
            tokens.push(word.into());
        }
        Self { text: tokens.join(" "), sums }
    }

    /// With numbers that depend only on the sentence, the kind of sum and the seed.
    pub fn random(sentence: &str, sums: Sums, seed: u64) -> Self {
        let mut rng = crate::stream(seed, &format!("{sums} {sentence}"));
        let least = 10u128.pow(sums.digits - 1);
        // The width decides which numbers are drawn, and stored replies are to those of 64 bits.
        match u64::try_from(10 * least) {
            Ok(end) => Self::new(sentence, sums.addends, || rng.random_range(end / 10..end)),
            Err(_) => Self::weave(sentence, sums.addends, || rng.random_range(least..10 * least)),
        }
    }

    /// The same sums between the words of `sentence`, if it has as many.
    pub fn with_words(&self, sentence: &str) -> Option<Self> {
        let (mut tokens, words): (Vec<_>, Vec<_>) =
            (self.text.split(' ').collect(), sentence.split_whitespace().collect());
        let fits = tokens.len().div_ceil(2) == words.len();
        tokens.iter_mut().step_by(2).zip(words).for_each(|(token, word)| *token = word);
        fits.then(|| Self { text: tokens.join(" "), sums: self.sums.clone() })
    }

    /// Reads back such a text, whose sums may have any names.
    pub(super) fn parse(text: &str, kind: Sums) -> Option<Self> {
        let tokens: Vec<_> = text.split_whitespace().collect();
        let arithmetic: Vec<_> = tokens.iter().copied().skip(1).step_by(2).collect();
        let sum = |tokens: &[&str]| {
            let (name, rest) = tokens.split_last()?;
            let signs = rest.iter().skip(1).step_by(2).copied().collect::<String>();
            let number =
                |token: &&str| token.parse().ok().filter(|_| token.len() == kind.digits as usize);
            let addends = rest.iter().step_by(2).map(number).collect::<Option<Vec<u128>>>()?;
            let sound = name.starts_with('x') && signs == "+".repeat(kind.addends - 1) + "=";
            sound.then(|| Sum::new((*name).into(), addends))
        };
        let sums =
            arithmetic.chunks_exact(2 * kind.addends + 1).map(sum).collect::<Option<Vec<_>>>()?;
        (!sums.is_empty()).then(|| Self { text: tokens.join(" "), sums })
    }
}
