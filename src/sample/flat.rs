//! The form of a body while it is read and added. Each entry stores its depth, whereas in a finished body each inlinee
//! stores its length.
//!
//! Two such bodies can be compared entry by entry, with no branch for the start or the end of an inlinee. Those
//! branches follow no pattern, so they would be mispredicted.

use super::entry::{BodyEntry, EntryRole, FunctionBody, MAX_DEPTH, Position};
use super::names::NameId;

const ROLE_BITS: u32 = 3;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct FlatEntry {
    /// The low half of the sort key: the discriminator, and below it the name.
    low: u64,
    /// The high half of the sort key. From its top bits down: the height above the deepest level, the role, and the
    /// line offset.
    high: u64,
    /// For an inlinee its total, and for metadata its value.
    pub count: u64,
}

impl FlatEntry {
    /// `depth` is 0 for a function's own entries, and at most [`MAX_DEPTH`].
    #[inline]
    pub fn new(entry: BodyEntry, depth: usize) -> Self {
        let position = entry.position();
        let rank = ((MAX_DEPTH - depth) as u64) << ROLE_BITS | u64::from(entry.role_number());
        let low = u64::from(position.discriminator) << 32 | u64::from(entry.name.0);
        Self { low, high: rank << 32 | u64::from(position.offset), count: entry.count }
    }

    /// Within a level this is the order of [`BodyEntry::key`], and what is deeper comes first. So in a walk through two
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
    pub fn depth(&self) -> usize {
        MAX_DEPTH - self.height()
    }

    #[inline]
    pub fn position(&self) -> Position {
        Position::new(self.high as u32, (self.low >> 32) as u32)
    }

    #[inline]
    pub fn role_number(&self) -> u32 {
        (self.high >> 32) as u32 % (1 << ROLE_BITS)
    }

    #[inline]
    pub fn is(&self, role: EntryRole) -> bool {
        self.role_number() == role as u32
    }

    #[inline]
    pub fn is_metadata(&self) -> bool {
        self.role_number() <= EntryRole::Attributes as u32
    }

    #[inline]
    pub fn name(&self) -> NameId {
        NameId(self.low as u32)
    }

    /// Metadata of the same function or inlinee as this entry.
    pub fn sibling(&self, role: EntryRole, value: u64) -> Self {
        Self::new(BodyEntry::new(role, Position::default(), NameId::NONE, value), self.depth())
    }
}

/// The checksum of the body that starts `entries`. After an inlinee without a body, no checksum can follow.
#[inline]
pub(super) fn checksum(entries: &[FlatEntry]) -> u64 {
    entries.first().filter(|entry| entry.is(EntryRole::Checksum)).map_or(0, |entry| entry.count)
}

/// The first entry with its body.
#[inline]
pub(super) fn first_with_body(entries: &[FlatEntry]) -> &[FlatEntry] {
    &entries[..1 + entries[1..].iter().take_while(|entry| entry.height() < entries[0].height()).count()]
}

/// Appends `body` in this form.
pub(super) fn flatten(body: FunctionBody<'_>, out: &mut Vec<FlatEntry>) {
    out.reserve(body.size());
    // Where the bodies of the open inlinees end.
    let mut ends = Vec::new();
    for (at, entry) in body.0.iter().enumerate() {
        while ends.last().is_some_and(|&end| end <= at) {
            ends.pop();
        }
        out.push(FlatEntry::new(*entry, ends.len()));
        if entry.length() != 0 {
            ends.push(at + 1 + entry.length());
        }
    }
}

/// The same body with the length of each inlinee.
pub(super) fn nest(body: &[FlatEntry]) -> Vec<BodyEntry> {
    let entry =
        |flat: &FlatEntry| BodyEntry::with_role_number(flat.role_number(), flat.position(), flat.name(), flat.count);
    let mut entries: Vec<_> = body.iter().map(entry).collect();
    // From the back, the body of an entry is the entry after it if that is deeper, and those that follow on its level.
    let mut level_ends = vec![body.len(); 2 + body.iter().map(FlatEntry::depth).max().unwrap_or(0)];
    let mut next_depth = 0;
    for (at, (entry, flat)) in entries.iter_mut().zip(body).enumerate().rev() {
        let depth = flat.depth();
        entry.set_length(std::hint::select_unpredictable(next_depth > depth, level_ends[depth + 1], at + 1) - at - 1);
        if depth > next_depth {
            level_ends[next_depth + 1..=depth].fill(at + 1);
        }
        next_depth = depth;
    }
    entries
}

/// The counts of a function with the checksums and attributes of its metadata record among them. Both must be tidy.
///
/// It gives up unless that record has only inlinees that the counts have too, which is how LLVM writes every file.
pub(super) fn with_metadata(counts: &[FlatEntry], mut metadata: &[FlatEntry]) -> Option<Vec<FlatEntry>> {
    let mut body = Vec::with_capacity(counts.len() + metadata.len());
    for entry in counts {
        while let Some((next, rest)) = metadata.split_first()
            && next.key() <= entry.key()
        {
            metadata = rest;
            if next.key() == entry.key() {
                break;
            }
            if !next.is_metadata() {
                return None;
            }
            body.push(*next);
        }
        body.push(*entry);
    }
    body.extend_from_slice(metadata);
    metadata.iter().all(FlatEntry::is_metadata).then_some(body)
}

/// Gives a body other name ids. For the index of each old id, `ids` has the new one.
#[inline]
pub(super) fn relabel(body: &mut [FlatEntry], ids: &[NameId]) {
    // The lookups have a loop of their own, where no branch waits for them and so their cache misses overlap.
    for entry in body {
        entry.low = entry.low >> 32 << 32 | u64::from(ids[entry.name().index()].0);
    }
}
