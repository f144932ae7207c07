//! LLVM's JSON export, version 3.1.0, with sorted keys and no spaces.
//!
//! It can be gigabytes long, since each use of a macro repeats all the regions of its function. So it is written in
//! small pieces, each of which is rendered on its own.

use std::io::Write;
use std::ops::Range;

use bstr::ByteSlice;

use super::append::Append;
use super::{ExportOptions, Report};
use crate::coverage::file::SourceFile;
use crate::coverage::function::{CountedBranch, CountedDecision, CountedRegion, Expansion, Function};
use crate::coverage::mapping::Span;
use crate::coverage::segments::Segment;
use crate::coverage::summary::{Summary, Tally};
use crate::diagnostic::Result;
use crate::system::write_in_order;

/// How many regions a piece holds, about; enough to outweigh handing it to a thread.
const REGIONS_IN_A_PIECE: usize = 4096;

/// The kinds of region that are not [`RegionKind`](crate::coverage::mapping::RegionKind)s.
const BRANCH_KIND: u8 = 4;
const DECISION_KIND: u8 = 5;
const CONDITION_KIND: u8 = 6;

enum Piece<'a> {
    Text(&'static str),
    /// A file's object up to its list of expansions.
    FileStart(SourceFile<'a>),
    /// Some of a function's own expansions.
    Expansions(Function<'a>, Range<usize>),
    /// The rest of a file's object.
    FileEnd(SourceFile<'a>, &'a Summary),
    Functions(Range<usize>),
}

/// A piece, and whether a comma comes before it.
struct Item<'a> {
    piece: Piece<'a>,
    follows_another: bool,
}

#[derive(Default)]
struct Plan<'a>(Vec<Item<'a>>);

impl<'a> Plan<'a> {
    fn add(&mut self, piece: Piece<'a>) {
        let follows_another = matches!(
            (self.0.last().map(|last| &last.piece), &piece),
            (Some(Piece::FileEnd(..)), Piece::FileStart(_))
                | (Some(Piece::Expansions(..)), Piece::Expansions(..))
                | (Some(Piece::Functions(_)), Piece::Functions(_))
        );
        self.0.push(Item { piece, follows_another });
    }
}

impl Report<'_> {
    /// Writes LLVM's JSON. Files are in order of their paths, and the list of functions is that of all the objects.
    pub fn write_json(&self, options: &ExportOptions, out: &mut dyn Write) -> Result<()> {
        let Plan(items) = self.json_plan(options);
        write_in_order(out, items.len(), |index, out| {
            let Item { piece, follows_another } = &items[index];
            out.text(if *follows_another { "," } else { "" });
            match piece {
                Piece::Text(text) => out.text(text),
                Piece::FileStart(file) => file_start(out, *file, options),
                Piece::Expansions(function, range) => {
                    out.list(function.own_expansions().take(range.end).skip(range.start), ",", expansion)
                }
                Piece::FileEnd(file, summary) => file_end(out, *file, summary, options),
                Piece::Functions(range) => {
                    out.list(range.clone().map(|index| self.coverage.function(index)), ",", function)
                }
            };
        })?;
        let mut end = Vec::new();
        summary(end.text(r#"],"totals":"#), &self.totals());
        Ok(out.write_all(end.text(r#"}],"type":"llvm.coverage.json.export","version":"3.1.0"}"#))?)
    }

    fn json_plan(&self, options: &ExportOptions) -> Plan<'_> {
        let mut files: Vec<_> = self.files.iter().copied().zip(self.summaries()).collect();
        files.sort_by_key(|(file, _)| file.path());
        let mut plan = Plan::default();
        plan.add(Piece::Text(r#"{"data":[{"files":["#));
        for (file, summary) in files {
            plan.add(Piece::FileStart(file));
            let lists_expansions = !options.summary_only && !options.skip_expansions;
            for function in file.own_functions().filter(|function| lists_expansions && function.paths().len() > 1) {
                let step = REGIONS_IN_A_PIECE.div_ceil(function.mapping().regions.len());
                for first in (0..function.own_expansions().count()).step_by(step) {
                    plan.add(Piece::Expansions(function, first..first + step));
                }
            }
            plan.add(Piece::FileEnd(file, summary));
        }
        if !options.summary_only && !options.skip_functions {
            plan.add(Piece::Text(r#"],"functions":["#));
            let mut first = 0;
            let mut regions = 0;
            for (end, function) in (1..).zip(self.coverage.functions()) {
                // A name and its paths are about as long as this many regions.
                regions += function.mapping().regions.len() + 8;
                if regions >= REGIONS_IN_A_PIECE || end == self.coverage.functions.len() {
                    plan.add(Piece::Functions(first..end));
                    first = end;
                    regions = 0;
                }
            }
        }
        plan
    }
}

fn file_start<'o>(out: &'o mut Vec<u8>, file: SourceFile<'_>, options: &ExportOptions) -> &'o mut Vec<u8> {
    if options.summary_only {
        return out.text("{");
    }
    // Unlike the other lists, this one has the branches that can go neither way.
    branches(out.text(r#"{"branches":"#), file.branches());
    out.text(if options.skip_expansions { "," } else { r#","expansions":["# })
}

fn file_end<'o>(
    out: &'o mut Vec<u8>,
    file: SourceFile<'_>,
    totals: &Summary,
    options: &ExportOptions,
) -> &'o mut Vec<u8> {
    out.text(if options.summary_only || options.skip_expansions { "" } else { "]," });
    string(out.text(r#""filename":"#), file.path());
    if !options.summary_only {
        out.text(r#","mcdc_records":["#).list(file.decisions(), ",", decision);
        out.text(r#"],"segments":["#).list(file.segments().into_iter(), ",", segment).text("]");
    }
    summary(out.text(r#","summary":"#), totals);
    out.text("}")
}

fn function(out: &mut Vec<u8>, function: Function<'_>) {
    branches(out.text(r#"{"branches":"#), function.branches().filter(CountedBranch::is_live));
    out.text(r#","count":"#).number(saturated(function.count()));
    paths(out.text(r#","filenames":"#), function);
    out.text(r#","mcdc_records":["#).list(function.decisions(), ",", decision);
    string(out.text(r#"],"name":"#), function.name());
    out.text(r#","regions":["#).list(function.regions(), ",", region).text("]}");
}

fn expansion(out: &mut Vec<u8>, expansion: Expansion<'_>) {
    let mut inside = Vec::new();
    expansion.visit_branches(&mut Vec::new(), &mut |_, branch| inside.push(branch));
    branches(out.text(r#"{"branches":"#), inside.into_iter().filter(CountedBranch::is_live));
    paths(out.text(r#","filenames":"#), expansion.function);
    region(out.text(r#","source_region":"#), expansion.site);
    out.text(r#","target_regions":["#).list(expansion.function.regions(), ",", region).text("]}");
}

fn paths(out: &mut Vec<u8>, function: Function<'_>) {
    let paths = function.paths().iter().map(|&id| &function.coverage.tables.paths[id as usize]);
    out.text("[").list(paths, ",", |out, path| string(out, path)).text("]");
}

/// Opens an array with the four numbers of a span.
#[inline]
fn open_span(out: &mut Vec<u8>, Span { start, end }: Span) -> &mut Vec<u8> {
    out.text("[").number(start.line).text(",").number(start.column).text(",");
    out.number(end.line).text(",").number(end.column).text(",")
}

fn region(out: &mut Vec<u8>, CountedRegion { region, count }: CountedRegion<'_>) {
    open_span(out, region.span).number(saturated(count)).text(",").number(region.file_id).text(",");
    out.number(region.expanded_id).text(",").number(region.kind as u8).text("]");
}

fn branches(out: &mut Vec<u8>, branches: impl Iterator<Item = CountedBranch>) {
    out.text("[").list(branches, ",", |out, branch| {
        open_span(out, branch.span);
        for count in branch.counts.true_then_false() {
            out.number(saturated(count.unwrap_or(0))).text(",");
        }
        let kind = if branch.is_condition { CONDITION_KIND } else { BRANCH_KIND };
        out.number(branch.file_id).text(",0,").number(kind).text("]");
    });
    out.text("]");
}

fn decision(out: &mut Vec<u8>, CountedDecision { decision, vectors, .. }: CountedDecision<'_>) {
    open_span(out, decision.span);
    for result in [true, false] {
        out.number(vectors.executed.iter().filter(|vector| vector.result == result).count() as u64).text(",");
    }
    out.number(decision.file_id).text(",0,").number(DECISION_KIND).text(",[");
    let conditions = 0..decision.conditions.len();
    out.list(conditions.clone(), ",", |out, index| _ = out.text(boolean(vectors.pair(index).is_some()))).text("],[");
    out.list(vectors.executed.iter(), ",", |out, vector| {
        out.text(r#"{"conditions":["#);
        out.list(conditions.clone(), ",", |out, index| _ = out.text(vector.value(index).map_or("null", boolean)));
        out.text(r#"],"executed":true,"result":"#).text(boolean(vector.result)).text("}");
    });
    out.text("]]");
}

fn segment(out: &mut Vec<u8>, Segment { start, count, is_entry, is_gap }: Segment) {
    out.text("[").number(start.line).text(",").number(start.column).text(",").number(saturated(count.unwrap_or(0)));
    for flag in [count.is_some(), is_entry, is_gap] {
        out.text(",").text(boolean(flag));
    }
    out.text("]");
}

fn summary(out: &mut Vec<u8>, summary: &Summary) {
    let measures = [
        ("branches", summary.branches),
        ("functions", summary.functions),
        ("instantiations", summary.instantiations),
        ("lines", summary.lines),
        ("mcdc", summary.mcdc),
        ("regions", summary.regions),
    ];
    out.text("{").list(measures.into_iter(), ",", |out, (name, tally @ Tally { covered, total })| {
        out.text("\"").text(name).text(r#"":{"count":"#).number(total).text(r#","covered":"#).number(covered);
        if matches!(name, "branches" | "mcdc" | "regions") {
            out.text(r#","notcovered":"#).number(tally.missed());
        }
        out.text(r#","percent":"#).text(seventeen_digits(tally.percent())).text("}");
    });
    out.text("}");
}

fn boolean(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

fn saturated(count: u64) -> u64 {
    count.min(i64::MAX as u64)
}

/// What C's `%.17g` prints for a percentage.
fn seventeen_digits(percent: f64) -> String {
    let scientific = format!("{percent:.16e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent.parse::<i32>().unwrap_or(0) {
        exponent @ ..-4 => format!("{}e-{:02}", trimmed(mantissa), -exponent),
        exponent => trimmed(&format!("{percent:.*}", (16 - exponent) as usize)),
    }
}

/// LLVM has no short escapes for backspace and form feed, so serde_json would give other bytes.
fn string(out: &mut Vec<u8>, text: &[u8]) {
    let is_special = |byte: u8| !(b' '..0x80).contains(&byte) | (byte == b'"') | (byte == b'\\');
    out.text("\"");
    // Without an early exit, this is a vector loop.
    if !text.iter().fold(false, |found, &byte| found | is_special(byte)) {
        out.text(text).text("\"");
        return;
    }
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\t' | '\n' | '\r' => out.format(format_args!("{}", letter.escape_default())),
            ..' ' => out.format(format_args!("\\u{:04x}", u32::from(letter))),
            _ => out.text(letter.encode_utf8(&mut [0; 4])),
        };
    }
    out.text("\"");
}

#[cfg(test)]
mod tests {
    #[test]
    fn percentages_are_printed_as_by_printf() {
        let printed = [0.0, 100.0, 87.5, 2.0 / 3.0 * 100.0, 0.1, 5e-5].map(super::seventeen_digits);
        assert_eq!(
            printed,
            ["0", "100", "87.5", "66.666666666666657", "0.10000000000000001", "5.0000000000000002e-05"]
        );
    }

    #[test]
    fn strings_are_escaped_as_by_llvm() {
        let mut out = Vec::new();
        super::string(&mut out, b"a\"\\\t\x08\x7f\xe9'\xc3\xa9");
        assert_eq!(out, "\"a\\\"\\\\\\t\\u0008\x7f\u{fffd}'é\"".as_bytes());
    }
}
