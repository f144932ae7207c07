//! Reading a MemProf section of any version, as LLVM's `IndexedMemProfReader` does, and checking it whole.
//!
//! The ids that versions 0 to 2 give to frames and stacks mean something only within their file. They are looked up
//! there and then forgotten, so files that hash in different ways merge like any others.

use hashbrown::HashMap;
use zerocopy::little_endian::U64;

use super::access;
use super::pages::PageTrail;
use super::radix::RadixReader;
use super::table::StoredTable;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};
use crate::memprof::chains::KeySize;
use crate::memprof::mem_info::{MemInfo, MemInfoSchema};
use crate::memprof::records::{HeapCall, RecordOrder};
use crate::memprof::sink::HeapSink;
use crate::memprof::stacks::{EMPTY_STACK, Frame, FrameIndex, StackIndex};
use crate::memprof::summary::HeapSummary;
use crate::memprof::version::Version;

/// Version 0 has no number and starts with an offset, which is past its own three words.
const SMALLEST_OFFSET: u64 = 24;
/// What an id takes in a map that may be less than half full.
const ID_BYTES: usize = 40;

/// What a section says of itself.
pub(crate) struct SectionHeader {
    pub version: Version,
    pub schema: MemInfoSchema,
    pub summary: Option<HeapSummary>,
}

/// How records name their stacks.
enum StackLookup<'a> {
    FrameIds(HashMap<u64, FrameIndex>),
    StackIds(HashMap<u64, StackIndex>),
    Positions(RadixReader<'a>),
}

struct SectionReader<'a> {
    header: &'a SectionHeader,
    sink: &'a mut dyn HeapSink,
    pages: PageTrail<'a>,
    buffer: MemInfo,
}

/// Reads the section at `offset` of an indexed profile.
pub(crate) fn read_section(file: &[u8], offset: u64, sink: &mut dyn HeapSink) -> Result<SectionHeader> {
    let mut cursor = Cursor::at(file, offset)?;
    let version = read_version(&mut cursor)?;
    let mut offsets = [0; 5];
    for offset in &mut offsets[..version.header_offsets()] {
        *offset = cursor.u64()?;
    }
    let summary = if version >= Version::V4 { Some(read_summary(&mut cursor)?) } else { None };
    let header = SectionHeader { version, schema: MemInfoSchema::read(&mut cursor)?, summary };

    let mut reader = SectionReader { header: &header, sink, pages: PageTrail::new(file), buffer: MemInfo::default() };
    if version >= Version::V3 {
        let [stack_array, record_chains, record_buckets, accesses, _] = offsets;
        let lookup = reader.arrays(cursor, stack_array, record_chains)?;
        reader.records(StoredTable::open(file, record_chains, record_buckets)?, lookup)?;
        if accesses != 0 {
            access::read(Cursor::at(file, accesses)?, sink)?;
        }
    } else {
        let [record_buckets, frame_chains, frame_buckets, stack_chains, stack_buckets] = offsets;
        let frames = reader.frames(StoredTable::open(file, frame_chains, frame_buckets)?)?;
        let lookup = if version == Version::V2 {
            StackLookup::StackIds(reader.stacks(StoredTable::open(file, stack_chains, stack_buckets)?, &frames)?)
        } else {
            StackLookup::FrameIds(frames)
        };
        reader.records(StoredTable::open(file, cursor.offset() as u64, record_buckets)?, lookup)?;
    }
    sink.end_profile(RecordOrder::Stored)?;
    Ok(header)
}

fn read_version(cursor: &mut Cursor<'_>) -> Result<Version> {
    let start = *cursor;
    match cursor.u64()? {
        SMALLEST_OFFSET.. => {
            *cursor = start;
            Ok(Version::V0)
        }
        0 => Err(start.error("the MemProf section starts with zeros")),
        number => Version::new(number).ok_or_else(|| {
            let cause = format_args!("MemProf version {number} not supported; versions 0 to 4 are read");
            Error::unsupported(cause).at_offset(start.offset())
        }),
    }
}

/// A 32-bit count comes first, since later releases may add fields at the end.
fn read_summary(cursor: &mut Cursor<'_>) -> Result<HeapSummary> {
    let count = cursor.u32()?;
    let mut fields = cursor.section(u64::from(count) * 8)?;
    Ok(HeapSummary::from_words(fields.read::<[U64; HeapSummary::FIELDS]>()?.map(U64::get)))
}

impl<'a> SectionReader<'a> {
    /// The frames run from `cursor` to `stacks`, and the stacks from there to `end`.
    fn arrays(&mut self, mut cursor: Cursor<'a>, stacks: u64, end: u64) -> Result<StackLookup<'a>> {
        let count = |start: u64, end: u64, size: u64| match end.checked_sub(start) {
            Some(length) if length % size == 0 => Ok(length / size),
            _ => Err(cursor.error("the MemProf arrays have bad offsets")),
        };
        let frame_count = count(cursor.offset() as u64, stacks, Frame::SIZE as u64)?;
        let word_count = count(stacks, end, 4)?;
        let frames = cursor.slice(frame_count)?;
        let words = cursor.slice(word_count)?;
        RadixReader::new(frames, words, self.sink).map(StackLookup::Positions)
    }

    fn frames(&mut self, table: StoredTable<'_>) -> Result<HashMap<u64, FrameIndex>> {
        self.sink.hold(table.len() * ID_BYTES)?;
        let mut frames = HashMap::with_capacity(table.len());
        table.for_each(KeySize::Stated, |id, data| {
            self.pages.move_to(data.offset());
            let bytes = data.rest().try_into().map_err(|_| data.error("a MemProf frame has the wrong size"))?;
            frames.insert(id, self.sink.frame(Frame::from_bytes(bytes))?);
            Ok(())
        })?;
        Ok(frames)
    }

    fn stacks(
        &mut self,
        table: StoredTable<'_>,
        frames: &HashMap<u64, FrameIndex>,
    ) -> Result<HashMap<u64, StackIndex>> {
        self.sink.hold(table.len() * ID_BYTES)?;
        let mut stacks = HashMap::with_capacity(table.len());
        table.for_each(KeySize::Implied, |id, mut data| {
            self.pages.move_to(data.offset());
            let depth = data.rest().len().div_ceil(8) as u64;
            stacks.insert(id, self.frame_list(&mut data, depth, frames)?);
            Ok(())
        })?;
        Ok(stacks)
    }

    fn frame_list(
        &mut self,
        data: &mut Cursor<'_>,
        depth: u64,
        frames: &HashMap<u64, FrameIndex>,
    ) -> Result<StackIndex> {
        let mut stack = EMPTY_STACK;
        for id in data.slice::<U64>(depth)?.iter().rev() {
            let frame = frames.get(&id.get()).ok_or_else(|| data.error("memprof frame not found for frame id"))?;
            stack = self.sink.node(stack, *frame)?;
        }
        Ok(stack)
    }

    fn records(&mut self, table: StoredTable<'_>, mut lookup: StackLookup<'_>) -> Result<()> {
        table.for_each(KeySize::Stated, |function, data| self.record(function, data, &mut lookup))
    }

    fn record(&mut self, function: u64, mut data: Cursor<'_>, lookup: &mut StackLookup<'_>) -> Result<()> {
        let SectionHeader { version, schema, .. } = self.header;
        self.sink.record(function)?;
        for _ in 0..data.u64()? {
            let stack = self.stack(&mut data, lookup)?;
            self.sink.site(stack, schema.unpack(data.take(schema.size() as u64)?, &mut self.buffer))?;
        }
        for _ in 0..data.u64()? {
            let stack = self.stack(&mut data, lookup)?;
            let count = if *version >= Version::V4 { data.u64()? } else { 0 };
            let callees = data.slice::<U64>(count)?.iter().map(|callee| callee.get()).collect();
            self.sink.call(HeapCall { stack, callees })?;
        }
        if data.is_empty() { Ok(()) } else { Err(data.error("a MemProf record is longer than its sites")) }
    }

    #[inline]
    fn stack(&mut self, data: &mut Cursor<'_>, lookup: &mut StackLookup<'_>) -> Result<StackIndex> {
        self.pages.move_to(data.offset());
        let stack = match lookup {
            StackLookup::Positions(arrays) => arrays.stack(data.u32()?, self.sink)?,
            StackLookup::StackIds(stacks) => stacks.get(&data.u64()?).copied(),
            StackLookup::FrameIds(frames) => {
                let depth = data.u64()?;
                Some(self.frame_list(data, depth, frames)?)
            }
        };
        stack.ok_or_else(|| data.error("memprof call stack not found, or damaged"))
    }
}
