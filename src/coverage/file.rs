//! One source file of loaded coverage: all that the functions have in it, the bodies of their macros included.

use std::collections::BTreeMap;
use std::fmt;

use bstr::ByteSlice;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::function::{CountedBranch, CountedDecision, CountedRegion, Expansion, Function};
use super::lines::{self, LineCount};
use super::mapping::Position;
use super::model::{Coverage, PathId};
use super::segments::{self, CountedSpan, Segment};
use super::summary::{Summary, Tally};

/// A file that holds functions, or macros that they use.
#[derive(Clone, Copy)]
pub struct SourceFile<'a> {
    pub(super) coverage: &'a Coverage,
    pub(super) id: PathId,
}

/// The instantiations of one function as it is written: those that start at one place.
pub(super) struct Group<'a> {
    pub start: Position,
    pub members: Vec<Function<'a>>,
    /// How often any instantiation was called, even one that a filter has left out of the members.
    pub count: u64,
}

impl Group<'_> {
    pub fn summary(&self) -> Summary {
        let members = self.members.iter().map(|function| function.summary());
        Summary {
            functions: Tally::of(1, self.count > 0),
            ..members.fold(Summary::default(), Summary::with_instantiation)
        }
    }
}

impl Coverage {
    /// All source files, in order of their paths.
    pub fn files(&self) -> impl ExactSizeIterator<Item = SourceFile<'_>> {
        self.files.iter().map(|&id| SourceFile { coverage: self, id })
    }

    /// The source file that was compiled under exactly this path.
    pub fn file(&self, path: impl AsRef<[u8]>) -> Option<SourceFile<'_>> {
        let index = self.files.binary_search_by_key(&path.as_ref(), |&id| &self.tables.paths[id as usize]).ok()?;
        Some(SourceFile { coverage: self, id: self.files[index] })
    }
}

impl<'a> SourceFile<'a> {
    /// Its path, as the compiler recorded it.
    pub fn path(self) -> &'a [u8] {
        &self.coverage.tables.paths[self.id as usize]
    }

    /// The functions that are defined in it, in the order of the objects.
    pub fn functions(self) -> impl Iterator<Item = Function<'a>> {
        self.all_functions().filter(move |function| function.paths()[0] == self.id)
    }

    /// How much of those functions ran.
    pub fn summary(self) -> Summary {
        self.groups(|_| true).iter().map(Group::summary).sum()
    }

    /// The lines that hold code, in order, with the counts of all instantiations added up.
    pub fn lines(self) -> Vec<LineCount> {
        lines::counts(&self.segments()).collect()
    }

    /// Also the functions that only use a macro from it.
    fn all_functions(self) -> impl Iterator<Item = Function<'a>> {
        let indices = &self.coverage.functions_by_path[self.id as usize];
        indices.iter().map(move |&index| self.coverage.function(index as usize))
    }

    /// The functions whose own text is in it. Only a very odd mapping makes these other than [`Self::functions`].
    pub(super) fn own_functions(self) -> impl Iterator<Item = Function<'a>> {
        self.all_functions().filter(move |function| function.mapping().main_id.is_some_and(|id| self.is(*function, id)))
    }

    fn is(self, function: Function<'_>, file_id: u32) -> bool {
        function.paths()[file_id as usize] == self.id
    }

    /// The groups of the functions that `keep` accepts, in order of source.
    pub(super) fn groups(self, keep: impl Fn(Function<'_>) -> bool) -> Vec<Group<'a>> {
        let mut groups = BTreeMap::new();
        for function in self.all_functions() {
            if let Some((_, start)) = function.definition().filter(|&(path, _)| path == self.id) {
                let group = groups.entry(start).or_insert(Group { start, members: Vec::new(), count: 0 });
                group.count = group.count.saturating_add(function.count());
                group.members.extend(keep(function).then_some(function));
            }
        }
        groups.into_values().filter(|group| !group.members.is_empty()).collect()
    }

    pub(super) fn segments(self) -> Vec<Segment> {
        // Instantiations nearly always share a mapping. Adding their counts first leaves far fewer regions to sort.
        let mut regions = Vec::<CountedSpan>::new();
        let mut first_region = HashMap::new();
        for function in self.all_functions() {
            let here = function.regions().filter(|counted| self.is(function, counted.region.file_id));
            match first_region.entry((function.stored.mapping, function.stored.file_list)) {
                Entry::Vacant(entry) => {
                    entry.insert(regions.len());
                    regions.extend(here.map(CountedRegion::counted_span));
                }
                Entry::Occupied(_) if function.stored.executions.counts.is_empty() => {}
                Entry::Occupied(entry) => {
                    for (sum, counted) in regions[*entry.get()..].iter_mut().zip(here) {
                        sum.count = sum.count.wrapping_add(counted.count);
                    }
                }
            }
        }
        segments::build(regions)
    }

    /// The macros that its own functions use directly.
    pub(super) fn expansions(self) -> impl Iterator<Item = Expansion<'a>> {
        self.own_functions().flat_map(Function::own_expansions)
    }

    pub(super) fn branches(self) -> impl Iterator<Item = CountedBranch> {
        let of = move |function: Function<'a>| function.branches().filter(move |it| self.is(function, it.file_id));
        self.all_functions().flat_map(of)
    }

    pub(super) fn decisions(self) -> impl Iterator<Item = CountedDecision<'a>> {
        self.all_functions().flat_map(Function::decisions).filter(move |it| self.is(it.function, it.decision.file_id))
    }
}

impl fmt::Debug for SourceFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SourceFile").field(&self.path().as_bstr()).finish()
    }
}
