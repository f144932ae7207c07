//! The records in one piece of a text profile.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;

use super::lines::DataLines;
use crate::codec::name_hashes;
use crate::codec::names::SEPARATOR;
use crate::codec::vector::Word;
use crate::diagnostic::Result;
use crate::instr::record::{Extras, RecordRef};
use crate::instr::spelling::{UNRESOLVED, bitmap_size};
use crate::instr::values::{SiteCounts, ValueEntry, ValueKind, ValueSite, Values};
use crate::text::decimal;

/// The whole profile, decoded. Names are most of it, so they stay there and are not copied.
pub(super) type Text<'a> = Arc<Cow<'a, [u8]>>;

/// The parsed records of one piece. They share a few arrays, so that a record costs no allocation.
#[derive(Default)]
pub(in crate::instr) struct TextPiece<'a> {
    text: Text<'a>,
    records: Vec<ParsedRecord>,
    name_hashes: Vec<u64>,
    counters: Vec<Word>,
    extras: Vec<ParsedExtras>,
    bitmaps: Vec<u8>,
    values: Vec<ValueEntry>,
    targets: Vec<NamedTarget>,
    /// Where the text after its last record starts.
    pub end: usize,
}

struct ParsedRecord {
    /// Where the name starts, in bytes from the start of the text.
    name_start: usize,
    name_length: u32,
    /// One more than the index of the extras, or 0.
    extras: u32,
    hash: u64,
    counters: Range<usize>,
}

struct ParsedExtras {
    bitmap: Range<usize>,
    sites: SiteCounts,
    values: Range<usize>,
}

/// A value that the text spells as a name.
struct NamedTarget {
    /// An index into the values.
    value: usize,
    name: Range<usize>,
}

impl<'a> TextPiece<'a> {
    /// Reads the records that start in `starts`. They must end by the offset `end` of the text.
    pub fn read(text: &Text<'a>, starts: Range<usize>, end: usize) -> Result<Self> {
        let mut piece = Self { text: Arc::clone(text), ..Self::default() };
        let mut lines = DataLines::new(&text[..end], starts.start);
        while lines.offset() < starts.end && lines.first_byte().is_some() {
            piece.read_record(&mut lines)?;
        }
        piece.end = lines.offset();
        piece.hash_names();
        Ok(piece)
    }

    /// Names are hashed many at a time, while the piece is still in the cache.
    fn hash_names(&mut self) {
        self.name_hashes = name_hashes(&Vec::from_iter(self.records.iter().map(|record| self.name(record))));
        let names = Vec::from_iter(self.targets.iter().map(|target| &self.text[target.name.clone()]));
        self.targets.iter().zip(name_hashes(&names)).for_each(|(target, hash)| self.values[target.value].value = hash);
    }

    #[inline]
    fn name(&self, record: &ParsedRecord) -> &[u8] {
        &self.text[record.name_start..][..record.name_length as usize]
    }

    /// The names of the targets of one kind, with repeats.
    pub fn names_of(&self, kind: ValueKind) -> impl Iterator<Item = &[u8]> {
        let targets = self.targets.iter().filter(move |target| self.values[target.value].site.is(kind));
        targets.map(|target| &self.text[target.name.clone()])
    }

    fn read_record(&mut self, lines: &mut DataLines<'_>) -> Result<()> {
        let name_start = lines.offset();
        let counters_start = self.counters.len();
        let name = lines.take("a function name")?;
        // A name with a zero byte is refused. Disk blocks that were lost read as zeros, and would join the names around
        // them.
        let name_length = u32::try_from(name.len()).ok().filter(|_| memchr::memchr(0, name).is_none());
        let name_length = name_length.ok_or_else(|| lines.error("a function name holds a zero byte, or has no end"))?;
        let hash = lines.any_base("function hash")?;
        let counters: u32 = lines.decimal("number of counters")?;
        if counters == 0 {
            return Err(lines.error("number of counters is zero"));
        }
        for _ in 0..counters {
            self.counters.push(Word::new(lines.decimal("count")?));
        }
        let may_have_extras = matches!(lines.first_byte(), Some(b'$' | b'0'..=b'9'));
        let extras = if may_have_extras && self.read_extras(lines)? { self.extras.len() as u32 } else { 0 };
        self.records.push(ParsedRecord {
            name_start,
            name_length,
            extras,
            hash,
            counters: counters_start..self.counters.len(),
        });
        Ok(())
    }

    /// Returns whether the record has a bitmap or value sites.
    fn read_extras(&mut self, lines: &mut DataLines<'_>) -> Result<bool> {
        let bitmap_start = self.bitmaps.len();
        let values_start = self.values.len();
        if lines.peek().and_then(bitmap_size).is_some() {
            for _ in 0..lines.number::<u32>("number of bitmap bytes", bitmap_size)? {
                self.bitmaps.push(lines.any_base("bitmap byte")?);
            }
        }
        let has_values = lines.peek().and_then(decimal).is_some();
        let sites = if has_values { self.read_values(lines)? } else { SiteCounts::default() };
        let bitmap = bitmap_start..self.bitmaps.len();
        let values = values_start..self.values.len();
        let has_extras = !bitmap.is_empty() || sites != SiteCounts::default();
        self.extras.extend(has_extras.then_some(ParsedExtras { bitmap, sites, values }));
        Ok(has_extras)
    }

    fn read_values(&mut self, lines: &mut DataLines<'_>) -> Result<SiteCounts> {
        let kinds: usize = lines.decimal("number of value kinds")?;
        if !(1..=ValueKind::ALL.len()).contains(&kinds) {
            return Err(lines.error("number of value kinds is invalid; is there one counter too many?"));
        }
        let mut site_counts = SiteCounts::default();
        for _ in 0..kinds {
            let kind: usize = lines.decimal("value kind")?;
            let kind = *ValueKind::ALL.get(kind).ok_or_else(|| lines.error("value kind is invalid"))?;
            let sites = lines.decimal("number of value sites")?;
            if std::mem::replace(&mut site_counts[kind as usize], sites) != 0 || sites > ValueSite::MAX_PER_KIND {
                return Err(lines.error("a value kind is repeated, or has too many sites"));
            }
            for index in 0..sites {
                for _ in 0..lines.decimal::<u32>("number of values")? {
                    self.read_value(lines, ValueSite::new(0, kind, index))?;
                }
            }
        }
        Ok(site_counts)
    }

    fn read_value(&mut self, lines: &mut DataLines<'_>, site: ValueSite) -> Result<()> {
        let start = lines.offset();
        let line = lines.take("a value and its count")?;
        let colon = line.iter().rposition(|&byte| byte == b':');
        let (value, count) = colon.map_or((line, &[][..]), |colon| (&line[..colon], &line[colon + 1..]));
        let count = decimal(count).ok_or_else(|| lines.invalid("the count after a value's last colon", line))?;
        let mut entry = ValueEntry { site, value: 0, count };
        if site.is(ValueKind::MemopSize) {
            entry.value = decimal(value).ok_or_else(|| lines.invalid("size", value))?;
        } else if value.is_empty() || value.find_byte(SEPARATOR).is_some() {
            return Err(lines.error("a target's name is empty or not text"));
        } else if value != UNRESOLVED {
            self.targets.push(NamedTarget { value: self.values.len(), name: start..start + value.len() });
        }
        self.values.push(entry);
        Ok(())
    }
}

impl TextPiece<'_> {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn records<'s>(&'s self, range: Range<usize>, scratch: &'s mut Vec<Extras>) -> Vec<RecordRef<'s>> {
        let records = &self.records[range.clone()];
        let stored_extras = records.iter().filter_map(|record| self.extras.get(record.extras.checked_sub(1)? as usize));
        scratch.extend(stored_extras.map(|stored| Extras {
            bitmap: self.bitmaps[stored.bitmap.clone()].to_vec(),
            sites: stored.sites,
            values: Values::new(self.values[stored.values.clone()].to_vec()),
            ..Extras::default()
        }));
        let mut extras = scratch.iter();
        let borrow = |(record, &name_hash): (&'s ParsedRecord, _)| RecordRef {
            name: self.name(record),
            name_hash,
            hash: record.hash,
            counters: &self.counters[record.counters.clone()],
            extras: (record.extras != 0).then(|| extras.next()).flatten(),
        };
        records.iter().zip(&self.name_hashes[range]).map(borrow).collect()
    }
}
