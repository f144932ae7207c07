//! Writing text, as LLVM's `SampleProfileWriterText` does.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::plan::WritePlan;
use crate::diagnostic::Result;
use crate::profile::store::LoadBuffer;
use crate::sample::entry::{BodyEntry, EntryRole, FunctionBody, Position, by_count};
use crate::sample::names::NameLookup;
use crate::sample::node::{push_context, push_position};
use crate::sample::packed::{BodyUnpacker, LookupRate, NameReader, OrderedFunctions, PackedFunction};
use crate::text::push_decimal;

/// How many entries of a function have their names fetched ahead.
const PREFETCHED: usize = 64;
/// Text is seldom more than this many times as large as the packed functions.
const USUAL_GROWTH: usize = 24;
/// The thread that writes passes its own text on in pieces of this size.
const STREAMED_BYTES: usize = 64 << 10;

/// The text of one part, unless that has proved too large to be held.
#[derive(Default)]
struct FormattedPart {
    number: usize,
    text: Vec<u8>,
    is_whole: bool,
}

/// Formats the parts on all threads, and writes them in order.
pub(super) fn write(plan: &WritePlan<'_>, functions: &OrderedFunctions<'_>, out: &mut dyn Write) -> Result<()> {
    let cells = functions.cells();
    let most_bytes = (USUAL_GROWTH * cells.largest_cell()).min(cells.budget().largest_buffer() / 2);
    NameReader::with(plan.names, LookupRate::Frequent, |names| {
        let (slots, _workspace) = cells.reserve_slots(cells.workspace() + most_bytes)?;
        let format = |part: &mut FormattedPart, number, functions: &[PackedFunction<'_>]| {
            part.number = number;
            part.text.clear();
            part.is_whole = TextWriter::new(plan, names, &mut part.text, most_bytes, None).functions(functions).is_ok();
            Ok(())
        };
        functions.map_in_order(slots, format, |part| {
            // Long names can make a text of any size, so such a part is formatted again, and written as it comes.
            if !part.is_whole {
                part.text.clear();
                let mut writer = TextWriter::new(plan, names, &mut part.text, STREAMED_BYTES, Some(&mut *out));
                writer.functions(&functions.load(part.number, &mut LoadBuffer::default())?)?;
            }
            names.check()?;
            Ok(out.write_all(&part.text)?)
        })
    })
}

/// The vtable counts of a body that are still to be printed.
type UnprintedVtables<'a> = BTreeMap<Position, &'a [BodyEntry]>;

struct TextWriter<'a, 'w> {
    plan: &'a WritePlan<'a>,
    names: &'a NameReader,
    out: &'a mut Vec<u8>,
    /// When `out` has more than this, it goes to `sink`. Without one, that is a failure.
    most_bytes: usize,
    sink: Option<&'a mut (dyn Write + 'w)>,
    failure: Option<io::Error>,
    targets: Vec<BodyEntry>,
}

impl<'a, 'w> TextWriter<'a, 'w> {
    fn new(
        plan: &'a WritePlan<'a>,
        names: &'a NameReader,
        out: &'a mut Vec<u8>,
        most_bytes: usize,
        sink: Option<&'a mut (dyn Write + 'w)>,
    ) -> Self {
        Self { plan, names, out, most_bytes, sink, failure: None, targets: Vec::new() }
    }

    fn functions(&mut self, functions: &[PackedFunction<'_>]) -> io::Result<()> {
        let mut unpacker = BodyUnpacker::default();
        for (index, &function) in functions.iter().enumerate() {
            // The names of one function are all over memory, so those of the next are asked for in time.
            if let Some(next) = functions.get(index + 1) {
                self.names.prefetch(next.entry_names().take(PREFETCHED).chain([next.name()]));
            }
            self.function(function, unpacker.body(function));
            self.failure.take().map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    fn function(&mut self, function: PackedFunction<'_>, body: FunctionBody<'_>) {
        self.make_room();
        self.bracketed(|writer| push_context(writer.out, function.frames(), writer.names));
        self.count(function.totals().total);
        self.count(function.totals().head);
        self.out.push(b'\n');
        self.body(body, 1);
        if self.plan.options.split && body.inlinees().next().is_none() {
            self.out.extend_from_slice(b" !Flat\n");
        }
    }

    #[inline]
    fn make_room(&mut self) {
        if self.out.len() > self.most_bytes {
            self.pass_on();
        }
    }

    #[cold]
    fn pass_on(&mut self) {
        if self.failure.is_none() {
            self.failure = match &mut self.sink {
                Some(sink) => sink.write_all(self.out).err(),
                None => Some(io::ErrorKind::OutOfMemory.into()),
            };
        }
        self.out.clear();
    }

    fn bracketed(&mut self, name: impl FnOnce(&mut Self)) {
        let brackets = self.plan.kind.context_sensitive;
        if brackets {
            self.out.push(b'[');
        }
        name(self);
        if brackets {
            self.out.push(b']');
        }
    }

    fn count(&mut self, count: u64) {
        self.out.push(b':');
        push_decimal(self.out, count);
    }

    fn indent(&mut self, depth: usize) {
        // A fixed copy that is then cut needs no call.
        const USUAL: [u8; 16] = [b' '; 16];
        self.make_room();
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
    fn body(&mut self, body: FunctionBody<'_>, depth: usize) {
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
    fn lines<'b>(&mut self, body: FunctionBody<'b>, depth: usize) -> UnprintedVtables<'b> {
        let mut vtables = UnprintedVtables::new();
        if self.plan.keeps_vtables && body.0.last().is_some_and(|last| last.is(EntryRole::Vtable)) {
            vtables.extend(body.vtables().map(|types| (types[0].position(), types)));
        }
        for (line, targets) in body.lines() {
            self.line(line, targets, depth);
            self.vtables_at(line.position(), &mut vtables, depth);
        }
        vtables
    }

    fn inlinee_header(&mut self, inlinee: &BodyEntry, depth: usize) {
        self.start_line(depth, inlinee.position());
        self.bracketed(|writer| writer.names.push_text(writer.out, inlinee.name));
        self.count(inlinee.count);
        self.out.push(b'\n');
    }

    #[inline]
    fn vtables_at(&mut self, position: Position, unprinted: &mut UnprintedVtables<'_>, depth: usize) {
        if !unprinted.is_empty()
            && let Some(types) = unprinted.remove(&position)
        {
            self.vtables(types, depth);
        }
    }

    fn line(&mut self, line: &BodyEntry, targets: &[BodyEntry], depth: usize) {
        self.start_line(depth, line.position());
        push_decimal(self.out, line.count);
        let mut sorted = std::mem::take(&mut self.targets);
        for target in by_count(targets, &mut sorted) {
            self.make_room();
            self.out.push(b' ');
            self.names.push_text(self.out, target.name);
            self.out.push(b':');
            push_decimal(self.out, target.count);
        }
        self.targets = sorted;
        self.out.push(b'\n');
    }

    fn vtables(&mut self, types: &[BodyEntry], depth: usize) {
        self.start_line(depth, types[0].position());
        self.out.extend_from_slice(b"vtables ");
        for entry in types {
            self.make_room();
            self.names.push_text(self.out, entry.name);
            self.count(entry.count);
            self.out.push(b' ');
        }
        self.out.push(b'\n');
    }

    fn metadata(&mut self, body: FunctionBody<'_>, depth: usize) {
        if self.plan.kind.probe_based {
            self.metadata_line(depth, "!CFGChecksum: ", body.checksum());
        }
        if body.attributes() != 0 && self.plan.keeps_attributes() {
            self.metadata_line(depth, "!Attributes: ", body.attributes());
        }
    }

    fn metadata_line(&mut self, depth: usize, key: &str, value: u64) {
        self.indent(depth);
        self.out.extend_from_slice(key.as_bytes());
        push_decimal(self.out, value);
        self.out.push(b'\n');
    }
}
