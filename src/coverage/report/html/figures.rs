//! Summaries as cards, and as the headings and cells of a table.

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

/// The heading of a column. `sort` is `text`, or else the direction in which a first click sorts its numbers.
pub(super) fn write_heading(out: &mut Vec<u8>, class: &str, sort: &str, label: &str) {
    put!(out, "<th class=\"", class, "\" data-sort=\"", sort, r#""><button type="button">"#, label, "</button></th>");
}

pub(super) fn write_headings(out: &mut Vec<u8>, measures: &[Measure]) {
    for measure in measures {
        write_heading(out, "share", "ascending", measure.label());
    }
}

pub(super) fn write_cells(
    out: &mut Vec<u8>,
    summary: &CoverageSummary,
    measures: &[Measure],
    options: &DisplayOptions,
) {
    for &measure in measures {
        let ratio = summary.of(measure);
        if ratio.total == 0 {
            put!(out, r#"<td class="share muted" data-value=""><b>–</b></td>"#);
            continue;
        }
        put!(out, r#"<td class="share "#, tone(ratio, options), r#"" data-value=""#);
        put!(out, format_args!("{:.4}", ratio.percent()), "\"><b>", share(ratio), "</b>");
        // A bar for every measure would leave no room for the names.
        if measure == Measure::Lines {
            write_bar(out, ratio);
        }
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
