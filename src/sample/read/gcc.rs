//! Reading GCC's AutoFDO format, as LLVM's `SampleProfileReaderGCC` does. All numbers are little-endian.
//!
//! ```text
//! header      `adcg`, `*704`, u32 0
//! names       u32 tag, u32 length, u32 count; for each name its u32 length in words, and its padded bytes
//! functions   u32 tag, u32 length, u32 count; for each its u64 head samples and an instance
//! instance    u32 name, u32 lines, u32 inlinees; the lines; for each inlinee a u32 position and an instance
//! line        u32 position, u32 targets, u64 count; for each target u32 7, u64 name and u64 count
//! ```

use hashbrown::HashSet;

use super::binary::name_at;
use super::contents::{ChunkDictionary, EntryBatch, InputFacts, ParsedSamples, RecordSubject};
use super::room::ParsingRoom;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};
use crate::sample::entry::{BodyEntry, EntryRole, Position};
use crate::sample::header::SampleEncoding;
use crate::sample::kind::Kind;
use crate::sample::names::{NameId, NameSequence};
use crate::sample::node::FunctionTotals;
use crate::sample::overflow::{OverflowFlag, overflow_warning};

/// A file takes at most this many times its size once it is parsed.
const PARSED_GROWTH: usize = 6;
const MAGIC: &[u8] = b"adcg";
const VERSION: &[u8] = b"*704";
const NAMES_TAG: u32 = 0xaa00_0000;
const FUNCTIONS_TAG: u32 = 0xac00_0000;
/// The only kind of histogram that a profile may have.
const INDIRECT_CALL_TARGETS: u32 = 7;

pub(super) fn read(bytes: &[u8], room: &ParsingRoom<'_>) -> Result<ParsedSamples<'static>> {
    room.hold(bytes.len().saturating_mul(PARSED_GROWTH))?;
    let mut cursor = Cursor::at(bytes, MAGIC.len() as u64)?;
    if cursor.take(4)? != VERSION {
        let cause = "Unrecognized sample profile encoding format: a GCC profile whose version is not *704";
        return Err(Error::unsupported(cause).at_offset(MAGIC.len()));
    }
    cursor.u32()?;
    let mut names = NameSequence::default();
    for _ in 0..open_section(&mut cursor, NAMES_TAG)? {
        let words = cursor.u32()?;
        let padded = cursor.take(4 * u64::from(words))?;
        names.push_text(padded.split(|&byte| byte == 0).next().unwrap_or_default())?;
    }
    let mut reader = GccReader {
        cursor,
        name_count: names.len(),
        batch: EntryBatch::default(),
        overflow: OverflowFlag::default(),
        is_alias: false,
    };
    let mut facts = InputFacts::new(SampleEncoding::Gcc, Kind::default());
    let mut counted = HashSet::new();
    for _ in 0..open_section(&mut reader.cursor, FUNCTIONS_TAG)? {
        let head = reader.cursor.u64()?;
        let name = reader.instance_name()?;
        reader.is_alias = counted.contains(&names.get(name));
        let total = reader.instance()?;
        if total != 0 {
            counted.insert(names.get(name));
        }
        if std::mem::take(&mut reader.overflow.is_set) {
            facts.warnings.push(overflow_warning(&names.get(name).text()));
        }
        reader.batch.close_record(RecordSubject::Name(name), Some(FunctionTotals { total, head }))?;
    }
    drop(counted);
    Ok(ParsedSamples::of_batch(facts, ChunkDictionary::of_names(names), reader.batch))
}

/// Checks the tag of a section and returns how many items it has.
fn open_section(cursor: &mut Cursor<'_>, tag: u32) -> Result<u32> {
    let start = *cursor;
    if cursor.u32()? != tag {
        return Err(start.error(format_args!("Malformed sample profile data: expected the section {tag:#x}")));
    }
    cursor.u32()?;
    cursor.u32()
}

struct GccReader<'a> {
    cursor: Cursor<'a>,
    name_count: usize,
    batch: EntryBatch,
    overflow: OverflowFlag,
    /// Aliases of a function repeat its counts, which are taken only once.
    is_alias: bool,
}

/// What comes before the inlinees of a function or inlinee.
struct InstanceLines {
    total: u64,
    inlinees: u32,
}

impl GccReader<'_> {
    fn name(&self, index: u64) -> Result<NameId> {
        name_at(index, self.name_count, &self.cursor)
    }

    fn instance_name(&mut self) -> Result<NameId> {
        self.cursor.u32().and_then(|index| self.name(index.into()))
    }

    fn position(&mut self) -> Result<Position> {
        self.cursor.u32().map(|word| Position::new(word >> 16, word & 0xffff))
    }

    /// Reads what follows the name of a function or inlinee, and returns its total.
    ///
    /// It recurses, so its frame is kept small even without optimisation.
    fn instance(&mut self) -> Result<u64> {
        let InstanceLines { mut total, inlinees } = self.lines()?;
        for _ in 0..inlinees {
            let at = self.open_inlinee()?;
            let inlined = self.instance()?;
            self.batch.entries[at].count = inlined;
            self.batch.close_inlinee();
            self.overflow.add(&mut total, inlined);
        }
        Ok(total)
    }

    fn lines(&mut self) -> Result<InstanceLines> {
        let lines = self.cursor.u32()?;
        let inlinees = self.cursor.u32()?;
        let mut total = 0;
        for _ in 0..lines {
            let position = self.position()?;
            let targets = self.cursor.u32()?;
            let count = self.cursor.u64()?;
            if !self.is_alias {
                self.batch.push(BodyEntry::line(position, count))?;
                self.overflow.add(&mut total, count);
            }
            for _ in 0..targets {
                if self.cursor.u32()? != INDIRECT_CALL_TARGETS {
                    return Err(self.cursor.error("Malformed sample profile data: a histogram is not of call targets"));
                }
                let name = self.cursor.u64().and_then(|index| self.name(index))?;
                let count = self.cursor.u64()?;
                if !self.is_alias {
                    self.batch.push(BodyEntry::new(EntryRole::Line, position, name, count))?;
                }
            }
        }
        Ok(InstanceLines { total, inlinees })
    }

    /// Returns the index of the new entry.
    fn open_inlinee(&mut self) -> Result<usize> {
        let inlinee = BodyEntry::new(EntryRole::Inlinee, self.position()?, self.instance_name()?, 0);
        self.batch.open_inlinee(inlinee).map_err(|error| error.at_offset(self.cursor.offset()))?;
        Ok(self.batch.entries.len() - 1)
    }
}
