//! What the page carries: the hottest functions and stacks, as many as keep it small and quick to open.

use hashbrown::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::scopes::{ScopeRow, ScopeTree};
use super::stacks::StackTotals;
use crate::diagnostic::Printable;
use crate::inspect::NameOutline;
use crate::inspect::explain::breakdown::ProfiledFunction;
use crate::inspect::explain::diff::{ChangeStatus, Comparison, FunctionPair};
use crate::inspect::explain::names::readable;
use crate::inspect::explain::{Attribution, Breakdown, keep_first, share};
use crate::text::page::Escaped;
use crate::text::put;

/// With the longest numbers, a function takes about 180 bytes of the page beside its names, and a frame 40.
const MOST_FUNCTIONS: usize = 20_000;
const MOST_FRAMES: usize = 40_000;
/// The bytes of the page that names may take.
const NAME_BYTES: usize = 7_500_000;
const MOST_BYTES_OF_A_NAME: usize = 16 << 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageData<'a> {
    kind: &'static str,
    profile: ProfileTotals<'a>,
    base: Option<ProfileTotals<'a>>,
    /// With a base, the sum over all functions of the smaller of their two shares.
    overlap: f64,
    /// The number of counters, lines or allocation contexts.
    counters: u64,
    /// The summary. Each entry has a share of the total in millionths, the smallest count that is needed to reach it,
    /// and the number of counts that are at least that large.
    cutoffs: Vec<[u64; 3]>,
    scopes: Vec<ScopeRow>,
    functions: Vec<FunctionRow>,
    functions_left_out: usize,
    frames: Vec<FrameRow>,
    frames_left_out: usize,
}

/// A function's counts with its inlinees, in its own code, and in all the stacks that pass through it.
type ByMeasure<T> = [T; 3];

#[derive(Serialize)]
struct ProfileTotals<'a> {
    file: &'a str,
    totals: ByMeasure<u128>,
    /// How many functions have counts, as `top` counts them.
    counted: usize,
}

/// The names, the index of the scope, the counts in the profile and in its base, and the status.
#[derive(Serialize)]
struct FunctionRow(RowNames, Option<usize>, ByMeasure<u128>, ByMeasure<u128>, &'static str);

/// The readable name, the function's own name, and the stored name. The last two are empty if they equal the first.
type RowNames = [String; 3];

/// The index of the function's row, that of the caller's frame, the counts with all frames below, and 1 if it is inlined.
#[derive(Serialize)]
struct FrameRow(usize, Option<usize>, u128, u8);

/// A profile, with the sums over its stacks.
struct MeasuredProfile<'a> {
    profile: &'a Breakdown,
    stacks: StackTotals,
}

impl<'a> MeasuredProfile<'a> {
    fn new(profile: &'a Breakdown) -> Self {
        Self { profile, stacks: StackTotals::of(profile) }
    }

    fn counts(&self, function: Option<&ProfiledFunction>) -> ByMeasure<u128> {
        let Some(function) = function else { return [0; 3] };
        let in_stacks = self.stacks.of_functions.get(&function.md5).copied().unwrap_or(function.own.into());
        [function.total.into(), function.own.into(), in_stacks]
    }

    fn wholes(&self) -> ByMeasure<u128> {
        [Attribution::WithInlinees, Attribution::Own, Attribution::Own].map(|by| self.profile.total(by))
    }

    fn largest_share(&self, function: Option<&ProfiledFunction>) -> f64 {
        let shares = self.counts(function).into_iter().zip(self.wholes()).map(|(count, whole)| share(count, whole));
        shares.fold(0.0, f64::max)
    }

    fn totals(&self) -> ProfileTotals<'a> {
        let counted = self.profile.counted(Attribution::WithInlinees);
        ProfileTotals { file: &self.profile.file, totals: self.wholes(), counted }
    }
}

impl<'a> PageData<'a> {
    pub fn new(profile: &'a Breakdown, comparison: Option<&Comparison<'a>>) -> Self {
        let test = MeasuredProfile::new(profile);
        let base = comparison.map(|comparison| MeasuredProfile::new(comparison.base));
        let cutoffs = profile.distribution.cutoffs.iter().map(|entry| [entry.cutoff, entry.min_count, entry.counters]);
        let mut data = Self {
            kind: profile.subject.name(),
            profile: test.totals(),
            base: base.as_ref().map(MeasuredProfile::totals),
            overlap: comparison.map_or(0.0, overlap),
            counters: profile.distribution.counters,
            cutoffs: cutoffs.collect(),
            scopes: Vec::new(),
            functions: Vec::new(),
            functions_left_out: 0,
            frames: Vec::new(),
            frames_left_out: 0,
        };
        let rows = data.add_functions(&test, base.as_ref(), comparison);
        data.add_frames(&test, &rows);
        data
    }

    /// Adds the functions with the largest share by any measure. Returns the index of each one's row, by its MD5.
    fn add_functions(
        &mut self,
        test: &MeasuredProfile<'a>,
        base: Option<&MeasuredProfile<'a>>,
        comparison: Option<&Comparison<'a>>,
    ) -> HashMap<u64, usize> {
        let rank = |pair: FunctionPair<'a>| {
            let largest = test.largest_share(pair.test).max(base.map_or(0.0, |base| base.largest_share(pair.base)));
            (largest > 0.0).then_some((largest, pair))
        };
        let alone = |test| FunctionPair { base: None, test: Some(test), status: ChangeStatus::Same, change: 0.0 };
        let mut ranked: Vec<_> = match comparison {
            Some(comparison) => comparison.pairs().filter_map(rank).collect(),
            None => test.profile.functions.par_iter().map(alone).filter_map(rank).collect(),
        };
        let name = |pair: &FunctionPair<'_>| match comparison {
            Some(comparison) => comparison.name(pair),
            None => pair.test.map_or(&[][..], |function| test.profile.name(function)),
        };
        let with_counts = ranked.len();
        keep_first(&mut ranked, MOST_FUNCTIONS, |a, b| b.0.total_cmp(&a.0).then_with(|| name(&a.1).cmp(name(&b.1))));

        let mut scopes = ScopeTree::default();
        let mut rows = HashMap::new();
        let mut name_bytes = 0;
        for (_, pair) in &ranked {
            let stored = name(pair);
            let text = readable(stored);
            let outline = NameOutline::of(&text);
            let names = row_names(&text, &outline.own, stored);
            let scopes_before = scopes.rows.len();
            let scope = scopes.add(&outline);
            name_bytes += bytes_in_page(&names) + bytes_in_page(&scopes.rows[scopes_before..]);
            if name_bytes > NAME_BYTES {
                scopes.rows.truncate(scopes_before);
                break;
            }
            let base_counts = base.map_or([0; 3], |base| base.counts(pair.base));
            let status = match pair.status {
                ChangeStatus::Same | ChangeStatus::Changed => "",
                other => other.name(),
            };
            rows.insert(pair.md5(), self.functions.len());
            self.functions.push(FunctionRow(names, scope, test.counts(pair.test), base_counts, status));
        }
        self.scopes = scopes.rows;
        self.functions_left_out = with_counts - self.functions.len();
        rows
    }

    /// Adds the frames with the most counts in and below them, callers first, for as long as their functions have rows.
    fn add_frames(&mut self, test: &MeasuredProfile<'_>, function_rows: &HashMap<u64, usize>) {
        let widths = &test.stacks.of_frames;
        let mut widest: Vec<_> = (0..widths.len()).filter(|&index| widths[index] != 0).collect();
        let with_counts = widest.len();
        // A caller is at least as wide as what it calls, and comes earlier.
        keep_first(&mut widest, MOST_FRAMES, |&a, &b| widths[b].cmp(&widths[a]).then(a.cmp(&b)));
        let mut frame_rows = HashMap::new();
        for index in widest {
            let frame = &test.profile.frames[index];
            let caller = frame.caller.map(|caller| frame_rows.get(&(caller as usize)).copied());
            if let Some(&function) = function_rows.get(&test.profile.function_of(frame).md5)
                && caller != Some(None)
            {
                frame_rows.insert(index, self.frames.len());
                self.frames.push(FrameRow(function, caller.flatten(), widths[index], frame.is_inlined.into()));
            }
        }
        self.frames_left_out = with_counts - self.frames.len();
    }
}

fn overlap(comparison: &Comparison<'_>) -> f64 {
    let smaller_share = |pair: FunctionPair<'_>| {
        let (base, test) = pair.base.zip(pair.test)?;
        let by = Attribution::WithInlinees;
        Some(comparison.base.share(base, by).min(comparison.test.share(test, by)))
    };
    // The shares are summed serially, because the order of a floating-point sum changes its last digits.
    let shares: Vec<_> = comparison.pairs().filter_map(smaller_share).collect();
    shares.iter().sum()
}

fn row_names(text: &str, own: &str, stored: &[u8]) -> RowNames {
    // Only a name that is longer than any real one is shortened.
    let printable = |name: &[u8]| {
        if name.len() <= MOST_BYTES_OF_A_NAME { Printable::new(name) } else { Printable::name(name) }.to_string()
    };
    let unless_same = |name: &[u8]| if name == text.as_bytes() { String::new() } else { printable(name) };
    [printable(text.as_bytes()), unless_same(own.as_bytes()), unless_same(stored)]
}

fn bytes_in_page(value: &(impl Serialize + ?Sized)) -> usize {
    let mut text = Vec::new();
    put!(text, Escaped::new(&serde_json::to_vec(value).unwrap_or_default()));
    text.len()
}
