//! `diff`: which functions gained or lost share between two profiles, and which came, went or changed shape.

mod counterparts;
mod print;
mod renames;

use std::cmp::Ordering;

use rayon::prelude::*;

use self::counterparts::Counterparts;
pub(crate) use self::print::Diff;
use super::breakdown::ProfiledFunction;
use super::{Attribution, Breakdown};
use crate::diagnostic::{Error, ErrorKind, Result, Warning, WarningKind};
use crate::inspect::report::NameSearch;

/// Shares whose relative difference is below this differ only by rounding.
const ROUNDING: f64 = 1e-14;

/// What became of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ChangeStatus {
    Same,
    Changed,
    /// Its hash or its number of counters has changed, so old counts no longer fit it.
    Reshaped,
    New,
    Gone,
}

impl ChangeStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Changed => "changed",
            Self::Reshaped => "reshaped",
            Self::New => "new",
            Self::Gone => "gone",
        }
    }
}

/// One function in two profiles, at least one of which has it.
#[derive(Clone, Copy)]
pub(super) struct FunctionPair<'a> {
    pub base: Option<&'a ProfiledFunction>,
    pub test: Option<&'a ProfiledFunction>,
    pub status: ChangeStatus,
    /// Its new share less its old one.
    pub change: f64,
}

impl FunctionPair<'_> {
    fn has_counts(&self) -> bool {
        [self.base, self.test].into_iter().flatten().any(|function| function.total != 0 || function.own != 0)
    }

    pub fn md5(&self) -> u64 {
        self.test.or(self.base).map_or(0, |function| function.md5)
    }
}

/// Two profiles of one kind.
pub(crate) struct Comparison<'a> {
    pub(super) base: &'a Breakdown,
    pub(super) test: &'a Breakdown,
    by: Attribution,
    counterparts: Counterparts<'a>,
}

impl<'a> Comparison<'a> {
    pub fn new(base: &'a Breakdown, test: &'a Breakdown, by: Attribution) -> Result<Self> {
        if base.subject != test.subject {
            let [base_kind, test_kind] = [base, test].map(|profile| profile.subject.description());
            let cause = format!(
                "cannot compare the {base_kind} profile {} with the {test_kind} profile {}",
                base.file, test.file
            );
            return Err(Error::new(ErrorKind::Incompatible, cause));
        }
        Ok(Self { base, test, by, counterparts: Counterparts::find(base, test) })
    }

    /// A warning if the comparison may mislead.
    pub fn warning(&self) -> Option<Warning> {
        let finding = "the two profiles were instrumented in different ways, so their hashes and counts differ";
        (self.base.instrumentation != self.test.instrumentation).then(|| Warning::new(WarningKind::Notice, finding))
    }

    /// Every function of either profile.
    pub(super) fn pairs(&self) -> impl ParallelIterator<Item = FunctionPair<'a>> {
        let in_test = self.test.functions.par_iter().map(|test| {
            let base = self.base.find(test.md5).or_else(|| self.counterparts.in_base.get(&test.md5).copied());
            self.pair(base, Some(test))
        });
        let is_only_in_base = |base: &&ProfiledFunction| {
            self.test.find(base.md5).is_none() && !self.counterparts.in_test.contains_key(&base.md5)
        };
        let only_in_base = self.base.functions.par_iter().filter(is_only_in_base);
        in_test.chain(only_in_base.map(|base| self.pair(Some(base), None)))
    }

    /// Whether the search finds the function by its name in either profile.
    fn is_found(&self, pair: &FunctionPair<'_>, search: &NameSearch) -> bool {
        let is_found_in_test = pair.test.is_some_and(|test| self.test.is_found(test, search));
        is_found_in_test || pair.base.is_some_and(|base| self.base.is_found(base, search))
    }

    #[inline]
    fn pair(&self, base: Option<&'a ProfiledFunction>, test: Option<&'a ProfiledFunction>) -> FunctionPair<'a> {
        let unjudged = FunctionPair { base, test, status: ChangeStatus::Same, change: 0.0 };
        let base_share = self.base_share(&unjudged);
        let test_share = self.test_share(&unjudged);
        let change = test_share - base_share;
        let status = match [base, test].map(|function| function.filter(|function| function.is_present(self.by))) {
            [None, None] => ChangeStatus::Same,
            [None, Some(_)] => ChangeStatus::New,
            [Some(_), None] => ChangeStatus::Gone,
            [Some(base), Some(test)] if self.differ_in_shape(base, test) => ChangeStatus::Reshaped,
            _ if change.abs() <= ROUNDING * base_share => ChangeStatus::Same,
            _ => ChangeStatus::Changed,
        };
        FunctionPair { status, change, ..unjudged }
    }

    /// Whether the shapes differ. A function without a shape, as in samples without pseudo-probes, fits any.
    #[inline]
    fn differ_in_shape(&self, base: &ProfiledFunction, test: &ProfiledFunction) -> bool {
        if let (Some(base), Some(test)) = (base.only_shape(), test.only_shape()) {
            return base != test;
        }
        let mut base = self.base.shapes(base).map(|(shape, _)| shape).peekable();
        let mut test = self.test.shapes(test).map(|(shape, _)| shape).peekable();
        base.peek().is_some() && test.peek().is_some() && base.ne(test)
    }

    pub(super) fn base_share(&self, pair: &FunctionPair<'_>) -> f64 {
        pair.base.map_or(0.0, |function| self.base.share(function, self.by))
    }

    pub(super) fn test_share(&self, pair: &FunctionPair<'_>) -> f64 {
        pair.test.map_or(0.0, |function| self.test.share(function, self.by))
    }

    /// The stored name, from the profile that has more than its MD5.
    pub(super) fn name(&self, pair: &FunctionPair<'_>) -> &'a [u8] {
        match (pair.base, pair.test) {
            (Some(base), Some(test)) if base.is_named && !test.is_named => self.base.name(base),
            (_, Some(test)) => self.test.name(test),
            (base, None) => base.map_or(&[], |base| self.base.name(base)),
        }
    }

    /// Largest change of share first.
    fn by_change(&self, a: &FunctionPair<'_>, b: &FunctionPair<'_>) -> Ordering {
        b.change.abs().total_cmp(&a.change.abs()).then_with(|| self.name(a).cmp(self.name(b)))
    }

    /// Largest share, in either profile, first.
    fn by_share(&self, a: &FunctionPair<'_>, b: &FunctionPair<'_>) -> Ordering {
        let larger = |pair| self.base_share(pair).max(self.test_share(pair));
        larger(b).total_cmp(&larger(a)).then_with(|| self.name(a).cmp(self.name(b)))
    }
}
