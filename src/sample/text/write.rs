//! Writing text.

use std::collections::BTreeMap;
use std::io::Write;

use crate::diagnostic::Result;
use crate::sample::entry::{Body, Entry, Position, Role, by_count};
use crate::sample::names::{Lookup, NameId};
use crate::sample::node::{Node, push_position};
use crate::sample::plan::{Pieces, Plan, encode_tasks, tasks};
use crate::system::write_in_order;
use crate::text::push_decimal;

/// How many entries of a function have their names fetched ahead.
const PREFETCHED: usize = 64;

pub(in crate::sample) fn encode(plan: &Plan<'_>) -> Pieces {
    encode_tasks(plan.functions, |out, task| push_functions(out, task, plan))
}

/// Writes the same bytes without ever holding them all. Text is several times as large as the profile in memory.
pub(in crate::sample) fn stream(plan: &Plan<'_>, out: &mut dyn Write) -> Result<()> {
    let tasks = tasks(plan.functions);
    write_in_order(out, tasks.len(), |task, out| push_functions(out, tasks[task], plan))
}

fn push_functions(out: &mut Vec<u8>, functions: &[&Node], plan: &Plan<'_>) {
    let mut writer = Writer { plan, out, targets: Vec::new() };
    for (index, function) in functions.iter().enumerate() {
        // The names of one function are all over memory, so those of the next are asked for in time.
        let next = functions.get(index + 1).map_or(&[][..], |next| &next.entries[..next.entries.len().min(PREFETCHED)]);
        next.iter().for_each(|entry| plan.names.list.prefetch(entry.name.max(NameId(1))));
        writer.function(function);
    }
}

/// The vtable counts of a body that are still to be printed.
type Vtables<'a> = BTreeMap<Position, &'a [Entry]>;

struct Writer<'a> {
    plan: &'a Plan<'a>,
    out: &'a mut Vec<u8>,
    targets: Vec<Entry>,
}

impl Writer<'_> {
    fn function(&mut self, function: &Node) {
        self.bracketed(|writer| function.context.push_text(writer.out, writer.plan.names));
        self.count(function.totals.total);
        self.count(function.totals.head);
        self.out.push(b'\n');
        self.body(function.body(), 1);
        if self.plan.options.split && function.body().inlinees().next().is_none() {
            self.out.extend_from_slice(b" !Flat\n");
        }
    }

    fn bracketed(&mut self, name: impl FnOnce(&mut Self)) {
        let brackets = self.plan.kind.context_sensitive;
        self.out.extend(brackets.then_some(b'['));
        name(self);
        self.out.extend(brackets.then_some(b']'));
    }

    fn count(&mut self, count: u64) {
        self.out.push(b':');
        push_decimal(self.out, count);
    }

    fn indent(&mut self, depth: usize) {
        // A fixed copy that is then cut needs no call.
        const USUAL: [u8; 16] = [b' '; 16];
        let end = self.out.len() + depth;
        self.out.extend_from_slice(&USUAL);
        self.out.resize(end, b' ');
    }

    fn start_line(&mut self, depth: usize, position: Position) {
        self.indent(depth);
        push_position(self.out, position);
        self.out.extend_from_slice(b": ");
    }

    /// It recurses, so its frame is kept small even without optimisation.
    fn body(&mut self, body: Body<'_>, depth: usize) {
        let mut vtables = self.lines(body, depth);
        let mut inlinees = body.inlinees().peekable();
        while let Some((inlinee, inner)) = inlinees.next() {
            self.inlinee_header(inlinee, depth);
            self.body(inner, depth + 1);
            if inlinees.peek().is_none_or(|(next, _)| next.position() != inlinee.position()) {
                self.vtables_at(inlinee.position(), &mut vtables, depth);
            }
        }
        vtables.into_values().for_each(|types| self.vtables(types, depth));
        if depth == 1 || self.plan.keeps_inlinee_metadata() {
            self.metadata(body, depth);
        }
    }

    /// Vtable counts follow the line at their position, or else the inlinees there. It returns those that are left.
    fn lines<'b>(&mut self, body: Body<'b>, depth: usize) -> Vtables<'b> {
        let mut vtables = Vtables::new();
        if self.plan.keeps_vtables && body.0.last().is_some_and(|last| last.is(Role::Vtable)) {
            vtables.extend(body.vtables().map(|types| (types[0].position(), types)));
        }
        for (line, targets) in body.lines() {
            self.line(line, targets, depth);
            self.vtables_at(line.position(), &mut vtables, depth);
        }
        vtables
    }

    fn inlinee_header(&mut self, inlinee: &Entry, depth: usize) {
        self.start_line(depth, inlinee.position());
        self.bracketed(|writer| writer.plan.names.push_text(writer.out, inlinee.name));
        self.count(inlinee.count);
        self.out.push(b'\n');
    }

    #[inline]
    fn vtables_at(&mut self, position: Position, unprinted: &mut Vtables<'_>, depth: usize) {
        if !unprinted.is_empty()
            && let Some(types) = unprinted.remove(&position)
        {
            self.vtables(types, depth);
        }
    }

    fn line(&mut self, line: &Entry, targets: &[Entry], depth: usize) {
        self.start_line(depth, line.position());
        push_decimal(self.out, line.count);
        for target in by_count(targets, &mut self.targets) {
            self.out.push(b' ');
            self.plan.names.push_text(self.out, target.name);
            self.out.push(b':');
            push_decimal(self.out, target.count);
        }
        self.out.push(b'\n');
    }

    fn vtables(&mut self, types: &[Entry], depth: usize) {
        self.start_line(depth, types[0].position());
        self.out.extend_from_slice(b"vtables ");
        for entry in types {
            self.plan.names.push_text(self.out, entry.name);
            self.count(entry.count);
            self.out.push(b' ');
        }
        self.out.push(b'\n');
    }

    fn metadata(&mut self, body: Body<'_>, depth: usize) {
        let checksum = self.plan.kind.probe_based.then(|| ("!CFGChecksum: ", body.checksum()));
        let attributes = Some(("!Attributes: ", body.attributes()))
            .filter(|&(_, attributes)| attributes != 0 && self.plan.keeps_attributes());
        for (key, value) in checksum.into_iter().chain(attributes) {
            self.indent(depth);
            self.out.extend_from_slice(key.as_bytes());
            push_decimal(self.out, value);
            self.out.push(b'\n');
        }
    }
}
