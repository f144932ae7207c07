//! How often something ran, as far as the profile tells.

/// A count, which may be only a lower bound.
///
/// Most counts are differences of counters. After `longjmp`, or when threads race for a counter, a difference can come
/// out below zero, and then nothing says how often the code ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Count {
    at_least: u64,
    is_exact: bool,
}

impl Count {
    pub const ZERO: Self = Self::exactly(0);

    pub const fn exactly(count: u64) -> Self {
        Self { at_least: count, is_exact: true }
    }

    pub const fn at_least(count: u64) -> Self {
        Self { at_least: count, is_exact: false }
    }

    /// The number to report, or `None` if nothing shows whether the code ran.
    pub fn known(self) -> Option<u64> {
        (self.is_exact || self.at_least > 0).then_some(self.at_least)
    }

    pub fn or_zero(self) -> u64 {
        self.at_least
    }

    pub fn has_run(self) -> bool {
        self.at_least > 0
    }

    pub fn plus(self, other: Self) -> Self {
        Self { at_least: self.at_least.saturating_add(other.at_least), is_exact: self.is_exact && other.is_exact }
    }

    pub fn max(self, other: Self) -> Self {
        Self { at_least: self.at_least.max(other.at_least), is_exact: self.is_exact && other.is_exact }
    }
}
