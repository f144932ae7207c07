//! Finding the hottest functions of a profile that may not fit in memory.
//!
//! Functions are ranked by total, and ties by name. The search works like a quickselect with thousands of pivots. Each
//! round samples the functions that are still undecided, sums what ranks above each sampled one, and narrows the search
//! to the gap between two of them. A round costs two passes over the profile.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::str::FromStr;

use super::editable::{Amount, Editable, Function};
use crate::diagnostic::{Error, Result};
use crate::text;

/// How many names a round holds in memory.
const SAMPLE_SIZE: usize = 4096;

/// A percentage is taken to nine decimal places, so that a share that is met exactly counts as met.
const PARTS_PER_PERCENT: u32 = 1_000_000_000;

/// How many of the hottest functions to keep. It parses from `1000` or `99.5%`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Hottest {
    /// This number of functions.
    Functions(u64),
    /// The fewest functions that make up this percentage of the total, from 0 to 100.
    Percent(f64),
}

impl FromStr for Hottest {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let hottest = match word.strip_suffix('%') {
            Some(number) => number.trim().parse().ok().map(Self::Percent),
            None => text::decimal(word.as_bytes()).map(Self::Functions),
        };
        hottest.ok_or_else(not_a_limit)?.checked()
    }
}

impl fmt::Display for Hottest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Functions(count) => write!(f, "{count}"),
            Self::Percent(share) => write!(f, "{share}%"),
        }
    }
}

fn not_a_limit() -> Error {
    Error::usage("expected a number of functions, or a share from 0% to 100%")
}

impl Hottest {
    fn checked(self) -> Result<Self> {
        match self {
            Self::Percent(share) if !(0.0..=100.0).contains(&share) => Err(not_a_limit()),
            _ => Ok(self),
        }
    }

    /// Where to cut a profile whose total is `total`.
    pub(super) fn cutoff(self, profile: &impl Editable, total: u128) -> Result<Cutoff> {
        match self.checked()? {
            Self::Functions(count) => Cutoff::lowest(profile, |_, kept| Ok(kept.functions <= count)),
            Self::Percent(share) => {
                let parts = ((share * f64::from(PARTS_PER_PERCENT)).round() as u128).max(u128::from(share > 0.0));
                let needed = total.saturating_mul(parts).div_ceil(100 * u128::from(PARTS_PER_PERCENT));
                // A function is kept if the hotter ones together do not reach the share.
                Cutoff::lowest(profile, |cutoff, kept| Ok(kept.total - u128::from(cutoff.last_total()) < needed))
            }
        }
    }
}

/// A function's place in the ranking, hottest first. `N` is its name, owned or borrowed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank<N> {
    is_marked: Reverse<bool>,
    total: Reverse<u64>,
    name: Option<N>,
    md5: u64,
    context: u64,
}

impl<'a> Rank<&'a [u8]> {
    fn of(Function { name, md5, context, total, is_marked }: Function<'a>) -> Self {
        Self { is_marked: Reverse(is_marked), total: Reverse(total), name, md5, context }
    }

    fn owned(&self) -> Rank<Vec<u8>> {
        Rank {
            is_marked: self.is_marked,
            total: self.total,
            name: self.name.map(<[u8]>::to_vec),
            md5: self.md5,
            context: self.context,
        }
    }
}

impl Rank<Vec<u8>> {
    fn borrowed(&self) -> Rank<&[u8]> {
        Rank {
            is_marked: self.is_marked,
            total: self.total,
            name: self.name.as_deref(),
            md5: self.md5,
            context: self.context,
        }
    }
}

/// The last function that is kept, if any is.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cutoff(Option<Rank<Vec<u8>>>);

impl Cutoff {
    /// The cutoff that keeps the most functions, among those for which `allows` is true.
    ///
    /// `allows` gets a cutoff and the amount that it keeps. This is a binary search, so if `allows` accepts one cutoff,
    /// it must accept all that keep less.
    pub fn lowest(profile: &impl Editable, mut allows: impl FnMut(&Self, Amount) -> Result<bool>) -> Result<Self> {
        let mut allowed = Self::default();
        let mut first_refused = None;
        loop {
            let is_in_doubt = |function: Function<'_>| {
                !allowed.keeps(function) && first_refused.as_ref().is_none_or(|rank| ranks_above(function, rank))
            };
            let Sample { ranks, is_complete } = Sample::take(profile, is_in_doubt)?;
            let amounts = amounts_down_to(profile, &ranks)?;
            let mut low = 0;
            let mut high = ranks.len();
            while low < high {
                let middle = low.midpoint(high);
                let cutoff = Self(Some(ranks[middle].clone()));
                if allows(&cutoff, amounts[middle])? {
                    low = middle + 1;
                    allowed = cutoff;
                } else {
                    high = middle;
                    first_refused = cutoff.0;
                }
            }
            if is_complete {
                return Ok(allowed);
            }
        }
    }

    pub fn keeps(&self, function: Function<'_>) -> bool {
        self.0.as_ref().is_some_and(|last| Rank::of(function) <= last.borrowed())
    }

    pub fn keeps_nothing(&self) -> bool {
        self.0.is_none()
    }

    fn last_total(&self) -> u64 {
        self.0.as_ref().map_or(0, |last| last.total.0)
    }
}

fn ranks_above(function: Function<'_>, rank: &Rank<Vec<u8>>) -> bool {
    Rank::of(function) < rank.borrowed()
}

/// Some functions of a profile, in the order of their ranks.
struct Sample {
    ranks: Vec<Rank<Vec<u8>>>,
    /// Whether the sample holds every eligible function.
    is_complete: bool,
}

impl Sample {
    /// Samples the eligible functions that have the smallest hashes, so that the order of the pass does not matter.
    fn take(profile: &impl Editable, is_eligible: impl Fn(Function<'_>) -> bool) -> Result<Self> {
        let mut taken = BinaryHeap::new();
        let mut eligible = 0;
        profile.visit(|function| {
            if !is_eligible(function) {
                return;
            }
            eligible += 1;
            let hash = xxhash_rust::xxh3::xxh3_64_with_seed(&function.md5.to_le_bytes(), function.context);
            if taken.len() < SAMPLE_SIZE {
                taken.push((hash, Rank::of(function).owned()));
            } else if let Some(mut largest) = taken.peek_mut().filter(|largest| hash < largest.0) {
                *largest = (hash, Rank::of(function).owned());
            }
        })?;
        let mut ranks: Vec<_> = taken.into_iter().map(|(_, rank)| rank).collect();
        ranks.sort_unstable();
        ranks.dedup();
        Ok(Self { ranks, is_complete: eligible <= SAMPLE_SIZE })
    }
}

/// For each of the sorted `ranks`, the number and total of the functions from the hottest down to that rank.
fn amounts_down_to(profile: &impl Editable, ranks: &[Rank<Vec<u8>>]) -> Result<Vec<Amount>> {
    let mut amounts = vec![Amount::default(); ranks.len()];
    profile.visit(|function| {
        let rank = Rank::of(function);
        if let Some(amount) = amounts.get_mut(ranks.partition_point(|other| other.borrowed() < rank)) {
            *amount = *amount + Amount::of(function.total);
        }
    })?;
    for index in 1..amounts.len() {
        amounts[index] = amounts[index - 1] + amounts[index];
    }
    Ok(amounts)
}
