//! Checking one profile of any kind, and saying what it is.

use std::fmt;
use std::ops::RangeInclusive;

use bstr::ByteSlice;
use serde_json::{Value, json};

use crate::binary::Binaries;
use crate::diagnostic::{Result, Warning, WarningKind};
use crate::inspect::heap::{HeapListing, RawHeapLister};
use crate::inspect::report::ReportSubject;
use crate::inspect::source::InstrFile;
use crate::instr::{self, Contents, Encoding, Kind, RecordRef, ValueKind};
use crate::memprof::{RepeatedRecords, build_ids_of, read_raw, read_section, read_yaml};
use crate::perf::{ProgramNeed, RecordingReader};
use crate::profile::{CheckedInput, FileFormat, Input, RecordingFormat, Release, since};
use crate::sample::{self, FunctionBody, SampleSection};
use crate::system::Resources;

/// Each flag of an instrumentation profile, with the first release whose text format has it.
const FLAGS: [(Kind, &str, u32); 8] = [
    (Kind::IR, "ir", 0),
    (Kind::CONTEXT_SENSITIVE, "context-sensitive", 0),
    (Kind::ENTRY_FIRST, "entry-first", 0),
    (Kind::LOOP_ENTRIES, "loop-entries", 20),
    (Kind::BYTE_COVERAGE, "single-byte-coverage", 18),
    (Kind::ENTRY_ONLY, "function-entry-only", 0),
    (Kind::MEMPROF, "memprof", 0),
    (Kind::TEMPORAL, "temporal", 17),
];

/// What `check` reports about a valid profile.
#[derive(Default)]
pub(crate) struct ProfileDescription {
    kind: &'static str,
    /// The name of the format, or `None` for an empty file.
    format: Option<&'static str>,
    version: Option<u64>,
    flags: Vec<&'static str>,
    /// The LLVM releases that read the profile, or `None` if none does.
    releases: Option<RangeInclusive<u32>>,
    build_ids: Vec<Vec<u8>>,
    pub(super) warnings: Vec<Warning>,
}

/// Checks inputs on any thread, and remembers what the runs of one program have in common.
pub(super) struct ProfileDescriber {
    checker: instr::Checker,
    /// The programs for lightweight profiles. If none was named, such a profile passes without its program.
    correlated: Binaries,
    /// The reader of raw heap profiles, if their programs can be found.
    heap_reader: Option<RawHeapLister>,
    recordings: RecordingReader,
}

impl ProfileDescriber {
    pub fn new(binaries: &Binaries, resources: &Resources) -> Self {
        Self {
            checker: instr::Checker::new(),
            correlated: if binaries.correlates() { binaries.clone() } else { Binaries::optional() },
            heap_reader: binaries.symbolizes().then(|| RawHeapLister::new(binaries.clone())),
            recordings: RecordingReader::new(binaries, ProgramNeed::Optional, resources),
        }
    }

    /// Checks an input whole, as a merge would.
    pub fn describe(&self, input: &Input<'_>) -> Result<ProfileDescription> {
        let described = match ReportSubject::of(input.bytes) {
            _ if input.bytes.is_empty() => {
                Ok(ProfileDescription { kind: "empty", releases: since(0), ..Default::default() })
            }
            ReportSubject::Memory => self.check_heap(input.bytes),
            ReportSubject::Sample => match input.format {
                FileFormat::Recording(format) => self.check_recording(input, format),
                _ => check_sample(input),
            },
            ReportSubject::Instr => self.check_instr(input).inspect(|_| self.checker.tidy()),
        };
        described.map_err(|error| error.in_file(input.name))
    }

    fn check_recording(&self, input: &Input<'_>, format: RecordingFormat) -> Result<ProfileDescription> {
        let recording = self.recordings.read(input, format)?;
        let has_programs = self.heap_reader.is_some();
        Ok(ProfileDescription {
            kind: "recording",
            format: Some(format.name()),
            flags: Vec::from_iter(recording.has_call_stacks.then_some("call-stacks")),
            build_ids: recording.build_ids().to_vec(),
            warnings: if has_programs { recording.warnings() } else { vec![without_program("samples")] },
            ..ProfileDescription::default()
        })
    }

    fn check_heap(&self, bytes: &[u8]) -> Result<ProfileDescription> {
        let description = ProfileDescription { kind: "memprof", ..Default::default() };
        if FileFormat::of(bytes) != FileFormat::RawHeap {
            let warnings = read_yaml(bytes, RepeatedRecords::United, usize::MAX, &mut HeapListing::default())?;
            let releases = since(since::HEAP_YAML);
            return Ok(ProfileDescription { format: Some("yaml"), releases, warnings, ..description });
        }
        let (raw, warnings) = match &self.heap_reader {
            Some(reader) => (reader.list(bytes)?.raw, reader.warnings()),
            None => (read_raw(bytes, &mut |_| Ok(()))?, vec![without_program("stacks")]),
        };
        Ok(ProfileDescription {
            format: Some("raw"),
            version: Some(raw.version),
            releases: since(raw.first_release()),
            build_ids: build_ids_of(raw.segments).into_iter().map(<[u8]>::to_vec).collect(),
            warnings,
            ..description
        })
    }

    fn check_instr(&self, input: &Input<'_>) -> Result<ProfileDescription> {
        let file = InstrFile::new(input.bytes, self.checker.read(input.bytes, &self.correlated)?);
        file.contents.check_kinds(false)?;
        if let Some(offset) = file.contents.memprof_offset {
            read_section(input.bytes, offset, &mut HeapListing::default())?;
        }
        let releases = match file.contents.encoding {
            Encoding::Raw(_) => file.contents.raw_readers(),
            Encoding::Indexed(version) => {
                let mut majors = 0..=Release::NEWEST.major();
                majors.find(|&release| crate::profile::since::indexed_version(release) >= version).and_then(since)
            }
            Encoding::Text => since(first_release_for_text(&file)),
        };
        let mut contents = file.contents;
        if contents.lightweight && !self.correlated.correlates() {
            contents.warnings.push(without_program("counters"));
        }
        let (format, version) = describe_encoding(contents.encoding);
        Ok(ProfileDescription {
            kind: "instr",
            format: Some(format),
            version: version.map(u64::from),
            flags: instrumentation_flags(&contents),
            releases,
            build_ids: contents.binary_ids,
            warnings: contents.warnings,
        })
    }
}

fn without_program(part: &str) -> Warning {
    let finding = format!("its {part} were not checked against its program; name that as for a merge, which needs it");
    Warning::new(WarningKind::Notice, finding)
}

/// The supported releases from `first` on.
fn since(first: u32) -> Option<RangeInclusive<u32>> {
    Some(first.max(Release::OLDEST.major())..=first.max(Release::NEWEST.major()))
}

fn check_sample(input: &Input<'_>) -> Result<ProfileDescription> {
    let sample::LoadedSamples { functions, kind, encoding, first_release, warnings, .. } =
        sample::LoadedSamples::read(input.name, input.bytes, &Default::default())?;
    let sections =
        if encoding == sample::SampleEncoding::Extensible { sample::sections(input.bytes)? } else { Vec::new() };
    let has = |label| sections.iter().flat_map(SampleSection::labels).any(|found| found == label);
    let (format, version, releases) = match encoding {
        sample::SampleEncoding::Text => {
            let has_flat_marks = input.bytes.contains_str("\n !Flat");
            let is_new = has_flat_marks || functions.iter().any(|function| has_vtables(function.body()));
            ("text", None, since(if is_new { since::VTABLES_AND_FLAT_MARKS } else { 0 }))
        }
        sample::SampleEncoding::Gcc => ("gcc", None, since(0)),
        sample::SampleEncoding::Binary => ("binary", Some(sample::version(input.bytes)?), since(0)),
        sample::SampleEncoding::Compact => (
            "compbinary",
            Some(sample::version(input.bytes)?),
            Some(Release::OLDEST.major()..=since::EXTENSIBLE_BY_DEFAULT - 1),
        ),
        sample::SampleEncoding::Extensible => {
            // LLVM 14 changed how contexts and metadata are stored, and kept the version.
            let releases = match kind.context_sensitive || kind.probe_based || kind.pre_inlined {
                _ if sections.iter().any(SampleSection::announces_vtables) => since(since::VTABLES_AND_FLAT_MARKS),
                true if sample::is_llvm_13(&sections) => Some(13..=13),
                true => since(14),
                false => since(0),
            };
            ("extbinary", Some(sample::version(input.bytes)?), releases)
        }
    };
    // Older releases skip sections that they do not know, but refuse a newer version or a list of MD5s.
    let releases = if first_release > since::VTABLES_AND_FLAT_MARKS { since(first_release) } else { releases };
    let flags = [
        (kind.context_sensitive, "context-sensitive"),
        (kind.probe_based, "probe-based"),
        (kind.pre_inlined, "pre-inlined"),
        (kind.flow_sensitive, "flow-sensitive"),
        (has("partial"), "partial"),
        (has("md5") || has("fixlenmd5") || encoding == sample::SampleEncoding::Compact, "md5"),
        (has("compressed"), "compressed"),
    ];
    Ok(ProfileDescription {
        kind: "sample",
        format: Some(format),
        version,
        flags: flags.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)).collect(),
        releases,
        build_ids: Vec::new(),
        warnings,
    })
}

fn has_vtables(body: FunctionBody<'_>) -> bool {
    body.vtables().next().is_some() || body.inlinees().any(|(_, inner)| has_vtables(inner))
}

fn first_release_for_text(file: &InstrFile<'_>) -> u32 {
    let for_record = |record: &RecordRef<'_>| match (record.sites(ValueKind::Vtable).len(), record.bitmap().len()) {
        (1.., _) => 19,
        (0, 1..) => 18,
        (0, 0) => 0,
    };
    let for_records = file.in_parts(|records| records.iter().map(for_record).max()).into_iter().flatten();
    let for_flags = FLAGS.iter().filter(|(flag, ..)| file.contents.kind.contains(*flag)).map(|&(.., first)| first);
    for_flags.chain(for_records).max().unwrap_or(0)
}

pub(in crate::inspect) fn describe_encoding(encoding: Encoding) -> (&'static str, Option<u32>) {
    match encoding {
        Encoding::Raw(version) => ("raw", Some(version)),
        Encoding::Indexed(version) => ("indexed", Some(version)),
        Encoding::Text => ("text", None),
    }
}

pub(in crate::inspect) fn instrumentation_flags(contents: &Contents<'_>) -> Vec<&'static str> {
    let mut flags = Vec::new();
    if !contents.kind.contains(Kind::IR) {
        flags.push("front-end");
    }
    for (flag, name, _) in FLAGS {
        if contents.kind.contains(flag) {
            flags.push(name);
        }
    }
    if contents.lightweight {
        flags.push("counters-only");
    }
    flags
}

impl ProfileDescription {
    /// The programs and libraries that a raw heap profile or a recording came from.
    pub(super) fn profiled_build_ids(&self) -> &[Vec<u8>] {
        if matches!(self.kind, "memprof" | "recording") { &self.build_ids } else { &[] }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "kind": self.kind,
            "format": self.format,
            "version": self.version,
            "flags": self.flags,
            "llvm_releases": self.releases.as_ref().map(|range| json!({"first": range.start(), "last": range.end()})),
            "build_ids": Value::from_iter(self.build_ids.iter().map(hex::encode)),
            "warnings": Value::from_iter(self.warnings.iter().map(Warning::message)),
        })
    }
}

/// Prints as `instr, raw version 10 (ir), read by LLVM 19 to 22, build ids 35f9 a1c0`.
impl fmt::Display for ProfileDescription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)?;
        let Some(format) = self.format else { return Ok(()) };
        write!(f, ", {format}")?;
        if let Some(version) = self.version {
            write!(f, " version {version}")?;
        }
        if !self.flags.is_empty() {
            write!(f, " ({})", self.flags.join(" "))?;
        }
        match self.releases.clone().map(RangeInclusive::into_inner) {
            None if self.kind == "recording" => {}
            None => write!(f, ", read by no LLVM release")?,
            Some((first, last)) if first == last => write!(f, ", read by LLVM {first}")?,
            Some((first, last)) => write!(f, ", read by LLVM {first} to {last}")?,
        }
        if !self.build_ids.is_empty() {
            f.write_str(if self.build_ids.len() == 1 { ", build id" } else { ", build ids" })?;
        }
        for id in &self.build_ids {
            write!(f, " {}", hex::encode(id))?;
        }
        for warning in &self.warnings {
            write!(f, "; warning: {}", warning.message())?;
        }
        Ok(())
    }
}
