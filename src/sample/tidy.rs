//! Putting the entries of a body in order, and adding up those with the same key.
//!
//! Entries with one key are taken for parts of one profile, as LLVM's readers take them: all counts are kept, and
//! later metadata replaces earlier.

use super::entry::{BodyEntry, EntryRole, FunctionBody, MAX_DEPTH};
use super::flat::{self, FlatEntry};
use super::names::NameId;
use super::node::FunctionTotals;
use super::overflow::OverflowFlag;
use crate::codec::vector::prefetch_address;

/// Memory is prefetched this many entries ahead. The bodies of an input follow each other.
const READ_AHEAD: usize = 160;
/// A call target moves at most this far by insertion. Longer runs get a full sort, since insertion would take quadratic
/// time.
const INSERTION_REACH: usize = 16;

/// An entry and, for an inlinee, its body.
type LevelEntry<'a> = (&'a BodyEntry, FunctionBody<'a>);

#[derive(Default)]
pub(super) struct Tidier {
    pub overflow: OverflowFlag,
    /// Whether it has made one inlinee of several.
    pub has_joined_inlinees: bool,
    /// Whether it has added up counts that had different checksums.
    pub has_mixed_checksums: bool,
    /// For each depth, the largest key of the level that is open there.
    largest_keys: Vec<u128>,
}

impl Tidier {
    /// Tidies a body in place, and returns its new length. It is quick if only call targets are out of order.
    #[inline]
    pub fn tidy_flat(&mut self, body: &mut [FlatEntry]) -> usize {
        if self.sort_targets(body) {
            return body.len();
        }
        let mut tidied = Vec::new();
        flat::flatten(FunctionBody(&self.tidy(&flat::nest(body))), &mut tidied);
        body[..tidied.len()].copy_from_slice(&tidied);
        tidied.len()
    }

    /// Sorts the call targets of each line, and returns whether the body is tidy then.
    fn sort_targets(&mut self, body: &mut [FlatEntry]) -> bool {
        self.largest_keys.resize(self.largest_keys.len().max(body.len().min(MAX_DEPTH) + 2), 0);
        let largest = &mut self.largest_keys[..];
        let mut is_tidy = true;
        largest[0] = 0;
        for at in 0..body.len() {
            prefetch_address(body.as_ptr().wrapping_add(at + READ_AHEAD).addr());
            let key = body[at].key();
            let depth = body[at].depth();
            if key > largest[depth] {
                largest[depth] = key;
            } else if !insert_target(&mut body[..=at]) {
                is_tidy = false;
            }
            largest[depth + 1] = 0;
        }
        is_tidy
    }

    /// A tidy copy of a body whose levels may all be untidy.
    pub fn tidy(&mut self, body: &[BodyEntry]) -> Vec<BodyEntry> {
        let mut tidied = Vec::with_capacity(body.len());
        self.append_tidied(&mut tidied, FunctionBody(body));
        tidied
    }

    fn append_tidied(&mut self, out: &mut Vec<BodyEntry>, body: FunctionBody<'_>) {
        let start = out.len();
        for (entry, inner) in body {
            let at = out.len();
            out.push(*entry);
            if inner.size() != 0 {
                self.append_tidied(out, inner);
                let length = out.len() - at - 1;
                out[at].set_length(length);
            }
        }
        self.tidy_level(out, start);
    }

    /// Tidies the level `entries[start..]`, whose inlinees are tidy.
    #[inline]
    pub fn tidy_level(&mut self, entries: &mut Vec<BodyEntry>, start: usize) {
        if !FunctionBody(&entries[start..]).map(|(entry, _)| entry.key()).is_sorted_by(|a, b| a < b) {
            let untidy = entries.split_off(start);
            self.append_sorted(entries, FunctionBody(&untidy).collect());
        }
    }

    /// Appends the sum of any number of tidy bodies, and returns the sum of their totals.
    pub fn combine<'a>(
        &mut self,
        out: &mut Vec<BodyEntry>,
        parts: impl Iterator<Item = (FunctionTotals, FunctionBody<'a>)>,
    ) -> FunctionTotals {
        let mut sum = FunctionTotals::default();
        let mut children = Vec::new();
        for (totals, body) in parts {
            self.overflow.add_totals(&mut sum, totals);
            children.extend(body);
        }
        self.append_sorted(out, children);
        sum
    }

    /// Sorts and adds up one level, and appends it. This recurses, so it keeps little on the stack, even in a debug
    /// build.
    fn append_sorted(&mut self, out: &mut Vec<BodyEntry>, mut children: Vec<LevelEntry<'_>>) {
        children.sort_by_key(|(entry, _)| entry.key());
        for same in children.chunk_by(|(a, _), (b, _)| a.key() == b.key()) {
            let at = out.len();
            if let Some(inner) = self.append_sum(out, same) {
                self.append_sorted(out, inner);
                let length = out.len() - at - 1;
                out[at].set_length(length);
            }
        }
    }

    /// Appends one entry for children with the same key. For several inlinees, it returns what their body is made of.
    fn append_sum<'a>(&mut self, out: &mut Vec<BodyEntry>, same: &[LevelEntry<'a>]) -> Option<Vec<LevelEntry<'a>>> {
        let (&(last, body), earlier) = same.split_last()?;
        let at = out.len();
        out.push(*last);
        if earlier.is_empty() {
            out.extend_from_slice(body.0);
        } else if last.is(EntryRole::Checksum) {
            self.has_mixed_checksums |= earlier.iter().any(|(entry, _)| entry.count != last.count);
        } else if !last.is_metadata() {
            earlier.iter().for_each(|(entry, _)| self.overflow.add(&mut out[at].count, entry.count));
            if last.is(EntryRole::Inlinee) {
                self.has_joined_inlinees = true;
                return Some(same.iter().flat_map(|&(_, body)| body).collect());
            }
        }
        None
    }
}

/// If the last entry is a call target, moves it up among those of its line. Returns whether that put it in order.
#[inline]
fn insert_target(entries: &mut [FlatEntry]) -> bool {
    let mut at = entries.len() - 1;
    let target = entries[at];
    if !target.is(EntryRole::Line) || target.name() == NameId::NONE {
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
