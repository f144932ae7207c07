//! Telling from the inputs of a merge which releases of LLVM could have made them.

use std::collections::BTreeSet;

use super::kind::Kind;
use super::marker::PSEUDO_WARM;
use super::origin::Role;
use super::packed::record::{PackedRecord, Unpacker};
use super::record::RecordRef;
use super::target;
use super::target::first_version;
use super::values::ValueKind;
use crate::profile::{Release, since};

/// The raw version of LLVM 19 to 22, which does not tell Clang 22 from the three before it.
const AMBIGUOUS_RAW_VERSION: u32 = 10;
/// So many distinct digests are enough to tell a mix of compilers from chance.
const SAMPLED_DIGESTS: usize = 1024;

/// From release [`since::SHORT_HASHES`] on, Clang's front end keeps only so many bits of its hashes.
pub(crate) const SHORT_HASH_BITS: u32 = 60;

/// What the format versions of the inputs tell about the release that made them.
#[derive(Clone, Copy)]
pub(super) struct InputVersions {
    /// The oldest release that writes the versions of all raw and indexed inputs, if there are any.
    pub binary: Option<Release>,
    /// Whether any records came without a version, as text or as values.
    pub has_text: bool,
    pub newest_raw: Option<u32>,
}

/// What the records tell where the versions do not.
#[derive(Default)]
pub(super) struct RecordEvidence {
    /// The first release that has every feature that the records use.
    first_release: u32,
    /// A sample of the structural hashes that are digests. Each is rotated, so that the top four bits come last and do
    /// not decide which are kept.
    digests: BTreeSet<u64>,
}

impl InputVersions {
    /// Whether the versions leave the release open, so that the records must be looked at.
    pub fn need_evidence(self, kind: Kind) -> bool {
        self.has_text || (kind.is_front_end() && self.newest_raw == Some(AMBIGUOUS_RAW_VERSION))
    }

    /// The oldest release that could have made every input and can hold all of the result.
    pub fn oldest_release(self, kind: Kind, evidence: &RecordEvidence) -> Release {
        let for_hashes = if kind.is_front_end() && evidence.may_be_short() { since::SHORT_HASHES } else { 0 };
        let for_contents = target::first_release_with(kind).max(evidence.first_release).max(for_hashes);
        Release::at_least(for_contents).max(self.binary.unwrap_or(Release::at_least(0)))
    }
}

impl RecordEvidence {
    #[inline]
    pub fn note(&mut self, record: PackedRecord<'_>, kind: Kind) {
        if kind.is_front_end() {
            self.note_hash(record.hash());
        } else if self.first_release < since::SEMICOLON_NAMES && record.name().contains(&b';') {
            self.first_release = since::SEMICOLON_NAMES;
        }
        if record.has_extras() || record.arrival().role != Role::Counts {
            self.first_release = self.first_release.max(first_release_for(&Unpacker::default().unpack(record)));
        }
    }

    pub fn combine(mut self, other: Self) -> Self {
        other.digests.into_iter().for_each(|digest| self.note_hash(digest.rotate_right(4)));
        Self { first_release: self.first_release.max(other.first_release), ..self }
    }

    #[inline]
    fn note_hash(&mut self, hash: u64) {
        let key = hash.rotate_left(4);
        let is_sampled = self.digests.len() < SAMPLED_DIGESTS || self.digests.last().is_some_and(|&last| key < last);
        if is_sampled && is_digest(hash) && self.digests.insert(key) && self.digests.len() > SAMPLED_DIGESTS {
            self.digests.pop_last();
        }
    }

    /// Whether Clang 22, which clears the top four bits of a digest, may have made some of the inputs.
    ///
    /// Given an older indexed version, that Clang computes whole digests and silently finds these functions out of date.
    /// An older Clang refuses the newer version aloud, which is the lesser harm. One in 16 of its digests is short by
    /// chance, so Clang 22 is possible if all are short, or if far more are than chance explains.
    fn may_be_short(&self) -> bool {
        const CHANCE: f64 = 1.0 / 16.0;
        let short = self.digests.iter().filter(|&key| key & 15 == 0).count();
        let by_chance = self.digests.len() as f64 * CHANCE;
        short != 0 && (short == self.digests.len() || short as f64 > by_chance + 5.0 * by_chance.sqrt() + 3.0)
    }
}

fn first_release_for(record: &RecordRef<'_>) -> u32 {
    let for_version = |version| target::first_release_for_indexed(version).major();
    match record.extras {
        Some(extras) if !extras.uniformity.is_empty() => for_version(first_version::UNIFORMITY),
        Some(extras) if extras.sites[ValueKind::Vtable as usize] != 0 => since::VTABLE_SITES,
        Some(extras) if !extras.bitmap.is_empty() => for_version(first_version::BITMAPS),
        _ if record.counts().next() == Some(PSEUDO_WARM) => since::MARKERS,
        _ => 0,
    }
}

pub(crate) fn short_hash(hash: u64) -> u64 {
    hash & ((1 << SHORT_HASH_BITS) - 1)
}

/// The hash of a small function is no digest, but up to ten 6-bit codes for its statements, as in Clang's `PGOHash`.
/// No code is 0, and none is above 32.
pub(crate) fn is_digest(hash: u64) -> bool {
    let codes = (u64::BITS - hash.leading_zeros()).div_ceil(6);
    hash >> 40 != 0 && (codes > 10 || (0..codes).any(|code| !(1..=32).contains(&(hash >> (6 * code) & 63))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_be_short(long: usize, short: usize, others: &[u64]) -> bool {
        let mut random = fastrand::Rng::with_seed(7);
        let mut evidence = RecordEvidence::default();
        (0..long).for_each(|_| evidence.note_hash(random.u64(..)));
        (0..short).for_each(|_| evidence.note_hash(random.u64(..) >> 4));
        others.iter().for_each(|&hash| evidence.note_hash(hash));
        evidence.may_be_short()
    }

    #[test]
    fn one_short_digest_leaves_clang_22_possible_and_chance_does_not() {
        let ten_if_statements = (0..10).fold(0, |hash, _| hash << 6 | 10);
        assert!(may_be_short(0, 1, &[0, 24]) && may_be_short(0, 5000, &[]));
        assert!(!may_be_short(0, 0, &[0, 24, ten_if_statements]));
        assert!([3, 40, 5000].iter().all(|&long| !may_be_short(long, 0, &[])));
        assert!(may_be_short(3000, 1000, &[]), "a fleet that has both compilers");
    }
}
