//! The MC/DC table of one decision, as text.

use crate::coverage::function::CountedDecision;
use crate::coverage::mapping::{IndependencePair, Span};
use crate::coverage::report::append::{Append, Color};

/// Starts each line with `prefix`, and gives a share below 100% the `alert` colour.
pub(super) fn write(out: &mut Vec<u8>, counted: &CountedDecision<'_>, prefix: &str, alert: Option<Color>) {
    let CountedDecision { decision, vectors, .. } = counted;
    let Span { start, end } = decision.span;
    let conditions = &decision.conditions;
    let mut line = |text: &str| _ = out.text(prefix).text(text).text("\n");
    line(&format!("---> MC/DC Decision Region ({}:{}) to ({}:{})", start.line, start.column, end.line, end.column));
    line("");
    line(&format!("  Number of Conditions: {}", conditions.len()));
    for (number, start) in (1..).zip(conditions.iter().map(|condition| condition.span.start)) {
        line(&format!("     Condition C{number} --> ({}:{})", start.line, start.column));
    }
    line("");
    line("  Executed MC/DC Test Vectors:");
    line("");
    let headings: Vec<_> = (1..=conditions.len()).map(|number| format!("C{number}")).collect();
    line(&if vectors.executed.is_empty() {
        "     None.".into()
    } else {
        format!("     {}    Result", headings.join(", "))
    });
    let letter = |value: bool| if value { "T" } else { "F" };
    for (number, vector) in (1..).zip(&vectors.executed) {
        let cell =
            |index: usize| if conditions[index].is_folded { "C" } else { vector.value(index).map_or("-", letter) };
        let cells: Vec<_> = (0..conditions.len()).map(cell).collect();
        line(&format!("  {number} {{ {}  = {}      }}", cells.join(",  "), letter(vector.result)));
    }
    line("");
    for (index, condition) in conditions.iter().enumerate() {
        let verdict = match vectors.pair(index) {
            _ if condition.is_folded => "constant folded".into(),
            Some(IndependencePair { false_vector, true_vector }) => format!("covered: ({false_vector},{true_vector})"),
            None => "not covered".into(),
        };
        line(&format!("  C{}-Pair: {verdict}", index + 1));
    }
    // LLVM rounds this share to single precision first.
    let percent = f64::from(counted.tally().percent() as f32);
    out.text(prefix).text("  MC/DC Coverage for Decision: ");
    out.colored(alert.filter(|_| percent < 100.0), |out| out.format(format_args!("{percent:.2}%")));
    out.text("\n").text(prefix).text("\n");
}
