//! Summaries as cards and as cells of a table, each with a bar.

use crate::coverage::report::figures::shown_measures;
use crate::coverage::report::options::DisplayOptions;
use crate::coverage::summary::{CoverageSummary, Measure, Ratio};
use crate::text::put;

/// The lines that a change has `added` come first.
pub(super) fn write_cards(
    out: &mut Vec<u8>,
    summary: &CoverageSummary,
    added: Option<Ratio>,
    options: &DisplayOptions,
) {
    put!(out, r#"<section class="cards">"#);
    if let Some(added) = added {
        write_card(out, "Added lines", added, options);
    }
    for measure in shown_measures(summary, options).into_iter().filter(|&measure| summary.known(measure).is_some()) {
        write_card(out, measure.label(), summary.of(measure), options);
    }
    put!(out, "</section>\n");
}

fn write_card(out: &mut Vec<u8>, label: &str, ratio: Ratio, options: &DisplayOptions) {
    put!(out, r#"<div class="card "#, tone(ratio, options), r#""><div class="label">"#, label, "</div>");
    put!(out, r#"<span class="figure">"#, share(ratio), "</span> ");
    put!(out, r#"<span class="muted">"#, ratio.covered, " of ", ratio.total, "</span>");
    write_bar(out, ratio);
    put!(out, "</div>");
}

pub(super) fn write_headings(out: &mut Vec<u8>, measures: &[Measure]) {
    for measure in measures {
        put!(out, r#"<th class="share" data-sort="ascending">"#, measure.label(), "</th>");
    }
}

pub(super) fn write_cells(
    out: &mut Vec<u8>,
    summary: &CoverageSummary,
    measures: &[Measure],
    options: &DisplayOptions,
) {
    for ratio in measures.iter().map(|&measure| summary.of(measure)) {
        if ratio.total == 0 {
            put!(out, r#"<td class="share muted" data-value=""><b>–</b></td>"#);
            continue;
        }
        put!(out, r#"<td class="share "#, tone(ratio, options), r#"" data-value=""#);
        put!(out, format_args!("{:.4}", ratio.percent()), "\"><b>", share(ratio), "</b>");
        write_bar(out, ratio);
        put!(out, "<small>", ratio.covered, "/", ratio.total, "</small></td>");
    }
}

fn write_bar(out: &mut Vec<u8>, Ratio { covered, total }: Ratio) {
    put!(out, r#"<progress class="bar" max=""#, total.max(1), r#"" value=""#, covered, r#""></progress>"#);
}

/// The share is rounded down, so that only all of something is 100%.
fn share(Ratio { covered, total }: Ratio) -> String {
    match (1000 * covered).checked_div(total) {
        None => "–".into(),
        Some(1000) => "100%".into(),
        Some(thousandths) => format!("{}.{}%", thousandths / 10, thousandths % 10),
    }
}

fn tone(ratio: Ratio, options: &DisplayOptions) -> &'static str {
    match ratio.percent() {
        _ if ratio.total == 0 => "muted",
        percent if percent >= options.watermarks.high => "good",
        percent if percent >= options.watermarks.low => "fair",
        _ => "bad",
    }
}
