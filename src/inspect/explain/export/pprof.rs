//! The gzipped protocol buffer that `pprof` reads, after its `profile.proto`.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::ExportedStacks;
use crate::diagnostic::{Printable, Result};
use crate::inspect::report::ReportSubject;
use crate::text::demangle;

/// How many samples or functions are written at a time. Concatenated protobuf messages are read as one, with their
/// lists joined, so the whole profile need not be in memory.
const ITEMS_PER_PIECE: usize = 4096;

#[derive(Message)]
struct PprofProfile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<PprofValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<PprofSample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<PprofMapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<PprofLocation>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<PprofFunction>,
    /// The other messages give strings as indices into this list, which starts with the empty string.
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
}

#[derive(Message)]
struct PprofValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct PprofSample {
    /// The ids of its locations, innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct PprofMapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    /// Keeps pprof from looking for a program to symbolize with.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct PprofLocation {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<PprofLine>,
}

#[derive(Message)]
struct PprofLine {
    #[prost(uint64, tag = "1")]
    function: u64,
}

#[derive(Message)]
struct PprofFunction {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "3")]
    system_name: i64,
}

const MAPPING: u64 = 1;

/// Writes a profile a piece at a time.
struct PprofWriter<'a> {
    out: GzEncoder<&'a mut dyn Write>,
    piece: PprofProfile,
    strings: i64,
}

impl PprofWriter<'_> {
    fn string(&mut self, text: impl Into<String>) -> i64 {
        self.piece.strings.push(text.into());
        self.strings += 1;
        self.strings - 1
    }

    fn write_piece_from(&mut self, items: usize) -> Result<()> {
        if self.piece.samples.len() + self.piece.functions.len() >= items {
            self.out.write_all(&std::mem::take(&mut self.piece).encode_to_vec())?;
        }
        Ok(())
    }
}

/// Writes the stacks for pprof. Profiles know lines only relative to their function, so each function is one location.
/// Its id is its index plus 1.
pub(crate) fn write_pprof(stacks: &ExportedStacks<'_>, out: &mut dyn Write) -> Result<()> {
    let profile = stacks.profile;
    let mut writer =
        PprofWriter { out: GzEncoder::new(out, Compression::fast()), piece: PprofProfile::default(), strings: 0 };
    writer.string("");
    // pprof shows the last type unless it is told otherwise.
    let types: &[[&str; 2]] = match profile.subject {
        ReportSubject::Instr => &[["counts", "count"]],
        ReportSubject::Sample => &[["samples", "count"]],
        ReportSubject::Memory => &[["alloc_objects", "count"], ["alloc_space", "bytes"]],
    };
    for texts in types {
        let [name, unit] = texts.map(|text| writer.string(text));
        writer.piece.sample_types.push(PprofValueType { name, unit });
    }
    writer.piece.mappings.push(PprofMapping { id: MAPPING, has_functions: true });
    for ((id, function), _) in (1..).zip(&profile.functions).zip(stacks.used_functions()).filter(|&(_, used)| used) {
        let stored = profile.name(function);
        let name = writer.string(Printable::new(&*demangle(stored)).to_string());
        let system_name = writer.string(Printable::new(stored).to_string());
        writer.piece.functions.push(PprofFunction { id, name, system_name });
        writer.piece.locations.push(PprofLocation { id, mapping: MAPPING, lines: vec![PprofLine { function: id }] });
        writer.write_piece_from(ITEMS_PER_PIECE)?;
    }
    for stack in &stacks.stacks {
        let values = [stack.objects, stack.count].map(|value| i64::try_from(value).unwrap_or(i64::MAX));
        let locations = stacks.functions(stack).map(|function| u64::from(function) + 1).collect();
        writer.piece.samples.push(PprofSample { locations, values: values[values.len() - types.len()..].to_vec() });
        writer.write_piece_from(ITEMS_PER_PIECE)?;
    }
    writer.write_piece_from(0)?;
    Ok(writer.out.try_finish()?)
}
