//! The functions of one input under the names of the merge, tidied, renamed and scaled.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::interner::{InternedList, Interner, ListRole, RecentTable};
use super::renaming::Renaming;
use super::tree::TreeSum;
use crate::diagnostic::{Result, Warning};
use crate::profile::Shape;
use crate::sample::entry::{BodyEntry, EntryRole, FunctionBody, check_length};
use crate::sample::flat::{self, FlatEntry};
use crate::sample::names::{NameId, NameLookup};
use crate::sample::node::{CallContext, FunctionTotals, TopFunction};
use crate::sample::overflow::OverflowFlag;
use crate::sample::read::{EntryBatch, ParsedChunk, RecordSubject};
use crate::sample::tasks::first_error;
use crate::sample::tidy::Tidier;

/// Functions that one task rebuilds.
const FUNCTIONS_PER_TASK: usize = 256;

/// Where the entries of a function are.
#[derive(Clone)]
pub(super) struct EntrySpan {
    array: usize,
    range: Range<usize>,
    /// Whether the record has only checksums and attributes.
    is_metadata: bool,
}

#[derive(Default)]
pub(super) struct InputFunctions {
    /// In file order at first, and by key after [`Self::unite`].
    pub nodes: Vec<TopFunction<EntrySpan>>,
    arrays: Vec<Vec<FlatEntry>>,
    /// The new id of each name that changes.
    renames: HashMap<NameId, NameId>,
    pub warnings: Vec<Warning>,
}

impl InputFunctions {
    /// Interns the names of `chunks` and sorts every level by them.
    pub fn new(
        chunks: Vec<ParsedChunk<'_>>,
        renaming: Option<Renaming<'_>>,
        names: &Interner,
        recent: &RecentTable,
    ) -> Result<Self> {
        let chunks = chunks.into_par_iter().map(|ParsedChunk { mut dictionary, batches }| {
            let list = std::mem::take(&mut dictionary.names);
            let interned = if dictionary.is_name_table {
                names.intern_table(list.into_owned(), ListRole::Names, recent)?
            } else {
                Arc::new(names.intern(list)?)
            };
            let id_of = |id: NameId| interned.ids[id.index()];
            let md5_of = |id: NameId| interned.md5s[id.index()];
            let contexts: Vec<_> = dictionary
                .contexts()
                .map(|(&leaf, callers)| CallContext::translated(callers, leaf, id_of, md5_of))
                .collect();
            let batches = batches.into_par_iter().map(|batch| Self::of_batch(batch, &interned, &contexts, names));
            let mut functions = Self::joined(batches.collect());
            if let Some(renaming) = renaming {
                functions.renames = renaming.new_ids(&interned, names)?;
            }
            Ok(functions)
        });
        first_error(chunks).map(Self::joined)
    }

    fn of_batch(batch: EntryBatch, interned: &InternedList<'_>, contexts: &[CallContext], names: &Interner) -> Self {
        let EntryBatch { mut entries, records, .. } = batch;
        let mut functions = Self { nodes: Vec::with_capacity(records.len()), ..Self::default() };
        let mut tidier = Tidier::default();
        for record in records {
            let context = match record.subject {
                RecordSubject::Name(id) => CallContext::with_md5(interned.ids[id.index()], interned.md5s[id.index()]),
                RecordSubject::Context(place) => contexts[place].clone(),
            };
            let body = &mut entries[record.entries.clone()];
            flat::relabel(body, &interned.ids);
            let range = record.entries.start..record.entries.start + tidier.tidy_flat(body);
            functions.warnings.extend(tidier.overflow.take_warning(&context, names));
            let entries = EntrySpan { array: 0, range, is_metadata: record.totals.is_none() };
            functions.nodes.push(TopFunction { context, totals: record.totals.unwrap_or_default(), entries });
        }
        functions.arrays.push(entries);
        functions
    }

    fn joined(all: Vec<Self>) -> Self {
        let count = all.iter().map(|next| next.nodes.len()).sum::<usize>();
        let mut all = all.into_iter();
        let mut joined = all.next().unwrap_or_default();
        joined.nodes.reserve_exact(count - joined.nodes.len());
        for mut next in all {
            next.nodes.iter_mut().for_each(|node| node.entries.array += joined.arrays.len());
            joined.nodes.append(&mut next.nodes);
            joined.arrays.append(&mut next.arrays);
            joined.warnings.append(&mut next.warnings);
            joined.renames.extend(next.renames);
        }
        joined
    }

    #[inline]
    pub fn body(&self, function: &TopFunction<EntrySpan>) -> &[FlatEntry] {
        &self.arrays[function.entries.array][function.entries.range.clone()]
    }

    pub fn held_bytes(&self) -> usize {
        let entries: usize = self.arrays.iter().map(|entries| entries.capacity() * size_of::<FlatEntry>()).sum();
        let frames: usize = self.nodes.iter().map(|node| size_of_val(node.context.callers())).sum();
        entries + frames + size_of_val(&self.nodes[..])
    }

    /// The name and the checksum of every function and inlinee that has a checksum, each once.
    pub fn shapes(&self, names: &Interner) -> HashSet<Shape> {
        let mut found = HashSet::new();
        for function in &self.nodes {
            let mut owner = function.context.name();
            for entry in self.body(function) {
                if entry.is(EntryRole::Checksum) {
                    found.insert((owner, entry.count));
                }
                owner = entry.name();
            }
        }
        found.into_iter().map(|(name, layout)| Shape { name: names.md5(name), layout }).collect()
    }

    /// Sorts the records by key, makes one function of those with the same, and then renames.
    ///
    /// What cannot be added up stays apart under one key, so that the table treats it as it does any two inputs: the
    /// functions that get the same name and, if the merge is `exact`, records with different checksums.
    pub fn unite(&mut self, names: &Interner, exact: bool) -> Result<()> {
        self.sort();
        let is_repeated = self.nodes.windows(2).any(|pair| pair[0].context.key == pair[1].context.key);
        if is_repeated || self.nodes.iter().any(|node| node.entries.is_metadata) {
            let groups = self.nodes.chunk_by(|a, b| a.context.key == b.context.key);
            let groups: Vec<_> = groups.filter(|group| group.iter().any(|node| !node.entries.is_metadata)).collect();
            let united = rebuild(&groups, |united, group| self.unite_group(group, exact, names, united))?;
            self.replace(united);
        }
        if !self.renames.is_empty() {
            let renamed = rebuild(&self.nodes, |renamed, function| self.rename(function, names, renamed))?;
            self.replace(renamed);
            self.sort();
        }
        Ok(())
    }

    fn unite_group(
        &self,
        group: &[TopFunction<EntrySpan>],
        exact: bool,
        names: &Interner,
        out: &mut Self,
    ) -> Result<()> {
        let context = &group[0].context;
        if let [only] = group {
            out.push_flat(context.clone(), only.totals, |entries| entries.extend_from_slice(self.body(only)));
            return Ok(());
        }
        if let [counts, metadata] = group
            && metadata.entries.is_metadata
            && let Some(body) = flat::with_metadata(self.body(counts), self.body(metadata))
        {
            out.push_flat(context.clone(), counts.totals, |entries| entries.extend_from_slice(&body));
            return check_length(body.len());
        }
        let bodies: Vec<_> = group.iter().map(|node| flat::nest(self.body(node))).collect();
        let parts = || group.iter().zip(&bodies).map(|(node, body)| (node.totals, &body[..]));
        let mut tidier = Tidier::default();
        let mut entries = Vec::new();
        let totals = tidier.combine(&mut entries, parts().map(|(totals, body)| (totals, FunctionBody(body))));
        // A binary file has its checksums apart from its counts, so there it cannot be told which belong together.
        if exact && tidier.has_mixed_checksums && !group.iter().any(|node| node.entries.is_metadata) {
            return out.push_shapes(context, parts(), names);
        }
        out.warnings.extend(tidier.overflow.take_warning(context, names));
        out.push(context.clone(), totals, &entries)
    }

    fn rename(&self, function: &TopFunction<EntrySpan>, names: &Interner, out: &mut Self) -> Result<()> {
        let new_id = |id| self.renames.get(&id).copied().unwrap_or(id);
        let context = function.context.renamed(new_id, names);
        let mut renamed = Vec::new();
        append_renamed(&mut renamed, FunctionBody(&flat::nest(self.body(function))), &new_id, names);
        let mut tidier = Tidier::default();
        let entries = tidier.tidy(&renamed);
        if tidier.has_joined_inlinees {
            return out.push_shapes(&context, [(function.totals, &renamed[..])], names);
        }
        out.warnings.extend(tidier.overflow.take_warning(&context, names));
        out.push(context, function.totals, &entries)
    }

    /// Appends the sum of `parts` as one function for each shape that it or an inlinee has.
    fn push_shapes<'a>(
        &mut self,
        context: &CallContext,
        parts: impl IntoIterator<Item = (FunctionTotals, &'a [BodyEntry])>,
        names: &Interner,
    ) -> Result<()> {
        let mut overflow = OverflowFlag::default();
        let shapes = TreeSum::of_parts(parts, &mut overflow).into_rounded();
        self.warnings.extend(overflow.take_warning(context, names));
        shapes.iter().try_for_each(|(totals, entries)| self.push(context.clone(), *totals, entries))
    }

    fn push(&mut self, context: CallContext, totals: FunctionTotals, entries: &[BodyEntry]) -> Result<()> {
        check_length(entries.len())?;
        self.push_flat(context, totals, |out| flat::flatten(FunctionBody(entries), out));
        Ok(())
    }

    /// Appends a function to those that are being rebuilt, which have one array.
    fn push_flat(&mut self, context: CallContext, totals: FunctionTotals, append: impl FnOnce(&mut Vec<FlatEntry>)) {
        let start = self.arrays[0].len();
        append(&mut self.arrays[0]);
        let entries = EntrySpan { array: 0, range: start..self.arrays[0].len(), is_metadata: false };
        self.nodes.push(TopFunction { context, totals, entries });
    }

    fn sort(&mut self) {
        self.nodes.par_sort_by_cached_key(|node| node.context.key);
    }

    fn replace(&mut self, mut rebuilt: Self) {
        self.warnings.append(&mut rebuilt.warnings);
        self.nodes = rebuilt.nodes;
        self.arrays = rebuilt.arrays;
    }

    /// Multiplies every count.
    pub fn scale(&mut self, weight: u64, names: &Interner) {
        let mut overflow = OverflowFlag::default();
        for TopFunction { context, totals, entries } in &mut self.nodes {
            let entries = self.arrays[entries.array][entries.range.clone()].iter_mut();
            let counts = entries.filter(|entry| !entry.is_metadata()).map(|entry| &mut entry.count);
            counts.chain([&mut totals.total, &mut totals.head]).for_each(|count| overflow.multiply(count, weight));
            self.warnings.extend(overflow.take_warning(context, names));
        }
    }
}

/// Appends a tidy body with other names, which may leave it untidy.
///
/// Where two inlinees become one, that of the lower MD5 comes first, which unlike an id is the same in every run.
fn append_renamed(
    out: &mut Vec<BodyEntry>,
    body: FunctionBody<'_>,
    new_id: &impl Fn(NameId) -> NameId,
    names: &Interner,
) {
    let mut level: Vec<_> = body.collect();
    let share_a_call = |a: &BodyEntry, b: &BodyEntry| {
        a.is(EntryRole::Inlinee) && b.is(EntryRole::Inlinee) && a.position() == b.position()
    };
    for inlinees in level.chunk_by_mut(|(a, _), (b, _)| share_a_call(a, b)).filter(|inlinees| inlinees.len() > 1) {
        inlinees.sort_by_cached_key(|(inlinee, _)| names.md5(inlinee.name));
    }
    for (&(mut entry), inner) in level {
        entry.name = new_id(entry.name);
        out.push(entry);
        if inner.size() != 0 {
            append_renamed(out, inner, new_id, names);
        }
    }
}

/// Lets `build` append the functions that it makes of each item.
fn rebuild<T: Sync>(
    items: &[T],
    build: impl Fn(&mut InputFunctions, &T) -> Result<()> + Sync,
) -> Result<InputFunctions> {
    let tasks = items.par_chunks(FUNCTIONS_PER_TASK).map(|items| {
        let mut rebuilt = InputFunctions { arrays: vec![Vec::new()], ..InputFunctions::default() };
        items.iter().try_for_each(|item| build(&mut rebuilt, item))?;
        rebuilt.arrays[0].shrink_to_fit();
        Ok(rebuilt)
    });
    first_error(tasks).map(InputFunctions::joined)
}
