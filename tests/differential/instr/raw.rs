//! A run as a raw profile of version 10.

use std::io::Write;

use fastrand::Rng;
use md5::{Digest, Md5};

use super::program::{BYTE_COVERAGE, CALL_TARGETS, MEMOP_SIZES, Module, Record, Run, TEMPORAL, Value};
use crate::random::Choices;

const VERSION: u64 = 10;
// Where things lie in the program, from the address at which it is loaded.
const FUNCTIONS: u64 = 0x1_0000;
const VTABLES: u64 = 0x10_0000;
const COUNTERS: u64 = 0x20_0000;
const BITMAPS: u64 = 0x30_0000;
const RECORDS: u64 = 0x40_0000;
const NAMES: u64 = 0x50_0000;
const OBJECT_SIZE: u64 = 64;

#[derive(Clone, Copy)]
pub struct Machine {
    pointer_bytes: usize,
    big_endian: bool,
}

impl Machine {
    pub const X86_64: Self = Self { pointer_bytes: 8, big_endian: false };

    pub fn random(rng: &mut Rng) -> Self {
        if rng.bool() { Self::X86_64 } else { Self { pointer_bytes: rng.pick(&[4, 8]), big_endian: rng.bool() } }
    }
}

/// Bytes in the making, for one machine.
struct Section {
    machine: Machine,
    bytes: Vec<u8>,
}

impl Section {
    fn new(machine: Machine) -> Self {
        Self { machine, bytes: Vec::new() }
    }

    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn integer(&mut self, width: usize, value: u64) {
        let start = self.bytes.len();
        self.bytes.extend(&value.to_le_bytes()[..width]);
        if self.machine.big_endian {
            self.bytes[start..].reverse();
        }
    }

    fn words(&mut self, words: &[u64]) {
        words.iter().for_each(|&word| self.integer(8, word));
    }

    fn pointers(&mut self, pointers: &[u64]) {
        pointers.iter().for_each(|&pointer| self.integer(self.machine.pointer_bytes, pointer));
    }

    fn align(&mut self, to: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(to), 0);
    }

    /// Appends bytes, and zeros up to the next word.
    fn padded(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.align(8);
    }
}

/// The dump of a run that was loaded at `base`.
pub fn encode(run: &Run<'_>, machine: Machine, base: u64) -> Vec<u8> {
    let module = run.module;
    let [mut records, mut counters, mut bitmaps, mut values] = [(); 4].map(|()| Section::new(machine));
    for (index, record) in run.records.iter().enumerate() {
        if module.mode.has(TEMPORAL) {
            counters.align(8);
        }
        let here = RECORDS + records.len();
        let counters_at = counters.len();
        let bitmap_at = bitmaps.len();
        write_counters(&mut counters, module, record);
        bitmaps.bytes.extend(&record.bitmap);
        write_values(&mut values, record, base);

        records.words(&[name_hash(&record.function.name), record.function.hash]);
        let relative = [COUNTERS + counters_at, BITMAPS + bitmap_at].map(|address| address.wrapping_sub(here));
        records.pointers(&relative);
        records.pointers(&[address(CALL_TARGETS, Some(index), base), base + values.len()]);
        records.integer(4, (counters.len() - counters_at) / counter_bytes(module));
        record.function.sites.iter().for_each(|&sites| records.integer(2, sites as u64));
        records.align(4);
        records.integer(4, record.bitmap.len() as u64);
    }
    let names: Vec<String> = module.functions.iter().map(|function| function.name.clone()).collect();
    let names = name_chunks(module, &names);
    let vtable_names = name_chunks(module, &module.vtables);
    let build_ids = build_ids(module, machine);

    let mut dump = Section::new(machine);
    let magic = if machine.pointer_bytes == 8 { 0xff6c_7072_6f66_7281 } else { 0xff6c_7072_6f66_5281 };
    let padding = |section: &Section| section.len().wrapping_neg() % 8;
    let delta = |address: u64| address.wrapping_sub(RECORDS) & u64::MAX >> (64 - 8 * machine.pointer_bytes);
    dump.words(&[magic, VERSION | module.mode.flags, build_ids.len() as u64, run.records.len() as u64]);
    dump.words(&[0, counters.len() / counter_bytes(module), padding(&counters), bitmaps.len(), padding(&bitmaps)]);
    dump.words(&[names.len() as u64, delta(COUNTERS), delta(BITMAPS), base + NAMES]);
    dump.words(&[module.vtables.len() as u64, vtable_names.len() as u64, 2]);
    let vtables = vtables(module, machine, base);
    for part in [build_ids, records.bytes, counters.bytes, bitmaps.bytes, names, vtables, vtable_names, values.bytes] {
        dump.padded(&part);
    }
    dump.bytes
}

fn name_hash(name: &str) -> u64 {
    u64::from_le_bytes(*Md5::digest(name).first_chunk().unwrap())
}

fn counter_bytes(module: &Module) -> u64 {
    if module.mode.has(BYTE_COVERAGE) { 1 } else { 8 }
}

fn address(kind: usize, value: Value, base: u64) -> u64 {
    match (kind, value) {
        (_, None) => base + 8,
        (MEMOP_SIZES, Some(size)) => size as u64,
        (CALL_TARGETS, Some(index)) => base + FUNCTIONS + OBJECT_SIZE * index as u64,
        // Objects point past the start of their vtable.
        (_, Some(index)) => base + VTABLES + OBJECT_SIZE * index as u64 + 16,
    }
}

fn write_counters(section: &mut Section, module: &Module, record: &Record<'_>) {
    if module.mode.has(TEMPORAL) {
        section.words(&[record.timestamp]);
    }
    if module.mode.has(BYTE_COVERAGE) {
        section.bytes.extend(record.counts.iter().map(|&count| if count == 0 { 0xff } else { 0 }));
    } else {
        section.words(&record.counts);
    }
}

fn write_values(section: &mut Section, record: &Record<'_>, base: u64) {
    let kinds = record.value_kinds();
    let mut block = Section::new(section.machine);
    for &(kind, sites) in &kinds {
        block.integer(4, kind as u64);
        block.integer(4, sites.len() as u64);
        block.padded(&sites.iter().map(|site| site.len() as u8).collect::<Vec<_>>());
        sites.iter().flatten().for_each(|&(value, count)| block.words(&[address(kind, value, base), count]));
    }
    if !kinds.is_empty() {
        section.integer(4, 8 + block.len());
        section.integer(4, kinds.len() as u64);
        section.padded(&block.bytes);
    }
}

fn build_ids(module: &Module, machine: Machine) -> Vec<u8> {
    let mut section = Section::new(machine);
    if !module.build_id.is_empty() {
        section.words(&[module.build_id.len() as u64]);
        section.padded(&module.build_id);
    }
    section.bytes
}

fn vtables(module: &Module, machine: Machine, base: u64) -> Vec<u8> {
    let mut section = Section::new(machine);
    for (index, name) in module.vtables.iter().enumerate() {
        section.words(&[name_hash(name)]);
        section.pointers(&[base + VTABLES + OBJECT_SIZE * index as u64]);
        section.integer(4, OBJECT_SIZE - 8);
        section.align(8);
    }
    section.bytes
}

fn name_chunks(module: &Module, names: &[String]) -> Vec<u8> {
    let chunk = |names: &[String]| {
        let plain = names.join("\x01").into_bytes();
        if !module.compresses_names {
            return [leb128(plain.len()), leb128(0), plain].concat();
        }
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&plain).unwrap();
        let packed = encoder.finish().unwrap();
        [leb128(plain.len()), leb128(packed.len()), packed].concat()
    };
    names.chunks(module.names_per_chunk).flat_map(chunk).collect()
}

fn leb128(value: usize) -> Vec<u8> {
    if value < 0x80 { vec![value as u8] } else { [vec![value as u8 | 0x80], leb128(value >> 7)].concat() }
}
