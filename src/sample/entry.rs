//! The body of a function as one sorted array, with each inlinee followed by its own body.

use super::names::NameId;
use crate::diagnostic::{Error, Result};

/// Deepest nesting of inlinees. Bodies are walked by recursion, so this also bounds the stack.
pub(super) const MAX_DEPTH: usize = 1000;
/// Largest line offset that LLVM reads from a binary file.
pub(super) const MAX_LINE_OFFSET: u32 = 0xffff;

/// The attribute that makes a profile pre-inlined.
pub(super) const SHOULD_BE_INLINED: u64 = 2;
/// The attribute of an inlinee whose counts also stand in a top-level function.
pub(super) const DUPLICATED_INTO_BASE: u64 = 4;

const LENGTH_BITS: u32 = 29;
const MAX_LENGTH: usize = (1 << LENGTH_BITS) - 1;

#[inline]
pub(crate) fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::limit(format_args!("inlining is past the limit of {MAX_DEPTH} levels")));
    }
    Ok(())
}

#[inline]
pub(super) fn check_length(entries: usize) -> Result<()> {
    if entries > MAX_LENGTH {
        return Err(Error::limit("a function is past the limit of 2^29 lines, targets and inlinees"));
    }
    Ok(())
}

/// A place in a function. It prints as `offset` or `offset.discriminator`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// Lines from the start of the function; in a probe-based profile, the probe's id.
    pub offset: u32,
    /// Tells apart the blocks of one line.
    pub discriminator: u32,
}

impl Position {
    /// The position with this offset and discriminator.
    #[inline]
    pub fn new(offset: u32, discriminator: u32) -> Self {
        Self { offset, discriminator }
    }

    /// The position with only these bits of its discriminator.
    #[inline]
    pub(super) fn masked(self, mask: u32) -> Self {
        Self::new(self.offset, self.discriminator & mask)
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.discriminator {
            0 => write!(f, "{}", self.offset),
            discriminator => write!(f, "{}.{discriminator}", self.offset),
        }
    }
}

/// What an entry stands for, in the order that a body keeps them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EntryRole {
    /// The probe checksum. A body whose checksum is 0 has no such entry.
    Checksum,
    /// The order of the first input that had the checksum before it. Only a running sum has these.
    FirstInput,
    Attributes,
    /// Without a name, the samples of a line; with one, a call target of the line before it.
    Line,
    Inlinee,
    Vtable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BodyEntry {
    position: u64,
    /// For an inlinee its total, and for metadata its value.
    pub count: u64,
    pub name: NameId,
    /// The role in the top bits, and below it the number of following entries that belong to this one.
    role_and_length: u32,
}

impl BodyEntry {
    #[inline]
    pub(super) fn new(role: EntryRole, position: Position, name: NameId, count: u64) -> Self {
        Self::with_role_number(role as u32, position, name, count)
    }

    #[inline]
    pub(super) fn with_role_number(role: u32, position: Position, name: NameId, count: u64) -> Self {
        let position = u64::from(position.offset) << 32 | u64::from(position.discriminator);
        Self { position, count, name, role_and_length: role << LENGTH_BITS }
    }

    #[inline]
    pub(super) fn line(position: Position, count: u64) -> Self {
        Self::new(EntryRole::Line, position, NameId::NONE, count)
    }

    /// The entries for a checksum and attributes.
    pub(super) fn metadata(checksum: u64, attributes: u64) -> impl Iterator<Item = Self> {
        let present =
            [(EntryRole::Checksum, checksum), (EntryRole::Attributes, attributes)].into_iter().filter(|(_, v)| *v != 0);
        present.map(|(role, value)| Self::new(role, Position::default(), NameId::NONE, value))
    }

    #[inline]
    pub fn position(&self) -> Position {
        Position::new((self.position >> 32) as u32, self.position as u32)
    }

    /// Its role, as the number that roles are sorted by.
    #[inline]
    pub(super) fn role_number(&self) -> u32 {
        self.role_and_length >> LENGTH_BITS
    }

    #[inline]
    pub(super) fn is(&self, role: EntryRole) -> bool {
        self.role_number() == role as u32
    }

    #[inline]
    pub(super) fn is_metadata(&self) -> bool {
        self.role_number() <= EntryRole::Attributes as u32
    }

    /// Whether it holds the samples of a line, not those of a target.
    #[inline]
    pub(super) fn is_line(&self) -> bool {
        self.is(EntryRole::Line) && self.name == NameId::NONE
    }

    /// The key by which the entries of one level are sorted. No two of them have the same key.
    #[inline]
    pub(super) fn key(&self) -> u128 {
        u128::from(self.role_number()) << 96 | u128::from(self.position) << 32 | self.name.index() as u128
    }

    /// The length of an inlinee's body; 0 for other entries.
    #[inline]
    pub(super) fn length(&self) -> usize {
        self.role_and_length as usize & MAX_LENGTH
    }

    /// A length that does not fit is caught by [`check_length`] on the whole function.
    #[inline]
    pub(super) fn set_length(&mut self, length: usize) {
        self.role_and_length = self.role_and_length & !(MAX_LENGTH as u32) | (length & MAX_LENGTH) as u32;
    }
}

/// What a function holds, or an inlinee. It iterates over its own level.
#[derive(Clone, Copy)]
pub(crate) struct FunctionBody<'a>(pub(super) &'a [BodyEntry]);

impl<'a> Iterator for FunctionBody<'a> {
    /// An entry and, for an inlinee, its body.
    type Item = (&'a BodyEntry, FunctionBody<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (entry, rest) = self.0.split_first()?;
        let (inner, rest) = rest.split_at_checked(entry.length())?;
        self.0 = rest;
        Some((entry, FunctionBody(inner)))
    }
}

impl<'a> FunctionBody<'a> {
    /// The number of its entries, with those of inlinees.
    pub fn size(self) -> usize {
        self.0.len()
    }

    /// The counts of its lines and of those of all its inlinees.
    #[inline]
    pub fn all_line_counts(self) -> impl Iterator<Item = u64> {
        self.0.iter().filter(|entry| entry.is_line()).map(|line| line.count)
    }

    #[inline]
    pub fn checksum(self) -> u64 {
        self.0.first().filter(|entry| entry.is(EntryRole::Checksum)).map_or(0, |entry| entry.count)
    }

    #[inline]
    pub fn attributes(self) -> u64 {
        self.metadata(EntryRole::Attributes).unwrap_or(0)
    }

    #[inline]
    pub(super) fn metadata(self, role: EntryRole) -> Option<u64> {
        let mut metadata = self.0.iter().take_while(|entry| entry.is_metadata());
        metadata.find(|entry| entry.is(role)).map(|entry| entry.count)
    }

    /// The lines with their targets, and what comes after them.
    #[inline]
    pub(super) fn split_lines(self) -> (&'a [BodyEntry], Self) {
        let rest = &self.0[self.0.iter().take_while(|entry| entry.is_metadata()).count()..];
        let (lines, rest) = rest.split_at(rest.iter().take_while(|entry| entry.is(EntryRole::Line)).count());
        (lines, Self(rest))
    }

    /// Each line and its call targets, which are in the order of their names.
    #[inline]
    pub fn lines(self) -> impl Iterator<Item = (&'a BodyEntry, &'a [BodyEntry])> + Clone {
        self.split_lines().0.chunk_by(|_, next| next.name != NameId::NONE).filter_map(<[BodyEntry]>::split_first)
    }

    /// The inlinees, by position and name.
    #[inline]
    pub fn inlinees(self) -> impl Iterator<Item = (&'a BodyEntry, Self)> + Clone {
        self.split_lines().1.take_while(|(entry, _)| entry.is(EntryRole::Inlinee))
    }

    /// The vtable counts of each position that has any.
    pub fn vtables(self) -> impl Iterator<Item = &'a [BodyEntry]> + Clone {
        let mut rest = self;
        while rest.0.first().is_some_and(|entry| !entry.is(EntryRole::Vtable)) {
            rest.next();
        }
        rest.0.chunk_by(|a, b| a.position == b.position)
    }

    /// How often a function with this body and `total` was entered, judged by its first position.
    pub fn entry_estimate(self, total: u64) -> u64 {
        let call_site = self.inlinees().next().map(|(inlinee, _)| inlinee.position);
        let mut estimate = 0u64;
        match self.lines().next() {
            Some((line, _)) if call_site.is_none_or(|call_site| line.position < call_site) => estimate = line.count,
            _ => {
                for (inlinee, body) in self.inlinees().take_while(|(inlinee, _)| Some(inlinee.position) == call_site) {
                    estimate = estimate.saturating_add(body.entry_estimate(inlinee.count));
                }
            }
        }
        estimate.max(u64::from(total != 0))
    }
}

/// Removes the entries at whose index `keep` is false, each with its body, about which `keep` is not asked.
pub(super) fn retain(entries: &mut Vec<BodyEntry>, mut keep: impl FnMut(usize, &BodyEntry) -> bool) {
    /// An inlinee whose body is being copied.
    struct OpenInlinee {
        new_place: usize,
        old_end: usize,
    }
    let mut open = Vec::new();
    let mut at = 0;
    let mut kept = 0;
    while let Some(&entry) = entries.get(at) {
        let old_end = at + 1 + entry.length();
        if keep(at, &entry) {
            open.extend((entry.length() != 0).then_some(OpenInlinee { new_place: kept, old_end }));
            entries[kept] = entry;
            at += 1;
            kept += 1;
        } else {
            at = old_end;
        }
        while let Some(OpenInlinee { new_place, .. }) = open.pop_if(|inlinee: &mut OpenInlinee| inlinee.old_end <= at) {
            entries[new_place].set_length(kept - new_place - 1);
        }
    }
    entries.truncate(kept);
}

/// Copies `targets` to `sorted` in the order of all output: largest count first, then by name.
#[inline]
pub(crate) fn by_count<'a>(targets: &'a [BodyEntry], sorted: &'a mut Vec<BodyEntry>) -> &'a [BodyEntry] {
    if targets.len() < 2 {
        return targets;
    }
    targets.clone_into(sorted);
    sorted.sort_unstable_by_key(|target| (std::cmp::Reverse(target.count), target.name));
    sorted
}
