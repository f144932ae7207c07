//! Reading GCC's AutoFDO format.

use hashbrown::HashSet;

use super::contents::{Batch, Chunk, Contents, Dictionary, Encoding, Subject};
use super::entry::{Entry, Position, Role};
use super::findings::Findings;
use super::kind::Kind;
use super::names::{NameId, NameList};
use super::node::Totals;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};

const MAGIC: &[u8] = b"adcg";
const VERSION: &[u8] = b"*704";
const NAMES_TAG: u32 = 0xaa00_0000;
const FUNCTIONS_TAG: u32 = 0xac00_0000;
/// The only kind of histogram that a profile may have.
const INDIRECT_CALL_TARGETS: u32 = 7;

pub(super) fn read(bytes: &[u8]) -> Result<Contents<'static>> {
    let mut cursor = Cursor::at(bytes, MAGIC.len() as u64)?;
    if cursor.take(4)? != VERSION {
        let cause = "Unrecognized sample profile encoding format: a GCC profile whose version is not *704";
        return Err(Error::unsupported(cause).at_offset(MAGIC.len()));
    }
    cursor.u32()?;
    let mut names = NameList::default();
    for _ in 0..open_section(&mut cursor, NAMES_TAG)? {
        let words = cursor.u32()?;
        let padded = cursor.take(4 * u64::from(words))?;
        names.push_text(padded.split(|&byte| byte == 0).next().unwrap_or_default())?;
    }
    let (batch, findings) = Default::default();
    let mut reader = Reader { cursor, name_count: names.len(), batch, findings, is_alias: false };
    let mut contents = Contents::new(Encoding::Gcc, Kind::default());
    let mut counted = HashSet::new();
    for _ in 0..open_section(&mut reader.cursor, FUNCTIONS_TAG)? {
        let head = reader.cursor.u64()?;
        let name = reader.instance_name()?;
        reader.is_alias = counted.contains(&names.get(name));
        let total = reader.instance()?;
        counted.extend((total != 0).then(|| names.get(name)));
        reader.findings.report_as(&names.get(name).text(), &mut contents.warnings);
        reader.batch.close_record(Subject::Name(name), Some(Totals { total, head }))?;
    }
    drop(counted);
    contents.chunks.push(Chunk { dictionary: Dictionary::of_names(names), batches: vec![reader.batch] });
    Ok(contents)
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

struct Reader<'a> {
    cursor: Cursor<'a>,
    name_count: usize,
    batch: Batch,
    findings: Findings,
    /// Aliases of a function repeat its counts, which are taken only once.
    is_alias: bool,
}

/// What comes before the inlinees of a function or inlinee.
struct Lines {
    total: u64,
    inlinees: u32,
}

impl Reader<'_> {
    fn name(&self, index: u64) -> Result<NameId> {
        super::binary::name_at(index, self.name_count, &self.cursor)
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
        let Lines { mut total, inlinees } = self.lines()?;
        for _ in 0..inlinees {
            let at = self.open_inlinee()?;
            let inlined = self.instance()?;
            self.batch.entries[at].count = inlined;
            self.batch.close_inlinee();
            self.findings.add(&mut total, inlined);
        }
        Ok(total)
    }

    fn lines(&mut self) -> Result<Lines> {
        let lines = self.cursor.u32()?;
        let inlinees = self.cursor.u32()?;
        let mut total = 0;
        let counts = !self.is_alias;
        for _ in 0..lines {
            let position = self.position()?;
            let targets = self.cursor.u32()?;
            let count = self.cursor.u64()?;
            counts.then(|| self.batch.push(Entry::line(position, count))).transpose()?;
            self.findings.add(&mut total, if counts { count } else { 0 });
            for _ in 0..targets {
                if self.cursor.u32()? != INDIRECT_CALL_TARGETS {
                    return Err(self.cursor.error("Malformed sample profile data: a histogram is not of call targets"));
                }
                let name = self.cursor.u64().and_then(|index| self.name(index))?;
                let count = self.cursor.u64()?;
                counts.then(|| self.batch.push(Entry::new(Role::Line, position, name, count))).transpose()?;
            }
        }
        Ok(Lines { total, inlinees })
    }

    /// Returns the index of the new entry.
    fn open_inlinee(&mut self) -> Result<usize> {
        let inlinee = Entry::new(Role::Inlinee, self.position()?, self.instance_name()?, 0);
        self.batch.open_inlinee(inlinee).map_err(|error| error.at_offset(self.cursor.offset()))?;
        Ok(self.batch.entries.len() - 1)
    }
}
