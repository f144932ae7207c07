//! The list of a file's functions, and the names that stand for them.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::figures;
use crate::coverage::files::SourceFile;
use crate::coverage::model::FunctionModel;
use crate::coverage::report::figures::shown_measures;
use crate::coverage::report::options::DisplayOptions;
use crate::coverage::report::scope::Report;
use crate::coverage::summary::Measure;
use crate::diagnostic::counted;
use crate::inspect::NameOutline;
use crate::text::page::Escaped;
use crate::text::put;

/// In a longer name, types hide the function's own name, so the list gives that first.
const LONG_NAME_BYTES: usize = 80;

/// The name of the instance that was called most. The model's own choice may be one that never ran.
fn full_name<'a>(file: SourceFile<'a>, function: &'a FunctionModel, options: &'a DisplayOptions) -> Cow<'a, [u8]> {
    let instances = function.instances.iter().map(|&index| file.coverage.instance(index));
    let busiest = instances.filter(|it| it.calls() > 0).min_by_key(|it| (Reverse(it.calls()), it.name()));
    options.names.in_html(busiest.map_or(&function.name, |instance| instance.name()))
}

/// The name with its scopes, but without the types that tell its instances apart.
pub(super) fn short_name(file: SourceFile<'_>, function: &FunctionModel, options: &DisplayOptions) -> String {
    shortened(&full_name(file, function, options))
}

fn shortened(full_name: &[u8]) -> String {
    let name = String::from_utf8_lossy(full_name);
    let outline = NameOutline::of(&name);
    [&outline.scopes[..], &[&outline.own]].concat().join("::")
}

/// Follows the number of a function's instantiations.
pub(super) fn write_uncalled_instantiations(out: &mut Vec<u8>, function: &FunctionModel) {
    let uncalled = function.instantiations.missed();
    if uncalled > 0 {
        put!(out, r#" <span class="badge fair">"#, uncalled, " never called</span>");
    }
}

/// `anchor_prefix` comes before a line's number in its id.
pub(super) fn write_list(
    out: &mut Vec<u8>,
    report: &Report<'_>,
    file: SourceFile<'_>,
    anchor_prefix: &str,
    options: &DisplayOptions,
) {
    let functions = &file.model().functions;
    if functions.is_empty() {
        return;
    }
    let mut measures = shown_measures(&file.summary(), options);
    measures.retain(|&measure| measure != Measure::Functions);
    put!(out, r#"<details class="panel functions"><summary>"#, counted(functions.len(), "function"));
    let uncalled = file.summary().functions.missed();
    if uncalled > 0 {
        put!(out, r#" <span class="badge bad">"#, uncalled, " never called</span>");
    }
    put!(out, r#"</summary><table class="data"><thead><tr>"#);
    figures::write_heading(out, "name", "text", "Function");
    figures::write_heading(out, "number wide", "ascending", "Line");
    figures::write_heading(out, "number", "ascending", "Calls");
    figures::write_headings(out, &measures);
    put!(out, "</tr></thead><tbody>\n");
    for function in functions {
        let line = function.start.line;
        put!(out, r##"<tr><td class="name"><a class="mono" href="#"##, anchor_prefix, line, "\">");
        let name = full_name(file, function, options);
        if name.len() > LONG_NAME_BYTES {
            put!(out, Escaped::new(&shortened(&name)), "</a> <code>", Escaped::new(&name), "</code>");
        } else {
            put!(out, Escaped::new(&name), "</a>");
        }
        if function.instances.len() > 1 {
            put!(out, " <small>one of ", function.instances.len(), " instantiations</small>");
            write_uncalled_instantiations(out, function);
        }
        if function.is_mismatched {
            put!(out, r#" <span class="badge fair" title="the profile is of other code">mismatched</span>"#);
        }
        let calls = report.shown_count(function.calls, options);
        put!(out, r#"</td><td class="number wide">"#, line, r#"</td><td class="number">"#, calls, "</td>");
        figures::write_cells(out, &function.summary, &measures, options);
        put!(out, "</tr>\n");
    }
    put!(out, "</tbody></table></details>\n");
}
