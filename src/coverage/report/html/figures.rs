//! Summaries as cards and as cells of a table, each with a bar.

use crate::coverage::report::options::DisplayOptions;
use crate::coverage::summary::{CoverageSummary, Ratio};
use crate::text::put;

#[derive(Clone, Copy)]
pub(super) struct ShownMeasure {
    pub label: &'static str,
    pub of: fn(&CoverageSummary) -> Ratio,
}

/// The measures that the options ask for. Branches and MC/DC are left out where the compiler recorded none.
pub(super) fn measures(totals: &CoverageSummary, options: &DisplayOptions) -> Vec<ShownMeasure> {
    let mut measures = Vec::new();
    let mut add = |is_shown: bool, label, of| {
        if is_shown {
            measures.push(ShownMeasure { label, of });
        }
    };
    add(true, "Lines", |summary| summary.lines);
    add(options.function_summary, "Functions", |summary| summary.functions);
    add(options.instantiation_summary, "Instantiations", |summary| summary.instantiations);
    add(options.region_summary, "Regions", |summary| summary.regions);
    add(options.branch_summary && totals.branches.total > 0, "Branches", |summary| summary.branches);
    add(options.mcdc_summary || totals.mcdc.total > 0, "MC/DC", |summary| summary.mcdc);
    measures
}

pub(super) fn write_cards(out: &mut Vec<u8>, summary: &CoverageSummary, options: &DisplayOptions) {
    put!(out, r#"<section class="cards">"#);
    for ShownMeasure { label, of } in measures(summary, options) {
        write_card(out, label, of(summary), options);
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

pub(super) fn write_headings(out: &mut Vec<u8>, measures: &[ShownMeasure]) {
    for measure in measures {
        put!(out, r#"<th class="share" data-sort="ascending">"#, measure.label, "</th>");
    }
}

pub(super) fn write_cells(
    out: &mut Vec<u8>,
    summary: &CoverageSummary,
    measures: &[ShownMeasure],
    options: &DisplayOptions,
) {
    for ratio in measures.iter().map(|measure| (measure.of)(summary)) {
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
