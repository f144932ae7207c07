//! Reading a MemProf section of any version, and checking it whole.

use hashbrown::HashMap;
use zerocopy::little_endian::U64;

use super::radix::Decoder;
use super::table::{self, KeySize};
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};
use crate::memprof::access::DataAccess;
use crate::memprof::block::{Block, Schema};
use crate::memprof::heap::{Allocation, BlockIndex, Blocks, CallSite, Heap, Order, Record};
use crate::memprof::hotness::Summary;
use crate::memprof::ids::{Claim, Id};
use crate::memprof::options::Version;
use crate::memprof::stacks::{Frame, FrameIndex, Stack, Stacks};

/// Version 0 has no number and starts with an offset, which is past its own three words.
const SMALLEST_OFFSET: u64 = 24;

/// The content of a section.
pub(in crate::memprof) struct Stored {
    pub heap: Heap,
    pub version: Version,
    pub schema: Schema,
    pub summary: Option<Summary>,
    pub ids: Vec<Claim>,
}

/// How records name their stacks.
enum References<'a> {
    FrameIds(HashMap<u64, FrameIndex>),
    StackIds(HashMap<u64, Stack>),
    Positions(Decoder<'a>),
}

struct Reader<'a> {
    file: &'a [u8],
    version: Version,
    schema: Schema,
    stacks: Stacks,
    blocks: Vec<Block>,
    ids: Vec<Claim>,
}

pub(in crate::memprof) fn read(file: &[u8], offset: u64) -> Result<Stored> {
    let mut header = Cursor::at(file, offset)?;
    let version = read_version(&mut header)?;
    let mut offsets = [0; 5];
    for offset in &mut offsets[..super::header_offsets(version)] {
        *offset = header.u64()?;
    }
    let summary = (version >= Version::V4).then(|| read_summary(&mut header)).transpose()?;
    let schema = Schema::read(&mut header)?;
    let mut reader = Reader { file, version, schema, stacks: Stacks::default(), blocks: Vec::new(), ids: Vec::new() };
    let mut access = DataAccess::default();
    let records = if version >= Version::V3 {
        let [stacks, payload, index, access_offset, _] = offsets;
        if access_offset != 0 {
            access = DataAccess::read(Cursor::at(file, access_offset)?)?;
        }
        let references = reader.arrays(header, stacks, payload)?;
        reader.records(payload, index, references)?
    } else {
        let [index, frame_payload, frame_index, stack_payload, stack_index] = offsets;
        let frames = reader.frame_table(frame_payload, frame_index)?;
        let references = match version {
            Version::V2 => References::StackIds(reader.stack_table(stack_payload, stack_index, &frames)?),
            _ => References::FrameIds(frames),
        };
        reader.records(header.offset() as u64, index, references)?
    };
    let Reader { schema, stacks, blocks, ids, .. } = reader;
    let heap =
        Heap { stacks, records, blocks: Blocks::new(blocks), access, order: Order::Stored, has_histograms: false };
    Ok(Stored { heap, version, schema, summary, ids })
}

fn read_version(header: &mut Cursor<'_>) -> Result<Version> {
    let start = *header;
    match header.u64()? {
        SMALLEST_OFFSET.. => {
            *header = start;
            Ok(Version::V0)
        }
        0 => Err(start.error("the MemProf section starts with zeros")),
        number => Version::new(number).ok_or_else(|| {
            let cause = format_args!("MemProf version {number} not supported; versions 0 to 4 are read");
            Error::unsupported(cause).at_offset(start.offset())
        }),
    }
}

/// Later releases may add fields at the end.
fn read_summary(header: &mut Cursor<'_>) -> Result<Summary> {
    let count = header.u32()?;
    let mut fields = header.section(u64::from(count) * 8)?;
    Ok(Summary::from_words(fields.read::<[U64; 6]>()?.map(U64::get)))
}

impl<'a> Reader<'a> {
    /// The frames run from `cursor` to `stacks`, and the stacks from there to `end`.
    fn arrays(&mut self, mut cursor: Cursor<'a>, stacks: u64, end: u64) -> Result<References<'a>> {
        let count = |start: u64, end: u64, size: u64| {
            let length = end.checked_sub(start).filter(|length| length % size == 0);
            length.map(|length| length / size).ok_or_else(|| cursor.error("the MemProf arrays have bad offsets"))
        };
        let frames = count(cursor.offset() as u64, stacks, Frame::SIZE as u64)?;
        let words = count(stacks, end, 4)?;
        Ok(References::Positions(Decoder::new(cursor.slice(frames)?, cursor.slice(words)?, &mut self.stacks)))
    }

    fn frame_table(&mut self, payload: u64, index: u64) -> Result<HashMap<u64, FrameIndex>> {
        let items = table::read(self.file, payload, index, KeySize::Stated)?.into_iter().map(|(id, data)| {
            let bytes = data.rest().try_into().map_err(|_| data.error("a MemProf frame has the wrong size"))?;
            let index = self.stacks.add_frame(Frame::from_bytes(bytes));
            self.ids.push(Claim { id: Id::Frame(id), index });
            Ok((id, index))
        });
        items.collect()
    }

    fn stack_table(
        &mut self,
        payload: u64,
        index: u64,
        frames: &HashMap<u64, FrameIndex>,
    ) -> Result<HashMap<u64, Stack>> {
        let items = table::read(self.file, payload, index, KeySize::Implied)?.into_iter().map(|(id, mut data)| {
            let depth = data.rest().len().div_ceil(8) as u64;
            let index = self.frame_list(&mut data, depth, frames)?;
            self.ids.push(Claim { id: Id::Stack(id), index });
            Ok((id, index))
        });
        items.collect()
    }

    fn frame_list(&mut self, data: &mut Cursor<'_>, depth: u64, frames: &HashMap<u64, FrameIndex>) -> Result<Stack> {
        let find = |id: &U64| frames.get(&id.get()).copied();
        let indices: Option<Vec<_>> = data.slice(depth)?.iter().map(find).collect();
        Ok(self.stacks.add(indices.ok_or_else(|| data.error("memprof frame not found for frame id"))?.into_iter()))
    }

    fn records(&mut self, payload: u64, index: u64, mut references: References<'_>) -> Result<Vec<Record>> {
        let items = table::read(self.file, payload, index, KeySize::Stated)?;
        items.into_iter().map(|(function, data)| self.record(function, data, &mut references)).collect()
    }

    fn record(&mut self, function: u64, mut data: Cursor<'_>, references: &mut References<'_>) -> Result<Record> {
        let mut record = Record { function, ..Record::default() };
        let block_size = self.schema.block_size() as u64;
        for _ in 0..data.u64()? {
            let stack = self.stack(&mut data, references)?;
            let block = self.schema.unpack(data.take(block_size)?);
            record.allocations.push(Allocation { stack, block: BlockIndex::push(&mut self.blocks, block) });
        }
        for _ in 0..data.u64()? {
            let stack = self.stack(&mut data, references)?;
            let count = if self.version >= Version::V4 { data.u64()? } else { 0 };
            let callees = data.slice::<U64>(count)?.iter().map(|callee| callee.get()).collect();
            record.calls.push(CallSite { stack, callees });
        }
        if data.is_empty() { Ok(record) } else { Err(data.error("a MemProf record is longer than its sites")) }
    }

    fn stack(&mut self, data: &mut Cursor<'_>, references: &mut References<'_>) -> Result<Stack> {
        let stack = match references {
            References::Positions(decoder) => decoder.stack(data.u32()?, &mut self.stacks),
            References::StackIds(stacks) => stacks.get(&data.u64()?).copied(),
            References::FrameIds(frames) => {
                let depth = data.u64()?;
                Some(self.frame_list(data, depth, frames)?)
            }
        };
        stack.ok_or_else(|| data.error("memprof call stack not found, or damaged"))
    }
}
