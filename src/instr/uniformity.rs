//! For GPU code: which blocks mostly ran with a full wave.
//!
//! A raw profile counts how often each block did, and an indexed one keeps only a bit for each. The counts of
//! all raw inputs are summed and then judged, and a block stays uniform only if every stored bit agrees. So,
//! unlike in LLVM, the order of the inputs does not matter.

use crate::codec::vector::Word;

/// What is known of the blocks of one function. Most functions have nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Uniformity(Option<Box<Evidence>>);

#[derive(Clone, Debug, Default)]
struct Evidence {
    /// For each block, the sums over the raw inputs. It is empty if there was none.
    tallies: Vec<UniformRuns>,
    /// The bits that are set in all the other inputs. It is empty if there was none.
    stored: Vec<u8>,
    /// The result of both: one bit for each counter, the least significant first.
    bits: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct UniformRuns {
    pub all: u64,
    pub uniform: u64,
}

impl Uniformity {
    pub const NONE: Self = Self(None);

    pub fn of_bits(bits: Vec<u8>) -> Self {
        Self::of_evidence(Vec::new(), bits)
    }

    /// The tallies and the stored bits, from which [`Self::of_evidence`] makes the same again.
    pub fn evidence(&self) -> (&[UniformRuns], &[u8]) {
        self.0.as_ref().map_or((&[], &[]), |evidence| (&evidence.tallies, &evidence.stored))
    }

    pub fn of_evidence(tallies: Vec<UniformRuns>, stored: Vec<u8>) -> Self {
        if tallies.is_empty() && stored.is_empty() {
            return Self::NONE;
        }
        let mut evidence = Evidence { tallies, stored, bits: Vec::new() };
        evidence.judge();
        Self(Some(Box::new(evidence)))
    }

    /// From how often each block ran, and how often with a full wave.
    pub fn of_counts(all: &[Word], uniform: &[Word]) -> Self {
        let tallies =
            all.iter().zip(uniform).map(|(all, uniform)| UniformRuns { all: all.get(), uniform: uniform.get() });
        Self::of_evidence(tallies.collect(), Vec::new())
    }

    pub fn bits(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |evidence| &evidence.bits)
    }

    pub fn is_empty(&self) -> bool {
        self.bits().is_empty()
    }

    pub fn scale(&mut self, weight: u64) {
        let unscaled = std::mem::take(self);
        self.merge(&unscaled, weight);
    }

    /// Adds `weight` times what is known of the same blocks from another input.
    pub fn merge(&mut self, other: &Self, weight: u64) {
        let Some(theirs) = &other.0 else { return };
        let ours = self.0.get_or_insert_default();
        ours.tallies.resize(ours.tallies.len().max(theirs.tallies.len()), UniformRuns::default());
        for (ours, theirs) in ours.tallies.iter_mut().zip(&theirs.tallies) {
            ours.all = theirs.all.saturating_mul(weight).saturating_add(ours.all);
            ours.uniform = theirs.uniform.saturating_mul(weight).saturating_add(ours.uniform);
        }
        intersect(&mut ours.stored, &theirs.stored);
        ours.judge();
    }
}

impl Evidence {
    /// A block is uniform if nine in ten of its runs were, so also if it never ran. Spare bits are set.
    fn judge(&mut self) {
        let byte = |tallies: &[UniformRuns]| {
            let divergent = tallies.iter().enumerate().filter(|(_, tally)| tally.uniform < tally.all - tally.all / 10);
            divergent.fold(u8::MAX, |byte, (bit, _)| byte & !(1 << bit))
        };
        self.bits.clear();
        self.bits.extend(self.tallies.chunks(8).map(byte));
        intersect(&mut self.bits, &self.stored);
    }
}

/// Clears the bits that `theirs` lacks. An empty side says nothing.
fn intersect(ours: &mut Vec<u8>, theirs: &[u8]) {
    ours.resize(ours.len().max(theirs.len()), u8::MAX);
    ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours &= theirs);
}
