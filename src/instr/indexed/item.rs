//! One item of the hash table: a name and its records, read and written.

use zerocopy::{FromBytes, IntoBytes, LE};

use crate::codec::Cursor;
use crate::codec::vector::Word;
use crate::diagnostic::Result;
use crate::instr::record::{Extras, RecordRef};
use crate::instr::store::{Packed, Unpacker};
use crate::instr::target::{Target, since};
use crate::instr::uniformity::Uniformity;
use crate::instr::value_block;
use crate::instr::values::Values;

/// The name hash, the name's length and the records' length.
const ITEM_HEADER: usize = 24;

#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub name_hash: u64,
    pub name: &'a [u8],
    data: Cursor<'a>,
}

impl<'a> Item<'a> {
    #[inline(always)]
    pub fn read(chain: &mut Cursor<'a>) -> Result<Self> {
        let mut header = chain.section(ITEM_HEADER as u64)?;
        let name_hash = header.u64()?;
        let name_length = header.u64()?;
        let data_length = header.u64()?;
        let item = Self { name_hash, name: chain.take(name_length)?, data: chain.section(data_length)? };
        if item.data.is_empty() || (name_length | (data_length / 8)) > u32::MAX.into() {
            return Err(item.data.error("malformed instrumentation profile data: a name has no records, or too much"));
        }
        Ok(item)
    }

    #[inline]
    pub fn has_records(&self) -> bool {
        !self.data.is_empty()
    }

    /// Takes the next record. Its extras come beside it, if it has any.
    #[inline(always)]
    pub fn next_record(&mut self, version: u32) -> Result<(RecordRef<'a>, Option<Extras>)> {
        let record = self.next_counters(version)?;
        let has_extras = !self.skip_bare_ending(version);
        Ok((record, if has_extras { self.next_extras(version, record.counters.len())? } else { None }))
    }

    /// Takes the next record up to its extras.
    #[inline(always)]
    pub fn next_counters(&mut self, version: u32) -> Result<RecordRef<'a>> {
        let hash = self.data.u64()?;
        let counters = if version == 1 { self.data.rest().len() as u64 / 8 } else { self.data.u64()? };
        let counters = self.data.slice(counters)?;
        Ok(RecordRef { name: self.name, name_hash: self.name_hash, hash, counters, extras: None })
    }

    /// Takes the rest of the record if it has no extras, and says whether it had none.
    #[inline(always)]
    pub fn skip_bare_ending(&mut self, version: u32) -> bool {
        let mut rest = self.data;
        // Word by word, since a call to memcmp would cost more than the rest of the record.
        let is_bare = match rest.slice::<Word>(bare_ending_words(version) as u64) {
            Ok([zeros @ .., last]) => last.get() == value_block::EMPTY && zeros.iter().all(|word| word.get() == 0),
            ending => ending.is_ok(),
        };
        if is_bare {
            self.data = rest;
        }
        is_bare
    }

    /// Takes the rest of a record that has extras.
    #[inline(always)]
    pub fn next_extras(&mut self, version: u32, counters: usize) -> Result<Option<Extras>> {
        // A copy, so that the item itself can stay in registers.
        let mut data = self.data;
        let extras = read_extras(&mut data, version, counters);
        self.data = data;
        extras
    }
}

/// A record without extras ends with empty lengths, then an empty value block.
#[inline(always)]
fn bare_ending_words(version: u32) -> usize {
    [since::VALUES, since::BITMAPS, since::UNIFORMITY].iter().filter(|&&first| version >= first).count()
}

#[inline(never)]
fn read_extras(data: &mut Cursor<'_>, version: u32, counters: usize) -> Result<Option<Extras>> {
    let mut extras = Extras::default();
    if version >= since::UNIFORMITY {
        extras.bitmap = read_packed(data)?;
        extras.uniformity = Uniformity::of_bits(read_packed(data)?);
        if ![0, counters.div_ceil(8)].contains(&extras.uniformity.bits().len()) {
            return Err(
                data.error("malformed instrumentation profile data: the uniformity bits do not fit the counters")
            );
        }
    } else if version >= since::BITMAPS {
        let length = data.u64()?;
        extras.bitmap = data.slice::<Word>(length)?.iter().map(|byte| byte.get() as u8).collect();
    }
    let mut entries = Vec::new();
    extras.sites = value_block::read::<LE>(data, 0, &mut entries)?;
    extras.values = Values::new(entries);
    Ok((!extras.is_empty()).then_some(extras))
}

fn read_packed(data: &mut Cursor<'_>) -> Result<Vec<u8>> {
    let length = data.u64()?;
    let bytes = data.take(length)?;
    data.skip_padding(length).map(|()| bytes.to_vec())
}

/// The bytes of an item that has this name, apart from its records.
pub(super) fn name_size(name: &[u8]) -> usize {
    ITEM_HEADER + name.len()
}

/// The size of a record that has only counters.
#[inline]
pub(super) fn bare_record_size(counters: usize, target: Target) -> usize {
    size_of::<Word>() * (2 + counters + bare_ending_words(target.version))
}

#[inline]
pub(super) fn record_size(record: &RecordRef<'_>, target: Target) -> usize {
    let bare = bare_record_size(record.counters.len(), target);
    let Some(extras) = record.extras else { return bare };
    let bitmaps = match target.version {
        since::UNIFORMITY.. => {
            extras.bitmap.len().next_multiple_of(8) + extras.uniformity.bits().len().next_multiple_of(8)
        }
        since::BITMAPS.. => 8 * extras.bitmap.len(),
        _ => 0,
    };
    bare + bitmaps + value_block::size(&extras.values, target.sites(extras)) - 8
}

/// Appends items to a part of the output.
pub(super) struct Filler<'a>(pub &'a mut Vec<u8>);

impl Filler<'_> {
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    #[inline]
    pub fn word(&mut self, word: u64) {
        self.bytes(&word.to_le_bytes());
    }

    /// Writes an item, whose records `fill` gives.
    #[inline]
    pub fn item(&mut self, name_hash: u64, name: &[u8], fill: impl FnOnce(&mut Self)) {
        self.bytes([name_hash, name.len() as u64, 0].map(Word::new).as_bytes());
        let length_end = self.0.len();
        self.bytes(name);
        fill(self);
        let length = self.0.len() - length_end - name.len();
        self.0[length_end - size_of::<Word>()..length_end].copy_from_slice(&(length as u64).to_le_bytes());
    }

    /// Writes a packed record. One without extras is widened straight into its place.
    #[inline(always)]
    pub fn packed(&mut self, packed: Packed<'_>, target: Target, unpacker: &mut Unpacker) {
        if packed.has_extras() {
            return self.record(&unpacker.unpack(packed), target);
        }
        let start = self.0.len();
        self.0.resize(start + bare_record_size(packed.counters(), target), 0);
        let words = <[Word]>::mut_from_bytes(&mut self.0[start..]).unwrap_or_default();
        words[0] = packed.hash().into();
        words[1] = (packed.counters() as u64).into();
        let (counters, ending) = words[2..].split_at_mut(packed.counters());
        packed.widen(counters);
        ending.last_mut().into_iter().for_each(|last| last.set(value_block::EMPTY));
    }

    #[inline(never)]
    fn record(&mut self, record: &RecordRef<'_>, target: Target) {
        self.bytes([record.hash, record.counters.len() as u64].map(Word::new).as_bytes());
        self.bytes(record.counters.as_bytes());
        let extras = record.extras();
        if target.version >= since::UNIFORMITY {
            for bytes in [&extras.bitmap, extras.uniformity.bits()] {
                self.word(bytes.len() as u64);
                self.bytes(bytes);
                self.bytes(&[0; 8][..bytes.len().wrapping_neg() % 8]);
            }
        } else if target.version >= since::BITMAPS {
            self.word(extras.bitmap.len() as u64);
            extras.bitmap.iter().for_each(|&byte| self.word(byte.into()));
        }
        value_block::write(&extras.values, target.sites(extras), |bytes| self.bytes(bytes));
    }
}
