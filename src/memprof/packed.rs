//! Allocation sites as they are stored until they are written. They are the part that grows with the inputs.
//!
//! ```text
//! run    key: u64, sites: u32, bytes: u32, and then those sites, which all belong to one record
//! site   stack: u32, the four fields that compilers use: 28 bytes, size of the rest: u8, rest
//! rest   nothing if all other fields are 0; else four bits for the size of each, and then each without its high zeros
//! ```
//!
//! Most outputs have only the four fields, which are therefore stored as a file has them. A site of a raw profile
//! takes about 60 bytes in all, where its fields alone take 144 there.

use std::sync::Arc;

use super::mem_info::{FIELDS, HOTNESS_FIELDS, MemInfo, MemInfoField, for_each_field};
use super::stacks::StackIndex;
use crate::diagnostic::Result;
use crate::profile::store::{Backing, PieceList};

const RUN_HEADER_SIZE: usize = 16;
const STACK_SIZE: usize = size_of::<StackIndex>();
pub(super) const HOTNESS_SIZE: usize = 28;
/// The size of the fixed part of a site, without the fields of variable size.
const FIXED_SIZE: usize = STACK_SIZE + HOTNESS_SIZE + 1;
const SIZES_SIZE: usize = OTHER_FIELDS.len().div_ceil(2);
/// Values are moved eight bytes at a time, so a buffer has that much more than the largest rest.
const REST_BUFFER_SIZE: usize = SIZES_SIZE + MemInfo::SIZE - HOTNESS_SIZE + 8;

const OTHER_FIELDS: [MemInfoField; FIELDS.len() - HOTNESS_FIELDS.len()] = {
    let mut others = [FIELDS[0]; FIELDS.len() - HOTNESS_FIELDS.len()];
    let mut index = 0;
    let mut skipped = 0;
    while index < FIELDS.len() {
        if skipped < HOTNESS_FIELDS.len() && FIELDS[index].is(HOTNESS_FIELDS[skipped]) {
            skipped += 1;
        } else {
            others[index - skipped] = FIELDS[index];
        }
        index += 1;
    }
    others
};

#[derive(Clone, Copy)]
pub(super) struct PackedSite<'a> {
    fixed: &'a [u8; FIXED_SIZE],
    rest: &'a [u8],
}

/// Consecutive sites of one record.
#[derive(Clone, Copy)]
pub(super) struct SiteRun<'a> {
    /// In a [`SiteLog`] this is the function, and in a result it is the slot of the first site.
    pub key: u64,
    pub count: usize,
    bytes: &'a [u8],
}

/// Sites in the order in which they came, in memory while the budget lasts and then on disk.
#[derive(Clone)]
pub(super) struct SiteLog {
    pub pieces: PieceList,
    open_run: Option<OpenRun>,
    /// Each field is non-zero if it is non-zero in any site.
    pub used_fields: MemInfo,
}

/// The last run of a log, whose header has yet to be filled in.
#[derive(Clone, Copy)]
struct OpenRun {
    function: u64,
    start: usize,
    count: usize,
}

impl<'a> PackedSite<'a> {
    #[inline]
    fn split_off(bytes: &mut &'a [u8]) -> Option<Self> {
        let (fixed, after) = bytes.split_first_chunk::<FIXED_SIZE>()?;
        let (rest, after) = after.split_at_checked(fixed[FIXED_SIZE - 1].into())?;
        *bytes = after;
        Some(Self { fixed, rest })
    }

    #[inline]
    pub fn stack(self) -> StackIndex {
        let [a, b, c, d, ..] = *self.fixed;
        StackIndex::from_le_bytes([a, b, c, d])
    }

    /// The fields that compilers use, as a file with the default schema has them.
    #[inline]
    pub fn hotness_bytes(self) -> &'a [u8] {
        &self.fixed[STACK_SIZE..][..HOTNESS_SIZE]
    }

    #[inline]
    pub fn unpack(self) -> MemInfo {
        let mut info = MemInfo::default();
        let mut hotness = self.hotness_bytes();
        for_each_field!(_, field in HOTNESS_FIELDS, { info.read_field(field, &mut hotness) });
        if self.rest.is_empty() {
            return info;
        }
        let mut rest = [0; REST_BUFFER_SIZE];
        rest[..self.rest.len()].copy_from_slice(self.rest);
        let mut values = &rest[SIZES_SIZE..];
        for_each_field!(place, field in OTHER_FIELDS, {
            let size = rest[place / 2] >> (place % 2 * 4) & 0xf;
            let word = u64::from_le_bytes(*values.first_chunk().unwrap_or(&[0; 8]));
            info.set(field, word & !u64::MAX.unbounded_shl(8 * u32::from(size)));
            _ = values.split_off(..usize::from(size));
        });
        info
    }
}

#[inline]
fn pack_site(stack: StackIndex, info: &MemInfo, out: &mut Vec<u8>) {
    let mut other_bits = 0;
    for_each_field!(_, field in OTHER_FIELDS, { other_bits |= info.get(field) });
    let start = out.len();
    out.extend_from_slice(&[0; FIXED_SIZE]);
    out[start..][..STACK_SIZE].copy_from_slice(&stack.to_le_bytes());
    let mut hotness = &mut out[start + STACK_SIZE..];
    for_each_field!(_, field in HOTNESS_FIELDS, { info.write_field(field, &mut hotness) });
    if other_bits == 0 {
        return;
    }

    out.extend_from_slice(&[0; REST_BUFFER_SIZE]);
    let rest = &mut out[start + FIXED_SIZE..][..REST_BUFFER_SIZE];
    let mut sizes = 0u128;
    let mut end = SIZES_SIZE;
    for_each_field!(place, field in OTHER_FIELDS, {
        let value = info.get(field);
        let size = (u64::BITS + 7 - value.leading_zeros()) / 8;
        sizes |= u128::from(size) << (4 * place);
        rest[end..][..8].copy_from_slice(&value.to_le_bytes());
        end += size as usize;
    });
    rest[..SIZES_SIZE].copy_from_slice(&sizes.to_le_bytes()[..SIZES_SIZE]);
    out[start + FIXED_SIZE - 1] = end as u8;
    out.truncate(start + FIXED_SIZE + end);
}

fn run_header(key: u64, count: usize, bytes: usize) -> [u8; RUN_HEADER_SIZE] {
    (u128::from(key) | (count as u128) << 64 | (bytes as u128) << 96).to_le_bytes()
}

impl<'a> SiteRun<'a> {
    #[inline]
    pub fn split_off(bytes: &mut &'a [u8]) -> Option<Self> {
        let (header, after) = bytes.split_first_chunk()?;
        let header = u128::from_le_bytes(*header);
        let (sites, after) = after.split_at_checked((header >> 96) as usize)?;
        *bytes = after;
        Some(Self { key: header as u64, count: (header >> 64) as u32 as usize, bytes: sites })
    }

    #[inline]
    pub fn sites(self) -> impl Iterator<Item = PackedSite<'a>> {
        let mut bytes = self.bytes;
        std::iter::from_fn(move || PackedSite::split_off(&mut bytes))
    }

    /// Splits off its first sites, at most `count`. The key, which must be a slot, moves on with the rest.
    #[inline]
    pub fn split_front(&mut self, count: usize) -> Self {
        let count = count.min(self.count);
        let mut after = &self.bytes[self.bytes.len()..];
        if count < self.count {
            after = self.bytes;
            for _ in 0..count {
                PackedSite::split_off(&mut after);
            }
        }
        let front = Self { key: self.key, count, bytes: &self.bytes[..self.bytes.len() - after.len()] };
        *self = Self { key: self.key + count as u64, count: self.count - count, bytes: after };
        front
    }

    #[inline]
    pub fn pack(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&run_header(self.key, self.count, self.bytes.len()));
        out.extend_from_slice(self.bytes);
    }
}

impl SiteLog {
    pub fn new(backing: &Arc<Backing>) -> Self {
        Self { pieces: PieceList::new(backing), open_run: None, used_fields: MemInfo::default() }
    }

    #[inline]
    pub fn push(&mut self, function: u64, stack: StackIndex, info: &MemInfo) -> Result<()> {
        self.used_fields.include(info);
        pack_site(stack, info, self.make_room(function)?);
        Ok(())
    }

    /// Adds a site of another log under a new index of its stack. The caller must update [`Self::used_fields`].
    #[inline]
    pub fn push_packed(&mut self, function: u64, stack: StackIndex, site: PackedSite<'_>) -> Result<()> {
        let out = self.make_room(function)?;
        out.extend_from_slice(&stack.to_le_bytes());
        out.extend_from_slice(&site.fixed[STACK_SIZE..]);
        out.extend_from_slice(site.rest);
        Ok(())
    }

    /// Counts one more site of `function`, and gives the buffer to append it to.
    #[inline]
    fn make_room(&mut self, function: u64) -> Result<&mut Vec<u8>> {
        match &mut self.open_run {
            Some(run) if run.function == function && !self.pieces.is_tail_full() => run.count += 1,
            _ => {
                self.close_run();
                if self.pieces.is_tail_full() {
                    self.pieces.seal()?;
                }
                self.open_run = Some(OpenRun { function, start: self.pieces.tail.len(), count: 1 });
                self.pieces.tail.extend_from_slice(&[0; RUN_HEADER_SIZE]);
            }
        }
        Ok(&mut self.pieces.tail)
    }

    #[inline]
    fn close_run(&mut self) {
        if let Some(OpenRun { function, start, count }) = self.open_run.take() {
            let (header, sites) = self.pieces.tail[start..].split_at_mut(RUN_HEADER_SIZE);
            header.copy_from_slice(&run_header(function, count, sites.len()));
        }
    }

    /// Ends the pushing. Only then can the log be read, or appended to another.
    pub fn finish(&mut self) -> Result<()> {
        self.close_run();
        self.pieces.seal_unless_small()
    }

    pub fn append(&mut self, later: Self) -> Result<()> {
        self.used_fields.include(&later.used_fields);
        self.pieces.append(later.pieces)
    }

    /// Calls `visit` with each site and its function, in order, and frees the sites as it goes.
    pub fn drain(self, mut visit: impl FnMut(u64, PackedSite<'_>) -> Result<()>) -> Result<()> {
        self.pieces.drain(0, |loaded| {
            for run in loaded.items(SiteRun::split_off) {
                run.sites().try_for_each(|site| visit(run.key, site))?;
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_comes_back_whole_whatever_the_sizes_of_its_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..500 {
            let mut info = MemInfo::default();
            for field in FIELDS {
                let value = match round {
                    0 => u64::MAX,
                    _ if random.u32(..500) < round => 0,
                    _ => random.u64(..) >> random.u32(..64),
                };
                info.set(field, value);
            }
            let mut bytes = Vec::new();
            pack_site(round, &info, &mut bytes);
            let mut rest = &bytes[..];
            let site = PackedSite::split_off(&mut rest).unwrap();
            assert!(rest.is_empty() && site.stack() == round && site.unpack() == info, "round {round}");
        }
    }
}
