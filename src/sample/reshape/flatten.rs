//! Turning every inlinee into a call of a top-level function, as LLVM's `ProfileConverter::flattenProfile` does.

use super::regroup::{Reshaper, TermBuffer};
use crate::diagnostic::Result;
use crate::profile::store::Cells;
use crate::sample::entry::{BodyEntry, EntryRole, FunctionBody};
use crate::sample::node::{CallContext, FunctionTotals};
use crate::sample::packed::{NameReader, OrderedFunctions};
use crate::sample::sum::{ChecksumRule, TermStore};
use crate::sample::tidy::Tidier;

impl Reshaper<'_> {
    /// A function's own profile comes before its inlined copies, so its attributes stay.
    pub fn flatten_inlinees(&mut self, functions: &OrderedFunctions<'_>) -> Result<Cells> {
        let terms = self.term_store(functions.cells());
        self.deal(functions, &terms, |buffer, function, body, names| {
            push_flattened(buffer, &terms, &function.context(), function.totals().total, body, names);
        })?;
        self.deal(functions, &terms, |buffer, _, body, names| {
            for (at, inlinee) in body.0.iter().enumerate().filter(|(_, entry)| entry.is(EntryRole::Inlinee)) {
                let inner = FunctionBody(&body.0[at + 1..][..inlinee.length()]);
                push_flattened(buffer, &terms, &CallContext::named(inlinee.name, names), inlinee.count, inner, names);
            }
        })?;
        // LLVM adds up the copies of a function even if they are of different code.
        let checksums = if self.rules.exact { ChecksumRule::JoinUnknown } else { ChecksumRule::JoinAll };
        self.add_up(terms, checksums, |function| {
            function.totals.head = function.body().entry_estimate(function.totals.total);
        })
    }
}

/// Gives one copy of a function as a term, with a call in the place of each of its inlinees.
fn push_flattened(
    buffer: &mut TermBuffer,
    terms: &TermStore,
    context: &CallContext,
    mut total: u64,
    body: FunctionBody<'_>,
    names: &NameReader,
) {
    let mut tidier = Tidier::default();
    let mut entries = Vec::new();
    for (entry, inner) in body {
        if entry.is(EntryRole::Inlinee) {
            let position = entry.position();
            let calls = inner.entry_estimate(entry.count);
            entries.extend([
                BodyEntry::line(position, calls),
                BodyEntry::new(EntryRole::Line, position, entry.name, calls),
            ]);
            total = total.saturating_sub(entry.count);
            tidier.overflow.add(&mut total, calls);
        } else {
            entries.push(*entry);
        }
    }
    tidier.tidy_level(&mut entries, 0);
    buffer.warnings.extend(tidier.overflow.take_warning(context, names));
    buffer.push(terms, context, FunctionTotals { total, head: 0 }, FunctionBody(&entries));
}
