//! Reading one item of the hash table, which is a name and its records, as LLVM's `InstrProfLookupTrait` does.
//!
//! ```text
//! item    name hash, name length, data length, name, records
//! record  structural hash, number of counters, counters, bitmap, uniformity bits, value block
//! ```
//!
//! The last three parts of a record exist only from some version on.

use zerocopy::LE;

use crate::codec::Cursor;
use crate::codec::vector::Word;
use crate::diagnostic::Result;
use crate::instr::record::{Extras, RecordRef};
use crate::instr::target::{bare_ending_words, first_version};
use crate::instr::uniformity::Uniformity;
use crate::instr::value_block;
use crate::instr::values::Values;

/// The name hash, the name's length and the records' length.
const ITEM_HEADER: usize = 24;

#[derive(Clone, Copy)]
pub(super) struct TableItem<'a> {
    pub name_hash: u64,
    pub name: &'a [u8],
    data: Cursor<'a>,
}

impl<'a> TableItem<'a> {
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
        // The words are compared one by one, since a call to `memcmp` would cost more than the rest of the record.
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
        // The cursor is copied, so that the item itself can stay in registers.
        let mut data = self.data;
        let extras = read_extras(&mut data, version, counters);
        self.data = data;
        extras
    }
}

#[inline(never)]
fn read_extras(data: &mut Cursor<'_>, version: u32, counters: usize) -> Result<Option<Extras>> {
    let mut extras = Extras::default();
    if version >= first_version::UNIFORMITY {
        extras.bitmap = read_packed(data)?;
        extras.uniformity = Uniformity::of_bits(read_packed(data)?);
        if ![0, counters.div_ceil(8)].contains(&extras.uniformity.bits().len()) {
            return Err(
                data.error("malformed instrumentation profile data: the uniformity bits do not fit the counters")
            );
        }
    } else if version >= first_version::BITMAPS {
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
