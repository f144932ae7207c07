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

    /// By how many percentage points the share is greater than that of `before`.
    pub fn points_above(self, before: Self) -> f64 {
        if self.total == 0 || before.total == 0 {
            return self.percent() - before.percent();
        }
        // One division is exact where the difference is a round number.
        let product = |left: u64, right: u64| i128::from(left) * i128::from(right);
        let difference = product(self.covered, before.total) - product(before.covered, self.total);
        100.0 * difference as f64 / product(self.total, before.total) as f64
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

/// A way to measure coverage. The fields of [`CoverageSummary`] say what each counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Measure {
    Lines,
    Functions,
    Instantiations,
    Regions,
    Branches,
    Mcdc,
}

impl Measure {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Lines => "Lines",
            Self::Functions => "Functions",
            Self::Instantiations => "Instantiations",
            Self::Regions => "Regions",
            Self::Branches => "Branches",
            Self::Mcdc => "MC/DC",
        }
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
    /// A bit for each [`Measure`] of which some or all is unknown.
    pub(super) unknown: u8,
}

impl CoverageSummary {
    /// The ratio of one measure, as far as it is known.
    pub fn of(&self, measure: Measure) -> Ratio {
        match measure {
            Measure::Lines => self.lines,
            Measure::Functions => self.functions,
            Measure::Instantiations => self.instantiations,
            Measure::Regions => self.regions,
            Measure::Branches => self.branches,
            Measure::Mcdc => self.mcdc,
        }
    }

    /// Whether some or all of a measure is unknown, because it is not in a tracefile that was added.
    pub fn is_incomplete(&self, measure: Measure) -> bool {
        self.unknown & (1 << measure as u8) != 0
    }

    /// The ratio of one measure, unless nothing of it is known.
    pub fn known(&self, measure: Measure) -> Option<Ratio> {
        Some(self.of(measure)).filter(|ratio| ratio.total > 0 || !self.is_incomplete(measure))
    }

    pub(super) fn set_unknown(&mut self, measure: Measure) {
        self.unknown |= 1 << measure as u8;
    }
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
            unknown: sum.unknown | next.unknown,
        })
    }
}
