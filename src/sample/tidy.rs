//! Sorting the entries of a body and adding up those with the same key.

use super::entry::{Body, Entry, Role};
use super::findings::Findings;
use super::names::NameId;
use super::node::Totals;

/// How two profiles of one function, or of one inlinee, become one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    /// They are records of one profile: all counts are kept, and later metadata replaces earlier.
    SameInput,
    /// The first one's attributes stay, and one with another checksum is left out.
    OtherInputs,
}

/// An entry and, for an inlinee, its body.
type Child<'a> = (&'a Entry, Body<'a>);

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

    /// A tidy copy of a body whose levels may all be untidy.
    pub fn tidy(&mut self, body: &[Entry]) -> Vec<Entry> {
        let mut tidied = Vec::with_capacity(body.len());
        self.rename(&mut tidied, Body(body), &|id| id, &|level| level);
        tidied
    }

    /// Appends the sum of any number of tidy bodies, and returns the sum of their totals.
    pub fn combine<'a>(&mut self, out: &mut Vec<Entry>, terms: impl Iterator<Item = (Totals, Body<'a>)>) -> Totals {
        let (sum, children) = self.gather(terms);
        self.append_sorted(out, children);
        sum
    }

    /// The sum of the totals, and the entries of the bodies that the rule lets in.
    fn gather<'a>(&mut self, terms: impl Iterator<Item = (Totals, Body<'a>)>) -> (Totals, Vec<Child<'a>>) {
        let mut sum = Totals::default();
        let mut checksum = 0;
        let mut children = Vec::new();
        for (index, (totals, body)) in terms.enumerate() {
            if self.rule == Rule::SameInput || self.findings.admits(checksum, body.checksum()) {
                checksum = body.checksum();
                self.findings.add_totals(&mut sum, totals);
                let keeps_attributes = self.rule == Rule::SameInput || index == 0;
                children.extend(body.filter(|(entry, _)| keeps_attributes || !entry.is(Role::Attributes)));
            }
        }
        (sum, children)
    }

    /// It recurses, so its frame is kept small even without optimisation.
    fn append_sorted(&mut self, out: &mut Vec<Entry>, mut children: Vec<Child<'_>>) {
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
    fn append_sum<'a>(&mut self, out: &mut Vec<Entry>, same: &[Child<'a>]) -> Option<Vec<Child<'a>>> {
        let (&(last, body), earlier) = same.split_last()?;
        let at = out.len();
        out.push(*last);
        if earlier.is_empty() || last.is_metadata() {
            out.extend_from_slice(body.0);
        } else if last.is(Role::Inlinee) {
            let (sum, children) =
                self.gather(same.iter().map(|&(inlinee, body)| (Totals { total: inlinee.count, head: 0 }, body)));
            out[at].count = sum.total;
            return Some(children);
        } else {
            earlier.iter().for_each(|(entry, _)| self.findings.add(&mut out[at].count, entry.count));
        }
        None
    }

    /// Appends `body` with other names. Where two inlinees become one, the first in `order` wins.
    pub fn rename<'a, Level: IntoIterator<Item = Child<'a>>>(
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
            }
        }
        self.level(out, start);
    }
}
