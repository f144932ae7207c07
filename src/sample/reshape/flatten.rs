//! Turning every inlinee into a call of a top-level function.

use rayon::prelude::*;

use super::{Contribution, Reshaper};
use crate::sample::entry::{Body, Entry, Role};
use crate::sample::findings::Findings;
use crate::sample::names::Names;
use crate::sample::node::{Context, Node, Totals};
use crate::sample::tidy::{Rule, Tidier};

impl Reshaper<'_> {
    /// A function's own profile comes before its inlined copies, so its checksum and attributes stay.
    pub fn flatten_inlinees(&mut self, functions: &[Node]) -> Vec<Node> {
        let mut contributions: Vec<_> =
            functions.iter().map(|function| Contribution::new(function.context.clone(), function)).collect();
        contributions.par_extend(functions.par_iter().flat_map_iter(|function| {
            let mut inlined = Vec::new();
            collect_inlinees(function.body(), self.names, &mut inlined);
            inlined
        }));
        self.regroup(contributions, flatten)
    }
}

fn collect_inlinees<'a>(body: Body<'a>, names: &Names, contributions: &mut Vec<Contribution<'a>>) {
    for (inlinee, body) in body.inlinees() {
        let totals = Totals { total: inlinee.count, head: 0 };
        contributions.push(Contribution { context: Context::named(inlinee.name, names), totals, body });
        collect_inlinees(body, names, contributions);
    }
}

/// Adds up the copies of a function, with a call in the place of each of their inlinees.
fn flatten(copies: &[Contribution<'_>]) -> (Node, Findings) {
    let mut tidier = Tidier::new(Rule::SameInput);
    let mut sum = 0;
    let mut entries: Vec<_> = Entry::metadata(copies[0].body.checksum(), copies[0].body.attributes()).collect();
    for copy in copies {
        let mut total = copy.totals.total;
        for (entry, inner) in copy.body.filter(|(entry, _)| !entry.is_metadata()) {
            if entry.is(Role::Inlinee) {
                let position = entry.position();
                let calls = inner.entry_estimate(entry.count);
                entries.extend([Entry::line(position, calls), Entry::new(Role::Line, position, entry.name, calls)]);
                total = total.saturating_sub(entry.count);
                tidier.findings.add(&mut total, calls);
            } else {
                entries.push(*entry);
            }
        }
        tidier.findings.add(&mut sum, total);
    }
    tidier.level(&mut entries, 0);
    entries.shrink_to_fit();
    let totals = Totals { total: sum, head: Body(&entries).entry_estimate(sum) };
    (Node { context: copies[0].context.clone(), totals, entries }, tidier.findings)
}
