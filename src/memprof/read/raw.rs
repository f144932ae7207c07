//! Raw heap profiles, versions 3 to 5, as LLVM's `RawMemProfReader` reads them.
//!
//! A file is one or more dumps of one process, back to back. All numbers are 64 bits wide.
//!
//! ```text
//! header     magic, version, size of the dump, and the offsets in the dump of the three parts
//! segments   count; each a start, an end, an offset, the size of a build id, and 32 bytes for that
//! blocks     count; each the id of a stack, a MemInfoBlock, and the values of its histogram
//! stacks     count; each an id, a count, and so many return addresses, leaf first
//! ```

use std::ops::Range;

use hashbrown::HashMap;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned};

use super::pages::PageTrail;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};
use crate::memprof::mem_info::{HISTOGRAM_POINTER, HISTOGRAM_SIZE, MemInfo, MemInfoSchema};
use crate::memprof::totals::{SiteOverflows, add_later_dump};
use crate::memprof::unions::OrderedSet;
use crate::memprof::version::fields_of_release;
use crate::profile::since;

const MAGIC: &[u8] = b"\x81rforpm\xff";
const HEADER_SIZE: u64 = 48;
/// The smallest size of a stack in a file: an id, a count and one address.
const SMALLEST_STACK: usize = 24;
/// What a context takes while its file is read: its measurements, its stack, and its entry in the map of ids.
pub(in crate::memprof) const RAW_CONTEXT_BYTES: usize = 256;

/// A checked profile, with its dumps merged.
pub(crate) struct RawHeap<'a> {
    pub version: u64,
    pub segments: &'a [RawSegment],
    /// For each context, the addresses of its calls, leaf first.
    pub(in crate::memprof) stacks: Vec<&'a [U64]>,
    /// The measurements of each context.
    pub infos: Vec<MemInfo>,
    pub histograms: Vec<RawHistogram<'a>>,
    pub(in crate::memprof) overflows: SiteOverflows,
}

/// Code of the program or of a shared library, where the process had it.
#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct RawSegment {
    pub start: U64,
    pub end: U64,
    pub offset: U64,
    build_id_size: U64,
    build_id: [u8; 32],
}

/// Accesses to each 8 bytes of a context's allocations, as one dump gives them.
pub(crate) struct RawHistogram<'a> {
    pub context: usize,
    version: u64,
    bytes: &'a [u8],
}

/// The parts of one dump, of which only the segments have been checked.
struct HeapDump<'a> {
    version: u64,
    /// Its offsets in the file.
    range: Range<usize>,
    segments: &'a [RawSegment],
    blocks: Cursor<'a>,
    stacks: Cursor<'a>,
}

/// The stack that has an id, and its place among the contexts once it has a block.
struct IdentifiedStack<'a> {
    addresses: &'a [U64],
    context: Option<usize>,
}

/// Reads a whole file. Before it takes memory, it calls `cover` with the total that it will then hold.
pub(crate) fn read_raw<'a>(bytes: &'a [u8], cover: &mut dyn FnMut(usize) -> Result<()>) -> Result<RawHeap<'a>> {
    let dumps = HeapDump::all_in(bytes)?;
    // A dump is in memory while it is read, and the stacks stay until they have been symbolized.
    let mut file_bytes = dumps.iter().map(|dump| dump.range.len()).max().unwrap_or(0);
    let mut pages = PageTrail::new(bytes);
    let mut stacks = HashMap::new();
    for (number, dump) in dumps.iter().enumerate() {
        pages.move_to(dump.range.start);
        let known = stacks.len();
        let most_stacks = dump.most_stacks()?;
        cover(file_bytes + (known + most_stacks) * RAW_CONTEXT_BYTES)?;
        stacks.reserve(most_stacks.saturating_sub(known));
        dump.for_each_stack(|start, id, addresses| {
            match stacks.insert(id, IdentifiedStack { addresses, context: None }) {
                Some(earlier) if earlier.addresses != addresses => {
                    return Err(start.error("memprof raw profile got different call stack for same id"));
                }
                // The earlier copy stays, so that the stacks lie in as few pages as they can.
                Some(earlier) => _ = stacks.insert(id, earlier),
                None => {}
            }
            Ok(())
        })?;
        if number != 0 && stacks.len() > known {
            file_bytes += dump.stacks.rest().len();
        }
    }
    cover(file_bytes + stacks.len() * RAW_CONTEXT_BYTES)?;

    let mut raw = RawHeap {
        version: dumps.iter().map(|dump| dump.version).max().unwrap_or(0),
        segments: dumps[0].segments,
        stacks: Vec::with_capacity(stacks.len()),
        infos: Vec::with_capacity(stacks.len()),
        histograms: Vec::new(),
        overflows: SiteOverflows::default(),
    };
    for dump in &dumps {
        pages.move_to(dump.range.start);
        raw.read_blocks(dump, &mut stacks)?;
    }
    Ok(raw)
}

/// The segments of the process that wrote a file.
pub(in crate::memprof) fn segments_of(bytes: &[u8]) -> Result<&[RawSegment]> {
    HeapDump::read(&mut Cursor::new(bytes)).map(|dump| dump.segments)
}

/// Calls `visit` with the addresses of each stack of each dump, and holds nothing.
pub(in crate::memprof) fn visit_stacks(bytes: &[u8], mut visit: impl FnMut(&[U64])) -> Result<()> {
    let mut pages = PageTrail::new(bytes);
    for dump in HeapDump::all_in(bytes)? {
        dump.for_each_stack(|start, _, addresses| {
            pages.move_to(start.offset());
            visit(addresses);
            Ok(())
        })?;
    }
    Ok(())
}

impl<'a> HeapDump<'a> {
    /// The dumps of a file, of which there is at least one.
    fn all_in(bytes: &'a [u8]) -> Result<Vec<Self>> {
        let mut file = Cursor::new(bytes);
        let mut pages = PageTrail::new(bytes);
        let mut dumps = vec![Self::read(&mut file)?];
        while !file.is_empty() {
            let start = file;
            let dump = Self::read(&mut file)?;
            if !dump.segments.iter().map(RawSegment::identity).eq(dumps[0].segments.iter().map(RawSegment::identity)) {
                return Err(start.error("memprof raw profile has different segment information in a later dump"));
            }
            pages.move_to(file.offset());
            dumps.push(dump);
        }
        Ok(dumps)
    }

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
        let segments = file.section(blocks - segments)?;
        let blocks = file.section(stacks - blocks)?;
        let stacks = file.section(size - stacks)?;
        Ok(Self { version, range: start.offset()..file.offset(), segments: read_segments(segments)?, blocks, stacks })
    }

    /// The stated number of stacks, unless the dump is too small for so many.
    fn most_stacks(&self) -> Result<usize> {
        let mut cursor = self.stacks;
        Ok(cursor.u64()?.min((cursor.rest().len() / SMALLEST_STACK) as u64) as usize)
    }

    /// Calls `visit` with the place in the file, the id and the addresses of each stack.
    #[inline]
    fn for_each_stack(&self, mut visit: impl FnMut(Cursor<'a>, u64, &'a [U64]) -> Result<()>) -> Result<()> {
        let mut cursor = self.stacks;
        for _ in 0..cursor.u64()? {
            let start = cursor;
            let id = cursor.u64()?;
            let depth = cursor.u64()?;
            let addresses: &[U64] = cursor.slice(depth)?;
            // The runtime writes neither an empty stack nor a zero address, so this one's end was lost.
            if addresses.last().is_none_or(|address| address.get() == 0) {
                return Err(start.error("a call stack ends in zeros"));
            }
            visit(start, id, addresses)?;
        }
        Ok(())
    }
}

fn read_segments(mut cursor: Cursor<'_>) -> Result<&[RawSegment]> {
    let start = cursor;
    let count = cursor.u64()?;
    let segments: &[RawSegment] = cursor.slice(count)?;
    let is_sound = |segment: &RawSegment| {
        segment.start.get() <= segment.end.get() && segment.build_id_size.get() <= segment.build_id.len() as u64
    };
    if segments.iter().all(is_sound) { Ok(segments) } else { Err(start.error("a segment has bad bounds or build id")) }
}

/// Each build id of a process once, that of its program first.
pub(crate) fn build_ids_of(segments: &[RawSegment]) -> Vec<&[u8]> {
    let mut ids = OrderedSet::default();
    ids.extend(segments.iter().map(RawSegment::build_id).filter(|id| !id.is_empty()));
    ids.items
}

impl<'a> RawHeap<'a> {
    fn read_blocks(&mut self, dump: &HeapDump<'a>, stacks: &mut HashMap<u64, IdentifiedStack<'a>>) -> Result<()> {
        let HeapDump { version, blocks: mut cursor, .. } = *dump;
        let schema = MemInfoSchema::new(fields_of_release(first_release_of(version)));
        let mut buffer = MemInfo::default();
        for _ in 0..cursor.u64()? {
            let id = cursor.u64()?;
            let Some(stack) = stacks.get_mut(&id) else {
                return Err(cursor.error(format_args!("memprof callstack record does not contain id: {id}")));
            };
            let context = *stack.context.get_or_insert(self.infos.len());
            let info = schema.unpack(cursor.take(schema.size() as u64)?, &mut buffer);
            match self.infos.get_mut(context) {
                Some(older) => add_later_dump(older, info, &mut self.overflows),
                None => {
                    self.infos.push(*info);
                    self.stacks.push(stack.addresses);
                }
            }
            if let buckets @ 1.. = info.get(HISTOGRAM_SIZE) {
                let bytes = cursor.take(buckets * if version == 4 { 8 } else { 2 })?;
                self.histograms.push(RawHistogram { context, version, bytes });
                // This field is a pointer in the profiled process. It is cleared, since it would make equal profiles
                // differ.
                self.infos[context].set(HISTOGRAM_POINTER, 0);
            }
        }
        Ok(())
    }

    /// The oldest LLVM release that writes and reads its version.
    pub fn first_release(&self) -> u32 {
        first_release_of(self.version)
    }
}

fn first_release_of(version: u64) -> u32 {
    match version {
        3 => since::RAW_HEAP_VERSION_3,
        4 => since::HEAP_HISTOGRAMS,
        _ => since::RAW_HEAP_VERSION_5,
    }
}

impl RawSegment {
    pub fn build_id(&self) -> &[u8] {
        self.build_id.get(..self.build_id_size.get() as usize).unwrap_or_default()
    }

    fn identity(&self) -> (U64, U64, U64, &[u8]) {
        (self.start, self.end, self.offset, self.build_id())
    }
}

impl RawHistogram<'_> {
    pub fn counts(&self) -> Vec<u64> {
        if self.version == 4 {
            return self.bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        }
        // Version 5 has 4 bits of exponent above 12 of mantissa.
        let floats = self.bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes);
        floats.map(|float| u64::from(float & 0xfff) << (float >> 12)).collect()
    }
}
