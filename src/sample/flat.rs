//! Bodies as they are read and added: each entry knows its depth, where an inlinee otherwise knows its length.
//!
//! Two such bodies can be compared entry by entry, with no branch for the start or the end of an inlinee. Those
//! branches follow no pattern, so they would be mispredicted.

use super::entry::{Body, Entry, MAX_DEPTH, Position, Role};
use super::names::NameId;
use crate::codec::vector::prefetch_address;

const ROLE_BITS: u32 = 3;
/// How many entries ahead memory is asked for. The bodies of an input follow each other.
const READ_AHEAD: usize = 160;
/// Call targets that are sorted by insertion. Longer runs are left to a full sort, to keep this linear.
const INSERTION_REACH: usize = 16;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct FlatEntry {
    /// The discriminator above the name.
    low: u64,
    /// From the top: how far it is above the deepest level, its role, and its line offset.
    high: u64,
    /// For an inlinee its total, and for metadata its value.
    pub count: u64,
}

impl FlatEntry {
    /// `depth` is 0 for a function's own entries, and at most [`MAX_DEPTH`].
    #[inline]
    pub fn new(entry: Entry, depth: usize) -> Self {
        let position = entry.position();
        let rank = ((MAX_DEPTH - depth) as u64) << ROLE_BITS | u64::from(entry.role_number());
        let low = u64::from(position.discriminator) << 32 | u64::from(entry.name.0);
        Self { low, high: rank << 32 | u64::from(position.offset), count: entry.count }
    }

    /// Within a level this is the order of [`Entry::key`], and what is deeper comes first. So in a walk through two
    /// bodies, the one that is still inside an inlinee has the smaller key.
    #[inline]
    pub fn key(&self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    /// How many levels it is above the deepest.
    #[inline]
    fn height(&self) -> usize {
        (self.high >> (32 + ROLE_BITS)) as usize
    }

    #[inline]
    fn role_number(&self) -> u32 {
        (self.high >> 32) as u32 % (1 << ROLE_BITS)
    }

    #[inline]
    pub fn is(&self, role: Role) -> bool {
        self.role_number() == role as u32
    }

    #[inline]
    pub fn is_metadata(&self) -> bool {
        self.role_number() <= Role::Attributes as u32
    }

    #[inline]
    pub fn name(&self) -> NameId {
        NameId(self.low as u32)
    }

    /// Metadata of the same function or inlinee as this entry.
    pub fn sibling(&self, role: Role, value: u64) -> Self {
        Self::new(Entry::new(role, Position::default(), NameId::NONE, value), MAX_DEPTH - self.height())
    }
}

/// The checksum of the body that starts `entries`. After an inlinee without a body, no checksum can follow.
#[inline]
pub(super) fn checksum(entries: &[FlatEntry]) -> u64 {
    entries.first().filter(|entry| entry.is(Role::Checksum)).map_or(0, |entry| entry.count)
}

/// The first entry with its body.
#[inline]
pub(super) fn first_with_body(entries: &[FlatEntry]) -> &[FlatEntry] {
    &entries[..1 + entries[1..].iter().take_while(|entry| entry.height() < entries[0].height()).count()]
}

/// Appends `body` in this form.
pub(super) fn flatten(body: Body<'_>, out: &mut Vec<FlatEntry>) {
    let mut ends = Vec::new();
    for (at, entry) in body.0.iter().enumerate() {
        while ends.pop_if(|end: &mut usize| *end <= at).is_some() {}
        out.push(FlatEntry::new(*entry, ends.len()));
        ends.extend((entry.length() != 0).then_some(at + 1 + entry.length()));
    }
}

/// The same body with the length of each inlinee.
pub(super) fn nest(body: &[FlatEntry]) -> Vec<Entry> {
    let entry = |flat: &FlatEntry| {
        let position = Position::new(flat.high as u32, (flat.low >> 32) as u32);
        Entry::with_role_number(flat.role_number(), position, flat.name(), flat.count)
    };
    let mut entries: Vec<_> = body.iter().map(entry).collect();
    // From the back, the body of an entry is the entry after it if that is deeper, and those that follow on its level.
    let mut level_ends = vec![body.len(); 2 + body.iter().map(|flat| MAX_DEPTH - flat.height()).max().unwrap_or(0)];
    let mut next_depth = 0;
    for (at, (entry, flat)) in entries.iter_mut().zip(body).enumerate().rev() {
        let depth = MAX_DEPTH - flat.height();
        entry.set_length(std::hint::select_unpredictable(next_depth > depth, level_ends[depth + 1], at + 1) - at - 1);
        if depth > next_depth {
            level_ends[next_depth + 1..=depth].fill(at + 1);
        }
        next_depth = depth;
    }
    entries
}

/// Whether a body is ready to be added.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tidiness {
    Tidy,
    /// Some level is out of order, or has two entries with one key.
    Untidy,
}

/// Gives bodies other name ids in place, and sorts the call targets of each line by them.
pub(super) struct Relabeler<'a> {
    /// For the index of each old id, the new one. `NameId::NONE` stays what it is.
    ids: &'a [NameId],
    /// For each depth, the largest key of the level that is open there.
    largest: Vec<u128>,
}

impl<'a> Relabeler<'a> {
    pub fn new(ids: &'a [NameId]) -> Self {
        Self { ids, largest: Vec::new() }
    }

    pub fn relabel(&mut self, body: &mut [FlatEntry]) -> Tidiness {
        // In a loop of their own the look-ups overlap, as no branch waits for them.
        let mut least_height = MAX_DEPTH;
        for entry in &mut *body {
            entry.low = entry.low >> 32 << 32 | u64::from(self.ids[entry.name().index()].0);
            least_height = least_height.min(entry.height());
        }
        self.largest.resize(self.largest.len().max(MAX_DEPTH - least_height + 2), 0);
        let largest = &mut self.largest[..];
        let mut tidiness = Tidiness::Tidy;
        largest[0] = 0;
        for at in 0..body.len() {
            prefetch_address(body.as_ptr().wrapping_add(at + READ_AHEAD).addr());
            let key = body[at].key();
            let depth = MAX_DEPTH - body[at].height();
            if key > largest[depth] {
                largest[depth] = key;
            } else if !insert_target(&mut body[..=at]) {
                tidiness = Tidiness::Untidy;
            }
            largest[depth + 1] = 0;
        }
        tidiness
    }
}

/// If the last entry is a call target, moves it up among those of its line. Returns whether that put it in order.
#[inline]
fn insert_target(entries: &mut [FlatEntry]) -> bool {
    let mut at = entries.len() - 1;
    let target = entries[at];
    if !target.is(Role::Line) || target.name() == NameId::NONE {
        return false;
    }
    // The line itself has no name, so the walk ends there at the latest.
    let limit = at.saturating_sub(INSERTION_REACH);
    while at > limit && entries[at - 1].name() > target.name() {
        entries[at] = entries[at - 1];
        at -= 1;
    }
    entries[at] = target;
    at > 0 && entries[at - 1].name() < target.name()
}
