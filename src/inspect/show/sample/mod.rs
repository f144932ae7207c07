//! `show` for sample profiles.

mod hot;
mod json;
mod text;

use std::io::Write;

use super::{ShowFormat, ShowOptions};
use crate::codec::name_hash;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::inspect::NamedProfile;
use crate::inspect::report::{Spelling, Warn};
use crate::inspect::samples::SampleFile;
use crate::inspect::show::summary::{SummaryTotals, push_cutoffs, push_totals};
use crate::profile::FileFormat;
use crate::sample::{self, BodyEntry, NameId, NameLookup, SampleEncoding, SampleName, SampleNames, TopFunction};
use crate::system::write_in_order;
use crate::text::put;

/// Entries that one thread formats at a time. The hottest functions are far larger than the rest.
const PART_ENTRIES: usize = 4096;

pub(super) fn show(input: NamedProfile<'_>, options: &ShowOptions, out: &mut dyn Write, warn: Warn<'_>) -> Result<()> {
    let shows_all = options.all_functions || options.function.is_empty();
    match options.format {
        ShowFormat::Yaml => return Err(Error::usage("YAML output is not supported for sample profiles")),
        _ if options.sections_only => return show_sections(input, options, out, warn),
        ShowFormat::Json if !shows_all => {
            return Err(Error::usage("the JSON format is supported only when all functions are to be printed"));
        }
        _ => {}
    }
    let samples = &SampleFile::read(input, &options.sample_reading)?;
    warn(&samples.loaded.warnings);
    let text = &mut Vec::new();
    if shows_all {
        print_all(samples, options, out)?;
    } else if let Some(function) = find(samples, &options.function, options.spelling) {
        SamplePrinter::new(samples, options, text).text_function(function);
    } else {
        let hint = match find(samples, &options.function, Spelling::Demangled) {
            Some(_) => "; it would match a demangled name, so add --demangle",
            None if samples.kind().context_sensitive => "; give a context as [main:2 @ parse]",
            None => "",
        };
        warn(&[Warning::new(
            WarningKind::Notice,
            format_args!("no function has the name that --function gives{hint}"),
        )]);
        put!(text, text::NO_FUNCTION);
    }
    if options.symbol_list {
        put!(text, "======== Dump profile symbol list ========\n");
        for symbol in samples.loaded.symbols().filter_map(SampleName::spelling) {
            put!(text, options.spelling.of(symbol), "\n");
        }
        for bare in samples.loaded.symbols().filter(|symbol| symbol.spelling().is_none()) {
            put!(text, bare.md5(), "\n");
        }
    }
    if options.detailed_summary || options.ranks_functions() {
        let summary = samples.summary()?;
        if options.detailed_summary {
            push_totals(text, SummaryTotals::from(&summary));
            push_cutoffs(text, summary.lines, &summary.cutoffs);
        }
        if options.ranks_functions() {
            hot::push_list(text, samples, &summary, options);
        }
    }
    Ok(out.write_all(text)?)
}

fn print_all(samples: &SampleFile, options: &ShowOptions, out: &mut dyn Write) -> Result<()> {
    let mut entries = 0;
    let fills_part = |function: &TopFunction| {
        entries = if entries >= PART_ENTRIES { 0 } else { entries } + function.body().size() + 4;
        entries >= PART_ENTRIES
    };
    let parts: Vec<_> = samples.functions().split_inclusive(fills_part).collect();
    let is_json = options.format == ShowFormat::Json;
    write_in_order(out, parts.len(), |part, text| {
        let mut printer = SamplePrinter::new(samples, options, text);
        for (index, function) in parts[part].iter().enumerate() {
            if is_json { printer.json_function(function, part + index == 0) } else { printer.text_function(function) }
        }
    })?;
    if is_json {
        out.write_all(if parts.is_empty() { b"[]\n" } else { b"\n]\n" })?;
    }
    Ok(())
}

/// The function of the given name, which a profile with MD5 names knows by its hash.
fn find<'a>(samples: &'a SampleFile, mut wanted: &[u8], spelling: Spelling) -> Option<&'a TopFunction> {
    let names = samples.names();
    let has_contexts = samples.kind().context_sensitive;
    if has_contexts {
        wanted = wanted.strip_prefix(b"[")?.strip_suffix(b"]")?;
    }
    let hash = name_hash(wanted);
    samples.functions().iter().find(|TopFunction { context, .. }| {
        let text = context.text(names);
        (context.callers().is_empty() && names.md5(context.name()) == hash)
            || text == wanted
            || spelling.of(&text) == wanted
    })
}

fn show_sections(input: NamedProfile<'_>, options: &ShowOptions, out: &mut dyn Write, warn: Warn<'_>) -> Result<()> {
    if SampleEncoding::of(FileFormat::of(input.bytes), input.bytes) != SampleEncoding::Extensible {
        SampleFile::read(input, &options.sample_reading)?;
        let finding = "-show-sec-info-only is only supported for sample profile in extbinary format and is ignored \
            for other formats.";
        warn(&[Warning::new(WarningKind::Notice, finding)]);
        return Ok(());
    }
    let sections = sample::sections(input.bytes)?;
    let text = &mut Vec::new();
    for section in &sections {
        put!(text, section.name(), " - Offset: ", section.offset, ", Size: ", section.size);
        put!(text, ", Flags: {", &*Vec::from_iter(section.labels()).join(","), "}\n");
    }
    let end = sections.iter().map(|section| section.offset.saturating_add(section.size)).max();
    put!(text, "Header Size: ", sections.first().map_or(0, |first| first.offset));
    put!(text, "\nTotal Sections Size: ", sections.iter().map(|section| section.size).sum::<u64>());
    put!(text, "\nFile Size: ", end.unwrap_or(0), "\n");
    Ok(out.write_all(text)?)
}

/// Appends functions to a piece of the output.
struct SamplePrinter<'a> {
    out: &'a mut Vec<u8>,
    names: &'a SampleNames,
    spelling: Spelling,
    /// A buffer for sorting the targets of a line.
    sorted: Vec<BodyEntry>,
}

impl<'a> SamplePrinter<'a> {
    fn new(samples: &'a SampleFile, options: &ShowOptions, out: &'a mut Vec<u8>) -> Self {
        Self { out, names: samples.names(), spelling: options.spelling, sorted: Vec::new() }
    }

    #[inline]
    fn with_name(&mut self, name: NameId, push: impl FnOnce(&mut Vec<u8>, &[u8])) {
        push(self.out, &self.spelling.of(&self.names.get(name).text()));
    }

    /// Calls `push` for each target of a line, largest first, with its index.
    #[inline]
    fn each_target(&mut self, targets: &[BodyEntry], mut push: impl FnMut(&mut Self, usize, &BodyEntry)) {
        let mut sorted = std::mem::take(&mut self.sorted);
        for (index, target) in sample::by_count(targets, &mut sorted).iter().enumerate() {
            push(self, index, target);
        }
        self.sorted = sorted;
    }
}
