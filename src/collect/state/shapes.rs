//! Lists of shapes: when each shape of a function first appeared, and how many inputs had it in its last 24 hours.
//!
//! A segment has only the sums, so each period keeps these beside its segments. A shape takes the same space however
//! many inputs had it. Lists are read and written as streams, so their length costs no memory.
//!
//! ```text
//! list   := record*  name*  size of the records:u64le       records are sorted by name hash and layout
//! record := size:u16le  name hash:u64le  layout:u64le  time:uleb  arrival:uleb  input:uleb  hour*
//! hour   := seconds since the hour before, or since the Unix epoch:uleb  inputs:uleb
//! name   := path of an input, ended by a zero byte
//! ```
//!
//! `input` is the offset of a name plus 1, or 0 for none. A record without hours has those of the record before it, as
//! most have when the inputs come from one program.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::change::Drafts;
use super::manifest::StoredFile;
use crate::codec::{Cursor, leb128};
use crate::collect::calendar::Moment;
use crate::diagnostic::{Error, Result};
use crate::profile::Shape;

pub(in crate::collect) const SECONDS_PER_HOUR: u64 = 3600;
/// The inputs of this many seconds decide between the shapes of a function.
pub(in crate::collect) const DECIDING_SECONDS: u64 = 24 * SECONDS_PER_HOUR;

const TRAILER_BYTES: u64 = 8;
const READ_AT_ONCE: usize = 32 << 10;

/// What is known of one shape.
#[derive(Clone, Default)]
pub(in crate::collect) struct ShapeRecord {
    pub shape: Shape,
    pub appeared: Appearance,
    /// The first input that had it, if that is known.
    pub input: Option<InputName>,
    /// The hours in which inputs had it, oldest first. There is at least one.
    pub hours: Vec<HourCount>,
}

/// When a shape first appeared. A later appearance compares as greater.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::collect) struct Appearance {
    /// The date of the first input that had it.
    pub time: Moment,
    /// Orders the inputs of one date by their arrival.
    pub arrival: u64,
}

/// The inputs of one hour that had a shape.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::collect) struct HourCount {
    /// The latest of their dates, in seconds since the Unix epoch.
    pub latest: u64,
    pub inputs: u64,
}

/// Where the name of an input is, among the lists that are being read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::collect) struct InputName {
    pub list: usize,
    pub offset: u64,
}

impl ShapeRecord {
    /// The date of the latest input that had it, in seconds.
    pub fn latest(&self) -> u64 {
        self.hours.last().map_or(0, |hour| hour.latest)
    }

    /// Adds what another list knows of the same shape.
    pub fn absorb(&mut self, other: &Self) {
        if other.input.is_some() && (self.input.is_none() || other.appeared < self.appeared) {
            self.input = other.input;
        }
        self.appeared = self.appeared.min(other.appeared);
        self.hours.extend(&other.hours);
        self.hours.sort_by_key(|hour| hour.latest);
        self.hours.dedup_by(|later, earlier| {
            let is_same_hour = later.latest / SECONDS_PER_HOUR == earlier.latest / SECONDS_PER_HOUR;
            if is_same_hour {
                *earlier = HourCount { latest: later.latest, inputs: earlier.inputs.saturating_add(later.inputs) };
            }
            is_same_hour
        });
        // The function's latest input is no earlier than this shape's, so older hours can never count.
        let latest = self.latest();
        self.hours.retain(|hour| latest - hour.latest <= DECIDING_SECONDS);
    }
}

/// Writes one list. Its records must come in order.
pub(in crate::collect) struct ShapeWriter<'a> {
    sink: &'a mut dyn Write,
    written: u64,
    record: Vec<u8>,
    previous_hours: Vec<HourCount>,
    names: Vec<u8>,
    offsets: HashMap<InputName, u64>,
}

impl ShapeWriter<'_> {
    /// Stores the list that `fill` writes. Returns `None` if it has no record.
    pub fn store(drafts: &Drafts, fill: impl FnOnce(&mut ShapeWriter<'_>) -> Result<()>) -> Result<Option<StoredFile>> {
        let list = drafts.list(|sink| {
            let mut writer = ShapeWriter {
                sink,
                written: 0,
                record: Vec::new(),
                previous_hours: Vec::new(),
                names: Vec::new(),
                offsets: HashMap::new(),
            };
            fill(&mut writer)?;
            writer.sink.write_all(&writer.names)?;
            Ok(writer.sink.write_all(&writer.written.to_le_bytes())?)
        })?;
        Ok((list.size > TRAILER_BYTES).then_some(list))
    }

    /// Writes a record. `name_of` is called for the name of an input that no earlier record had.
    pub fn push(&mut self, shape: &ShapeRecord, name_of: impl FnOnce(InputName) -> Result<String>) -> Result<()> {
        let input = match shape.input {
            Some(input) => self.offset_of(input, name_of)? + 1,
            None => 0,
        };
        self.record.clear();
        self.record.extend(shape.shape.name.to_le_bytes());
        self.record.extend(shape.shape.layout.to_le_bytes());
        for number in [shape.appeared.time.0, shape.appeared.arrival, input] {
            leb128::write(&mut self.record, number);
        }
        if shape.hours != self.previous_hours {
            self.previous_hours.clone_from(&shape.hours);
            let mut before = 0;
            for hour in &shape.hours {
                leb128::write(&mut self.record, hour.latest - before);
                leb128::write(&mut self.record, hour.inputs);
                before = hour.latest;
            }
        }
        // A record has at most 25 hours, so its size fits.
        let size = (self.record.len() as u16).to_le_bytes();
        self.sink.write_all(&size)?;
        self.sink.write_all(&self.record)?;
        self.written += (size.len() + self.record.len()) as u64;
        Ok(())
    }

    fn offset_of(&mut self, input: InputName, name_of: impl FnOnce(InputName) -> Result<String>) -> Result<u64> {
        if let Some(&offset) = self.offsets.get(&input) {
            return Ok(offset);
        }
        let offset = self.names.len() as u64;
        self.names.extend(name_of(input)?.bytes().filter(|&byte| byte != 0));
        self.names.push(0);
        self.offsets.insert(input, offset);
        Ok(offset)
    }
}

/// Reads several lists together, one shape at a time. They must have been checked for damage.
pub(in crate::collect) struct ShapeLists {
    readers: Vec<ShapeReader>,
}

impl ShapeLists {
    pub fn open<'a>(folder: &Path, lists: impl IntoIterator<Item = &'a StoredFile>) -> Result<Self> {
        let mut readers = Vec::new();
        for (index, list) in lists.into_iter().enumerate() {
            readers.push(ShapeReader::open(folder.join(&list.name), list.size, index)?);
        }
        Ok(Self { readers })
    }

    /// Fills `record` with the next shape, combined from all lists. Returns false at the end.
    ///
    /// The name of its input is taken only from the lists for which `names_input` is true.
    pub fn read_next(&mut self, record: &mut ShapeRecord, names_input: impl Fn(usize) -> bool) -> Result<bool> {
        let unfinished = self.readers.iter().filter(|reader| reader.has_current);
        let Some(shape) = unfinished.map(|reader| reader.current.shape).min() else { return Ok(false) };
        let mut is_first = true;
        for reader in self.readers.iter_mut().filter(|reader| reader.has_current && reader.current.shape == shape) {
            if !names_input(reader.index) {
                reader.current.input = None;
            }
            if std::mem::take(&mut is_first) {
                record.hours.clone_from(&reader.current.hours);
                *record = ShapeRecord { hours: std::mem::take(&mut record.hours), ..reader.current };
            } else {
                record.absorb(&reader.current);
            }
            reader.advance()?;
        }
        Ok(true)
    }

    pub fn name_of(&mut self, input: InputName) -> Result<String> {
        self.readers[input.list].name_at(input.offset)
    }

    /// Joins all that is left of the lists into one. `keep` may change each record, or leave it out.
    pub fn join(
        mut self,
        drafts: &Drafts,
        mut keep: impl FnMut(&mut ShapeRecord) -> bool,
    ) -> Result<Option<StoredFile>> {
        ShapeWriter::store(drafts, |writer| {
            let mut record = ShapeRecord::default();
            while self.read_next(&mut record, |_| true)? {
                if keep(&mut record) {
                    writer.push(&record, |input| self.name_of(input))?;
                }
            }
            Ok(())
        })
    }
}

struct ShapeReader {
    index: usize,
    source: BufReader<ReopenedFile>,
    /// Where the names start and end.
    names_range: std::ops::Range<u64>,
    /// The names, which are read when the first one is needed.
    names: Option<Vec<u8>>,
    unread: u64,
    bytes: Vec<u8>,
    current: ShapeRecord,
    has_current: bool,
}

impl ShapeReader {
    fn open(path: PathBuf, size: u64, index: usize) -> Result<Self> {
        let end = size.saturating_sub(TRAILER_BYTES);
        let mut trailer = [0; TRAILER_BYTES as usize];
        let mut file = ReopenedFile { path, offset: end };
        file.read_exact(&mut trailer).map_err(|error| Error::io(&file.path, error))?;
        let unread = u64::from_le_bytes(trailer).min(end);
        let mut reader = Self {
            index,
            source: BufReader::with_capacity(READ_AT_ONCE, ReopenedFile { offset: 0, ..file }),
            names_range: unread..end,
            names: None,
            unread,
            bytes: Vec::new(),
            current: ShapeRecord::default(),
            has_current: false,
        };
        reader.advance()?;
        Ok(reader)
    }

    fn advance(&mut self) -> Result<()> {
        self.has_current = self.unread > 0;
        if self.has_current {
            self.read_record().map_err(|error| error.in_file(self.source.get_ref().path.display()))?;
        }
        Ok(())
    }

    fn read_record(&mut self) -> Result<()> {
        let mut size = [0; 2];
        self.source.read_exact(&mut size)?;
        self.bytes.resize(u16::from_le_bytes(size).into(), 0);
        self.source.read_exact(&mut self.bytes)?;
        self.unread = self.unread.saturating_sub((size.len() + self.bytes.len()) as u64);

        let mut cursor = Cursor::new(&self.bytes);
        self.current.shape = Shape { name: cursor.u64()?, layout: cursor.u64()? };
        self.current.appeared = Appearance { time: Moment(cursor.uleb()?), arrival: cursor.uleb()? };
        self.current.input = cursor.uleb()?.checked_sub(1).map(|offset| InputName { list: self.index, offset });
        if !cursor.is_empty() {
            self.current.hours.clear();
        }
        while !cursor.is_empty() {
            let latest = self.current.latest().saturating_add(cursor.uleb()?);
            self.current.hours.push(HourCount { latest, inputs: cursor.uleb()? });
        }
        Ok(())
    }

    fn name_at(&mut self, offset: u64) -> Result<String> {
        let names = match &mut self.names {
            Some(names) => names,
            unread => {
                let path = self.source.get_ref().path.clone();
                let mut file = ReopenedFile { path, offset: self.names_range.start };
                let mut names = vec![0; (self.names_range.end - self.names_range.start) as usize];
                file.read_exact(&mut names).map_err(|error| Error::io(&file.path, error))?;
                unread.insert(names)
            }
        };
        let rest = names.get(offset as usize..).unwrap_or_default();
        Ok(rest.split_str("\0").next().unwrap_or_default().to_str_lossy().into_owned())
    }
}

/// A file that is open only during each read, since a route may have more lists than a process may have open files.
struct ReopenedFile {
    path: PathBuf,
    offset: u64,
}

impl Read for ReopenedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let length = file.read(buffer)?;
        self.offset += length as u64;
        Ok(length)
    }
}
