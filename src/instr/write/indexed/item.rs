//! Sizing and writing one item of the hash table. The reader of items has their layout.

use zerocopy::{FromBytes, IntoBytes};

use super::slots;
use crate::codec::vector::Word;
use crate::instr::packed::record::{NamedRecords, PackedRecord, Unpacker};
use crate::instr::record::RecordRef;
use crate::instr::target::{WriteTarget, bare_ending_words, first_version};
use crate::instr::value_block;

/// The name hash, the name's length and the records' length.
const ITEM_HEADER: usize = 24;

/// The bytes of an item that has this name, apart from its records.
pub(super) fn name_size(name: &[u8]) -> usize {
    ITEM_HEADER + name.len()
}

/// The size of a record that has only counters.
#[inline]
pub(super) fn bare_record_size(counters: usize, target: WriteTarget) -> usize {
    size_of::<Word>() * (2 + counters + bare_ending_words(target.version))
}

#[inline]
pub(super) fn record_size(record: &RecordRef<'_>, target: WriteTarget) -> usize {
    let bare = bare_record_size(record.counters.len(), target);
    let Some(extras) = record.extras else { return bare };
    let bitmaps = match target.version {
        first_version::UNIFORMITY.. => {
            extras.bitmap.len().next_multiple_of(8) + extras.uniformity.bits().len().next_multiple_of(8)
        }
        first_version::BITMAPS.. => 8 * extras.bitmap.len(),
        _ => 0,
    };
    bare + bitmaps + value_block::size(&extras.values, target.sites(extras)) - 8
}

/// Fills a window of the output with items, from its start to its end.
pub(super) struct Filler<'a> {
    /// The part of the window that is still to be filled.
    rest: &'a mut [u8],
    /// The offset in the output at which the window ends.
    end: u64,
    target: WriteTarget,
}

impl<'a> Filler<'a> {
    /// For a window that starts at `offset` in the output.
    pub fn new(window: &'a mut [u8], offset: u64, target: WriteTarget) -> Self {
        Self { end: offset + window.len() as u64, rest: window, target }
    }

    /// Where the next byte goes in the output.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.end - self.rest.len() as u64
    }

    pub fn is_full(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline(always)]
    fn take(&mut self, size: usize) -> &'a mut [u8] {
        let (taken, rest) = std::mem::take(&mut self.rest).split_at_mut(size);
        self.rest = rest;
        taken
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.take(bytes.len()).copy_from_slice(bytes);
    }

    #[inline]
    fn word(&mut self, word: u64) {
        self.bytes(&word.to_le_bytes());
    }

    /// Writes a name with its records.
    #[inline]
    pub fn item(&mut self, name: NamedRecords<'_>) {
        let header = self.take(ITEM_HEADER);
        self.bytes(name.text());
        let start = self.offset();
        if name.has_one_record() {
            self.packed(name.first);
        } else {
            slots::order(name.records(), self.target).for_each(|record| self.packed(record));
        }
        let fields = [name.hash(), name.text().len() as u64, self.offset() - start];
        header.copy_from_slice(fields.map(Word::new).as_bytes());
    }

    /// Writes a packed record. One without extras is widened straight into its place.
    #[inline(always)]
    fn packed(&mut self, packed: PackedRecord<'_>) {
        if packed.has_extras() {
            return self.record(&Unpacker::default().unpack(packed));
        }
        let bytes = self.take(bare_record_size(packed.counters(), self.target));
        let words = <[Word]>::mut_from_bytes(bytes).unwrap_or_default();
        words[0] = packed.hash().into();
        words[1] = (packed.counters() as u64).into();
        let (counters, ending) = words[2..].split_at_mut(packed.counters());
        packed.widen(counters);
        match ending {
            [last] => last.set(value_block::EMPTY),
            [bitmap, last] => [*bitmap, *last] = [0, value_block::EMPTY].map(Word::new),
            _ => ending.copy_from_slice(&[0, 0, value_block::EMPTY].map(Word::new)),
        }
    }

    #[inline(never)]
    fn record(&mut self, record: &RecordRef<'_>) {
        let target = self.target;
        self.bytes([record.hash, record.counters.len() as u64].map(Word::new).as_bytes());
        self.bytes(record.counters.as_bytes());
        let extras = record.extras();
        if target.version >= first_version::UNIFORMITY {
            for bytes in [&extras.bitmap, extras.uniformity.bits()] {
                self.word(bytes.len() as u64);
                self.bytes(bytes);
                self.bytes(&[0; 8][..bytes.len().wrapping_neg() % 8]);
            }
        } else if target.version >= first_version::BITMAPS {
            self.word(extras.bitmap.len() as u64);
            extras.bitmap.iter().for_each(|&byte| self.word(byte.into()));
        }
        value_block::write(&extras.values, target.sites(extras), |bytes| self.bytes(bytes));
    }
}
