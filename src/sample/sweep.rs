//! Adding one body to another in a single pass, in place.

use super::entry::{Body, Entry, Role};
use super::findings::Findings;

/// Adds bodies, and keeps its buffer from one to the next.
#[derive(Default)]
pub(super) struct Sweep<'a> {
    /// Entries that the sum lacks, each run with the index that it goes before.
    missing: Vec<(usize, &'a [Entry])>,
    pub findings: Findings,
}

impl<'a> Sweep<'a> {
    /// Adds `body` to `sum`, whose attributes stay. Their checksums must have been found to agree.
    pub fn add(&mut self, sum: &mut Vec<Entry>, body: Body<'a>) {
        let mut end = sum.len();
        let growth = self.add_level(sum, 0, body.0);
        let Some(&(_, &[filler, ..])) = self.missing.first() else { return };
        if sum.capacity() < end + growth {
            sum.reserve_exact(growth + end / 8);
        }
        sum.resize(end + growth, filler);
        // From the back, so that each entry moves once.
        let mut shift = growth;
        for (at, entries) in self.missing.drain(..).rev() {
            sum.copy_within(at..end, at + shift);
            (end, shift) = (at, shift - entries.len());
            sum[at + shift..][..entries.len()].copy_from_slice(entries);
        }
    }

    /// Adds to the level `sum[at..]`, and returns how many entries it lacks.
    fn add_level(&mut self, sum: &mut [Entry], mut at: usize, mut rest: &'a [Entry]) -> usize {
        let mut growth = 0;
        while let Some(theirs) = rest.first() {
            let whole;
            (whole, rest) = rest.split_at(1 + theirs.length());
            let key = theirs.key();
            while let Some(ours) = sum.get(at).filter(|ours| ours.key() < key) {
                at += 1 + ours.length();
            }
            let Some(ours) = sum.get_mut(at).filter(|ours| ours.key() == key) else {
                if !theirs.is(Role::Attributes) {
                    self.missing.push((at, whole));
                    growth += whole.len();
                }
                continue;
            };
            let length = ours.length();
            if theirs.is(Role::Inlinee) {
                let level = &mut sum[..=at + length];
                if self.findings.admits(Body(&level[at + 1..]).checksum(), Body(&whole[1..])) {
                    self.findings.add(&mut level[at].count, theirs.count);
                    let inner_growth = self.add_level(level, at + 1, &whole[1..]);
                    level[at].set_length(length + inner_growth);
                    growth += inner_growth;
                }
            } else if !theirs.is_metadata() {
                self.findings.add(&mut ours.count, theirs.count);
            }
            at += 1 + length;
        }
        growth
    }
}
