//! Sorting the entries of a body and adding up those with the same key.

use super::entry::{Body, Entry, Role};
use super::findings::Findings;
use super::names::NameId;
use super::node::Totals;

/// How two profiles of one function, or of one inlinee, become one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    /// They are parts of one profile: all counts are kept, and later metadata replaces earlier.
    Parts,
    /// The first one's attributes stay, and one with another checksum is left out.
    Merge,
}

pub(super) struct Tidier {
    rule: Rule,
    pub findings: Findings,
}

impl Tidier {
    pub fn new(rule: Rule) -> Self {
        Self { rule, findings: Findings::default() }
    }

    /// Tidies the level `entries[start..]`, whose inlinees are tidy.
    #[inline]
    pub fn level(&mut self, entries: &mut Vec<Entry>, start: usize) {
        if !Body(&entries[start..]).map(|(entry, _)| entry.key()).is_sorted_by(|a, b| a < b) {
            let untidy = entries.split_off(start);
            self.append_sorted(entries, Body(&untidy).collect());
        }
    }

    /// Ends the inlinee at `entries[at]`, whose body is all that follows it.
    #[inline]
    pub fn close_inlinee(&mut self, entries: &mut Vec<Entry>, at: usize) {
        self.level(entries, at + 1);
        let length = entries.len() - at - 1;
        entries[at].set_length(length);
    }

    /// Appends the sum of any number of tidy bodies, and returns the sum of their totals.
    pub fn combine<'a>(&mut self, out: &mut Vec<Entry>, parts: impl Iterator<Item = (Totals, Body<'a>)>) -> Totals {
        let (mut sum, mut checksum, mut children) = (Totals::default(), 0, Vec::new());
        for (index, (totals, body)) in parts.enumerate() {
            if self.rule == Rule::Parts || self.findings.admits(checksum, body) {
                checksum = body.checksum();
                self.findings.add_totals(&mut sum, totals);
                let keeps_attributes = self.rule == Rule::Parts || index == 0;
                children.extend(body.filter(|(entry, _)| keeps_attributes || !entry.is(Role::Attributes)));
            }
        }
        self.append_sorted(out, children);
        sum
    }

    fn append_sorted(&mut self, out: &mut Vec<Entry>, mut children: Vec<(&Entry, Body<'_>)>) {
        children.sort_by_key(|(entry, _)| entry.key());
        for same in children.chunk_by(|(a, _), (b, _)| a.key() == b.key()) {
            let (&(last, body), earlier) = (&same[same.len() - 1], &same[..same.len() - 1]);
            let at = out.len();
            out.push(*last);
            if earlier.is_empty() || last.is_metadata() {
                out.extend_from_slice(body.0);
            } else if last.is(Role::Inlinee) {
                let parts = same.iter().map(|&(inlinee, body)| (Totals { total: inlinee.count, head: 0 }, body));
                out[at].count = self.combine(out, parts.collect::<Vec<_>>().into_iter()).total;
                let length = out.len() - at - 1;
                out[at].set_length(length);
            } else {
                earlier.iter().for_each(|(entry, _)| self.findings.add(&mut out[at].count, entry.count));
            }
        }
    }

    /// Appends `body` with other names. Where two inlinees become one, the first in `order` wins.
    pub fn rename<'a, Level: IntoIterator<Item = (&'a Entry, Body<'a>)>>(
        &mut self,
        out: &mut Vec<Entry>,
        body: Body<'a>,
        rename: &impl Fn(NameId) -> NameId,
        order: &impl Fn(Body<'a>) -> Level,
    ) {
        let start = out.len();
        for (&(mut entry), inner) in order(body) {
            if entry.name != NameId::NONE {
                entry.name = rename(entry.name);
            }
            let at = out.len();
            out.push(entry);
            if entry.length() != 0 {
                self.rename(out, inner, rename, order);
                let length = out.len() - at - 1;
                out[at].set_length(length);
            } else {
                sink_last(&mut out[start..]);
            }
        }
        self.level(out, start);
    }
}

/// Moves a call target up among those of its line, which saves sorting the whole level.
#[inline]
pub(super) fn sink_last(level: &mut [Entry]) {
    // Longer runs are left to the sort, to keep this linear.
    const REACH: usize = 16;
    for at in (1..level.len()).rev().take(REACH) {
        let (before, target) = (level[at - 1], level[at]);
        if !(target.is(Role::Line) && before.name > target.name && target.name != NameId::NONE) {
            break;
        }
        level.swap(at - 1, at);
    }
}
