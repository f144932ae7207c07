//! What the page carries: the hottest functions and stacks, as many as keep it small and quick to open.

use hashbrown::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use crate::diagnostic::Printable;
use crate::inspect::explain::diff::{ChangeStatus, Comparison, FunctionPair};
use crate::inspect::explain::names::readable;
use crate::inspect::explain::{Attribution, Breakdown, keep_first};
use crate::text::page::Escaped;

/// With the longest numbers, a function takes about 110 bytes of the page beside its name, and a frame 40.
const MOST_FUNCTIONS: usize = 20_000;
const MOST_FRAMES: usize = 30_000;
/// The bytes of the page that names may take, first for functions and then for the rest of the frames.
const FUNCTION_NAME_BYTES: usize = 4_000_000;
const FRAME_NAME_BYTES: usize = 1_500_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageData<'a> {
    kind: &'static str,
    #[serde(flatten)]
    profile: Totals<'a>,
    base: Option<Totals<'a>>,
    /// With a base, the sum over all functions of the smaller of their two shares.
    overlap: f64,
    /// Of counters, lines or allocation contexts.
    counters: u64,
    /// Each has a share of the total in millionths, the least count that it takes to reach it, and how many have that.
    cutoffs: Vec<[u64; 3]>,
    /// Each name demangled, and as it is stored if that differs.
    names: Vec<[String; 2]>,
    functions: Vec<FunctionRow>,
    functions_left_out: usize,
    frames: Vec<FrameRow>,
    frames_left_out: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Totals<'a> {
    file: &'a str,
    total: u128,
    own_total: u128,
    /// How many functions have counts.
    counted: usize,
}

/// The index of the name, the total, the own counts, the total in the base profile, and the status.
#[derive(Serialize)]
struct FunctionRow(usize, u64, u64, u64, &'static str);

/// The index of the name, that of the caller's row, the counts with all frames below, and 1 if it is inlined.
#[derive(Serialize)]
struct FrameRow(usize, Option<usize>, u128, u8);

/// Gives out indices of names until the bytes for them are spent.
#[derive(Default)]
struct NameList {
    names: Vec<[String; 2]>,
    indices: HashMap<u64, usize>,
    bytes_left: usize,
}

impl NameList {
    fn index(&mut self, md5: u64, stored: &[u8]) -> Option<usize> {
        if let Some(&index) = self.indices.get(&md5) {
            return Some(index);
        }
        let readable = readable(stored);
        let stored = Printable::name(stored).to_string();
        let spellings = if stored == readable { [readable, String::new()] } else { [readable, stored] };
        let in_page = Escaped::new(&serde_json::to_string(&spellings).ok()?).to_string();
        self.bytes_left = self.bytes_left.checked_sub(in_page.len())?;
        self.indices.insert(md5, self.names.len());
        self.names.push(spellings);
        Some(self.names.len() - 1)
    }
}

impl<'a> Totals<'a> {
    fn of(profile: &'a Breakdown) -> Self {
        Self {
            file: &profile.file,
            total: profile.total(Attribution::WithInlinees),
            own_total: profile.total(Attribution::Own),
            counted: profile.functions.iter().filter(|function| function.total != 0 || function.own != 0).count(),
        }
    }
}

impl<'a> PageData<'a> {
    pub fn new(profile: &'a Breakdown, comparison: Option<&'a Comparison<'a>>) -> Self {
        let mut names = NameList { bytes_left: FUNCTION_NAME_BYTES, ..NameList::default() };
        let (functions, functions_left_out) = hottest_functions(profile, comparison, &mut names);
        names.bytes_left += FRAME_NAME_BYTES;
        let (frames, frames_left_out) = widest_frames(profile, &mut names);
        // The order of a sum of shares shows in its last digits, so the sum is not made in parallel.
        let smaller_shares = |comparison: &'a Comparison<'a>| {
            let smaller = |pair: FunctionPair<'_>| comparison.base_share(&pair).min(comparison.test_share(&pair));
            comparison.pairs().map(smaller).collect::<Vec<_>>().iter().sum()
        };
        let cutoffs = profile.distribution.cutoffs.iter().map(|entry| [entry.cutoff, entry.min_count, entry.counters]);
        Self {
            kind: profile.subject.name(),
            profile: Totals::of(profile),
            base: comparison.map(|comparison| Totals::of(comparison.base)),
            overlap: comparison.map_or(0.0, smaller_shares),
            counters: profile.distribution.counters,
            cutoffs: cutoffs.collect(),
            names: names.names,
            functions,
            functions_left_out,
            frames,
            frames_left_out,
        }
    }
}

/// The functions with the largest share by any measure, and how many others have counts.
fn hottest_functions<'a>(
    profile: &'a Breakdown,
    comparison: Option<&'a Comparison<'a>>,
    names: &mut NameList,
) -> (Vec<FunctionRow>, usize) {
    let rank = |pair: FunctionPair<'a>| {
        let of_test = |by| pair.test.map_or(0.0, |function| profile.share(function, by));
        let of_base = comparison.map_or(0.0, |comparison| comparison.base_share(&pair));
        let largest = of_test(Attribution::WithInlinees).max(of_test(Attribution::Own)).max(of_base);
        (largest > 0.0).then_some((largest, pair))
    };
    let alone = |function| FunctionPair { base: None, test: Some(function), status: ChangeStatus::Same, change: 0.0 };
    let mut ranked: Vec<_> = match comparison {
        Some(comparison) => comparison.pairs().filter_map(rank).collect(),
        None => profile.functions.par_iter().map(alone).filter_map(rank).collect(),
    };
    let name = |pair: &FunctionPair<'_>| match comparison {
        Some(comparison) => comparison.name(pair),
        None => pair.test.map_or(&[][..], |function| profile.name(function)),
    };
    let counted = ranked.len();
    keep_first(&mut ranked, MOST_FUNCTIONS, |a, b| b.0.total_cmp(&a.0).then_with(|| name(&a.1).cmp(name(&b.1))));
    let rows = Vec::from_iter(ranked.iter().map_while(|(_, pair)| {
        let (total, own) = pair.test.map_or((0, 0), |function| (function.total, function.own));
        let base_total = pair.base.map_or(0, |function| function.total);
        let status = if comparison.is_some() { pair.status.name() } else { "" };
        Some(FunctionRow(names.index(pair.md5(), name(pair))?, total, own, base_total, status))
    }));
    let left_out = counted - rows.len();
    (rows, left_out)
}

/// The frames with the most counts in and below them, callers first, and how many others have any.
fn widest_frames(profile: &Breakdown, names: &mut NameList) -> (Vec<FrameRow>, usize) {
    let frames = &profile.frames;
    let mut widths: Vec<_> = frames.iter().map(|frame| u128::from(frame.own)).collect();
    for (index, frame) in frames.iter().enumerate().rev() {
        if let Some(caller) = frame.caller {
            widths[caller as usize] += widths[index];
        }
    }
    let mut widest: Vec<_> = (0..frames.len()).filter(|&index| widths[index] != 0).collect();
    let counted = widest.len();
    // A caller is at least as wide as what it calls, and comes earlier.
    keep_first(&mut widest, MOST_FRAMES, |&a, &b| widths[b].cmp(&widths[a]).then(a.cmp(&b)));
    let mut row_of_frame = HashMap::new();
    let rows = Vec::from_iter(widest.into_iter().enumerate().map_while(|(row, index)| {
        let frame = &frames[index];
        let function = profile.function_of(&frames[index]);
        let caller = frame.caller.map(|caller| row_of_frame[&(caller as usize)]);
        row_of_frame.insert(index, row);
        Some(FrameRow(
            names.index(function.md5, profile.name(function))?,
            caller,
            widths[index],
            frame.is_inlined.into(),
        ))
    }));
    let left_out = counted - rows.len();
    (rows, left_out)
}
