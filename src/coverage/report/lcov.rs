//! The lcov tracefile, which `genhtml`, Codecov, Coveralls, grcov and editors read.
//!
//! ```text
//! SF:path
//! FN:line,name             FNDA:calls,name           FNF:functions  FNH:called
//! DA:line,count
//! BRDA:line,block,way,count                          BRF:ways       BRH:taken
//!                                                    LF:lines       LH:run
//! end_of_record
//! ```

use std::borrow::Cow;
use std::io::Write;

use bstr::ByteSlice;
use hashbrown::HashSet;
use rayon::prelude::*;

use super::options::ExportOptions;
use super::scope::Report;
use crate::coverage::files::SourceFile;
use crate::coverage::lines::LineCounts;
use crate::coverage::model::BranchSite;
use crate::coverage::summary::Ratio;
use crate::coverage::tracefile::UNCHECKED_MARK;
use crate::coverage::{llvm_cov, path, unite};
use crate::diagnostic::Result;
use crate::system::write_in_order;
use crate::text::put;

/// `llvm-cov` lists every instance, of which a file can have many thousands, so functions are rendered in pieces.
const FUNCTIONS_IN_A_PIECE: usize = 512;
/// What one thread takes at a time: all the pieces of a usual file.
const PIECES_IN_A_BATCH: usize = 4;

/// The extensions by which lcov 2 knows a file of C or C++.
const C_EXTENSIONS: [&str; 13] = ["c", "h", "i", "C", "H", "I", "icc", "cpp", "cc", "cxx", "hh", "hpp", "hxx"];

struct ListedFunction<'a> {
    line: u32,
    calls: u64,
    name: Cow<'a, [u8]>,
}

/// Something to write of a file, in this order.
enum LcovPiece<'a> {
    Path(SourceFile<'a>),
    FunctionStarts(&'a [ListedFunction<'a>]),
    FunctionCalls(&'a [ListedFunction<'a>]),
    LinesAndTotals(SourceFile<'a>),
}

impl Report<'_> {
    /// Writes an lcov tracefile.
    pub fn write_lcov(&self, options: &ExportOptions, out: &mut dyn Write) -> Result<()> {
        let functions: Vec<_> = self.files.par_iter().map(|&file| self.lcov_functions(file, options)).collect();
        let mut pieces = Vec::new();
        for (&file, functions) in self.files.iter().zip(&functions) {
            pieces.push(LcovPiece::Path(file));
            pieces.extend(functions.chunks(FUNCTIONS_IN_A_PIECE).map(LcovPiece::FunctionStarts));
            pieces.extend(functions.chunks(FUNCTIONS_IN_A_PIECE).map(LcovPiece::FunctionCalls));
            pieces.push(LcovPiece::LinesAndTotals(file));
        }
        let batches: Vec<_> = pieces.chunks(PIECES_IN_A_BATCH).collect();
        write_in_order(out, batches.len(), |index, out| {
            for piece in batches[index] {
                self.write_lcov_piece(piece, options, out);
            }
        })
    }

    fn lcov_functions<'r>(&self, file: SourceFile<'r>, options: &'r ExportOptions) -> Vec<ListedFunction<'r>> {
        let listed = |line, calls, name| ListedFunction { line, calls, name: on_one_line(options.names.in_text(name)) };
        if options.summary_only || options.skip_functions {
            return Vec::new();
        }
        if !self.is_exact() {
            return file.own_instances().map(|it| listed(it.first_line(), it.calls(), it.name())).collect();
        }
        let model = file.model();
        let mut functions: Vec<_> =
            model.functions.iter().map(|it| listed(it.start.line, it.calls, &it.name)).collect();
        // Calls are listed by name, and two arms of an `#if` may each define a function with one name.
        let mut names = HashSet::new();
        for (listed, function) in functions.iter_mut().zip(&model.functions) {
            if !names.insert(listed.name.clone()) {
                put!(listed.name.to_mut(), "@", function.start.line, ":", function.start.column);
            }
        }
        let is_c = C_EXTENSIONS.iter().any(|extension| extension.as_bytes() == path::extension(file.path()));
        satisfy_genhtml(&mut functions, &model.lines, is_c);
        functions
    }

    fn write_lcov_piece(&self, piece: &LcovPiece<'_>, options: &ExportOptions, out: &mut Vec<u8>) {
        match *piece {
            LcovPiece::Path(file) => put!(out, "SF:", on_one_line(file.path().into()), "\n"),
            LcovPiece::FunctionStarts(functions) => {
                for function in functions {
                    put!(out, "FN:", function.line, ",", &*function.name, "\n");
                }
            }
            LcovPiece::FunctionCalls(functions) => {
                for function in functions {
                    put!(out, "FNDA:", function.calls, ",", &*function.name, "\n");
                }
            }
            LcovPiece::LinesAndTotals(file) => self.write_lines_and_totals(file, options, out),
        }
    }

    fn write_lines_and_totals(&self, file: SourceFile<'_>, options: &ExportOptions, out: &mut Vec<u8>) {
        let summary = file.summary();
        write_totals(out, "FN", summary.functions);
        if !options.summary_only {
            for line in file.model().lines.each() {
                put!(out, "DA:", line.line, ",", line.count, "\n");
            }
        }
        if !options.skip_branches {
            let branches = self.lcov_branches(file, options);
            if !options.summary_only {
                write_branches(out, &branches);
            }
            let listed = Ratio::count(branches.iter().flat_map(|(_, counts)| counts).flatten().map(|&count| count > 0));
            write_totals(out, "BR", if self.is_exact() { listed } else { summary.branches });
        }
        write_totals(out, "L", summary.lines);
        put!(out, "end_of_record\n");
    }

    /// The line of each branch, and the count of each of its sides that can be taken.
    fn lcov_branches(&self, file: SourceFile<'_>, options: &ExportOptions) -> Vec<(u32, [Option<u64>; 2])> {
        if !self.is_exact() {
            return llvm_cov::lcov_branches(&file.instances(), file.id, !options.separate_instantiations);
        }
        let united = &file.model().branches;
        let mut sites = Cow::from(united);
        // The counts of a tracefile belong to no instantiation.
        if options.separate_instantiations && file.entry().traced.is_empty() {
            let mut apart: Vec<_> = file.own_instances().flat_map(unite::branch_sites_of).collect();
            apart
                .retain(|site| BranchSite::on_line(united, site.anchor.line).iter().any(|it| it.anchor == site.anchor));
            apart.sort_by_key(|site| site.anchor);
            sites = apart.into();
        }
        sites.iter().map(|site| (site.anchor.line, site.branch.known_counts())).collect()
    }
}

fn write_totals(out: &mut Vec<u8>, prefix: &str, Ratio { covered, total }: Ratio) {
    put!(out, prefix, "F:", total, "\n", prefix, "H:", covered, "\n");
}

fn write_branches(out: &mut Vec<u8>, branches: &[(u32, [Option<u64>; 2])]) {
    for on_line in branches.chunk_by(|left, right| left.0 == right.0) {
        for (block, &(line, counts)) in (0u64..).zip(on_line) {
            let was_evaluated = counts.iter().flatten().any(|&count| count > 0);
            for (way, count) in (2 * block..).zip(counts) {
                match count {
                    Some(count) if was_evaluated => put!(out, "BRDA:", line, ",", block, ",", way, ",", count, "\n"),
                    Some(_) => put!(out, "BRDA:", line, ",", block, ",", way, ",-\n"),
                    None => {}
                }
            }
        }
    }
}

/// The format has no escapes, so a line break in a name or path would start a record of its own.
fn on_one_line(text: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    if memchr::memchr2(b'\n', b'\r', &text).is_some() {
        text.replace("\n", "\\n").replace("\r", "\\r").into()
    } else {
        text
    }
}

/// Changes the few functions that lcov 2 would refuse as inconsistent. `functions` are in order of line.
///
/// lcov assumes that a function lasts until the next one starts, and requires that it was called if and only if one of
/// those lines ran. That fails for a closure that is never called, since the function around it goes on. The format can
/// give the last line too, but grcov and lcov 1 cannot read that. So in C and C++ such a function gets
/// [`UNCHECKED_MARK`], and in other languages it moves to the line of the nearest function that was called.
fn satisfy_genhtml(functions: &mut [ListedFunction<'_>], lines: &LineCounts, is_c: bool) {
    let end_of_lines = lines.end().unwrap_or(0);
    let mut next_start = u32::MAX;
    let mut refused_lines = HashSet::new();
    let mut called_lines = Vec::new();
    for on_line in functions.chunk_by_mut(|left, right| left.line == right.line).rev() {
        let line = on_line[0].line;
        let was_called = on_line.iter().any(|function| function.calls > 0);
        if line < end_of_lines && was_called == lines.any_has_run(line..next_start) {
            next_start = line;
            called_lines.extend(was_called.then_some(line));
        } else if is_c {
            for function in on_line {
                put!(function.name.to_mut(), UNCHECKED_MARK);
            }
        } else {
            refused_lines.insert(line);
        }
    }
    // `called_lines` is in descending order, because the functions were visited backwards.
    for function in functions.iter_mut().filter(|function| refused_lines.contains(&function.line)) {
        let earlier = called_lines.get(called_lines.partition_point(|&line| line > function.line));
        function.line = earlier.or(called_lines.last()).copied().unwrap_or(function.line);
    }
}
