//! The tables under a line: which way its branches went, and the test vectors of its decisions.

use bstr::ByteSlice;

use crate::coverage::count::Count;
use crate::coverage::instance::PathId;
use crate::coverage::mapping::{IndependencePair, Span, TestVector};
use crate::coverage::model::{BranchSite, DecisionSite};
use crate::coverage::report::figures::short_count;
use crate::coverage::report::options::{BranchStyle, DisplayOptions};
use crate::coverage::report::scope::{PageSources, Report};
use crate::text::page::Escaped;
use crate::text::{Percent, put};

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

pub(super) struct DetailWriter<'a, 'r> {
    pub report: &'r Report<'r>,
    pub options: &'r DisplayOptions,
    pub sources: &'a mut PageSources<'r>,
    pub out: &'a mut Vec<u8>,
}

impl DetailWriter<'_, '_> {
    /// Writes the text of a condition, or where it is if its source cannot be read.
    fn write_condition(&mut self, path: PathId, span: Span) {
        let source = self.sources.get(path);
        let place = format!("{}:{}", span.start.line, span.start.column);
        let text = source.as_ref().and_then(|source| source.line(span.start.line)).map(|line| excerpt(line, span));
        put!(self.out, "<code title=\"at ", &place, "\">", Escaped::new(text.as_ref().unwrap_or(&place)), "</code>");
    }

    pub fn write_branches(&mut self, sites: &[BranchSite]) {
        if sites.is_empty() {
            return;
        }
        put!(self.out, r#"<table class="detail branches"><thead><tr><th>Branch<th>True<th>False</thead><tbody>"#);
        for BranchSite { branch, path, .. } in sites {
            put!(self.out, "<tr><td>");
            self.write_condition(*path, branch.span);
            for side in branch.counts.true_then_false() {
                put!(self.out, if side == Some(Count::ZERO) { r#"<td class="bad">"# } else { "<td>" });
                match (side.map(Count::known), self.options.branches) {
                    (None, _) => put!(self.out, r#"<span class="muted" title="the compiler rules this out">–</span>"#),
                    (Some(None), _) => {
                        put!(self.out, r#"<span class="muted" title="nothing shows whether it was taken">?</span>"#)
                    }
                    (Some(Some(count)), Some(BranchStyle::Percent)) => {
                        put!(self.out, Percent(branch.percent(count), 2))
                    }
                    (Some(Some(count)), _) => put!(self.out, short_count(self.report.shown_count(count, self.options))),
                }
            }
        }
        put!(self.out, "</tbody></table>");
    }

    pub fn write_decision(&mut self, site: &DecisionSite) {
        let tables = &self.report.coverage.tables;
        let decision = site.decision(tables);
        let conditions = decision.conditions.len();
        put!(self.out, r#"<table class="detail mcdc"><thead><tr><th>MC/DC"#);
        for condition in &decision.conditions {
            put!(self.out, "<th>");
            self.write_condition(site.path_of(tables, condition.file_id), condition.span);
        }
        put!(self.out, "<th>Result</thead><tbody>");
        for (number, vector) in (1u64..).zip(&site.vectors.executed) {
            put!(self.out, "<tr><td>Test ", number);
            write_vector(self.out, vector, conditions);
        }
        if self.options.unexecuted_vectors {
            let (unexecuted, unlisted) = site.vectors.not_executed(decision);
            for vector in &unexecuted {
                put!(self.out, r#"<tr class="muted"><td>Not executed"#);
                write_vector(self.out, vector, conditions);
            }
            if unlisted > 0 {
                put!(self.out, r#"<tr class="muted"><td>And "#, unlisted, " more");
            }
        }
        put!(self.out, "</tbody><tfoot><tr><td>Shown to matter by");
        for (index, condition) in decision.conditions.iter().enumerate() {
            match site.vectors.pair(index) {
                _ if condition.is_folded => put!(self.out, r#"<td class="muted">constant"#),
                Some(IndependencePair { false_vector, true_vector }) => {
                    put!(self.out, r#"<td class="good">"#, false_vector, " and ", true_vector);
                }
                None => put!(self.out, r#"<td class="bad">no pair"#),
            }
        }
        let ratio = site.ratio(tables);
        put!(self.out, "<td>", ratio.covered, " of ", ratio.total, "</tfoot></table>");
    }
}

fn write_vector(out: &mut Vec<u8>, vector: &TestVector, conditions: usize) {
    for index in 0..conditions {
        match vector.value(index) {
            Some(value) => put!(out, "<td>", value),
            None => put!(out, r#"<td><span class="muted" title="not evaluated">–</span>"#),
        }
    }
    put!(out, "<td>", vector.result);
}
