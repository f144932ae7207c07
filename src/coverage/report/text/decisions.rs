//! The MC/DC table of one decision, as text.

use crate::coverage::instance::InstanceTables;
use crate::coverage::mapping::{Decision, IndependencePair, Span, TestVector};
use crate::coverage::model::DecisionSite;
use crate::coverage::report::options::DisplayOptions;
use crate::text::{Color, Colored, Percent, put};

/// Starts each line with `prefix`.
pub(super) fn write(
    out: &mut Vec<u8>,
    site: &DecisionSite,
    tables: &InstanceTables,
    prefix: &str,
    options: &DisplayOptions,
) {
    let decision = site.decision(tables);
    let Span { start, end } = site.anchor;
    let mut lines = vec![
        format!("---> MC/DC Decision Region ({}:{}) to ({}:{})", start.line, start.column, end.line, end.column),
        String::new(),
        format!("  Number of Conditions: {}", decision.conditions.len()),
    ];
    for (number, start) in (1..).zip(decision.conditions.iter().map(|condition| condition.span.start)) {
        lines.push(format!("     Condition C{number} --> ({}:{})", start.line, start.column));
    }
    // With the vectors that never ran, the headings are those of LLVM 23.
    if options.unexecuted_vectors {
        let (unexecuted, unlisted) = site.vectors.not_executed(decision);
        lines.extend([String::new(), "  MC/DC Test Vectors:".to_owned()]);
        add_vectors(&mut lines, "Executed", decision, &site.vectors.executed);
        add_vectors(&mut lines, "Not executed", decision, &unexecuted);
        if unlisted > 0 {
            lines.push(format!("     And {unlisted} more."));
        }
    } else {
        add_vectors(&mut lines, "Executed MC/DC Test Vectors", decision, &site.vectors.executed);
    }
    lines.push(String::new());
    for (index, condition) in decision.conditions.iter().enumerate() {
        let verdict = match site.vectors.pair(index) {
            _ if condition.is_folded => "constant folded".into(),
            Some(IndependencePair { false_vector, true_vector }) => format!("covered: ({false_vector},{true_vector})"),
            None => "not covered".into(),
        };
        lines.push(format!("  C{}-Pair: {verdict}", index + 1));
    }
    for line in lines {
        put!(out, prefix, line, "\n");
    }
    // LLVM rounds this share to single precision first.
    let percent = f64::from(site.ratio(tables).shown_percent() as f32);
    let alert = (options.color && percent < 100.0).then_some(Color::OnRed);
    put!(out, prefix, "  MC/DC Coverage for Decision: ", Colored(alert, Percent(percent, 2)), "\n", prefix, "\n");
}

fn add_vectors(lines: &mut Vec<String>, title: &str, decision: &Decision, vectors: &[TestVector]) {
    let conditions = &decision.conditions;
    lines.extend([String::new(), format!("  {title}:"), String::new()]);
    if vectors.is_empty() {
        return lines.push("     None.".to_owned());
    }
    let headings: Vec<_> = (1..=conditions.len()).map(|number| format!("C{number}")).collect();
    lines.push(format!("     {}    Result", headings.join(", ")));
    let letter = |value: bool| if value { "T" } else { "F" };
    for (number, vector) in (1..).zip(vectors) {
        let cell =
            |index: usize| if conditions[index].is_folded { "C" } else { vector.value(index).map_or("-", letter) };
        let cells: Vec<_> = (0..conditions.len()).map(cell).collect();
        lines.push(format!("  {number} {{ {}  = {}      }}", cells.join(",  "), letter(vector.result)));
    }
}
