//! The text of `show --memory`. LLVM prints one layout for raw files and another for indexed ones.

use std::io::Write;

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::access::{DataAccess, Subject};
use super::block::{Block, FIELDS, Schema};
use super::heap::{Heap, Record};
use super::hotness::Summary;
use super::options::Thresholds;
use super::stacks::{Frame, Stack, Stacks};
use super::symbols::{Known, Symbols};
use super::{indexed, raw};
use crate::binary::Binaries;
use crate::diagnostic::{Error, Result};
use crate::profile::FileFormat;
use crate::text::yaml::Emitter;

/// Prints a raw profile, symbolized.
pub(crate) fn show(bytes: &[u8], binaries: &Binaries, out: &mut dyn Write) -> Result<()> {
    if FileFormat::of(bytes) != FileFormat::RawHeap {
        return Err(Error::unsupported("not a raw or indexed heap profile (bad magic); merge a YAML one first"));
    }
    let raw = raw::read(bytes)?;
    let version = raw.version;
    let segments = raw.segments;
    let histograms = sum_histograms(&raw.histograms);
    let symbols = Symbols::new(binaries.clone());
    let symbolized = symbols.symbolize(raw)?;
    let heap = &symbolized.heap;
    print_summary(None, heap, out)?;
    let allocations = || heap.records.iter().map(|record| record.allocations.len()).filter(|&count| count > 0);
    writeln!(out, "MemprofProfile:\n  Summary:\n    Version: {version}\n    NumSegments: {}", segments.len())?;
    writeln!(out, "    NumMibInfo: {}", allocations().sum::<usize>())?;
    writeln!(out, "    NumAllocFunctions: {}", allocations().count())?;
    writeln!(out, "    NumStackOffsets: {}\n  Segments:", symbolized.contexts)?;
    for segment in segments {
        let id = if segment.build_id().is_empty() { "<None>".to_owned() } else { hex::encode(segment.build_id()) };
        let start = segment.start.get();
        let end = segment.end.get();
        let offset = segment.offset.get();
        writeln!(out, "  -\n    BuildId: {id}\n    Start: {start:#X}\n    End: {end:#X}\n    Offset: {offset:#X}")?;
    }
    writeln!(out, "  Records:")?;
    let mut printer = RawPrinter { known: &symbols.known(), heap, histograms, out };
    heap.records.iter().try_for_each(|record| printer.record(record))
}

/// Prints the section at `offset` of an indexed profile as YAML that `merge` reads.
pub(crate) fn show_section(file: &[u8], offset: Option<u64>, out: &mut dyn Write) -> Result<()> {
    let offset = offset.ok_or_else(|| Error::unsupported("the profile has no heap data (no MemProf section)"))?;
    let indexed::Stored { heap, schema, summary, .. } = indexed::read(file, offset)?;
    print_summary(summary, &heap, out)?;
    writeln!(out, "---{}", if heap.is_empty() { "\n{}" } else { "" })?;
    if !heap.records.is_empty() {
        writeln!(out, "HeapProfileRecords:")?;
    }
    let mut printer =
        YamlPrinter { stacks: &heap.stacks, schema, frames: HashMap::new(), yaml: Emitter::default(), out };
    for record in &heap.records {
        printer.record(record, &heap)?;
    }
    emit_access(&heap.access, &mut printer.yaml);
    printer.yaml.line("...");
    printer.flush()
}

fn print_summary(stored: Option<Summary>, heap: &Heap, out: &mut dyn Write) -> Result<()> {
    const LABELS: [&str; 6] = [
        "Total contexts",
        "Total cold contexts",
        "Total hot contexts",
        "Maximum cold context total size",
        "Maximum warm context total size",
        "Maximum hot context total size",
    ];
    let summary = stored.unwrap_or_else(|| Summary::of(heap.records.iter(), &heap.blocks, Thresholds::default()));
    writeln!(out, "---\n# MemProfSummary:")?;
    for (label, value) in LABELS.into_iter().zip(summary.to_words()) {
        writeln!(out, "#   {label}: {value}")?;
    }
    if !heap.access.is_empty() {
        writeln!(out, "#   Num hot symbols and string literals: {}", heap.access.sampled().len())?;
        writeln!(out, "#   Num known cold symbols: {}", heap.access.cold_symbols.items.len())?;
        writeln!(out, "#   Num known cold string literals: {}", heap.access.cold_hashes.items.len())?;
    }
    Ok(())
}

/// The histogram of each context, over all dumps.
fn sum_histograms(histograms: &[raw::Histogram<'_>]) -> HashMap<usize, Vec<u64>> {
    let mut sums = HashMap::<_, Vec<u64>>::new();
    for histogram in histograms {
        let sum = sums.entry(histogram.context).or_default();
        let counts = histogram.counts();
        sum.resize(sum.len().max(counts.len()), 0);
        sum.iter_mut().zip(counts).for_each(|(sum, count)| *sum = sum.saturating_add(count));
    }
    sums
}

struct RawPrinter<'a> {
    known: &'a Known,
    heap: &'a Heap,
    histograms: HashMap<usize, Vec<u64>>,
    out: &'a mut dyn Write,
}

impl RawPrinter<'_> {
    fn record(&mut self, record: &Record) -> Result<()> {
        writeln!(self.out, "  -\n    FunctionGUID: {}", record.function)?;
        if !record.allocations.is_empty() {
            writeln!(self.out, "    AllocSites:")?;
        }
        for allocation in &record.allocations {
            writeln!(self.out, "    -\n      Callstack:")?;
            self.frames("", allocation.stack)?;
            self.block(&self.heap.blocks[allocation.block], allocation.block.place())?;
        }
        if !record.calls.is_empty() {
            writeln!(self.out, "    CallSites:")?;
        }
        record.calls.iter().try_for_each(|call| self.frames("    -\n", call.stack))
    }

    fn frames(&mut self, before_each: &str, stack: Stack) -> Result<()> {
        for Frame { function, line_offset, column, is_inline } in self.known.stacks.frames_of(stack) {
            writeln!(self.out, "{before_each}      -\n        Function: {function}")?;
            writeln!(self.out, "        SymbolName: {}", self.known.names[&function].as_bstr())?;
            writeln!(self.out, "        LineOffset: {line_offset}\n        Column: {column}")?;
            writeln!(self.out, "        Inline: {}", u8::from(is_inline))?;
        }
        Ok(())
    }

    fn block(&mut self, block: &Block, context: usize) -> Result<()> {
        writeln!(self.out, "      MemInfoBlock:")?;
        for field in FIELDS {
            writeln!(self.out, "        {}: {}", field.name, block.get(field))?;
        }
        if let Some(counts) = self.histograms.get(&context) {
            write!(self.out, "        AccessHistogramValues:")?;
            counts.iter().try_for_each(|count| write!(self.out, " {count}"))?;
            writeln!(self.out)?;
        }
        Ok(())
    }
}

struct YamlPrinter<'a> {
    stacks: &'a Stacks,
    schema: Schema,
    /// The text of each frame, which is most of the output and is always indented alike.
    frames: HashMap<u32, Vec<u8>>,
    yaml: Emitter,
    out: &'a mut dyn Write,
}

impl YamlPrinter<'_> {
    fn flush(&mut self) -> Result<()> {
        self.out.write_all(&self.yaml.text)?;
        self.yaml.text.clear();
        Ok(())
    }

    fn record(&mut self, record: &Record, heap: &Heap) -> Result<()> {
        self.yaml.key("  - ", "GUID").line(format_args!("{:#x}", record.function));
        if !record.allocations.is_empty() {
            self.yaml.line("    AllocSites:");
        }
        for allocation in &record.allocations {
            self.stack("Callstack", allocation.stack);
            self.block(&heap.blocks[allocation.block]);
            self.flush()?;
        }
        if !record.calls.is_empty() {
            self.yaml.line("    CallSites:");
        }
        for call in &record.calls {
            self.stack("Frames", call.stack);
            if !call.callees.is_empty() {
                let callees = call.callees.iter().map(|callee| format!("{callee:#x}"));
                self.yaml.key("        ", "CalleeGuids").flow(['[', ']'], callees);
            }
            self.flush()?;
        }
        Ok(())
    }

    fn stack(&mut self, key: &str, stack: Stack) {
        if self.stacks.depth(stack) == 0 {
            return self.yaml.key("      - ", key).line("[]");
        }
        self.yaml.line(format_args!("      - {key}:"));
        for index in self.stacks.walk(stack) {
            let text = self.frames.entry(index).or_insert_with(|| frame_text(self.stacks.frames()[index as usize]));
            self.yaml.text.extend_from_slice(text);
        }
    }

    fn block(&mut self, block: &Block) {
        if self.schema.block_size() == 0 {
            return self.yaml.key("        ", "MemInfoBlock").line("{}");
        }
        self.yaml.line("        MemInfoBlock:");
        for &field in FIELDS.iter().filter(|&&field| self.schema.contains(field)) {
            self.yaml.key("          ", field.name).line(block.get(field));
        }
    }
}

fn frame_text(Frame { function, line_offset, column, is_inline }: Frame) -> Vec<u8> {
    let mut yaml = Emitter::default();
    let fields = [
        format!("Function: {function:#x}"),
        format!("LineOffset: {line_offset}"),
        format!("Column: {column}"),
        format!("IsInlineFrame: {is_inline}"),
    ];
    yaml.indent("          - ").flow(['{', '}'], fields);
    yaml.text
}

fn emit_access(access: &DataAccess, yaml: &mut Emitter) {
    if !access.is_empty() {
        yaml.line("DataAccessProfiles:");
    }
    if access.sampled().len() > 0 {
        yaml.line("  SampledRecords:");
    }
    for (subject, sampled) in access.sampled() {
        match subject {
            Subject::Symbol(name) => yaml.key("    - ", "Symbol").string(name),
            Subject::Literal(hash) => yaml.key("    - ", "Hash").line(hash),
        }
        yaml.key("      ", "AccessCount").line(sampled.count);
        if !sampled.locations.is_empty() {
            yaml.line("      Locations:");
        }
        for (file, line) in &sampled.locations {
            yaml.key("        - ", "FileName").string(file);
            yaml.key("          ", "Line").line(line);
        }
    }
    if !access.cold_symbols.items.is_empty() {
        yaml.line("  KnownColdSymbols:");
        sorted(&access.cold_symbols.items).into_iter().for_each(|name| yaml.indent("    - ").string(name));
    }
    if !access.cold_hashes.items.is_empty() {
        yaml.key("  ", "KnownColdStrHashes").flow(['[', ']'], sorted(&access.cold_hashes.items));
    }
}

fn sorted<T: Ord>(items: &[T]) -> Vec<&T> {
    let mut items: Vec<_> = items.iter().collect();
    items.sort_unstable();
    items
}
