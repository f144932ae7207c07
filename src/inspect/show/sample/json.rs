//! A function of a sample profile as llvm-profdata's JSON, down to the white space.

use super::SamplePrinter;
use crate::sample::{BodyEntry, FunctionBody, NameId, Position, TopFunction};
use crate::text::{JsonString, Piece, Spaces, put};

/// A new line at a depth of nesting.
struct NewLine(usize);

impl Piece for NewLine {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        put!(out, "\n", Spaces(2 * self.0));
    }
}

/// What comes before an item of an array.
fn before_item(is_first: bool) -> &'static str {
    if is_first { "[" } else { "," }
}

impl SamplePrinter<'_> {
    /// An item of the outermost array.
    pub(super) fn json_function(&mut self, function: &TopFunction, is_first: bool) {
        put!(self.out, before_item(is_first));
        let totals = function.totals;
        self.json_object(function.context.name(), totals.total, Some(totals.head), function.body(), 1);
    }

    fn json_object(&mut self, name: NameId, total: u64, head: Option<u64>, body: FunctionBody<'_>, depth: usize) {
        let inner = depth + 1;
        self.with_name(name, |out, name| {
            put!(out, NewLine(depth), "{", NewLine(inner), "\"name\": ", JsonString(name))
        });
        put!(self.out, ",", NewLine(inner), "\"total\": ", total);
        if let Some(head) = head {
            put!(self.out, ",", NewLine(inner), "\"head\": ", head);
        }
        self.json_array("body", body.lines(), inner, |printer, (line, targets)| {
            printer.json_line(line, targets, inner + 1);
        });
        self.json_array("callsites", body.inlinees(), inner, |printer, (inlinee, body)| {
            printer.json_site(inlinee.position(), inner + 1);
            put!(printer.out, "[");
            printer.json_object(inlinee.name, inlinee.count, None, body, inner + 3);
            put!(printer.out, NewLine(inner + 2), "]", NewLine(inner + 1), "}");
        });
        put!(self.out, NewLine(depth), "}");
    }

    /// A member that is left out if it has no items.
    #[inline]
    fn json_array<T>(
        &mut self,
        key: &str,
        items: impl Iterator<Item = T>,
        depth: usize,
        mut push: impl FnMut(&mut Self, T),
    ) {
        let mut is_first = true;
        for item in items {
            if is_first {
                put!(self.out, ",", NewLine(depth), "\"", key, "\": ");
            }
            put!(self.out, before_item(is_first));
            is_first = false;
            push(self, item);
        }
        if !is_first {
            put!(self.out, NewLine(depth), "]");
        }
    }

    /// The start of the object for a line or an inlinee, up to the value of its samples.
    fn json_site(&mut self, position: Position, depth: usize) {
        put!(self.out, NewLine(depth), "{", NewLine(depth + 1), "\"line\": ", u64::from(position.offset), ",");
        if position.discriminator != 0 {
            put!(self.out, NewLine(depth + 1), "\"discriminator\": ", u64::from(position.discriminator), ",");
        }
        put!(self.out, NewLine(depth + 1), "\"samples\": ");
    }

    fn json_line(&mut self, line: &BodyEntry, targets: &[BodyEntry], depth: usize) {
        self.json_site(line.position(), depth);
        put!(self.out, line.count);
        if !targets.is_empty() {
            put!(self.out, ",", NewLine(depth + 1), "\"calls\": ");
            self.each_target(targets, |printer, index, target| {
                put!(
                    printer.out,
                    before_item(index == 0),
                    NewLine(depth + 2),
                    "{",
                    NewLine(depth + 3),
                    "\"function\": "
                );
                printer.with_name(target.name, |out, name| put!(out, JsonString(name), ","));
                put!(printer.out, NewLine(depth + 3), "\"samples\": ", target.count, NewLine(depth + 2), "}");
            });
            put!(self.out, NewLine(depth + 1), "]");
        }
        put!(self.out, NewLine(depth), "}");
    }
}
