//! The overlap of two sample profiles.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::OverlapOptions;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::inspect::NamedProfile;
use crate::inspect::join::join;
use crate::inspect::samples::{LineTotals, SampleFile};
use crate::inspect::share::share;
use crate::sample::{FunctionBody, NameLookup, Position, SampleName, SampleNames, TopFunction};

/// Similarities this close to 0 or 1 differ from them only by rounding.
const EPSILON: f64 = 0.000005;

/// How alike two sample profiles are.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SampleOverlap {
    /// From 0 to 1: the similarities of the functions, each weighted by its mean share of the samples.
    pub similarity: f64,
    /// The samples of the whole program.
    pub samples: SampleCounts,
    /// The top-level functions or contexts.
    pub all_functions: SetOverlap,
    /// The functions that have a hot line.
    pub hot_functions: SetOverlap,
    /// The hot lines.
    pub hot_blocks: SetOverlap,
    /// The functions that the options ask for, heaviest in the base profile first.
    pub functions: Vec<SampleFunctionOverlap>,
}

/// How alike two sample profiles of one function are.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SampleFunctionOverlap {
    /// The function's name or context.
    pub name: Vec<u8>,
    /// From 0 to 1: how similarly its samples are spread, reduced by the difference in its shares of the two profiles.
    pub similarity: f64,
    /// Its samples, with those of its inlinees.
    pub samples: SampleCounts,
}

/// Sums of the samples of lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SampleCounts {
    /// The sum in the base profile.
    pub base: u64,
    /// The sum in the test profile.
    pub test: u64,
    /// The sum of the lines that only the base profile has.
    pub base_only: u64,
    /// The sum of the lines that only the test profile has.
    pub test_only: u64,
    /// The sum of the smaller of each line's two counts.
    pub common: u64,
    /// The sum of the larger of each line's two counts.
    pub union: u64,
}

/// How many things are in both profiles, and how many in one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetOverlap {
    /// The number in both profiles.
    pub common: u64,
    /// The number only in the base profile.
    pub base_only: u64,
    /// The number only in the test profile.
    pub test_only: u64,
}

impl SampleCounts {
    /// From 0 to 1: the common samples as a share of their union.
    pub fn overlap(&self) -> f64 {
        share(self.common, self.union)
    }

    /// Adds every field except `base` and `test`.
    fn add(&mut self, other: Self) {
        self.base_only = self.base_only.wrapping_add(other.base_only);
        self.test_only = self.test_only.wrapping_add(other.test_only);
        self.common = self.common.wrapping_add(other.common);
        self.union = self.union.wrapping_add(other.union);
    }

    /// How far two counts differ, as shares of the two sums.
    fn distance(&self, base: u64, test: u64) -> f64 {
        (share(base, self.base) - share(test, self.test)).abs()
    }
}

impl SetOverlap {
    /// From 0 to 1: the common things as a share of all.
    pub fn overlap(&self) -> f64 {
        share(self.common, self.common + self.base_only + self.test_only)
    }

    fn count(&mut self, [in_base, in_test]: [bool; 2], number: u64) {
        match (in_base, in_test) {
            (true, true) => self.common += number,
            (true, false) => self.base_only += number,
            (false, true) => self.test_only += number,
            (false, false) => {}
        }
    }
}

pub(super) fn overlap(
    base: NamedProfile<'_>,
    test: NamedProfile<'_>,
    options: &OverlapOptions,
) -> Result<SampleOverlap> {
    let read = |input| SampleFile::read(input, &options.sample_reading);
    let (base, test) = rayon::join(|| read(base), || read(test));
    let profiles = [&base?, &test?];
    let [base_kind, test_kind] = profiles.map(SampleFile::kind);
    let clash =
        |what| Error::new(ErrorKind::Incompatible, format!("cannot compare {what} profile with non-{what} profile"));
    if base_kind.probe_based != test_kind.probe_based {
        return Err(clash("probe-based"));
    }
    if base_kind.context_sensitive != test_kind.context_sensitive {
        return Err(clash("CS"));
    }
    let names = profiles.map(SampleFile::names);
    let comparison = SampleComparison {
        names,
        by_md5: names.iter().any(|names| names.has_bare_md5s()),
        hot_thresholds: [profiles[0].summary()?, profiles[1].summary()?]
            .map(|summary| options.hot.threshold(&summary.cutoffs)),
    };
    Ok(comparison.of_programs(profiles, options))
}

/// The comparison of two sample profiles. Each array has the base profile's value, then the test profile's.
struct SampleComparison<'a> {
    names: [&'a SampleNames; 2],
    /// Whether inlinees are matched by MD5, because a profile has nothing else.
    by_md5: bool,
    hot_thresholds: [u64; 2],
}

/// What comparing one function finds.
#[derive(Default)]
struct FunctionFindings {
    /// The totals of each side, or `None` for one that lacks the function.
    lines: [Option<LineTotals>; 2],
    samples: SampleCounts,
    hot_blocks: SetOverlap,
    /// How alike the samples are spread within the function.
    spread_similarity: f64,
}

impl SampleComparison<'_> {
    /// Compares the functions in parallel, and adds them up in LLVM's order, on which the last printed digit depends.
    fn of_programs(&self, [base, test]: [&SampleFile; 2], options: &OverlapOptions) -> SampleOverlap {
        let mut unmatched: HashMap<_, _> = base.functions().iter().map(|node| (node.context.key, node)).collect();
        let pairs = test.in_map_order().into_iter().map(|node| [unmatched.remove(&node.context.key), Some(node)]);
        let mut pairs: Vec<_> = pairs.collect();
        pairs.extend(unmatched.into_values().map(|node| [Some(node), None]));
        let findings: Vec<_> = pairs.par_iter().map(|&pair| self.of_function(pair)).collect();

        let mut whole = SampleOverlap::default();
        whole.samples.base = findings.iter().map(|found| found.samples.base).fold(0, u64::wrapping_add);
        whole.samples.test = findings.iter().map(|found| found.samples.test).fold(0, u64::wrapping_add);
        if whole.samples.base == 0 || whole.samples.test == 0 {
            return whole;
        }
        for (&[base, test], found) in pairs.iter().zip(&findings) {
            let similarity = self.add_function(&mut whole, found);
            let Some((test, lines)) = test.zip(found.lines[1]) else { continue };
            let is_named = |base: &TopFunction| {
                !options.function.is_empty() && options.asks_for(&base.context.text(self.names[0]))
            };
            if options.value_cutoff.is_some_and(|cutoff| lines.max >= cutoff)
                || base.is_some_and(|base| similarity < options.similarity_cutoff || is_named(base))
            {
                let name = test.context.text(self.names[1]);
                whole.functions.push(SampleFunctionOverlap { name, similarity, samples: found.samples });
            }
        }
        if (whole.similarity - 1.0).abs() < EPSILON {
            whole.similarity = 1.0;
        }
        let weight = |function: &SampleFunctionOverlap| share(function.samples.base, whole.samples.base);
        whole.functions.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        whole
    }

    /// Returns the function's similarity.
    fn add_function(&self, whole: &mut SampleOverlap, found: &FunctionFindings) -> f64 {
        let SampleCounts { base, test, .. } = found.samples;
        let similarity = found.spread_similarity * (1.0 - whole.samples.distance(base, test));
        whole.similarity +=
            similarity * (share(base, whole.samples.base) / 2.0 + share(test, whole.samples.test) / 2.0);
        whole.samples.add(found.samples);
        whole.all_functions.count(found.lines.map(|lines| lines.is_some()), 1);
        let is_hot = |side: usize| found.lines[side].is_some_and(|lines| lines.max >= self.hot_thresholds[side]);
        whole.hot_functions.count([0, 1].map(is_hot), 1);
        whole.hot_blocks.common += found.hot_blocks.common;
        whole.hot_blocks.base_only += found.hot_blocks.base_only;
        whole.hot_blocks.test_only += found.hot_blocks.test_only;
        similarity
    }

    fn of_function(&self, pair: [Option<&TopFunction>; 2]) -> FunctionFindings {
        let bodies = pair.map(|node| node.map(TopFunction::body));
        let mut found = FunctionFindings { lines: self.lines(bodies), ..FunctionFindings::default() };
        [found.samples.base, found.samples.test] = found.lines.map(|lines| lines.map_or(0, |lines| lines.sum));
        if let [Some(base), Some(test)] = bodies {
            let spread_similarity = self.of_bodies([base, test], &mut found);
            found.spread_similarity = if spread_similarity.abs() < EPSILON { 0.0 } else { spread_similarity };
        } else {
            self.of_unmatched(found.lines, &mut found);
        }
        found
    }

    fn lines(&self, bodies: [Option<FunctionBody<'_>>; 2]) -> [Option<LineTotals>; 2] {
        [0, 1].map(|side| bodies[side].map(|body| LineTotals::of(body, self.hot_thresholds[side])))
    }

    /// From 0 to 1: how alike the samples of two bodies are spread.
    fn of_bodies(&self, [base, test]: [FunctionBody<'_>; 2], found: &mut FunctionFindings) -> f64 {
        let mut difference = 0.0;
        for (base, test) in join(base.lines(), test.lines(), |a, b| a.0.position().cmp(&b.0.position())) {
            difference += self.of_counts([base, test].map(|line| line.map(|(line, _)| line.count)), 1, found);
        }
        for (base, test) in join(self.inlinees(base, 0), self.inlinees(test, 1), |a, b| a.0.cmp(&b.0)) {
            difference += match [base, test].map(|inlinee| inlinee.map(|(_, body)| body)) {
                [Some(base), Some(test)] => 2.0 - 2.0 * self.of_bodies([base, test], found),
                alone => self.of_unmatched(self.lines(alone), found),
            };
        }
        (2.0 - difference) / 2.0
    }

    /// The inlinees, sorted by what they are matched by.
    fn inlinees<'b>(&self, body: FunctionBody<'b>, side: usize) -> Vec<((Position, SampleName<'_>), FunctionBody<'b>)> {
        let names = self.names[side];
        let name = |id| if self.by_md5 { SampleName::Md5(names.md5(id)) } else { names.get(id) };
        let keyed = body.inlinees().map(|(inlinee, inner)| ((inlinee.position(), name(inlinee.name)), inner));
        let mut inlinees: Vec<_> = keyed.collect();
        if self.by_md5 {
            inlinees.sort_by_key(|&(key, _)| key);
        }
        inlinees
    }

    /// A function or inlinee that one side lacks counts as one line with all its samples.
    fn of_unmatched(&self, lines: [Option<LineTotals>; 2], found: &mut FunctionFindings) -> f64 {
        let hot_blocks = lines.iter().flatten().map(|lines| lines.hot).sum();
        self.of_counts(lines.map(|lines| lines.map(|lines| lines.sum)), hot_blocks, found)
    }

    /// Notes the counts of one line, and returns how far their shares of the function differ.
    #[inline]
    fn of_counts(&self, counts: [Option<u64>; 2], blocks: u64, found: &mut FunctionFindings) -> f64 {
        let [base, test] = counts.map(|count| count.unwrap_or(0));
        found.samples.add(SampleCounts {
            base_only: if counts[1].is_none() { base } else { 0 },
            test_only: if counts[0].is_none() { test } else { 0 },
            common: base.min(test),
            union: base.max(test),
            ..SampleCounts::default()
        });
        found.hot_blocks.count([base >= self.hot_thresholds[0], test >= self.hot_thresholds[1]], blocks);
        // Subtracting from 1 twice is deliberate: it gives the same rounding as llvm-profdata.
        1.0 - (1.0 - found.samples.distance(base, test))
    }
}
