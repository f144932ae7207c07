//! The tables under a line: which way its branches went, and the test vectors of its decisions.

use bstr::ByteSlice;

use super::source::SourceWriter;
use crate::coverage::function::{CountedDecision, Function};
use crate::coverage::mapping::{IndependencePair, Span};
use crate::coverage::report::BranchStyle;
use crate::coverage::report::append::{Append, short_count};
use crate::coverage::report::branch_sites::BranchSite;

/// How much of a condition is quoted.
const EXCERPT_LETTERS: usize = 48;

/// The start of what `span` covers, which starts on `line`.
pub(super) fn excerpt(line: &[u8], span: Span) -> String {
    let offset = |column: u32| (column as usize).saturating_sub(1).min(line.len());
    let is_one_line = span.end.line == span.start.line;
    let text = &line[offset(span.start.column)..if is_one_line { offset(span.end.column) } else { line.len() }];
    let mut letters = text.chars();
    let start: String = letters.by_ref().take(EXCERPT_LETTERS).collect();
    if is_one_line && letters.next().is_none() { start } else { start + "…" }
}

/// Writes the text of a condition, or where it is if its source cannot be read.
fn write_condition(writer: &mut SourceWriter<'_>, function: Function<'_>, file_id: u32, span: Span) {
    let source = writer.sources.get(function.paths()[file_id as usize]);
    let place = format!("{}:{}", span.start.line, span.start.column);
    let text = source.as_ref().and_then(|source| source.line(span.start.line)).map(|line| excerpt(line, span));
    writer.out.text("<code title=\"at ").text(&place).text("\">").escaped(text.unwrap_or(place)).text("</code>");
}

pub(super) fn write_branches(writer: &mut SourceWriter<'_>, sites: &[BranchSite<'_>]) {
    if sites.is_empty() {
        return;
    }
    writer.out.text(r#"<table class="detail branches"><thead><tr><th>Branch<th>True<th>False</thead><tbody>"#);
    for BranchSite { branch, function, .. } in sites {
        writer.out.text("<tr><td>");
        write_condition(writer, *function, branch.file_id, branch.span);
        for count in branch.counts.true_then_false() {
            writer.out.text(if count == Some(0) { r#"<td class="bad">"# } else { "<td>" });
            match (count, writer.options.branches) {
                (None, _) => writer.out.text(r#"<span class="muted" title="the compiler rules this out">–</span>"#),
                (Some(count), Some(BranchStyle::Percent)) => {
                    writer.out.format(format_args!("{:.2}%", branch.percent(count)))
                }
                (Some(count), _) => writer.out.text(short_count(writer.report.shown_count(count, writer.options))),
            };
        }
    }
    writer.out.text("</tbody></table>");
}

pub(super) fn write_decision(writer: &mut SourceWriter<'_>, counted: &CountedDecision<'_>) {
    let CountedDecision { function, decision, vectors } = *counted;
    writer.out.text(r#"<table class="detail mcdc"><thead><tr><th>MC/DC"#);
    for condition in &decision.conditions {
        writer.out.text("<th>");
        write_condition(writer, function, condition.file_id, condition.span);
    }
    let out = &mut *writer.out;
    let word = |value: bool| if value { "true" } else { "false" };
    out.text("<th>Result</thead><tbody>");
    for (number, vector) in (1u64..).zip(&vectors.executed) {
        out.text("<tr><td>Test ").number(number);
        for index in 0..decision.conditions.len() {
            out.text("<td>")
                .text(vector.value(index).map_or(r#"<span class="muted" title="not evaluated">–</span>"#, word));
        }
        out.text("<td>").text(word(vector.result));
    }
    out.text("</tbody><tfoot><tr><td>Shown to matter by");
    for (index, condition) in decision.conditions.iter().enumerate() {
        match vectors.pair(index) {
            _ if condition.is_folded => out.text(r#"<td class="muted">constant"#),
            Some(IndependencePair { false_vector, true_vector }) => {
                out.format(format_args!(r#"<td class="good">{false_vector} and {true_vector}"#))
            }
            None => out.text(r#"<td class="bad">no pair"#),
        };
    }
    let tally = counted.tally();
    out.format(format_args!("<td>{} of {}</tfoot></table>", tally.covered, tally.total));
}
