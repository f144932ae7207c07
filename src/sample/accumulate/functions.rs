//! The functions of one input under the names of the merge, tidied, renamed and scaled.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::interner::{Interned, Interner, RecentTable};
use crate::diagnostic::{Result, Warning};
use crate::profile::{Naming, Remapping, Shape};
use crate::sample::contents::{Batch, Chunk, Subject};
use crate::sample::entry::{Body, Entry, Role, check_length};
use crate::sample::findings::Findings;
use crate::sample::flat::{self, FlatEntry, Relabeler, Tidiness};
use crate::sample::names::{Lookup, NameId, NameList};
use crate::sample::node::{Context, Node, Totals};
use crate::sample::tasks::first_error;
use crate::sample::tidy::{Rule, Tidier};

/// Functions that one task rebuilds.
const FUNCTIONS_PER_TASK: usize = 256;

/// Where the entries of a function are.
#[derive(Clone)]
pub(super) struct Span {
    array: usize,
    range: Range<usize>,
    /// Whether the record has only checksums and attributes.
    is_metadata: bool,
}

#[derive(Default)]
pub(super) struct Functions {
    /// In file order at first, and by key after [`Self::unite`].
    pub nodes: Vec<Node<Span>>,
    arrays: Vec<Vec<FlatEntry>>,
    /// The new id of each name that the remapping changes.
    renames: HashMap<NameId, NameId>,
    pub warnings: Vec<Warning>,
}

impl Functions {
    /// Interns the names of `chunks` and sorts every level by them.
    pub fn new(
        chunks: Vec<Chunk<'_>>,
        remapping: Option<&Remapping>,
        names: &Interner,
        recent: &RecentTable,
    ) -> Result<Self> {
        let chunks = chunks.into_par_iter().map(|Chunk { mut dictionary, batches }| {
            let list = std::mem::take(&mut dictionary.names);
            let interned = if dictionary.is_name_table {
                names.intern_table(list.into_owned(), recent)?
            } else {
                Arc::new(names.intern(list)?)
            };
            let id_of = |id: NameId| interned.ids[id.index()];
            let md5_of = |id: NameId| interned.md5s[id.index()];
            let contexts: Vec<_> = dictionary
                .contexts()
                .map(|(&leaf, callers)| Context::translated(callers, leaf, id_of, md5_of))
                .collect();
            let batches = batches.into_par_iter().map(|batch| Self::of_batch(batch, &interned, &contexts, names));
            let mut functions = Self::joined(batches.collect());
            if let Some(remapping) = remapping {
                functions.renames = renames(&interned, remapping, names)?;
            }
            Ok(functions)
        });
        first_error(chunks).map(Self::joined)
    }

    fn of_batch(
        Batch { mut entries, records, .. }: Batch,
        interned: &Interned<'_>,
        contexts: &[Context],
        names: &Interner,
    ) -> Self {
        let mut relabeler = Relabeler::new(&interned.ids);
        let mut tidier = Tidier::new(Rule::SameInput);
        let mut warnings = Vec::new();
        let mut tidied = Vec::new();
        let nodes = records.into_iter().map(|record| {
            let context = match record.subject {
                Subject::Name(id) => Context::with_md5(interned.ids[id.index()], interned.md5s[id.index()]),
                Subject::Context(place) => contexts[place].clone(),
            };
            let mut range = record.entries;
            if relabeler.relabel(&mut entries[range.clone()]) == Tidiness::Untidy {
                tidied.clear();
                flat::flatten(Body(&tidier.tidy(&flat::nest(&entries[range.clone()]))), &mut tidied);
                tidier.findings.report(&context, names, &mut warnings);
                range.end = range.start + tidied.len();
                entries[range.clone()].copy_from_slice(&tidied);
            }
            let entries = Span { array: 0, range, is_metadata: record.totals.is_none() };
            Node { context, totals: record.totals.unwrap_or_default(), entries }
        });
        Self { nodes: nodes.collect(), arrays: vec![entries], renames: HashMap::new(), warnings }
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
    pub fn body(&self, function: &Node<Span>) -> &[FlatEntry] {
        &self.arrays[function.entries.array][function.entries.range.clone()]
    }

    /// The name and the checksum of every function and inlinee that has a checksum, each once.
    pub fn shapes(&self, names: &Interner) -> Vec<Shape> {
        let mut found = HashSet::new();
        for function in &self.nodes {
            let mut owner = function.context.name();
            for entry in self.body(function) {
                if entry.is(Role::Checksum) {
                    found.insert((owner, entry.count));
                }
                owner = entry.name();
            }
        }
        let shapes: HashSet<_> =
            found.into_iter().map(|(name, layout)| Shape { name: names.md5(name), layout }).collect();
        shapes.into_iter().collect()
    }

    pub fn held_bytes(&self) -> usize {
        let entries: usize = self.arrays.iter().map(|entries| size_of_val(&entries[..])).sum();
        entries + size_of_val(&self.nodes[..])
    }

    /// Sorts the records by key, makes one function of those with the same, and then renames.
    ///
    /// Functions that get the same name stay apart, so that the table treats them as it does any two inputs.
    pub fn unite(&mut self, names: &Interner) -> Result<()> {
        self.sort();
        let is_repeated = self.nodes.windows(2).any(|pair| pair[0].context.key == pair[1].context.key);
        if is_repeated || self.nodes.iter().any(|node| node.entries.is_metadata) {
            let groups = self.nodes.chunk_by(|a, b| a.context.key == b.context.key);
            let groups: Vec<_> = groups.filter(|group| group.iter().any(|node| !node.entries.is_metadata)).collect();
            let rebuilt = rebuild(&groups, Rule::SameInput, names, |tidier, out, group| {
                let bodies: Vec<_> = group.iter().map(|node| flat::nest(self.body(node))).collect();
                let totals =
                    tidier.combine(out, group.iter().zip(&bodies).map(|(node, body)| (node.totals, Body(body))));
                (group[0].context.clone(), totals)
            })?;
            self.replace(rebuilt);
        }
        if self.renames.is_empty() { Ok(()) } else { self.rename(names) }
    }

    /// Where two functions or inlinees become one, the lower MD5 comes first, which unlike an id is the same in every
    /// run and format.
    fn rename(&mut self, names: &Interner) -> Result<()> {
        let rename = |id| self.renames.get(&id).copied().unwrap_or(id);
        let rebuilt = rebuild(&self.nodes, Rule::OtherInputs, names, |tidier, out, function| {
            tidier.rename(out, Body(&flat::nest(self.body(function))), &rename, &|level| {
                let mut level: Vec<_> = level.collect();
                level.sort_by_cached_key(|(entry, _)| entry.is(Role::Inlinee).then(|| names.md5(entry.name)));
                level
            });
            (function.context.renamed(rename, names), function.totals)
        })?;
        self.replace(rebuilt);
        self.sort();
        Ok(())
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
        let mut findings = Findings::default();
        for Node { context, totals, entries } in &mut self.nodes {
            let entries = self.arrays[entries.array][entries.range.clone()].iter_mut();
            let counts = entries.filter(|entry| !entry.is_metadata()).map(|entry| &mut entry.count);
            counts.chain([&mut totals.total, &mut totals.head]).for_each(|count| findings.multiply(count, weight));
            findings.report(context, names, &mut self.warnings);
        }
    }
}

fn renames(interned: &Interned<'_>, remapping: &Remapping, names: &Interner) -> Result<HashMap<NameId, NameId>> {
    let mut old_ids = Vec::new();
    let mut new_names = NameList::default();
    for (name, &id) in interned.list.iter().zip(&interned.ids[1..]) {
        if let Some(new) = name.spelling().and_then(|old| remapping.new_name(old, Naming::Unchanged)) {
            old_ids.push(id);
            new_names.push_text(&new)?;
        }
    }
    Ok(old_ids.into_iter().zip(names.intern(new_names)?.ids.into_iter().skip(1)).collect())
}

/// Makes a function of each item. `build` appends its entries.
fn rebuild<'a, T: Sync>(
    items: &'a [T],
    rule: Rule,
    names: &Interner,
    build: impl Fn(&mut Tidier, &mut Vec<Entry>, &'a T) -> (Context, Totals) + Sync,
) -> Result<Functions> {
    let tasks = items.par_chunks(FUNCTIONS_PER_TASK).map(|items| {
        let mut rebuilt = Functions::default();
        let mut tidier = Tidier::new(rule);
        let mut entries = Vec::new();
        for item in items {
            let start = entries.len();
            let mut body = Vec::new();
            let (context, totals) = build(&mut tidier, &mut body, item);
            check_length(body.len())?;
            flat::flatten(Body(&body), &mut entries);
            tidier.findings.report(&context, names, &mut rebuilt.warnings);
            let entries = Span { array: 0, range: start..entries.len(), is_metadata: false };
            rebuilt.nodes.push(Node { context, totals, entries });
        }
        rebuilt.arrays.push(entries);
        Ok(rebuilt)
    });
    first_error(tasks).map(Functions::joined)
}
