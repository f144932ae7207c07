//! A top-level function: its calling context, its totals and its body.

use std::cmp::Ordering;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::entry::{BodyEntry, FunctionBody, Position};
use super::names::{NameId, NameLookup};
use crate::text::push_decimal;

/// A function and the place in it that calls the next frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ContextFrame {
    pub name: NameId,
    pub position: Position,
}

impl ContextFrame {
    pub fn new(name: NameId, position: Position) -> Self {
        Self { name, position }
    }
}

/// A hash that identifies a context in any profile. It is made from MD5s alone, so a name and its MD5 give the same
/// key.
pub(crate) type ContextKey = [u64; 2];

/// What a top-level function is known by. Without callers, that is just its name.
#[derive(Clone, Debug)]
pub(crate) struct CallContext {
    pub key: ContextKey,
    callers: Option<Arc<[ContextFrame]>>,
    leaf: ContextFrame,
}

impl CallContext {
    pub(super) fn new(callers: &[ContextFrame], leaf: ContextFrame, names: &impl NameLookup) -> Self {
        Self::translated(callers, leaf, |id| id, |id| names.md5(id))
    }

    /// The context of frames whose names are ids of another list. Both functions take those ids.
    pub(super) fn translated(
        callers: &[ContextFrame],
        leaf: ContextFrame,
        new_id: impl Fn(NameId) -> NameId,
        md5: impl Fn(NameId) -> u64,
    ) -> Self {
        if callers.is_empty() && leaf.position == Position::default() {
            return Self::with_md5(new_id(leaf.name), md5(leaf.name));
        }
        let words = callers.iter().chain([&leaf]).map(|&ContextFrame { name, position }| {
            [md5(name), u64::from(position.offset) << 32 | u64::from(position.discriminator)].map(u64::to_le)
        });
        let hash = xxh3_128(zerocopy::IntoBytes::as_bytes(&*words.collect::<Vec<_>>()));
        Self::with_key([hash as u64, (hash >> 64) as u64], callers, leaf, new_id)
    }

    pub(super) fn with_key(
        key: ContextKey,
        callers: &[ContextFrame],
        leaf: ContextFrame,
        new_id: impl Fn(NameId) -> NameId,
    ) -> Self {
        let translate = |frame: &ContextFrame| ContextFrame::new(new_id(frame.name), frame.position);
        Self {
            key,
            callers: (!callers.is_empty()).then(|| callers.iter().map(translate).collect()),
            leaf: translate(&leaf),
        }
    }

    /// The same context under other ids for the same names: for the index of each old id, `ids` has the new one.
    pub(super) fn relabeled(&self, ids: &[NameId]) -> Self {
        Self::with_key(self.key, self.callers(), self.leaf, |id| ids[id.index()])
    }

    pub(super) fn named(name: NameId, names: &impl NameLookup) -> Self {
        Self::with_md5(name, names.md5(name))
    }

    pub(super) fn with_md5(name: NameId, md5: u64) -> Self {
        Self { key: [md5, 0], callers: None, leaf: ContextFrame::new(name, Position::default()) }
    }

    pub fn name(&self) -> NameId {
        self.leaf.name
    }

    /// The last frame. Its position is nearly always 0.
    pub fn leaf(&self) -> ContextFrame {
        self.leaf
    }

    pub fn callers(&self) -> &[ContextFrame] {
        self.callers.as_deref().unwrap_or_default()
    }

    /// All frames, root first.
    pub fn frames(&self) -> impl Iterator<Item = ContextFrame> + Clone {
        self.callers().iter().copied().chain([self.leaf])
    }

    /// The context of the last `depth` frames, and at least of the leaf.
    pub(super) fn tail(&self, depth: usize, names: &impl NameLookup) -> Self {
        let callers = self.callers();
        Self::new(&callers[callers.len().saturating_sub(depth.saturating_sub(1))..], self.leaf, names)
    }

    /// The same frames with other names, which are ids of `names`.
    pub(super) fn renamed(&self, rename: impl Fn(NameId) -> NameId, names: &impl NameLookup) -> Self {
        Self::translated(self.callers(), self.leaf, &rename, |id| names.md5(rename(id)))
    }

    /// The context as text has it, without the brackets.
    pub fn text(&self, names: &impl NameLookup) -> Vec<u8> {
        let mut text = Vec::new();
        push_context(&mut text, self.frames(), names);
        text
    }
}

/// Appends `caller:1 @ caller:2.3 @ leaf`.
#[inline]
pub(super) fn push_context(out: &mut Vec<u8>, frames: impl Iterator<Item = ContextFrame>, names: &impl NameLookup) {
    let mut call_site = None;
    for frame in frames {
        if let Some(call_site) = call_site.replace(frame.position) {
            out.push(b':');
            push_position(out, call_site);
            out.extend_from_slice(b" @ ");
        }
        names.push_text(out, frame.name);
    }
}

/// Appends what a position prints as.
#[inline]
pub(crate) fn push_position(out: &mut Vec<u8>, position: Position) {
    push_decimal(out, position.offset.into());
    if position.discriminator != 0 {
        out.push(b'.');
        push_decimal(out, position.discriminator.into());
    }
}

/// The counts of a function beside its body.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FunctionTotals {
    pub total: u64,
    /// Samples of the branch into the function.
    pub head: u64,
}

/// A top-level function, whose entries are held by a `B`.
#[derive(Clone, Debug)]
pub(crate) struct TopFunction<B = Vec<BodyEntry>> {
    pub context: CallContext,
    pub totals: FunctionTotals,
    pub(super) entries: B,
}

impl TopFunction {
    pub fn body(&self) -> FunctionBody<'_> {
        FunctionBody(&self.entries)
    }

    pub(super) fn has_counts(&self) -> bool {
        let is_count = |entry: &BodyEntry| !entry.is_metadata() && entry.count != 0;
        self.totals.total != 0 || self.totals.head != 0 || self.entries.iter().any(is_count)
    }

    pub(super) fn set_attributes(&mut self, attributes: u64) {
        let metadata = self.entries.iter().take_while(|entry| entry.is_metadata()).count();
        let checksum = self.body().checksum();
        self.entries.splice(..metadata, BodyEntry::metadata(checksum, attributes));
    }

    /// The order of all output: largest total first, and then by frames.
    pub(super) fn output_order(&self, other: &Self) -> Ordering {
        other.totals.total.cmp(&self.totals.total).then_with(|| self.context.frames().cmp(other.context.frames()))
    }
}
