//! `order`: a layout of functions in which the traced runs touch few pages.

mod partition;

use std::cmp::Reverse;
use std::io::Write;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};

use self::partition::{FUNCTIONS_PER_PAGE, FirstCall, TracedFunction, WeightedTrace};
use super::source::InstrFile;
use crate::binary::Binaries;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::inspect::report::{TargetNames, Warn};
use crate::instr::Trace;
use crate::text::put;

/// llvm-profdata prints this note, and scripts may expect it.
const MACH_O_NOTE: &str = "# Warning: Mach-O may prefix symbols with \"_\" depending on the linkage and this output \
    does not take that into account. Some post-processing may be required before passing to the linker via \
    -order_file.\n";

/// Prints an order file. The last `test_traces` traces only score the order.
pub(crate) fn order(bytes: &[u8], test_traces: usize, out: &mut dyn Write, warn: Warn<'_>) -> Result<()> {
    let file = &InstrFile::read(bytes, &Binaries::default())?;
    let contents = &file.contents;
    let traces = &contents.traces.traces;
    if test_traces != 0 && test_traces >= traces.len() {
        return Err(Error::usage(format_args!(
            "--num-test-traces must be smaller than the total number of traces: expected: < {}, actual: {test_traces}",
            traces.len()
        )));
    }
    warn(&contents.warnings);
    if traces.is_empty() {
        let advice = "the profile has no temporal traces; build with -ftemporal-profile to record them";
        warn(&[Warning::new(WarningKind::Notice, advice)]);
    }
    let (training, tests) = traces.split_at(traces.len() - test_traces);
    let (order, symbols) = rayon::join(|| arrange(training), || TargetNames::of(file));
    let text = &mut Vec::new();
    put!(text, "# Ordered ", order.len(), " functions\n");
    if !tests.is_empty() {
        put!(text, "# Total area under the page fault curve: ", scientific(page_fault_area(&order, tests)), "\n");
    }
    put!(text, MACH_O_NOTE);
    for &hash in order.iter() {
        push_symbol(text, symbols.get(hash).unwrap_or_default());
    }
    Ok(out.write_all(text)?)
}

/// The hashes of the traced functions in their new order.
fn arrange(traces: &[Trace]) -> Vec<u64> {
    let mut calls = HashMap::<u64, Vec<FirstCall>>::new();
    for (trace, Trace { functions, .. }) in traces.iter().enumerate() {
        for (time, &hash) in functions.iter().enumerate() {
            let calls = calls.entry(hash).or_default();
            if calls.last().is_none_or(|call| call.trace != trace) {
                calls.push(FirstCall { trace, time });
            }
        }
    }
    let heaviest = traces.iter().map(|trace| trace.weight).max().unwrap_or(0).max(1);
    let run =
        |trace: &Trace| WeightedTrace { length: trace.functions.len(), weight: trace.weight as f32 / heaviest as f32 };
    let functions: Vec<_> = calls.into_iter().map(|(hash, calls)| TracedFunction { hash, calls }).collect();
    let mut order: Vec<_> = functions.iter().collect();
    // The starting order puts first the functions whose pages stay loaded longest, with each trace counted by its
    // weight.
    let time_loaded = |function: &TracedFunction| {
        let after = |&FirstCall { trace, time }| {
            (traces[trace].functions.len() - time) as u128 * u128::from(traces[trace].weight)
        };
        function.calls.iter().map(after).sum::<u128>()
    };
    order.sort_by_cached_key(|function| (Reverse(time_loaded(function)), function.hash));
    partition::arrange(&mut order, &Vec::from_iter(traces.iter().map(run)));
    order.iter().map(|function| function.hash).collect()
}

/// The number of pages touched so far, summed over every call of every trace, with its weight.
fn page_fault_area(order: &[u64], traces: &[Trace]) -> u128 {
    let pages: HashMap<_, _> = order.iter().enumerate().map(|(at, hash)| (hash, at / FUNCTIONS_PER_PAGE)).collect();
    let area = |trace: &Trace| {
        let mut touched = HashSet::new();
        let touch = |page| {
            touched.insert(page);
            touched.len() as u128
        };
        trace
            .functions
            .iter()
            .filter_map(|hash| pages.get(hash))
            .map(touch)
            .sum::<u128>()
            .saturating_mul(trace.weight.into())
    };
    traces.iter().map(area).fold(0, u128::saturating_add)
}

/// C's `%e` of a `float`.
fn scientific(value: u128) -> String {
    let text = format!("{:.6e}", value as f32);
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    format!("{digits}e+{exponent:0>2}")
}

/// Appends a line of the order file. Linkers know a static function without its file, so that becomes a comment.
fn push_symbol(text: &mut Vec<u8>, name: &[u8]) {
    match name.split_once_str(";") {
        Some((file @ [_, ..], symbol @ [_, ..])) => put!(text, "# ", file, "\n", symbol, "\n"),
        Some(([], symbol @ [_, ..])) => put!(text, symbol, "\n"),
        _ => put!(text, name, "\n"),
    }
}
