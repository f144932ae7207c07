//! Raw profiles of the versions and machines that no compiler at hand writes.
//!
//! The offsets are spelled out from the format, not computed as the reader computes them.

use std::io::Read;

use profweld::instr::{Record, ValueCount};

/// Where the program's parts lie, from its load address.
const CODE: u64 = 0x1000;
const COUNTERS: u64 = 0x10_0000;
const BITMAPS: u64 = 0x20_0000;
const UNIFORM: u64 = 0x28_0000;
const RECORDS: u64 = 0x30_0000;

#[derive(Clone, Copy, Debug)]
pub struct Forge {
    pub version: u64,
    pub pointer: usize,
    pub big_endian: bool,
    pub relative: bool,
    /// The load address.
    pub base: u64,
    /// Bytes in front of the first counter, as on Windows.
    pub skew: usize,
    /// How many functions the linker folded into each address.
    pub folded: u64,
    /// The upper half of the version word.
    pub flags: u64,
    /// Whether value data is written, as it is not by the buffer API.
    pub values: bool,
    /// For version 11: one for each counter, or none.
    pub uniform_counters: &'static [u64],
    /// Whether the names are compressed.
    pub deflated: bool,
}

impl Forge {
    pub fn new(version: u64) -> Self {
        Self {
            version,
            pointer: 8,
            big_endian: false,
            relative: version >= 8,
            base: 0x4000_0000,
            skew: 0,
            folded: 1,
            flags: 0,
            values: true,
            uniform_counters: &[],
            deflated: false,
        }
    }

    /// Offsets of the bitmap pointer, function pointer, counter count, site counts and bitmap
    /// size, and the stride.
    fn offsets(self) -> [usize; 6] {
        match (self.version, self.pointer) {
            (..=8, 8) => [0, 24, 40, 44, 0, 48],
            (..=8, _) => [0, 20, 28, 32, 0, 40],
            (9, 8) => [24, 32, 48, 52, 56, 64],
            (9, _) => [20, 24, 32, 36, 40, 48],
            (10, 8) => [24, 32, 48, 52, 60, 64],
            (10, _) => [20, 24, 32, 36, 44, 48],
            (_, 8) => [32, 40, 56, 60, 68, 72],
            (_, _) => [24, 28, 36, 40, 48, 56],
        }
    }

    fn integer(self, width: usize, value: u64) -> Vec<u8> {
        if self.big_endian { value.to_be_bytes()[8 - width..].to_vec() } else { value.to_le_bytes()[..width].to_vec() }
    }

    fn words(self, words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|&word| self.integer(8, word)).collect()
    }

    fn address(self, functions: &[Record], name_hash: u64) -> u64 {
        let index = functions.iter().position(|function| hash_of(function) == name_hash);
        index.map_or(8, |index| self.base + CODE + 16 * (index as u64 / self.folded))
    }

    /// What a pointer to `address` reads as in the record at `position`.
    fn pointer_to(self, address: u64, position: usize) -> u64 {
        let pointer = if self.relative { address.wrapping_sub(RECORDS + position as u64) } else { self.base + address };
        pointer & u64::MAX >> (64 - 8 * self.pointer)
    }

    /// One run in which the functions counted this. Call targets name other functions.
    pub fn dump(self, functions: &[Record]) -> Vec<u8> {
        let [bitmap_pointer, function_pointer, counter_count, sites, bitmap_size, stride] = self.offsets();
        let mut data = Vec::new();
        let mut counters = vec![0; self.skew];
        let mut bitmaps = Vec::new();
        let mut values = Vec::new();
        for function in functions {
            let mut record = vec![0; stride];
            let mut set = |at: usize, width, value| record[at..at + width].copy_from_slice(&self.integer(width, value));
            set(0, 8, hash_of(function));
            set(8, 8, function.hash);
            set(16, self.pointer, self.pointer_to(COUNTERS + counters.len() as u64, data.len()));
            set(function_pointer, self.pointer, self.address(functions, hash_of(function)));
            set(counter_count, 4, function.counters.len() as u64);
            set(sites, 2, function.call_targets.len() as u64);
            if self.version >= 9 {
                set(bitmap_pointer, self.pointer, self.pointer_to(BITMAPS + bitmaps.len() as u64, data.len()));
                set(bitmap_size, 4, function.bitmap.len() as u64);
            }
            if self.version >= 11 {
                set(16 + self.pointer, self.pointer, self.pointer_to(UNIFORM + counters.len() as u64, data.len()));
            }
            data.extend(record);
            counters.extend(self.words(&function.counters));
            bitmaps.extend(&function.bitmap);
            values.extend(self.value_block(functions, &function.call_targets));
        }
        let joined = functions.iter().map(|function| &function.name[..]).collect::<Vec<_>>().join(&1);
        let names = self.names_chunk(&joined);
        let counters = padded(counters);
        let header =
            self.header([functions.len(), counters.len() / 8, bitmaps.len(), names.len()].map(|size| size as u64));
        values.retain(|_| self.values);
        [header, data, counters, padded(bitmaps), self.words(self.uniform_counters), padded(names), values].concat()
    }

    fn names_chunk(self, joined: &[u8]) -> Vec<u8> {
        // LEB128 allows four bytes for any small number.
        let size =
            |size: usize| [size as u8 | 0x80, (size >> 7) as u8 | 0x80, (size >> 14) as u8 | 0x80, (size >> 21) as u8];
        if !self.deflated {
            return [&size(joined.len())[..], &[0], joined].concat();
        }
        let mut packed = Vec::new();
        flate2::read::ZlibEncoder::new(joined, flate2::Compression::best()).read_to_end(&mut packed).unwrap();
        [&size(joined.len())[..], &size(packed.len()), &packed].concat()
    }

    fn header(self, [records, counters, bitmap, names]: [u64; 4]) -> Vec<u8> {
        let magic = if self.pointer == 8 { 0xff6c_7072_6f66_7281 } else { 0xff6c_7072_6f66_5281 };
        let to_counters = self.pointer_to(COUNTERS, 0);
        let to_bitmaps = self.pointer_to(BITMAPS, 0);
        let to_names = self.base;
        let pad = bitmap.wrapping_neg() % 8;
        let fifth = [records, 0, counters, 0, names, to_counters, to_names, 1];
        let front = [0, records, 0, counters, 0, bitmap, pad];
        let back = [names, to_counters, to_bitmaps, to_names];
        let uniform = [self.uniform_counters.len() as u64, 0, self.pointer_to(UNIFORM, 0)];
        let words = match self.version {
            4 => vec![records, counters, names, to_counters, to_names, 1],
            5 => fifth.to_vec(),
            6 => [&fifth[..], &[0]].concat(),
            7 | 8 => [&[0], &fifth[..]].concat(),
            9 => [&front[..], &back, &[1]].concat(),
            10 => [&front[..], &back, &[0, 0, 2]].concat(),
            _ => [&front[..], &uniform, &back, &[0, 0, 2]].concat(),
        };
        [self.words(&[magic, self.flags | self.version]), self.words(&words)].concat()
    }

    fn value_block(self, functions: &[Record], sites: &[Vec<ValueCount>]) -> Vec<u8> {
        if sites.is_empty() {
            return Vec::new();
        }
        let lengths = padded(sites.iter().map(|site| site.len() as u8).collect());
        let pairs: Vec<_> =
            sites.iter().flatten().flat_map(|entry| [self.address(functions, entry.value), entry.count]).collect();
        let head = [16 + lengths.len() + 8 * pairs.len(), 1, 0, sites.len()].map(|field| self.integer(4, field as u64));
        [head.concat(), lengths, self.words(&pairs)].concat()
    }
}

fn hash_of(function: &Record) -> u64 {
    ValueCount::named(&function.name, 0).value
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}
