//! An overlap in the words of llvm-profdata.

use std::io::Write;

use crate::diagnostic::Result;
use crate::inspect::overlap::Overlap;
use crate::inspect::overlap::instr::{InstrFunctionOverlap, InstrOverlap, Measures};
use crate::inspect::overlap::sample::{SampleCounts, SampleFunctionOverlap, SampleOverlap};
use crate::inspect::share::share;
use crate::system::write_in_order;
use crate::text::{PadTo, Percent, put};

/// Functions that one thread formats at a time.
const PART_FUNCTIONS: usize = 1024;

/// The table of sampled functions, after its first column.
const COLUMNS: [(usize, &str); 8] = [
    (15, "Test weight"),
    (30, "Similarity"),
    (43, "Overlap"),
    (53, "Base unique"),
    (67, "Test unique"),
    (81, "Base samples"),
    (96, "Test samples"),
    (111, "Function name"),
];

impl Overlap {
    /// The message for a profile without counts, which has no overlap. llvm-profdata writes it too, but exits before it
    /// is flushed.
    pub(crate) fn missing_counts(&self, files: [&str; 2]) -> Option<String> {
        let Self::Instr(InstrOverlap { program: Measures { edges, .. }, .. }) = self else { return None };
        let (file, _) = files.iter().zip([edges.base_sum, edges.test_sum]).find(|&(_, sum)| sum < 1.0)?;
        Some(format!("Sum of edge counts for profile {file} is 0."))
    }

    pub(crate) fn describes_functions(&self) -> bool {
        match self {
            Self::Instr(overlap) => !overlap.functions.is_empty(),
            Self::Sample(overlap) => !overlap.functions.is_empty(),
        }
    }

    /// `files` are the names of the base and the test profile.
    pub(crate) fn print_text(&self, files: [&str; 2], out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Instr(overlap) => print_instr(overlap, files, out),
            Self::Sample(overlap) => print_sample(overlap, files, out),
        }
    }
}

fn print_functions<T: Sync>(
    out: &mut dyn Write,
    functions: &[T],
    push: impl Fn(&mut Vec<u8>, &T) + Sync,
) -> Result<()> {
    let parts: Vec<_> = functions.chunks(PART_FUNCTIONS).collect();
    write_in_order(out, parts.len(), |part, text| parts[part].iter().for_each(|function| push(text, function)))
}

fn push_title(out: &mut Vec<u8>, [base, test]: [&str; 2]) {
    put!(out, "Profile overlap information for base_profile: ", base, " and test_profile: ", test);
    put!(out, "\nProgram level:\n");
}

fn percent(share: f64) -> Percent {
    Percent(share * 100.0, 3)
}

fn print_instr(overlap: &InstrOverlap, files: [&str; 2], out: &mut dyn Write) -> Result<()> {
    if overlap.program.edges.base_sum < 1.0 || overlap.program.edges.test_sum < 1.0 {
        return Ok(());
    }
    print_functions(out, &overlap.functions, push_instr_function)?;
    let text = &mut Vec::new();
    push_title(text, files);
    put!(text, "  # of functions overlap: ", overlap.matched_functions, "\n");
    let others = [("mismatch", overlap.mismatched_functions), ("only in test_profile", overlap.test_only_functions)];
    for (title, count) in others.into_iter().filter(|&(_, count)| count != 0) {
        put!(text, "  # of functions ", title, ": ", count, "\n");
    }
    push_measures(text, &overlap.program, others.map(|(_, count)| count != 0));
    Ok(out.write_all(text)?)
}

fn push_instr_function(out: &mut Vec<u8>, function: &InstrFunctionOverlap) {
    put!(out, "Function level:\n  Function: ", &*function.name, " (Hash=", function.hash, ")\n");
    put!(out, "  # of edge counters overlap: ", function.counters, "\n");
    push_measures(out, &function.measures, [false; 2]);
}

fn push_measures(out: &mut Vec<u8>, measures: &Measures, [has_mismatched, has_test_only]: [bool; 2]) {
    let Measures { edges, call_targets, memop_sizes, vtables } = measures;
    let kinds = [("Edge", edges), ("IndirectCall", call_targets), ("MemOP", memop_sizes), ("VTable", vtables)];
    for (kind, measure) in kinds.into_iter().filter(|(_, measure)| measure.base_sum.max(measure.test_sum) >= 1.0) {
        put!(out, "  ", kind, " profile overlap: ", percent(measure.overlap), "\n");
        if has_mismatched {
            put!(out, "  Mismatched count percentage (", kind, "): ", percent(measure.mismatched), "\n");
        }
        if has_test_only {
            put!(out, "  Percentage of ", kind, " profile only in test_profile: ", percent(measure.test_only), "\n");
        }
        for (side, sum) in [("base", measure.base_sum), ("test", measure.test_sum)] {
            // A sum is a whole number, which is much quicker to print as one.
            put!(out, "  ", kind, " profile ", side, " count sum: ", sum as u128, "\n");
        }
    }
}

fn print_sample(overlap: &SampleOverlap, files: [&str; 2], out: &mut dyn Write) -> Result<()> {
    let samples = &overlap.samples;
    let text = &mut Vec::new();
    for (file, _) in files.into_iter().zip([samples.base, samples.test]).filter(|&(_, sum)| sum == 0) {
        put!(text, "Sum of sample counts for profile ", file, " is 0.\n");
    }
    if text.is_empty() {
        push_title(text, files);
        push_sample_program(text, overlap);
    }
    if !overlap.functions.is_empty() {
        put!(text, "Function-level details:\nBase weight");
        for (column, title) in COLUMNS {
            put!(text, PadTo(column), title);
        }
        put!(text, "\n");
    }
    out.write_all(text)?;
    print_functions(out, &overlap.functions, |text, function| push_sample_function(text, function, samples))
}

fn push_sample_program(out: &mut Vec<u8>, overlap: &SampleOverlap) {
    let samples = overlap.samples;
    put!(out, "  Whole program profile similarity: ", percent(overlap.similarity), "\n");
    put!(out, "  Whole program sample overlap: ", percent(samples.overlap()), "\n");
    let sides = [("base", samples.base_only, samples.base), ("test", samples.test_only, samples.test)];
    for (side, unique, sum) in sides {
        put!(out, "    percentage of samples unique in ", side, " profile: ", percent(share(unique, sum)), "\n");
    }
    for (side, _, sum) in sides {
        put!(out, "    total samples in ", side, " profile: ", sum, "\n");
    }
    for (title, things, set) in [
        ("Function", "functions", overlap.all_functions),
        ("Hot-function", "hot functions", overlap.hot_functions),
        ("Hot-block", "hot blocks", overlap.hot_blocks),
    ] {
        put!(out, "  ", title, " overlap: ", percent(set.overlap()), "\n    overlap ", things, ": ", set.common, "\n");
        put!(out, "    ", things, " unique in base profile: ", set.base_only, "\n");
        put!(out, "    ", things, " unique in test profile: ", set.test_only, "\n");
    }
}

fn push_sample_function(out: &mut Vec<u8>, function: &SampleFunctionOverlap, program: &SampleCounts) {
    let SampleCounts { base, test, base_only, test_only, .. } = function.samples;
    let [shared @ .., at_base, at_test, at_name] = COLUMNS.map(|(column, _)| column);
    let overlap = function.samples.overlap();
    let shares =
        [share(test, program.test), function.similarity, overlap, share(base_only, base), share(test_only, test)];
    put!(out, Percent(share(base, program.base) * 100.0, 2));
    for (column, share) in shared.into_iter().zip(shares) {
        put!(out, PadTo(column), Percent(share * 100.0, 2));
    }
    put!(out, PadTo(at_base), base, PadTo(at_test), test, PadTo(at_name), &*function.name, "\n");
}
