//! A top-level function as a record of the store. It never leaves the process, so the layout may change at any time.
//!
//! ```text
//! header   48 bytes   the key, the totals, and how many there are of the following
//! frames   12 each    name, line offset and discriminator, big-endian, so that their bytes sort as contexts do
//! slots    12 each    one for each entry: its role, extent and position in 32 bits, its name, and its count
//! wide     16 each    the position and the count of each entry that does not fit in its slot
//! ```
//!
//! Slots of one size are packed and unpacked without a branch, and can be given other names in place.

use zerocopy::byteorder::big_endian;
use zerocopy::byteorder::native_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::profile::store::{CELLS, Loaded, Packer};
use crate::sample::entry::{BodyEntry, FunctionBody, Position};
use crate::sample::flat::FlatEntry;
use crate::sample::names::NameId;
use crate::sample::node::{CallContext, ContextFrame, ContextKey, FunctionTotals, TopFunction};

/// From the bottom of a slot's first word come the discriminator, the line offset, the extent, the role and a mark.
const POSITION_BITS: u32 = 10;
const EXTENT_BITS: u32 = 8;
const EXTENT_SHIFT: u32 = 2 * POSITION_BITS;
const ROLE_SHIFT: u32 = EXTENT_SHIFT + EXTENT_BITS;
const WIDE_MARK: u32 = 1 << 31;

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct FunctionHeader {
    key: [U64; 2],
    total: U64,
    head: U64,
    frames: U32,
    slots: U32,
    wide: U32,
    /// Whether it is a record of an input that has only checksums and attributes, and so no totals.
    is_metadata: U32,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct PackedFrame {
    name: big_endian::U32,
    offset: big_endian::U32,
    discriminator: big_endian::U32,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct EntrySlot {
    fields: U32,
    name: U32,
    /// The count of the entry. A wide entry has its extent here instead.
    count: U32,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct WideFields {
    offset: U32,
    discriminator: U32,
    count: U64,
}

/// Either form of an entry. A function must be unpacked to the form that it was packed from.
pub(in crate::sample) trait PackableEntry: Copy {
    /// The entry with no length, and its extent, which is its length or its depth.
    fn to_parts(self) -> (BodyEntry, usize);

    fn of_parts(entry: BodyEntry, extent: usize) -> Self;
}

impl PackableEntry for BodyEntry {
    #[inline]
    fn to_parts(self) -> (BodyEntry, usize) {
        (self, self.length())
    }

    #[inline]
    fn of_parts(mut entry: BodyEntry, extent: usize) -> Self {
        entry.set_length(extent);
        entry
    }
}

impl PackableEntry for FlatEntry {
    #[inline]
    fn to_parts(self) -> (BodyEntry, usize) {
        (BodyEntry::with_role_number(self.role_number(), self.position(), self.name(), self.count), self.depth())
    }

    #[inline]
    fn of_parts(entry: BodyEntry, extent: usize) -> Self {
        Self::new(entry, extent)
    }
}

/// The cell in which a profile keeps the function with this key. Cells ascend with the keys.
#[inline]
pub(in crate::sample) fn cell_of(key: ContextKey) -> usize {
    cell_among(key, CELLS)
}

/// The same where there are only so many `cells`.
#[inline]
pub(in crate::sample) fn cell_among(key: ContextKey, cells: usize) -> usize {
    ((u128::from(key[0]) * cells as u128) >> 64) as usize
}

/// Packs a function of a profile for its cell.
#[inline]
pub(in crate::sample) fn pack_node(packer: &mut Packer, node: &TopFunction) {
    packer
        .pack(cell_of(node.context.key), 1, |out| pack_function(out, &node.context, Some(node.totals), &node.entries));
}

/// Appends a function, which has no `totals` if it is only metadata.
pub(in crate::sample) fn pack_function(
    out: &mut Vec<u8>,
    context: &CallContext,
    totals: Option<FunctionTotals>,
    entries: &[impl PackableEntry],
) {
    let start = out.len();
    let frames = context.callers().len() + 1;
    let slots_start = start + size_of::<FunctionHeader>() + frames * size_of::<PackedFrame>();
    out.resize(slots_start + entries.len() * size_of::<EntrySlot>(), 0);

    let frame_bytes = out[start + size_of::<FunctionHeader>()..].chunks_exact_mut(size_of::<PackedFrame>());
    for (ContextFrame { name, position }, bytes) in context.frames().zip(frame_bytes) {
        let Position { offset, discriminator } = position;
        let frame = PackedFrame { name: name.0.into(), offset: offset.into(), discriminator: discriminator.into() };
        bytes.copy_from_slice(frame.as_bytes());
    }
    let mut wide = 0;
    for (entry, bytes) in entries.iter().zip(out[slots_start..].chunks_exact_mut(size_of::<EntrySlot>())) {
        let slot = EntrySlot::new(entry.to_parts());
        wide += u32::from(slot.is_wide());
        bytes.copy_from_slice(slot.as_bytes());
    }
    if wide != 0 {
        for (entry, _) in entries.iter().map(|entry| entry.to_parts()).filter(|&parts| EntrySlot::new(parts).is_wide())
        {
            let Position { offset, discriminator } = entry.position();
            let fields =
                WideFields { offset: offset.into(), discriminator: discriminator.into(), count: entry.count.into() };
            out.extend_from_slice(fields.as_bytes());
        }
    }
    let header = FunctionHeader {
        key: context.key.map(U64::new),
        total: totals.unwrap_or_default().total.into(),
        head: totals.unwrap_or_default().head.into(),
        frames: U32::new(frames as u32),
        slots: U32::new(entries.len() as u32),
        wide: wide.into(),
        is_metadata: U32::new(totals.is_none().into()),
    };
    out[start..][..size_of::<FunctionHeader>()].copy_from_slice(header.as_bytes());
}

impl EntrySlot {
    #[inline(always)]
    fn new((entry, extent): (BodyEntry, usize)) -> Self {
        let Position { offset, discriminator } = entry.position();
        let extent = extent as u32;
        let role = entry.role_number() << ROLE_SHIFT;
        let excess = (offset | discriminator) >> POSITION_BITS | extent >> EXTENT_BITS | (entry.count >> 32) as u32;
        let narrow = (role | extent << EXTENT_SHIFT | offset << POSITION_BITS | discriminator, entry.count as u32);
        let (fields, count) = if excess == 0 { narrow } else { (WIDE_MARK | role, extent) };
        Self { fields: fields.into(), name: entry.name.0.into(), count: count.into() }
    }

    #[inline(always)]
    fn is_wide(&self) -> bool {
        self.fields.get() & WIDE_MARK != 0
    }

    #[inline(always)]
    fn field(&self, shift: u32, bits: u32) -> u32 {
        self.fields.get() >> shift & ((1 << bits) - 1)
    }

    #[inline(always)]
    fn entry(&self, position: Position, count: u64) -> BodyEntry {
        BodyEntry::with_role_number(self.field(ROLE_SHIFT, 3), position, NameId(self.name.get()), count)
    }
}

/// A view of one record.
#[derive(Clone, Copy)]
pub(in crate::sample) struct PackedFunction<'a> {
    /// The whole record.
    pub bytes: &'a [u8],
    header: &'a FunctionHeader,
    frames: &'a [PackedFrame],
    slots: &'a [EntrySlot],
    wide: &'a [WideFields],
}

/// The functions of some cells, in the order in which they were put there.
#[inline]
pub(in crate::sample) fn functions_in<'a>(loaded: &Loaded<'a>) -> impl Iterator<Item = PackedFunction<'a>> {
    loaded.items(PackedFunction::split_off)
}

impl<'a> PackedFunction<'a> {
    /// Takes the first function off `rest`.
    #[inline]
    pub fn split_off(rest: &mut &'a [u8]) -> Option<Self> {
        let (header, after) = FunctionHeader::ref_from_prefix(rest).ok()?;
        let (frames, after) = <[PackedFrame]>::ref_from_prefix_with_elems(after, header.frames.get() as usize).ok()?;
        let (slots, after) = <[EntrySlot]>::ref_from_prefix_with_elems(after, header.slots.get() as usize).ok()?;
        let (wide, after) = <[WideFields]>::ref_from_prefix_with_elems(after, header.wide.get() as usize).ok()?;
        let bytes = rest.split_off(..rest.len() - after.len())?;
        Some(Self { bytes, header, frames, slots, wide })
    }

    #[inline]
    pub fn of(mut record: &'a [u8]) -> Option<Self> {
        Self::split_off(&mut record)
    }

    #[inline]
    pub fn key(self) -> ContextKey {
        self.header.key.map(U64::get)
    }

    #[inline]
    pub fn totals(self) -> FunctionTotals {
        FunctionTotals { total: self.header.total.get(), head: self.header.head.get() }
    }

    pub fn is_metadata(self) -> bool {
        self.header.is_metadata.get() != 0
    }

    /// All frames, root first.
    #[inline]
    pub fn frames(self) -> impl ExactSizeIterator<Item = ContextFrame> + use<'a> {
        unpack_frames(self.frames)
    }

    /// The frames as bytes that sort in the order of all output. [`Self::frames_of`] reads them.
    #[inline]
    pub fn frame_bytes(self) -> &'a [u8] {
        self.frames.as_bytes()
    }

    pub fn frames_of(frame_bytes: &'a [u8]) -> impl ExactSizeIterator<Item = ContextFrame> + use<'a> {
        unpack_frames(<[PackedFrame]>::ref_from_bytes(frame_bytes).unwrap_or_default())
    }

    /// The name of its last frame.
    #[inline]
    pub fn name(self) -> NameId {
        self.frames.last().map_or(NameId::NONE, |leaf| NameId(leaf.name.get()))
    }

    #[inline]
    pub fn context(self) -> CallContext {
        let (callers, leaf) = self.frames.split_at(self.frames.len() - 1);
        let leaf = unpack_frames(leaf).next().unwrap_or(ContextFrame::new(NameId::NONE, Position::default()));
        CallContext::with_key(self.key(), &Vec::from_iter(unpack_frames(callers)), leaf, |id| id)
    }

    /// The name of each entry, which for many is [`NameId::NONE`].
    #[inline]
    pub fn entry_names(self) -> impl Iterator<Item = NameId> + use<'a> {
        self.slots.iter().map(|slot| NameId(slot.name.get()))
    }

    /// Appends its entries.
    #[inline]
    pub fn unpack<E: PackableEntry>(self, out: &mut Vec<E>) {
        let start = out.len();
        out.extend(self.slots.iter().map(|slot| {
            let position = Position::new(slot.field(POSITION_BITS, POSITION_BITS), slot.field(0, POSITION_BITS));
            E::of_parts(slot.entry(position, slot.count.get().into()), slot.field(EXTENT_SHIFT, EXTENT_BITS) as usize)
        }));
        let wide_entries = out[start..].iter_mut().zip(self.slots).filter(|(_, slot)| slot.is_wide());
        for (fields, (entry, slot)) in self.wide.iter().zip(wide_entries) {
            let position = Position::new(fields.offset.get(), fields.discriminator.get());
            *entry = E::of_parts(slot.entry(position, fields.count.get()), slot.count.get() as usize);
        }
    }

    pub fn to_node(self) -> TopFunction {
        let mut entries = Vec::new();
        self.unpack(&mut entries);
        TopFunction { context: self.context(), totals: self.totals(), entries }
    }

    /// Appends a copy in which each name has the id that `new_id` gives. It must leave [`NameId::NONE`] as it is.
    #[inline]
    pub fn push_relabeled(self, out: &mut Vec<u8>, new_id: impl Fn(NameId) -> NameId) {
        let start = out.len() + size_of::<FunctionHeader>();
        out.extend_from_slice(self.bytes);
        let (frames, rest) = out[start..].split_at_mut(size_of_val(self.frames));
        for frame in <[PackedFrame]>::mut_from_bytes(frames).unwrap_or_default() {
            frame.name.set(new_id(NameId(frame.name.get())).0);
        }
        for slot in <[EntrySlot]>::mut_from_bytes(&mut rest[..size_of_val(self.slots)]).unwrap_or_default() {
            slot.name.set(new_id(NameId(slot.name.get())).0);
        }
    }
}

#[inline]
fn unpack_frames(frames: &[PackedFrame]) -> impl ExactSizeIterator<Item = ContextFrame> {
    frames.iter().map(|PackedFrame { name, offset, discriminator }| {
        ContextFrame::new(NameId(name.get()), Position::new(offset.get(), discriminator.get()))
    })
}

/// Unpacks one function of a profile after another, into the same buffer.
#[derive(Default)]
pub(in crate::sample) struct BodyUnpacker(Vec<BodyEntry>);

impl BodyUnpacker {
    #[inline]
    pub fn body(&mut self, function: PackedFunction<'_>) -> FunctionBody<'_> {
        self.0.clear();
        function.unpack(&mut self.0);
        FunctionBody(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::entry::EntryRole;

    #[test]
    fn entries_come_back_whether_or_not_they_fit_in_a_slot() {
        let mut entries = Vec::new();
        for number in [0, 255, 256, 1023, 1024, u32::MAX] {
            entries.push(BodyEntry::line(Position::new(number, 1), 2));
            entries.push(BodyEntry::new(EntryRole::Vtable, Position::new(1, number), NameId(number), 2));
            entries.push(BodyEntry::new(
                EntryRole::Checksum,
                Position::default(),
                NameId::NONE,
                u64::from(number) << 23,
            ));
            entries.push(BodyEntry::of_parts(
                BodyEntry::new(EntryRole::Inlinee, Position::new(1, 2), NameId(3), 4),
                number as usize,
            ));
        }
        let frame = ContextFrame::new(NameId(9), Position::new(u32::MAX, 8));
        let context = CallContext::with_key([1, 2], &[frame], frame, |id| id);
        let mut bytes = Vec::new();
        pack_function(&mut bytes, &context, Some(FunctionTotals { total: 5, head: 6 }), &entries);

        let node = PackedFunction::of(&bytes).unwrap().to_node();
        assert_eq!((node.context.key, node.totals.total, node.totals.head), ([1, 2], 5, 6));
        assert!(node.context.frames().eq([frame; 2]));
        assert_eq!(node.entries, entries);
    }
}
