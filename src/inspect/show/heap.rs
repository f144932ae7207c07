//! The text of `show --memory`. LLVM prints one layout for raw files and another for indexed ones.

use std::io::Write;

use bstr::ByteSlice;
use hashbrown::HashMap;

use crate::binary::Binaries;
use crate::diagnostic::{Error, Result};
use crate::inspect::heap::{HeapListing, ListedRecord, RawHeapLister};
use crate::memprof::{
    AccessSubject, DataAccesses, FIELDS, Frame, FrameIndex, HeapSummary, MemInfo, MemInfoSchema, RawHeap, StackIndex,
    StackTree, read_section,
};
use crate::profile::FileFormat;
use crate::text::yaml::Emitter;

/// Prints a raw profile, symbolized.
pub(super) fn show_raw(bytes: &[u8], binaries: &Binaries, out: &mut dyn Write) -> Result<()> {
    if FileFormat::of(bytes) != FileFormat::RawHeap {
        return Err(Error::unsupported("not a raw or indexed heap profile (bad magic); merge a YAML one first"));
    }
    let lister = RawHeapLister::new(binaries.clone());
    let listing = lister.list(bytes)?;
    let RawHeap { version, segments, ref infos, .. } = listing.raw;
    let summary = lister.with_stacks(|tree, _| ListedRecord::summary(&listing.records, infos, tree));
    print_summary(summary, &DataAccesses::default(), out)?;
    let allocations = || listing.records.iter().map(|record| record.sites.len()).filter(|&count| count > 0);
    writeln!(out, "MemprofProfile:\n  Summary:\n    Version: {version}\n    NumSegments: {}", segments.len())?;
    writeln!(out, "    NumMibInfo: {}", allocations().sum::<usize>())?;
    writeln!(out, "    NumAllocFunctions: {}", allocations().count())?;
    writeln!(out, "    NumStackOffsets: {}\n  Segments:", listing.contexts)?;
    for segment in segments {
        let id = if segment.build_id().is_empty() { "<None>".to_owned() } else { hex::encode(segment.build_id()) };
        let start = segment.start.get();
        let end = segment.end.get();
        let offset = segment.offset.get();
        writeln!(out, "  -\n    BuildId: {id}\n    Start: {start:#X}\n    End: {end:#X}\n    Offset: {offset:#X}")?;
    }
    writeln!(out, "  Records:")?;
    lister.with_stacks(|tree, names| {
        let mut printer = RawPrinter { tree, names, infos, histograms: sum_histograms(&listing.raw), out };
        listing.records.iter().try_for_each(|record| printer.record(record))
    })
}

/// Prints the section at `offset` of an indexed profile as YAML that `merge` reads.
pub(super) fn show_section(file: &[u8], offset: Option<u64>, out: &mut dyn Write) -> Result<()> {
    let offset = offset.ok_or_else(|| Error::unsupported("the profile has no heap data (no MemProf section)"))?;
    let mut listing = HeapListing::default();
    let header = read_section(file, offset, &mut listing)?;
    let HeapListing { stacks, records, infos, accesses } = &listing;
    let tree = &stacks.tree;
    print_summary(header.summary.unwrap_or_else(|| ListedRecord::summary(records, infos, tree)), accesses, out)?;
    writeln!(out, "---")?;
    if !records.is_empty() {
        writeln!(out, "HeapProfileRecords:")?;
    } else if accesses.is_empty() {
        writeln!(out, "{{}}")?;
    }
    let mut printer =
        YamlPrinter { tree, schema: header.schema, frames: HashMap::new(), yaml: Emitter::default(), out };
    for record in records {
        printer.record(record, infos)?;
    }
    emit_access(accesses, &mut printer.yaml);
    printer.yaml.line("...");
    printer.flush()
}

fn print_summary(summary: HeapSummary, access: &DataAccesses, out: &mut dyn Write) -> Result<()> {
    const LABELS: [&str; 6] = [
        "Total contexts",
        "Total cold contexts",
        "Total hot contexts",
        "Maximum cold context total size",
        "Maximum warm context total size",
        "Maximum hot context total size",
    ];
    writeln!(out, "---\n# MemProfSummary:")?;
    for (label, value) in LABELS.into_iter().zip(summary.to_words()) {
        writeln!(out, "#   {label}: {value}")?;
    }
    if !access.is_empty() {
        writeln!(out, "#   Num hot symbols and string literals: {}", access.used().len())?;
        writeln!(out, "#   Num known cold symbols: {}", access.cold_symbols.items.len())?;
        writeln!(out, "#   Num known cold string literals: {}", access.cold_literals.items.len())?;
    }
    Ok(())
}

/// The histogram of each context, over all dumps.
fn sum_histograms(raw: &RawHeap<'_>) -> HashMap<usize, Vec<u64>> {
    let mut sums = HashMap::<_, Vec<u64>>::new();
    for histogram in &raw.histograms {
        let sum = sums.entry(histogram.context).or_default();
        let counts = histogram.counts();
        sum.resize(sum.len().max(counts.len()), 0);
        for (sum, count) in sum.iter_mut().zip(counts) {
            *sum = sum.saturating_add(count);
        }
    }
    sums
}

struct RawPrinter<'a> {
    tree: &'a StackTree,
    names: &'a HashMap<u64, Box<[u8]>>,
    infos: &'a [MemInfo],
    histograms: HashMap<usize, Vec<u64>>,
    out: &'a mut dyn Write,
}

impl RawPrinter<'_> {
    fn record(&mut self, record: &ListedRecord) -> Result<()> {
        writeln!(self.out, "  -\n    FunctionGUID: {}", record.function)?;
        if !record.sites.is_empty() {
            writeln!(self.out, "    AllocSites:")?;
        }
        for &(stack, info) in &record.sites {
            writeln!(self.out, "    -\n      Callstack:")?;
            self.frames("", stack)?;
            self.block(&self.infos[info], info)?;
        }
        if !record.calls.is_empty() {
            writeln!(self.out, "    CallSites:")?;
        }
        record.calls.iter().try_for_each(|call| self.frames("    -\n", call.stack))
    }

    fn frames(&mut self, before_each: &str, stack: StackIndex) -> Result<()> {
        for Frame { function, line_offset, column, is_inline } in self.tree.frames_of(stack) {
            writeln!(self.out, "{before_each}      -\n        Function: {function}")?;
            writeln!(self.out, "        SymbolName: {}", self.names[&function].as_bstr())?;
            writeln!(self.out, "        LineOffset: {line_offset}\n        Column: {column}")?;
            writeln!(self.out, "        Inline: {}", u8::from(is_inline))?;
        }
        Ok(())
    }

    fn block(&mut self, block: &MemInfo, context: usize) -> Result<()> {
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
    tree: &'a StackTree,
    schema: MemInfoSchema,
    /// The text of each frame, cached because frames repeat and make up most of the output.
    frames: HashMap<FrameIndex, Vec<u8>>,
    yaml: Emitter,
    out: &'a mut dyn Write,
}

impl YamlPrinter<'_> {
    fn flush(&mut self) -> Result<()> {
        self.out.write_all(&self.yaml.text)?;
        self.yaml.text.clear();
        Ok(())
    }

    fn record(&mut self, record: &ListedRecord, infos: &[MemInfo]) -> Result<()> {
        self.yaml.key("  - ", "GUID").line(format_args!("{:#x}", record.function));
        if !record.sites.is_empty() {
            self.yaml.line("    AllocSites:");
        }
        for &(stack, info) in &record.sites {
            self.stack("Callstack", stack);
            self.block(&infos[info]);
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

    fn stack(&mut self, key: &str, stack: StackIndex) {
        if self.tree.depth(stack) == 0 {
            return self.yaml.key("      - ", key).line("[]");
        }
        self.yaml.line(format_args!("      - {key}:"));
        for index in self.tree.walk(stack) {
            let text = self.frames.entry(index).or_insert_with(|| frame_text(self.tree.frames[index as usize]));
            self.yaml.text.extend_from_slice(text);
        }
    }

    fn block(&mut self, block: &MemInfo) {
        if self.schema.fields().is_empty() {
            return self.yaml.key("        ", "MemInfoBlock").line("{}");
        }
        self.yaml.line("        MemInfoBlock:");
        for &field in FIELDS.iter().filter(|field| self.schema.fields().contains(field)) {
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

fn emit_access(access: &DataAccesses, yaml: &mut Emitter) {
    if !access.is_empty() {
        yaml.line("DataAccessProfiles:");
    }
    if access.used().len() > 0 {
        yaml.line("  SampledRecords:");
    }
    for (subject, sampled) in access.used() {
        match subject {
            AccessSubject::Symbol(name) => yaml.key("    - ", "Symbol").string(name),
            AccessSubject::Literal(hash) => yaml.key("    - ", "Hash").line(hash),
        }
        yaml.key("      ", "AccessCount").line(sampled.count());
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
    if !access.cold_literals.items.is_empty() {
        yaml.key("  ", "KnownColdStrHashes").flow(['[', ']'], sorted(&access.cold_literals.items));
    }
}

fn sorted<T: Ord>(items: &[T]) -> Vec<&T> {
    let mut items: Vec<_> = items.iter().collect();
    items.sort_unstable();
    items
}
