//! Walking the records of `perf.data`, into the compressed ones too.
//!
//! ```text
//! record        u32 kind, u16 flags, u16 size with these 8 bytes, body
//! COMPRESSED    a piece of one zstd stream, which holds records that may reach across pieces
//! COMPRESSED2   u64 size, such a piece, padding
//! ```

use std::ops::Range;

use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use crate::codec::Cursor;
use crate::diagnostic::{Error, Fault, Result};

// The kernel's kinds of record, from `enum perf_event_type`.
pub(super) const MMAP: u32 = 1;
pub(super) const COMM: u32 = 3;
pub(super) const FORK: u32 = 7;
pub(super) const SAMPLE: u32 = 9;
pub(super) const MMAP2: u32 = 10;
// Those that perf adds, from `enum perf_user_event_type`.
pub(super) const HEADER_ATTR: u32 = 64;
const HEADER_TRACING_DATA: u32 = 66;
pub(super) const HEADER_BUILD_ID: u32 = 67;
pub(super) const AUXTRACE: u32 = 71;
const COMPRESSED: u32 = 81;
const COMPRESSED2: u32 = 83;

const HEADER_SIZE: usize = 8;
/// The bits of a record's flags that say in which mode the processor was.
const MODE: u16 = 7;
const GUEST_MODES: [u16; 2] = [4, 5];

/// Room for the largest record, and for enough after it to keep the decoder busy.
const INFLATED_SIZE: usize = 256 << 10;

pub(super) struct Record<'a> {
    pub kind: u32,
    pub flags: u16,
    pub body: Cursor<'a>,
    /// How many records come before it.
    pub position: u64,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn read(cursor: &mut Cursor<'a>, position: u64) -> Result<Self> {
        let start = *cursor;
        let kind = cursor.u32()?;
        let flags = cursor.u16()?;
        let size = cursor.u16()?;
        let Some(body_size) = u64::from(size).checked_sub(HEADER_SIZE as u64) else {
            return Err(start.error(format_args!("damaged recording: a record cannot have {size} bytes")));
        };
        Ok(Self { kind, flags, body: cursor.section(body_size)?, position })
    }

    /// Whether it is about a virtual machine, whose addresses mean nothing in the host's processes.
    pub fn is_of_guest(&self) -> bool {
        GUEST_MODES.contains(&(self.flags & MODE))
    }
}

pub(super) struct RecordWalker<'a> {
    rest: Cursor<'a>,
    position: u64,
    inflater: Option<Inflater>,
}

/// The zstd stream of a recording.
struct Inflater {
    decoder: Decoder<'static>,
    /// The inflated bytes. Between two compressed records, it holds the start of a record that is not yet complete.
    inflated: Vec<u8>,
    window_size: usize,
}

impl Inflater {
    fn new(first_piece: &[u8]) -> Result<Self> {
        // The sixth byte of a zstd stream gives the size of its window, which is 128 MiB at the highest level.
        let exponent = first_piece.get(5).map_or(0, |descriptor| descriptor >> 3);
        let window_size = 1024 << exponent.min(17);
        Ok(Self { decoder: Decoder::new()?, inflated: Vec::with_capacity(INFLATED_SIZE), window_size })
    }
}

impl<'a> RecordWalker<'a> {
    /// Walks the records in this range of the file, of which the first has this position.
    pub fn new(file: &'a [u8], range: Range<usize>, position: u64) -> Self {
        Self { rest: Cursor::with_offset(&file[range.clone()], range.start), position, inflater: None }
    }

    pub fn is_finished(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn has_met_compression(&self) -> bool {
        self.inflater.is_some()
    }

    /// How much of the inflated data the decoder keeps.
    pub fn window_size(&self) -> usize {
        self.inflater.as_ref().map_or(0, |inflater| inflater.window_size)
    }

    /// Calls `visit` with the records in about the next `size` bytes, and says which bytes of the file those were.
    #[inline]
    pub fn walk(&mut self, size: usize, mut visit: impl FnMut(Record<'_>) -> Result<()>) -> Result<Range<usize>> {
        let start = self.rest.offset();
        while !self.rest.is_empty() && self.rest.offset() - start < size {
            let record = Record::read(&mut self.rest, self.position)?;
            self.position += 1;
            let mut body = record.body;
            // Two kinds of record are followed by data that their size does not include.
            match record.kind {
                COMPRESSED | COMPRESSED2 => self.walk_compressed(&record, &mut visit)?,
                HEADER_TRACING_DATA => _ = self.rest.take(body.u32()?.into())?,
                AUXTRACE => {
                    self.rest.take(body.u64()?)?;
                    visit(record)?;
                }
                _ => visit(record)?,
            }
        }
        if self.rest.is_empty() && self.inflater.as_ref().is_some_and(|inflater| !inflater.inflated.is_empty()) {
            return Err(self.rest.error("truncated profile data: the last compressed record is cut short"));
        }
        Ok(start..self.rest.offset())
    }

    #[inline(never)]
    fn walk_compressed(&mut self, outer: &Record<'_>, visit: &mut impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        let mut piece = outer.body;
        if outer.kind == COMPRESSED2 {
            let size = piece.u64()?;
            piece = piece.section(size)?;
        }
        let Inflater { decoder, inflated, .. } = match &mut self.inflater {
            Some(inflater) => inflater,
            empty => empty.insert(Inflater::new(piece.rest())?),
        };
        let mut input = InBuffer::around(piece.rest());
        loop {
            let filled = inflated.len();
            let step = decoder.run(&mut input, &mut OutBuffer::around_pos(inflated, filled));
            step.map_err(|error| piece.error(format_args!("damaged compressed record: {error}")))?;
            let may_have_more = inflated.len() == inflated.capacity() || input.pos() < piece.rest().len();
            let mut records = Cursor::new(inflated);
            while starts_with_whole_record(records.rest()) {
                let visited = Record::read(&mut records, self.position).and_then(&mut *visit);
                visited.map_err(|error| inside_compressed(error, piece))?;
                self.position += 1;
            }
            inflated.drain(..records.offset());
            if !may_have_more {
                return Ok(());
            }
        }
    }
}

fn starts_with_whole_record(bytes: &[u8]) -> bool {
    matches!(bytes, &[_, _, _, _, _, _, low, high, ..] if usize::from(u16::from_le_bytes([low, high])) <= bytes.len())
}

/// Gives an error the place of the compressed record, since an offset in the inflated data would mean nothing.
fn inside_compressed(error: Error, piece: Cursor<'_>) -> Error {
    if error.fault() == Fault::System {
        return error;
    }
    Error::new(error.kind(), error.message()).context("in a compressed record").at_offset(piece.offset())
}
