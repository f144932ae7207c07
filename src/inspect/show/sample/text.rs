//! A function of a sample profile in the words of llvm-profdata.

use super::SamplePrinter;
use crate::sample::{BodyEntry, FunctionBody, Position, TopFunction, push_position};
use crate::text::{Piece, Spaces, put};

/// What stands for a function that the profile lacks.
pub(super) const NO_FUNCTION: &str = "Function: : 0, 0, 0 sampled lines\n\
    No samples collected in the function's body\n\
    No inlined callsites in this function\n";

impl Piece for Position {
    #[inline]
    fn push_to(self, out: &mut Vec<u8>) {
        push_position(out, self);
    }
}

impl SamplePrinter<'_> {
    pub(super) fn text_function(&mut self, function: &TopFunction) {
        put!(self.out, "Function: ", self.spelling.of(&function.context.text(self.names)), ": ");
        self.text_body(function.totals.total, function.totals.head, function.body(), 0);
    }

    fn text_body(&mut self, total: u64, head: u64, body: FunctionBody<'_>, indent: usize) {
        if body.checksum() != 0 {
            put!(self.out, "CFG checksum ", body.checksum(), "\n");
        }
        put!(self.out, total, ", ", head, ", ", body.lines().count(), " sampled lines\n", Spaces(indent));
        let vtables = Vec::from_iter(body.vtables());
        self.text_lines(body, &vtables, indent);
        let mut inlinees = body.inlinees().peekable();
        if inlinees.peek().is_none() {
            return put!(self.out, Spaces(indent), "No inlined callsites in this function\n");
        }
        put!(self.out, Spaces(indent), "Samples collected in inlined callsites {\n");
        while let Some((inlinee, inner)) = inlinees.next() {
            put!(self.out, Spaces(indent + 2), inlinee.position(), ": inlined callee: ");
            self.with_name(inlinee.name, |out, name| put!(out, name, ": "));
            self.text_body(inlinee.count, 0, inner, indent + 4);
            if inlinees.peek().is_none_or(|(next, _)| next.position() != inlinee.position()) {
                self.text_vtables(&vtables, inlinee.position(), indent + 2);
            }
        }
        put!(self.out, Spaces(indent), "}\n");
    }

    fn text_lines(&mut self, body: FunctionBody<'_>, vtables: &[&[BodyEntry]], indent: usize) {
        if body.lines().next().is_none() {
            return put!(self.out, "No samples collected in the function's body\n");
        }
        put!(self.out, "Samples collected in the function's body {\n");
        for (line, targets) in body.lines() {
            put!(self.out, Spaces(indent + 2), line.position(), ": ", line.count);
            self.each_target(targets, |printer, index, target| {
                let lead = if index == 0 { ", calls: " } else { " " };
                printer.with_name(target.name, |out, name| put!(out, lead, name, ":", target.count));
            });
            put!(self.out, "\n");
            self.text_vtables(vtables, line.position(), indent + 2);
        }
        put!(self.out, Spaces(indent), "}\n");
    }

    fn text_vtables(&mut self, vtables: &[&[BodyEntry]], position: Position, indent: usize) {
        if let Ok(site) = vtables.binary_search_by_key(&position, |site| site[0].position()) {
            put!(self.out, Spaces(indent), position, ": vtables: ");
            for vtable in vtables[site] {
                self.with_name(vtable.name, |out, name| put!(out, name, ":", vtable.count, " "));
            }
            put!(self.out, "\n");
        }
    }
}
