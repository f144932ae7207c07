//! Binary correlation: the data records and names that a program holds in sections that are never loaded.
//!
//! This follows LLVM's `BinaryInstrProfCorrelator`. The records are those of a raw profile, with absolute addresses:
//!
//! ```text
//! u64      hash of the name
//! u64      structural hash
//! pointer  counters
//! pointer  not read here; only from raw version 11 on
//! pointer  bitmap
//! pointer  function
//! pointer  value data
//! u32      number of counters
//!          numbers of value sites: 4 bytes in version 9, and 8 bytes from version 10 on
//! u32      size of the bitmap in bytes
//!          padding to a multiple of 8 bytes
//! ```

use hashbrown::HashMap;
use object::{Endian, Endianness, Object, ObjectSection};

use super::correlation::{CorrelatedFunction, Findings, Layout};
use super::macho;
use super::program::{NAMES, Program, RECORDS};
use crate::codec::{Cursor, name_hashes, names};
use crate::diagnostic::{Error, Result};

/// The size of the two hashes that start every record.
const HASHES: usize = 16;

/// The byte order, the size of a pointer and the offsets of the fields that vary with the version.
struct RecordLayout {
    order: Endianness,
    pointer: usize,
    bitmap_pointer: usize,
    counters: usize,
    bitmap_bytes: usize,
}

impl RecordLayout {
    fn new(program: &Program<'_>, version: u32) -> Result<Self> {
        let pointer = if program.object.is_64() { 8 } else { 4 };
        // The number of pointers before the bitmap's, and the distance from the number of counters to the bitmap's
        // size.
        let (pointers, gap) = match version {
            9 => (1, 8),
            10 => (1, 12),
            11 => (2, 12),
            _ => return Err(Error::unsupported(format_args!("raw version {version} has no binary correlation"))),
        };
        let bitmap_pointer = HASHES + pointers * pointer;
        let counters = bitmap_pointer + 3 * pointer;
        Ok(Self { order: program.object.endianness(), pointer, bitmap_pointer, counters, bitmap_bytes: counters + gap })
    }

    /// The size of a record without the padding, which the last one may lack.
    fn size(&self) -> usize {
        self.bitmap_bytes + 4
    }

    fn number(&self, record: &[u8], offset: usize, width: usize) -> u64 {
        let bytes = record[offset..offset + width].iter();
        let push = |value: u64, &byte| value << 8 | u64::from(byte);
        if self.order.is_big_endian() { bytes.fold(0, push) } else { bytes.rfold(0, push) }
    }
}

pub(super) fn functions(
    program: &Program<'_>,
    layout: &Layout,
    version: u32,
    findings: &mut Findings,
) -> Result<Vec<CorrelatedFunction>> {
    let fields = RecordLayout::new(program, version)?;
    let records = program.content(RECORDS)?;
    let names = names::read(Cursor::new(&program.content(NAMES)?))?;
    let names: Vec<_> = names.iter().map(Vec::as_slice).collect();
    let names: HashMap<_, _> = name_hashes(&names).into_iter().zip(names).collect();
    let mut functions = Vec::new();
    let start = program.section(RECORDS)?.address();
    let stride = fields.size().next_multiple_of(8);
    let chained = macho::chained_pointers(program, start)?;
    // Incremental linkers pad a section with zeros.
    for (index, record) in records.chunks(stride).enumerate().filter(|(_, record)| record.iter().any(|&byte| byte != 0))
    {
        if record.len() < fields.size() {
            return Err(Error::malformed(format_args!("the data records are not those of raw version {version}")));
        }
        let number = |offset, width| fields.number(record, offset, width);
        let pointer = |offset: usize| {
            let address = start.wrapping_add((index * stride + offset) as u64);
            chained.get(&address).copied().unwrap_or_else(|| number(offset, fields.pointer))
        };
        let name_hash = number(0, 8);
        let nameless = || Error::malformed(format_args!("no function name has the hash {name_hash:#x}"));
        let name = *names.get(&name_hash).ok_or_else(nameless)?;
        let Some(counter_offset) = layout.counter_offset(pointer(HASHES), name, findings) else {
            continue;
        };
        let bitmap_bytes = number(fields.bitmap_bytes, 4) as u32;
        let bitmap_offset = pointer(fields.bitmap_pointer).wrapping_sub(layout.bitmap.start);
        functions.push(CorrelatedFunction {
            name: name.to_vec(),
            name_hash,
            hash: number(8, 8),
            counter_offset,
            counters: number(fields.counters, 4) as u32,
            bitmap_offset: if bitmap_bytes == 0 { 0 } else { bitmap_offset },
            bitmap_bytes,
        });
    }
    Ok(functions)
}
