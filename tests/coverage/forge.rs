//! Coverage mappings made by hand, for what no compiler at hand writes. They are in the bare container of
//! `llvm-cov convert-for-testing`.

use md5::{Digest, Md5};

use crate::common::Scratch;
use crate::{Printed, cov};

pub const ZERO: u64 = 0;
pub const BRANCH: u64 = 32;
pub const DECISION: u64 = 40;
pub const CONDITION: u64 = 48;

pub fn counter(index: u64) -> u64 {
    4 * index + 1
}

pub fn difference(index: u64) -> u64 {
    4 * index + 2
}

pub fn sum(index: u64) -> u64 {
    4 * index + 3
}

pub fn expansion(file_id: u64) -> u64 {
    8 * file_id + 4
}

/// The numbers of a region: its `head`, then a span of columns 1 to 9 on one line, `lines_down` from the last.
pub fn region(head: &[u64], lines_down: u64) -> Vec<u64> {
    [head, &[lines_down, 1, 0, 9]].concat()
}

#[derive(Clone)]
pub struct Function {
    pub name: &'static str,
    pub hash: u64,
    pub expressions: Vec<[u64; 2]>,
    /// The regions of each file id. All are in the file `a.c`.
    pub files: Vec<Vec<Vec<u64>>>,
}

impl Function {
    pub fn new(name: &'static str, hash: u64, regions: impl IntoIterator<Item = Vec<u64>>) -> Self {
        Self { name, hash, expressions: Vec::new(), files: vec![regions.into_iter().collect()] }
    }

    /// `path` is the index of `a.c` in the table of paths.
    fn mapping(&self, path: u64) -> Vec<u8> {
        let mut numbers = vec![self.files.len() as u64];
        numbers.extend(self.files.iter().map(|_| path));
        numbers.push(self.expressions.len() as u64);
        numbers.extend(self.expressions.iter().flatten());
        for regions in &self.files {
            numbers.push(regions.len() as u64);
            numbers.extend(regions.iter().flatten());
        }
        leb128(&numbers)
    }
}

pub fn object(functions: &[Function]) -> Vec<u8> {
    object_of_version(7, functions)
}

pub fn object_of_version(version: u32, functions: &[Function]) -> Vec<u8> {
    if version <= 3 {
        return object_with_inline_records(version, functions);
    }
    // A function without a name stands for one whose name the linker has dropped.
    let names = functions.iter().map(|function| function.name).filter(|name| !name.is_empty());
    let names = names.collect::<Vec<_>>().join("\x01");
    let names = [leb128(&[names.len() as u64, 0]), names.into_bytes()].concat();
    let table = b"\x02\x09\x00\x04/src\x03a.c";
    let header = [0, table.len() as u32, 0, version - 1].map(u32::to_le_bytes).concat();
    let tables = padded([&header[..], table].concat());
    let sizes = [leb128(&[names.len() as u64, 0]), names, leb128(&[tables.len() as u64])].concat();
    let mut file = [padded([b"llvmcovm\x01\0\0\0\0\0\0\0", &sizes[..]].concat()), tables].concat();
    for function in functions {
        let mapping = function.mapping(1);
        let hash = function.hash.to_le_bytes();
        let name_hash = Md5::digest(function.name);
        let size = (mapping.len() as u32).to_le_bytes();
        file.extend(padded([&name_hash[..8], &size, &hash, &Md5::digest(table)[..8], &mapping].concat()));
    }
    file
}

/// Up to version 3, the table of paths holds the records too. In version 1, a record has the address of its name.
fn object_with_inline_records(version: u32, functions: &[Function]) -> Vec<u8> {
    const NAMES_ADDRESS: u64 = 0x1000;
    let mut names = Vec::new();
    let mut records = Vec::new();
    let mut mappings = Vec::new();
    for function in functions {
        if version == 1 {
            records.extend((NAMES_ADDRESS + names.len() as u64).to_le_bytes());
            records.extend((function.name.len() as u32).to_le_bytes());
        } else {
            records.extend(&Md5::digest(function.name)[..8]);
            names.extend((!names.is_empty()).then_some(1));
        }
        names.extend(function.name.bytes());
        let mapping = function.mapping(0);
        records.extend((mapping.len() as u32).to_le_bytes());
        records.extend(function.hash.to_le_bytes());
        mappings.extend(mapping);
    }
    if version > 1 {
        names = [leb128(&[names.len() as u64, 0]), names].concat();
    }
    let paths = b"\x01\x03a.c";
    let header = [functions.len() as u32, paths.len() as u32, mappings.len() as u32, version - 1].map(u32::to_le_bytes);
    let start = [&b"llvmcovmtestdata"[..], &leb128(&[names.len() as u64, NAMES_ADDRESS]), &names].concat();
    [padded(start), padded([&header.concat()[..], &records, paths, &mappings].concat())].concat()
}

/// Writes the objects as `0`, `1` and so on, and a text `profile`, and exports them as lcov with further `flags`.
pub fn lcov(objects: &[Vec<u8>], profile: &str, flags: &str) -> Printed {
    let scratch = Scratch::new();
    cov(&scratch, &format!("export -format=lcov {} {flags}", write(&scratch, objects, profile)))
}

/// Returns the flags that name what was written.
pub fn write(scratch: &Scratch, objects: &[Vec<u8>], profile: &str) -> String {
    let mut flags = String::from("-instr-profile=profile");
    for (index, object) in objects.iter().enumerate() {
        scratch.write(&index.to_string(), object);
        flags += &format!(" -object {index}");
    }
    scratch.write("profile", profile.replace(' ', "\n"));
    flags
}

fn leb128(numbers: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut number in numbers.iter().copied() {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
    bytes
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}
