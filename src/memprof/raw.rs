//! Raw heap profiles, versions 3 to 5: one or more dumps of a process, back to back.

use hashbrown::HashMap;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned};

use super::block::{self, Block, HISTOGRAM_POINTER, HISTOGRAM_SIZE};
use super::unions::OrderedSet;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};

const MAGIC: &[u8] = b"\x81rforpm\xff";
const HEADER_SIZE: u64 = 48;
/// Version 3 has no histogram fields.
const VERSION_3_BLOCK_SIZE: u64 = 132;

/// A checked profile, with its dumps merged.
pub(super) struct Raw<'a> {
    pub version: u64,
    pub segments: &'a [Segment],
    /// For each context, the addresses of its calls, leaf first.
    pub stacks: Vec<&'a [U64]>,
    /// For each context.
    pub blocks: Vec<Block>,
    pub histograms: Vec<Histogram<'a>>,
}

/// Code of the program or of a shared library, where the process had it.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(super) struct Segment {
    pub start: U64,
    pub end: U64,
    pub offset: U64,
    build_id_size: U64,
    build_id: [u8; 32],
}

/// Accesses to each 8 bytes of a context's allocations, as one dump gives them.
pub(super) struct Histogram<'a> {
    pub context: usize,
    version: u64,
    bytes: &'a [u8],
}

struct Dump<'a> {
    version: u64,
    segments: Cursor<'a>,
    blocks: Cursor<'a>,
    stacks: Cursor<'a>,
}

/// A stack's addresses, and its place among the contexts once it has a block.
type StackTable<'a> = HashMap<u64, (&'a [U64], Option<usize>)>;

pub(super) fn read(bytes: &[u8]) -> Result<Raw<'_>> {
    let mut file = Cursor::new(bytes);
    let mut dumps = vec![Dump::read(&mut file)?];
    while !file.is_empty() {
        dumps.push(Dump::read(&mut file)?);
    }
    let segments = read_segments(dumps[0].segments)?;
    let mut table = StackTable::new();
    for dump in &dumps {
        if !read_segments(dump.segments)?.iter().map(Segment::identity).eq(segments.iter().map(Segment::identity)) {
            return Err(dump.segments.error("memprof raw profile has different segment information in a later dump"));
        }
        read_stacks(dump.stacks, &mut table)?;
    }
    let stacks = Vec::with_capacity(table.len());
    let blocks = Vec::with_capacity(table.len());
    let mut raw = Raw { version: dumps[0].version, segments, stacks, blocks, histograms: Vec::new() };
    for dump in dumps {
        raw.version = raw.version.max(dump.version);
        raw.read_blocks(dump, &mut table)?;
    }
    Ok(raw)
}

impl<'a> Dump<'a> {
    fn read(file: &mut Cursor<'a>) -> Result<Self> {
        let start = *file;
        if !file.rest().starts_with(MAGIC) {
            return Err(file.error("invalid instrumentation profile data (bad magic): expected a heap profile dump"));
        }
        let [_, version, size, segments, blocks, stacks] = file.read::<[U64; 6]>()?.map(U64::get);
        if !(3..=5).contains(&version) {
            let cause = format_args!("unsupported raw heap profile version {version}; versions 3 to 5 are read");
            return Err(Error::unsupported(cause).at_offset(start.offset() + MAGIC.len()));
        }
        if ![HEADER_SIZE, segments, blocks, stacks, size].is_sorted() {
            return Err(start.error("malformed instrumentation profile data: the parts of a dump are out of order"));
        }
        file.take(segments - HEADER_SIZE)?;
        let mut part = |start, end| file.section(end - start);
        Ok(Self {
            version,
            segments: part(segments, blocks)?,
            blocks: part(blocks, stacks)?,
            stacks: part(stacks, size)?,
        })
    }
}

fn read_segments(mut cursor: Cursor<'_>) -> Result<&[Segment]> {
    let start = cursor;
    let count = cursor.u64()?;
    let segments: &[Segment] = cursor.slice(count)?;
    let is_sound = |segment: &Segment| {
        segment.start.get() <= segment.end.get() && segment.build_id_size.get() <= segment.build_id.len() as u64
    };
    if segments.iter().all(is_sound) { Ok(segments) } else { Err(start.error("a segment has bad bounds or build id")) }
}

fn read_stacks<'a>(mut cursor: Cursor<'a>, table: &mut StackTable<'a>) -> Result<()> {
    let count = cursor.u64()?;
    table.reserve(count.min(cursor.rest().len() as u64 / 16) as usize);
    for _ in 0..count {
        let start = cursor;
        let id = cursor.u64()?;
        let depth = cursor.u64()?;
        let addresses: &[U64] = cursor.slice(depth)?;
        // The runtime writes neither an empty stack nor a zero address, so this one's end was lost.
        if addresses.last().is_none_or(|address| address.get() == 0) {
            return Err(start.error("a call stack ends in zeros"));
        }
        if table.insert(id, (addresses, None)).is_some_and(|(known, _)| known != addresses) {
            return Err(start.error("memprof raw profile got different call stack for same id"));
        }
    }
    Ok(())
}

impl<'a> Raw<'a> {
    fn read_blocks(&mut self, dump: Dump<'a>, table: &mut StackTable<'a>) -> Result<()> {
        let Dump { version, blocks: mut cursor, .. } = dump;
        let block_size = if version == 3 { VERSION_3_BLOCK_SIZE } else { block::SIZE as u64 };
        for _ in 0..cursor.u64()? {
            let id = cursor.u64()?;
            let Some((stack, context)) = table.get_mut(&id) else {
                return Err(cursor.error(format_args!("memprof callstack record does not contain id: {id}")));
            };
            let context = *context.get_or_insert(self.blocks.len());
            let mut block = Block::from_prefix(cursor.take(block_size)?);
            if let buckets @ 1.. = block.get(HISTOGRAM_SIZE) {
                let bytes = cursor.take(buckets * if version == 4 { 8 } else { 2 })?;
                self.histograms.push(Histogram { context, version, bytes });
                // An address in the profiled process would only make equal profiles differ.
                block.set(HISTOGRAM_POINTER, 0);
            }
            match self.blocks.get_mut(context) {
                Some(older) => older.merge(&block),
                None => {
                    self.blocks.push(block);
                    self.stacks.push(stack);
                }
            }
        }
        Ok(())
    }

    /// Each build id once, the program's first.
    pub fn build_ids(&self) -> Vec<&'a [u8]> {
        let mut ids = OrderedSet::default();
        ids.extend(self.segments.iter().map(Segment::build_id).filter(|id| !id.is_empty()));
        ids.items
    }

    /// The oldest LLVM release that reads it.
    pub fn first_release(&self) -> u32 {
        match self.version {
            3 => 17,
            4 => 19,
            _ => 22,
        }
    }
}

impl Segment {
    pub fn build_id(&self) -> &[u8] {
        self.build_id.get(..self.build_id_size.get() as usize).unwrap_or_default()
    }

    fn identity(&self) -> (U64, U64, U64, &[u8]) {
        (self.start, self.end, self.offset, self.build_id())
    }
}

impl Histogram<'_> {
    pub fn counts(&self) -> Vec<u64> {
        if self.version == 4 {
            return self.bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        }
        // Version 5 has 4 bits of exponent above 12 of mantissa.
        let floats = self.bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes);
        floats.map(|float| u64::from(float & 0xfff) << (float >> 12)).collect()
    }
}
