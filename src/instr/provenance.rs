//! Telling from a merged profile which releases of LLVM could have made its inputs.

use super::kind::Kind;
use super::profile::Profile;
use super::record::{PSEUDO_WARM, RecordRef};
use super::target::{self, first_release, since};
use super::values::ValueKind;
use crate::profile::Release;

/// One in 16 of the digests of an older Clang is short by chance, so this many rule it out.
const CONVINCING_SHORT_DIGESTS: usize = 8;

impl Profile {
    /// The oldest LLVM release that could have made every input and can hold all of the result.
    ///
    /// Later releases read its output too, so it suits [`WriteOptions::release`](super::WriteOptions::release)
    /// when the compiler is not known.
    pub fn oldest_release(&self) -> Release {
        let kind = self.kind();
        let mut for_records = None;
        let mut digests = Digests::default();
        let surveyed = self.for_each_record(|record| {
            for_records = for_records.max(Some(first_release_for(record, kind)));
            digests.note(record.hash);
        });
        if surveyed.is_err() {
            // Writing the profile reads the same temporary file, and reports the failure.
            return Release::DEFAULT;
        }
        let for_hashes = (!kind.contains(Kind::IR) && digests.are_short()).then_some(first_release::SHORT_HASHES);
        let for_contents =
            [for_records, for_hashes].into_iter().flatten().fold(target::first_release_with(kind), u32::max);
        self.oldest_input
            .into_iter()
            .chain(self.sections.memprof.oldest_release())
            .fold(Release::at_least(for_contents), Release::max)
    }
}

/// Text has no version, so only what its records hold tells its age.
fn first_release_for(record: &RecordRef<'_>, kind: Kind) -> u32 {
    let for_version = |version| target::first_release_for_indexed(version).major();
    match record.extras {
        Some(extras) if !extras.uniformity.is_empty() => for_version(since::UNIFORMITY),
        Some(extras) if extras.sites[ValueKind::Vtable as usize] != 0 => first_release::VTABLE_SITES,
        Some(extras) if !extras.bitmap.is_empty() => for_version(since::BITMAPS),
        _ if kind.contains(Kind::IR) && record.name.contains(&b';') => first_release::SEMICOLON_NAMES,
        _ if record.counts().next() == Some(PSEUDO_WARM) => first_release::MARKERS,
        _ => 0,
    }
}

/// What the structural hashes so far say of the Clang that made them.
#[derive(Default)]
struct Digests {
    has_long: bool,
    short: hashbrown::HashSet<u64>,
}

impl Digests {
    fn note(&mut self, hash: u64) {
        self.has_long |= hash >> 60 != 0;
        if self.short.len() < CONVINCING_SHORT_DIGESTS && is_digest(hash) {
            self.short.insert(hash);
        }
    }

    /// Whether the hashes are those of Clang 22 or later, which writes the same raw version as 19.
    ///
    /// Given an older indexed version, that Clang would compute 64-bit digests and find these functions out of date.
    fn are_short(&self) -> bool {
        !self.has_long && self.short.len() == CONVINCING_SHORT_DIGESTS
    }
}

/// The hash of a small function is no digest, but up to ten 6-bit codes for its statements, each below 32.
pub(crate) fn is_digest(hash: u64) -> bool {
    hash >> 48 != 0 && (0..10).any(|code| hash >> (6 * code) & 32 != 0)
}
