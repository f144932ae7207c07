//! How much of something is covered, by each measure.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// How many things there are, and how many of them ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ratio {
    /// How many ran.
    pub covered: u64,
    /// How many there are.
    pub total: u64,
}

impl Ratio {
    /// `total` things that either all ran or did not.
    pub(super) fn of(total: u64, is_covered: bool) -> Self {
        Self { covered: if is_covered { total } else { 0 }, total }
    }

    /// Counts things by whether each ran.
    pub(super) fn count(covered: impl Iterator<Item = bool>) -> Self {
        covered.map(|is_covered| Self::of(1, is_covered)).sum()
    }

    /// How many did not run.
    pub fn missed(self) -> u64 {
        self.total.saturating_sub(self.covered)
    }

    /// The share that ran, from 0 to 100; 0 if there are none.
    pub fn percent(self) -> f64 {
        if self.total == 0 { 0.0 } else { self.covered as f64 / self.total as f64 * 100.0 }
    }

    /// The percentage to print with two decimals. It is 100.00 only if nothing is missed.
    pub(crate) fn shown_percent(self) -> f64 {
        if self.missed() == 0 { self.percent() } else { self.percent().min(99.99) }
    }
}

impl Add for Ratio {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { covered: self.covered + other.covered, total: self.total + other.total }
    }
}

impl AddAssign for Ratio {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Ratio {
    fn sum<I: Iterator<Item = Self>>(ratios: I) -> Self {
        ratios.fold(Self::default(), Add::add)
    }
}

/// The coverage of a function, a file or a whole report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CoverageSummary {
    /// Lines that hold code.
    pub lines: Ratio,
    /// Functions as they are written: a template is one, and ran if any of its instantiations did.
    pub functions: Ratio,
    /// Functions as they are compiled.
    pub instantiations: Ratio,
    /// Stretches of code that have a count of their own.
    pub regions: Ratio,
    /// The ways that conditions can go; two for most.
    pub branches: Ratio,
    /// Conditions that were shown to affect their decision on their own.
    pub mcdc: Ratio,
}

impl Sum for CoverageSummary {
    fn sum<I: Iterator<Item = Self>>(summaries: I) -> Self {
        summaries.fold(Self::default(), |sum, next| Self {
            lines: sum.lines + next.lines,
            functions: sum.functions + next.functions,
            instantiations: sum.instantiations + next.instantiations,
            regions: sum.regions + next.regions,
            branches: sum.branches + next.branches,
            mcdc: sum.mcdc + next.mcdc,
        })
    }
}
