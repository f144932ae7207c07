//! The lcov tracefile, which `genhtml`, Codecov, Coveralls and editors read.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;

use super::append::Append;
use super::{ExportOptions, Report};
use crate::coverage::file::SourceFile;
use crate::coverage::function::{CountedBranch, Function};
use crate::coverage::mapping::Position;
use crate::coverage::summary::{Summary, Tally};
use crate::coverage::{Rules, lines};
use crate::diagnostic::Result;
use crate::system::write_in_order;

/// A branch as lcov lists it.
struct ListedBranch {
    /// Its start, or for one in a macro, the starts of the uses that lead to it. It is listed on the first one's line.
    key: Vec<Position>,
    /// Its place among the file's own branches, or among those of its macros. This orders equal keys.
    serial: usize,
    counts: [u64; 2],
}

/// A generic function can have many thousands of instantiations with long names, so they are rendered in pieces.
const FUNCTIONS_IN_A_PIECE: usize = 512;
/// What one thread takes at a time: all the pieces of a usual file.
const PIECES_IN_A_BATCH: usize = 4;

/// Something to write of a file, in this order.
enum Piece<'a> {
    Path(SourceFile<'a>),
    FunctionStarts(&'a [Function<'a>]),
    FunctionCounts(&'a [Function<'a>]),
    LinesAndTotals(SourceFile<'a>, &'a Summary),
}

impl Report<'_> {
    /// Writes an lcov tracefile.
    pub fn write_lcov(&self, options: &ExportOptions, out: &mut dyn Write) -> Result<()> {
        let lists_functions = !options.summary_only && !options.skip_functions;
        let functions: Vec<Vec<_>> =
            self.files.iter().map(|file| file.functions().take_while(|_| lists_functions).collect()).collect();
        let mut pieces = Vec::new();
        for ((&file, summary), functions) in self.files.iter().zip(self.summaries()).zip(&functions) {
            pieces.push(Piece::Path(file));
            pieces.extend(functions.chunks(FUNCTIONS_IN_A_PIECE).map(Piece::FunctionStarts));
            pieces.extend(functions.chunks(FUNCTIONS_IN_A_PIECE).map(Piece::FunctionCounts));
            pieces.push(Piece::LinesAndTotals(file, summary));
        }
        let batches: Vec<_> = pieces.chunks(PIECES_IN_A_BATCH).collect();
        write_in_order(out, batches.len(), |index, out| {
            batches[index].iter().for_each(|piece| self.lcov_piece(piece, options, out));
        })
    }

    fn lcov_piece(&self, piece: &Piece<'_>, options: &ExportOptions, out: &mut Vec<u8>) {
        let mut list = |functions: &[Function<'_>], tag: &str, number: fn(Function<'_>) -> u64| {
            for &function in functions {
                out.text(tag).number(number(function)).text(",").text(function.name()).text("\n");
            }
        };
        match *piece {
            Piece::FunctionStarts(functions) => list(functions, "FN:", |function| function.first_line().into()),
            Piece::FunctionCounts(functions) => list(functions, "FNDA:", |function| function.count()),
            Piece::Path(file) => _ = out.text("SF:").text(file.path()).text("\n"),
            Piece::LinesAndTotals(file, summary) => self.lcov_lines_and_totals(file, summary, options, out),
        }
    }

    fn lcov_lines_and_totals(
        &self,
        file: SourceFile<'_>,
        summary: &Summary,
        options: &ExportOptions,
        out: &mut Vec<u8>,
    ) {
        let totals = |out: &mut Vec<u8>, prefix: &str, Tally { covered, total }| {
            out.text(prefix).text("F:").number(total).text("\n").text(prefix).text("H:").number(covered).text("\n");
        };
        totals(out, "FN", summary.functions);
        if !options.summary_only {
            for line in lines::counts(&file.segments()) {
                out.text("DA:").number(line.line).text(",").number(line.count).text("\n");
            }
            if !options.skip_branches {
                self.lcov_branches(&listed_branches(file, options), out);
            }
        }
        if !options.skip_branches {
            totals(out, "BR", summary.branches);
        }
        totals(out, "L", summary.lines);
        out.text("end_of_record\n");
    }

    fn lcov_branches(&self, branches: &[ListedBranch], out: &mut Vec<u8>) {
        let kept_bits = if self.coverage.rules == Rules::Exact { u64::MAX } else { u32::MAX.into() };
        for on_line in branches.chunk_by(|left, right| left.key[0].line == right.key[0].line) {
            for (block, branch) in (0u64..).zip(on_line) {
                let counts = branch.counts.map(|count| count & kept_bits);
                if counts != branch.counts {
                    self.cut_branches.fetch_add(1, Relaxed);
                }
                for (number, count) in (2 * block..).zip(counts) {
                    out.text("BRDA:").number(branch.key[0].line).text(",").number(block).text(",").number(number);
                    if counts == [0, 0] {
                        out.text(",-\n")
                    } else {
                        out.text(",").number(count).text("\n")
                    };
                }
            }
        }
    }
}

fn listed_branches(file: SourceFile<'_>, options: &ExportOptions) -> Vec<ListedBranch> {
    let mut listed = Vec::new();
    let mut add = |key: &[Position], serial: usize, branch: CountedBranch| {
        let counts = branch.counts.true_then_false().map(Option::unwrap_or_default);
        listed.extend(branch.is_live().then(|| ListedBranch { key: key.to_vec(), serial, counts }));
    };
    for (serial, branch) in file.branches().filter(CountedBranch::is_live).enumerate() {
        add(&[branch.span.start], serial, branch);
    }
    let mut route = Vec::new();
    let mut serials = 0..;
    for function in file.own_functions().filter(|function| !function.mapping().branches.is_empty()) {
        for expansion in function.own_expansions() {
            expansion.visit_branches(&mut route, &mut |key, branch| add(key, serials.next().unwrap_or(0), branch));
        }
    }
    listed.sort_by(|left, right| (&left.key, left.serial).cmp(&(&right.key, right.serial)));
    if !options.separate_instantiations {
        listed.dedup_by(|later, first| {
            let is_repeat = later.key == first.key;
            if is_repeat {
                first.counts = [0, 1].map(|side| first.counts[side].wrapping_add(later.counts[side]));
            }
            is_repeat
        });
    }
    listed
}
