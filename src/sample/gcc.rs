//! Reading GCC's AutoFDO format.

use hashbrown::HashSet;

use super::contents::{Batch, Contents, Encoding, Reading};
use super::entry::{Entry, Position, Role, check_depth};
use super::kind::Kind;
use super::names::NameId;
use super::node::{Context, Totals};
use super::tidy::Rule;
use crate::codec::Cursor;
use crate::error::{Error, Result};

const MAGIC: &[u8] = b"adcg";
const VERSION: &[u8] = b"*704";
const NAMES_TAG: u32 = 0xaa00_0000;
const FUNCTIONS_TAG: u32 = 0xac00_0000;
/// The only kind of histogram that a profile may have.
const INDIRECT_CALL_TARGETS: u32 = 7;

pub(super) fn detect(bytes: &[u8]) -> bool {
    // The zero word after the version tells it from text that starts with these letters.
    bytes.starts_with(MAGIC) && (bytes[MAGIC.len()..].starts_with(VERSION) || bytes.get(8..12) == Some(&[0; 4]))
}

pub(super) fn read(bytes: &[u8], reading: Reading<'_>) -> Result<Contents> {
    let mut cursor = Cursor::at(bytes, MAGIC.len() as u64)?;
    if cursor.take(4)? != VERSION {
        let cause = "Unrecognized sample profile encoding format: a GCC profile whose version is not *704";
        return Err(Error::unsupported(cause).at_offset(MAGIC.len()));
    }
    cursor.u32()?;
    let names = (0..open_section(&mut cursor, NAMES_TAG)?).map(|_| {
        let words = cursor.u32()?;
        let padded = cursor.take(4 * u64::from(words))?;
        reading.names.intern_text(padded.split(|&byte| byte == 0).next().unwrap_or_default())
    });
    let mut reader = Reader { names: names.collect::<Result<_>>()?, cursor, batch: Batch::new(Rule::Parts, 0) };

    // Aliases of a function repeat its counts, which are taken only once.
    let mut counted = HashSet::new();
    for _ in 0..open_section(&mut reader.cursor, FUNCTIONS_TAG)? {
        let head = reader.cursor.u64()?;
        let name = reader.instance_name()?;
        let total = reader.instance(!counted.contains(&name), 0)?;
        counted.extend((total != 0).then_some(name));
        reader.batch.close_function(Context::named(name, reading.names), Totals { total, head }, reading.names)?;
    }
    let mut contents = Contents::new(Encoding::Gcc, Kind::default());
    contents.push(reader.batch);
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
    names: Vec<NameId>,
    batch: Batch,
}

impl Reader<'_> {
    fn name(&self, index: u64) -> Result<NameId> {
        super::binary::look_up(&self.names, index, &self.cursor).copied()
    }

    fn instance_name(&mut self) -> Result<NameId> {
        self.cursor.u32().and_then(|index| self.name(index.into()))
    }

    fn position(&mut self) -> Result<Position> {
        self.cursor.u32().map(|word| Position::new(word >> 16, word & 0xffff))
    }

    /// Reads what follows the name of a function or inlinee, and returns its total.
    fn instance(&mut self, counts: bool, depth: usize) -> Result<u64> {
        check_depth(depth).map_err(|error| error.at_offset(self.cursor.offset()))?;
        let (lines, inlinees, mut total) = (self.cursor.u32()?, self.cursor.u32()?, 0);
        for _ in 0..lines {
            let (position, targets, count) = (self.position()?, self.cursor.u32()?, self.cursor.u64()?);
            self.batch.entries.extend(counts.then(|| Entry::line(position, count)));
            self.batch.tidier.findings.add(&mut total, if counts { count } else { 0 });
            for _ in 0..targets {
                if self.cursor.u32()? != INDIRECT_CALL_TARGETS {
                    return Err(self.cursor.error("Malformed sample profile data: a histogram is not of call targets"));
                }
                let (name, count) = (self.cursor.u64().and_then(|index| self.name(index))?, self.cursor.u64()?);
                self.batch.entries.extend(counts.then(|| Entry::new(Role::Line, position, name, count)));
            }
        }
        for _ in 0..inlinees {
            let (at, inlinee) =
                (self.batch.entries.len(), Entry::new(Role::Inlinee, self.position()?, self.instance_name()?, 0));
            self.batch.entries.push(inlinee);
            let inlined = self.instance(counts, depth + 1)?;
            self.batch.entries[at].count = inlined;
            self.batch.tidier.close_inlinee(&mut self.batch.entries, at);
            self.batch.tidier.findings.add(&mut total, inlined);
        }
        Ok(total)
    }
}
