//! The header of `perf.data`, and the tables that it points to.
//!
//! ```text
//! a file                                    a pipe
//!    0  "PERFILE2"                             0  "PERFILE2"
//!    8  u64 size of the header, 104            8  u64 size of the header, 16
//!   16  u64 size of one event                 16  records, which also describe the events
//!   24  section of the events
//!   40  section of the records              a section is u64 offset, u64 size
//!   56  section that is no longer used      an event is a perf_event_attr, then the section of its u64 ids
//!   72  256 bits, one for each feature
//! ```
//!
//! The records are followed by one section for each feature whose bit is set.

use std::ops::Range;

use super::events::EventTable;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};

const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";

const PIPE_HEADER_SIZE: u64 = 16;
const FILE_HEADER_SIZE: u64 = 104;
const SECTION_SIZE: u64 = 16;

const BUILD_ID_FEATURE: usize = 2;
const DIRECTORY_FEATURE: usize = 24;

pub(super) struct FileHeader<'a> {
    pub events: EventTable,
    pub records: Range<usize>,
    pub build_ids: Option<Cursor<'a>>,
}

impl<'a> FileHeader<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(file);
        if cursor.take(8)? == BIG_ENDIAN_MAGIC {
            return Err(Error::unsupported("this recording is from a big-endian machine, not from x86-64 or AArch64"));
        }
        match cursor.u64()? {
            PIPE_HEADER_SIZE => {
                Ok(Self { events: EventTable::default(), records: cursor.offset()..file.len(), build_ids: None })
            }
            FILE_HEADER_SIZE.. => Self::read_sections(file, cursor),
            size => Err(Error::malformed(format_args!("a perf.data header cannot have {size} bytes")).at_offset(8)),
        }
    }

    fn read_sections(file: &'a [u8], mut cursor: Cursor<'a>) -> Result<Self> {
        let event_size = cursor.u64()?;
        let events = read_events(file, read_section(file, &mut cursor)?, event_size)?;
        let records = read_section(file, &mut cursor)?;
        let records = records.offset()..records.offset() + records.rest().len();
        cursor.take(SECTION_SIZE)?;
        let features = cursor.take(32)?;
        let has_feature = |feature: usize| features[feature / 8] >> (feature % 8) & 1 != 0;

        if has_feature(DIRECTORY_FEATURE) {
            return Err(Error::unsupported(
                "perf record --threads keeps the samples in other files; record without it, or merge the output of \
                 perf script --show-mmap-events -F pid,ip,brstack",
            ));
        }
        // perf writes the size of the records only when it exits.
        if records.is_empty() {
            let cause = "the recording was not finished: perf record is still running, or it was killed";
            return Err(Error::malformed(cause).at_offset(48));
        }
        let mut build_ids = None;
        let mut sections = Cursor::at(file, records.end as u64)?;
        for feature in (0..8 * features.len()).filter(|&feature| has_feature(feature)) {
            // Every feature's section is checked, even an unused one, because that detects a truncated file.
            let section = read_section(file, &mut sections)?;
            if feature == BUILD_ID_FEATURE {
                build_ids = Some(section);
            }
        }
        Ok(Self { events, records, build_ids })
    }
}

fn read_section<'a>(file: &'a [u8], cursor: &mut Cursor<'_>) -> Result<Cursor<'a>> {
    let offset = cursor.u64()?;
    let size = cursor.u64()?;
    Cursor::at(file, offset)?.section(size)
}

fn read_events(file: &[u8], mut section: Cursor<'_>, event_size: u64) -> Result<EventTable> {
    let mut events = EventTable::default();
    let mut id_bytes = 0;
    while !section.is_empty() {
        let attributes = section.section(event_size.saturating_sub(SECTION_SIZE))?;
        let ids = read_section(file, &mut section)?;
        id_bytes += ids.rest().len();
        if id_bytes > file.len() {
            return Err(ids.error("the ids of the events overlap"));
        }
        events.add(attributes, ids)?;
    }
    Ok(events)
}
