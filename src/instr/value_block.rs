//! The block that holds the value sites of one record, in raw and indexed profiles alike.
//!
//! ```text
//! block   u32 size of the whole block, u32 number of kinds, the kinds
//! kind    u32 kind, u32 number of sites, u8 number of values for each site, zeros up to a multiple of 8, the values
//! value   u64 value, u64 count
//! ```
//!
//! In LLVM, a block is a `ValueProfData` and a kind is a `ValueProfRecord`.

use zerocopy::{ByteOrder, U32, U64};

use super::values::{self, MAX_WRITTEN, SiteCounts, ValueEntry, ValueKind, ValueSite, Values};
use crate::codec::Cursor;
use crate::diagnostic::Result;

/// A block without sites, as a little-endian word.
pub(super) const EMPTY: u64 = 8;

/// Appends the values of a block to `entries`, as those of `function`.
#[inline]
pub(super) fn read<O: ByteOrder>(
    cursor: &mut Cursor<'_>,
    function: u32,
    entries: &mut Vec<ValueEntry>,
) -> Result<SiteCounts> {
    let start = *cursor;
    let damaged = |cause: &str| start.error(format_args!("malformed instrumentation profile data: {cause}"));
    let [size, kinds] = cursor.read::<[U32<O>; 2]>()?.map(U32::get);
    if size < 8 || size % 8 != 0 {
        return Err(damaged("the size of a value block is not a positive multiple of 8"));
    }
    let mut block = cursor.section(u64::from(size) - 8)?;
    let mut site_counts = SiteCounts::default();
    for _ in 0..kinds {
        let [kind, sites] = block.read::<[U32<O>; 2]>()?.map(U32::get);
        let Some(&kind) = ValueKind::ALL.get(kind as usize) else { return Err(damaged("value kind is invalid")) };
        if std::mem::replace(&mut site_counts[kind as usize], sites) != 0 || sites > ValueSite::MAX_PER_KIND {
            return Err(damaged("a value kind is repeated, or has too many sites"));
        }
        let lengths = block.take(sites.into())?;
        block.skip_padding(sites.into())?;
        for (index, &length) in (0..).zip(lengths).filter(|(_, length)| **length != 0) {
            let site = ValueSite::new(function, kind, index);
            let pairs = block.slice::<[U64<O>; 2]>(length.into())?;
            entries.extend(pairs.iter().map(|[value, count]| ValueEntry {
                site,
                value: value.get(),
                count: count.get(),
            }));
        }
    }
    if !block.is_empty() {
        return Err(damaged("a value block is longer than its sites"));
    }
    Ok(site_counts)
}

fn kinds(sites: SiteCounts) -> impl Iterator<Item = (ValueKind, u32)> + Clone {
    ValueKind::ALL.into_iter().zip(sites).filter(|&(_, sites)| sites != 0)
}

/// The size of the block for the first `sites` sites of each kind.
pub(super) fn size(values: &Values, sites: SiteCounts) -> usize {
    let kind_size = |(kind, sites): (ValueKind, u32)| {
        let pairs: usize = values.sites(kind, sites).map(|site| site.len().min(MAX_WRITTEN)).sum();
        8 + (sites as usize).next_multiple_of(8) + 16 * pairs
    };
    8 + kinds(sites).map(kind_size).sum::<usize>()
}

/// Writes the [`size`] bytes of a block through `put`.
pub(super) fn write(values: &Values, sites: SiteCounts, mut put: impl FnMut(&[u8])) {
    let two = |low: u32, high: u32| (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
    put(&two(size(values, sites) as u32, kinds(sites).count() as u32));
    let mut ranked = Vec::new();
    for (kind, sites) in kinds(sites) {
        put(&two(kind as u32, sites));
        values.sites(kind, sites).for_each(|site| put(&[site.len().min(MAX_WRITTEN) as u8]));
        put(&[0; 8][..sites.wrapping_neg() as usize % 8]);
        for site in values.sites(kind, sites).filter(|site| !site.is_empty()) {
            for entry in values::rank(site, &mut ranked) {
                put(&entry.value.to_le_bytes());
                put(&entry.count.to_le_bytes());
            }
        }
    }
}
