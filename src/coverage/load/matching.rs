//! Matching one record of an object with the profile.

use super::counts::{Counts, FunctionCounts};
use crate::coverage::Rules;
use crate::coverage::findings::MismatchCause;
use crate::coverage::mapping::{Counter, Mapping, Negatives, TestVectors};
use crate::coverage::model::Executions;
use crate::diagnostic::Result;

/// In a profile for PGO, this bit of a hash marks a record as context-sensitive. LLVM looks at it for coverage too,
/// where it is as random as the others, and takes a function for absent if the bit differs.
const CONTEXT_SENSITIVE_HASH: u64 = 1 << 60;

pub(super) enum Verdict {
    /// It belongs in the report. A function that the profile lacks has never run.
    Counted { executions: Executions, has_negative: bool },
    /// A dummy for a function that has run, of which nothing is lost.
    Superfluous,
    /// The profile has counts under its name that it cannot take.
    Mismatched(MismatchCause),
}

/// A record whose name and mapping are decoded.
pub(super) struct Subject<'a> {
    pub name: &'a [u8],
    pub name_hash: u64,
    pub hash: u64,
    pub mapping: &'a Mapping,
}

impl Subject<'_> {
    /// Whether it only stands for a function that its source file does not use. Clang's dummies are such.
    pub fn is_placeholder(&self) -> bool {
        self.hash == 0 && self.mapping.regions.iter().all(|region| region.counter == Counter::Zero)
    }

    pub fn judge(&self, counts: &Counts<'_>, rules: Rules) -> Result<Verdict> {
        let mut verdict = None;
        let mut has_other_hash = false;
        counts.visit(self.name, self.name_hash, |found| {
            if found.hash == self.hash {
                verdict.get_or_insert_with(|| self.count(found, rules));
            } else {
                has_other_hash |= (found.hash ^ self.hash) & CONTEXT_SENSITIVE_HASH == 0
            }
        })?;
        verdict.unwrap_or(Ok(match has_other_hash {
            true if self.is_placeholder() => Verdict::Mismatched(MismatchCause::Unused),
            true => Verdict::Mismatched(MismatchCause::OtherBuild),
            false => Verdict::Counted { executions: Executions::default(), has_negative: false },
        }))
    }

    fn count(&self, found: FunctionCounts<'_>, rules: Rules) -> Result<Verdict> {
        if self.mapping.is_lone_zero() && found.counters.first().is_some_and(|first| first.get() > 0) {
            return Ok(Verdict::Superfluous);
        }
        if found.counters.len() < self.mapping.counters_needed() {
            return Ok(Verdict::Mismatched(MismatchCause::TooFewCounters));
        }
        let negatives = if rules == Rules::Exact { Negatives::Clamp } else { Negatives::Wrap };
        let evaluation = self.mapping.evaluate(found.counters, negatives);
        let decisions = if found.has_run() { &*self.mapping.decisions } else { &[] };
        let vectors =
            decisions.iter().map(|decision| TestVectors::new(decision, found.bitmap)).collect::<Result<_>>()?;
        let executions = Executions { counts: evaluation.counts, vectors };
        Ok(Verdict::Counted { executions, has_negative: evaluation.has_negative })
    }
}
