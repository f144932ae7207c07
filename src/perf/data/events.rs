//! The events that were sampled, whose attributes decide the layout of their records. See `man perf_event_open`.
//!
//! ```text
//! perf_event_attr    0 u32 type     4 u32 size          8 u64 config     24 u64 sample_type
//!                   32 u64 read_format                 40 u64 flags      72 u64 branch_sample_type
//!
//! a sample, with the fields that sample_type names, each a u64 unless noted
//!     identifier, ip, (u32 pid, u32 tid), time, addr, id, stream id, cpu, period,
//!     counter values, (count, call stack), (u32 size, raw data), (count, index, branches), ...
//!
//! the end of any other record from the kernel, if the flag sample_id_all is set
//!     (u32 pid, u32 tid), time, id, stream id, cpu, identifier
//! ```

use hashbrown::HashMap;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned};

use super::records::Record;
use crate::codec::Cursor;
use crate::diagnostic::Result;
use crate::perf::counter::SampleKind;
use crate::perf::processes::Moment;

// Bits of `sample_type`.
const IP: u64 = 1;
const TID: u64 = 1 << 1;
const TIME: u64 = 1 << 2;
const ADDR: u64 = 1 << 3;
const READ: u64 = 1 << 4;
const CALLCHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const CPU: u64 = 1 << 7;
const PERIOD: u64 = 1 << 8;
const STREAM_ID: u64 = 1 << 9;
const RAW: u64 = 1 << 10;
const BRANCH_STACK: u64 = 1 << 11;
const IDENTIFIER: u64 = 1 << 16;

// Bits of `read_format`.
const READ_TIMES: u64 = 1 | 1 << 1;
const READ_ID: u64 = 1 << 2;
const READ_GROUP: u64 = 1 << 3;
const READ_LOST: u64 = 1 << 4;

/// A bit of `flags`.
const SAMPLE_ID_ALL: u64 = 1 << 18;

// Bits of `branch_sample_type`.
const ANY_BRANCH: u64 = 1 << 3;
/// The bits that restrict a recording to calls, returns, conditional or indirect branches.
const SOME_BRANCHES: u64 = 1 << 4 | 1 << 5 | 1 << 6 | 1 << 10 | 1 << 12 | 1 << 13;
const BRANCHES_AS_CALL_STACK: u64 = 1 << 11;
const BRANCH_INDEX: u64 = 1 << 17;

/// The `type` and `config` of cycles, instructions, reference cycles, cpu-clock and task-clock.
const TIMED_EVENTS: [(u32, u32); 5] = [(0, 0), (0, 1), (0, 9), (1, 0), (1, 1)];

#[derive(FromBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(super) struct BranchRecord {
    pub source: U64,
    pub target: U64,
    flags: U64,
}

/// The fields of a sample record that a profile needs.
pub(super) struct SampleRecord<'a> {
    pub pid: Option<u32>,
    pub moment: Moment,
    pub address: Option<u64>,
    pub address_kind: SampleKind,
    /// The last branches. It is empty if the recording kept only some kinds, since ranges need every taken branch.
    pub branches: &'a [BranchRecord],
    pub has_call_stack: bool,
}

#[derive(Clone, Copy, PartialEq)]
struct EventAttributes {
    sample_type: u64,
    read_format: u64,
    branch_type: u64,
    has_trailers: bool,
    address_kind: SampleKind,
}

#[derive(Default)]
pub(super) struct EventTable {
    events: Vec<EventAttributes>,
    by_id: HashMap<u64, usize>,
    /// Whether the events differ in their attributes, so that a record's id has to be looked up.
    are_different: bool,
    /// Whether some records have no time, so that all must be taken in the order of the file.
    lacks_times: bool,
}

impl EventTable {
    /// Adds an event, given its `perf_event_attr` and the ids that its records have.
    pub fn add(&mut self, mut attributes: Cursor<'_>, mut ids: Cursor<'_>) -> Result<()> {
        let event_type = attributes.u32()?;
        let _size = attributes.u32()?;
        // On a processor with two kinds of core, the upper half says which kind counts.
        let config = attributes.u64()? as u32;
        let _period = attributes.u64()?;
        let sample_type = attributes.u64()?;
        let read_format = attributes.u64()?;
        let flags = attributes.u64()?;
        // The structure has grown over the years, and what an older one lacks is 0.
        let branch_type = attributes.take(24).and_then(|_| attributes.u64()).unwrap_or(0);
        let is_timed = TIMED_EVENTS.contains(&(event_type, config));
        let event = EventAttributes {
            sample_type,
            read_format,
            branch_type,
            has_trailers: flags & SAMPLE_ID_ALL != 0,
            address_kind: if is_timed { SampleKind::TimedAddress } else { SampleKind::OtherAddress },
        };
        while !ids.is_empty() {
            self.by_id.insert(ids.u64()?, self.events.len());
        }
        self.are_different |= self.events.first().is_some_and(|first| *first != event);
        self.lacks_times |= !event.has_trailers || !event.has(TIME);
        self.events.push(event);
        Ok(())
    }

    /// Whether every sample says which process it is of.
    pub fn names_processes(&self) -> bool {
        self.events.iter().all(|event| event.has(TID))
    }

    /// The event that a record belongs to.
    ///
    /// perf ensures that the id is at the same place in the records of all events, and `read_id` reads it from there.
    /// The records that perf synthesises have the id 0, and the layout of the first event.
    #[inline]
    fn event_of(
        &self,
        record: &Record<'_>,
        read_id: impl FnOnce(&EventAttributes) -> Result<u64>,
    ) -> Result<&EventAttributes> {
        let first = self.events.first().ok_or_else(|| record.body.error("damaged recording: it describes no event"))?;
        if !self.are_different || !first.has(ID | IDENTIFIER) {
            return Ok(first);
        }
        let id = read_id(first)?;
        match self.by_id.get(&id) {
            Some(&index) => Ok(&self.events[index]),
            None if id == 0 => Ok(first),
            None => Err(record.body.error(format_args!("damaged recording: no event has the id {id}"))),
        }
    }

    /// When a kernel record other than a sample happened, read from the fields at its end.
    pub fn moment_of(&self, record: &Record<'_>) -> Result<Moment> {
        if self.lacks_times {
            return Ok(Moment { time: 0, position: record.position });
        }
        let before_end = |bytes_after: u64| {
            let mut body = record.body;
            body.take((body.rest().len() as u64).saturating_sub(bytes_after + 8))?;
            body.u64()
        };
        let read_id = |first: &EventAttributes| {
            before_end(if first.has(IDENTIFIER) { 0 } else { first.size_of(STREAM_ID | CPU) })
        };
        let time = before_end(self.event_of(record, read_id)?.size_of(ID | STREAM_ID | CPU | IDENTIFIER))?;
        Ok(Moment { time: if time == u64::MAX { 0 } else { time }, position: record.position })
    }

    #[inline]
    pub fn read_sample<'a>(&self, record: &Record<'a>) -> Result<SampleRecord<'a>> {
        let event = self.event_of(record, |first| {
            let mut body = record.body;
            body.take(if first.has(IDENTIFIER) { 0 } else { first.size_of(IP | TID | TIME | ADDR) })?;
            body.u64()
        })?;
        let mut body = record.body;
        body.take(event.size_of(IDENTIFIER))?;
        let address = if event.has(IP) { Some(body.u64()?) } else { None };
        let pid = if event.has(TID) { Some(body.u64()? as u32) } else { None };
        let time = if event.has(TIME) { body.u64()? } else { 0 };
        body.take(event.size_of(ADDR | ID | STREAM_ID | CPU | PERIOD))?;
        if event.has(READ) {
            event.skip_counter_values(&mut body)?;
        }
        let mut has_call_stack = event.branch_type & BRANCHES_AS_CALL_STACK != 0;
        if event.has(CALLCHAIN) {
            let frames = body.u64()?;
            has_call_stack |= !body.slice::<U64>(frames)?.is_empty();
        }
        if event.has(RAW) {
            let size = body.u32()?;
            body.take(size.into())?;
        }
        let branches = if event.has_all_branches() { event.read_branches(&mut body)? } else { &[] };
        let moment = Moment { time: if self.lacks_times { 0 } else { time }, position: record.position };
        Ok(SampleRecord { pid, moment, address, address_kind: event.address_kind, branches, has_call_stack })
    }
}

impl EventAttributes {
    /// Whether samples have any of these fields.
    fn has(&self, fields: u64) -> bool {
        self.sample_type & fields != 0
    }

    /// The bytes that samples spend on these fields, each of which is a u64.
    fn size_of(&self, fields: u64) -> u64 {
        8 * u64::from((self.sample_type & fields).count_ones())
    }

    fn has_all_branches(&self) -> bool {
        let is_filtered = self.branch_type & SOME_BRANCHES != 0 && self.branch_type & ANY_BRANCH == 0;
        self.has(BRANCH_STACK) && !is_filtered && self.branch_type & BRANCHES_AS_CALL_STACK == 0
    }

    fn skip_counter_values(&self, body: &mut Cursor<'_>) -> Result<()> {
        let words = |fields: u64| u64::from((self.read_format & fields).count_ones());
        let counters = if self.read_format & READ_GROUP != 0 { body.u64()? } else { 1 };
        body.slice::<U64>(words(READ_TIMES))?;
        body.slice::<U64>(counters.saturating_mul(1 + words(READ_ID | READ_LOST)))?;
        Ok(())
    }

    fn read_branches<'a>(&self, body: &mut Cursor<'a>) -> Result<&'a [BranchRecord]> {
        let count = body.u64()?;
        // Some kernels leave the index out when there are no branches.
        if count != 0 && self.branch_type & BRANCH_INDEX != 0 {
            body.u64()?;
        }
        body.slice(count)
    }
}
