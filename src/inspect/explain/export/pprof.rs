//! The gzipped protocol buffer that `pprof` reads, after its `profile.proto`.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;

use super::Stacks;
use crate::diagnostic::{Printable, Result};
use crate::inspect::Subject;
use crate::text::demangle;

/// Messages that follow each other are read as one, with their lists joined, so a profile is written in pieces.
const ITEMS_PER_PIECE: usize = 4096;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    /// The other messages give strings as indices into this list, which starts with the empty string.
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    /// Keeps pprof from looking for a program to symbolize with.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "3")]
    system_name: i64,
}

const MAPPING: u64 = 1;

/// Writes a profile a piece at a time.
struct Writer<'a> {
    out: GzEncoder<&'a mut dyn Write>,
    piece: Profile,
    strings: i64,
}

impl Writer<'_> {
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

/// Profiles know lines only relative to their function, so each function is one location. Its id is its index plus 1.
pub(crate) fn write_pprof(stacks: &Stacks<'_>, out: &mut dyn Write) -> Result<()> {
    let profile = stacks.profile;
    let mut writer = Writer { out: GzEncoder::new(out, Compression::fast()), piece: Profile::default(), strings: 0 };
    writer.string("");
    // pprof shows the last type unless it is told otherwise.
    let types: &[[&str; 2]] = match profile.subject {
        Subject::Instr => &[["counts", "count"]],
        Subject::Sample => &[["samples", "count"]],
        Subject::Memory => &[["alloc_objects", "count"], ["alloc_space", "bytes"]],
    };
    for texts in types {
        let [name, unit] = texts.map(|text| writer.string(text));
        writer.piece.sample_types.push(ValueType { name, unit });
    }
    writer.piece.mappings.push(Mapping { id: MAPPING, has_functions: true });
    for ((id, function), _) in (1..).zip(&profile.functions).zip(stacks.used_functions()).filter(|&(_, used)| used) {
        let stored = profile.name(function);
        let name = writer.string(Printable::new(&*demangle(stored)).to_string());
        let system_name = writer.string(Printable::new(stored).to_string());
        writer.piece.functions.push(Function { id, name, system_name });
        writer.piece.locations.push(Location { id, mapping: MAPPING, lines: vec![Line { function: id }] });
        writer.write_piece_from(ITEMS_PER_PIECE)?;
    }
    for stack in &stacks.stacks {
        let values = [stack.objects, stack.count].map(|value| i64::try_from(value).unwrap_or(i64::MAX));
        let locations = stacks.functions(stack).map(|function| u64::from(function) + 1).collect();
        writer.piece.samples.push(Sample { locations, values: values[values.len() - types.len()..].to_vec() });
        writer.write_piece_from(ITEMS_PER_PIECE)?;
    }
    writer.write_piece_from(0)?;
    Ok(writer.out.try_finish()?)
}
