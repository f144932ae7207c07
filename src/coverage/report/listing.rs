//! What a piece of annotated source is made from: a whole file, one instance, or the body of a macro at one use.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::options::DisplayOptions;
use super::scope::Report;
use crate::coverage::files::{Coverage, SourceFile};
use crate::coverage::findings::Rules;
use crate::coverage::instance::{CountedBranch, Expansion, Instance, PathId};
use crate::coverage::lines::LineCounts;
use crate::coverage::mapping::Span;
use crate::coverage::model::{BranchSite, DecisionSite};
use crate::coverage::segments::{LineSegments, Segment};
use crate::coverage::unite;

#[derive(Clone, Copy)]
pub(super) enum ListingScope<'a> {
    File(SourceFile<'a>),
    Instance(Instance<'a>),
    Expansion(Expansion<'a>),
}

/// Every list is in order of the line that its items are shown under.
pub(super) struct Listing<'a> {
    coverage: &'a Coverage,
    pub scope: ListingScope<'a>,
    pub path: PathId,
    lines: Cow<'a, LineCounts>,
    segments: Vec<Segment>,
    /// The uses of macros, if the options ask for them.
    pub expansions: Vec<Expansion<'a>>,
    /// The instances of each function that has several, if the options ask for them.
    pub instantiations: Vec<Instance<'a>>,
}

/// The counts of one line of a listing.
#[derive(Clone, Copy)]
pub(super) struct ListedLine<'a> {
    pub number: u32,
    /// `None` if the line holds no code.
    pub count: Option<u64>,
    pub parts: LineSegments<'a>,
}

impl<'a> Listing<'a> {
    /// `None` if the scope is a body without regions.
    pub fn new(coverage: &'a Coverage, scope: ListingScope<'a>, options: &DisplayOptions) -> Option<Self> {
        let mut listing = match scope {
            ListingScope::File(file) => Self::of_file(file, options),
            ListingScope::Instance(instance) => Self::of_body(coverage, scope, instance, instance.mapping().main_id?)?,
            ListingScope::Expansion(it) => Self::of_body(coverage, scope, it.instance, it.expanded_id())?,
        };
        let has_regions = |it: &Expansion<'_>| it.instance.regions_in(it.expanded_id()).next().is_some();
        listing.expansions.retain(|expansion| options.expansions && has_regions(expansion));
        listing.expansions.sort_by_key(|expansion| expansion.site.region.span.start);
        Some(listing)
    }

    fn of_file(file: SourceFile<'a>, options: &DisplayOptions) -> Self {
        let with_several = file.model().functions.iter().filter(|it| options.instantiations && it.instances.len() > 1);
        let indices = with_several.flat_map(|function| &function.instances);
        let mut instantiations: Vec<_> = indices.map(|&index| file.coverage.instance(index)).collect();
        instantiations.sort_by_cached_key(|instance| instance.last_line());
        Self {
            coverage: file.coverage,
            scope: ListingScope::File(file),
            path: file.id,
            lines: Cow::Borrowed(&file.model().lines),
            segments: file.segments(),
            expansions: file.expansions(),
            instantiations,
        }
    }

    fn of_body(coverage: &'a Coverage, scope: ListingScope<'a>, instance: Instance<'a>, file_id: u32) -> Option<Self> {
        let segments = coverage.body_segments(instance, file_id);
        (!segments.is_empty()).then(|| Self {
            coverage,
            scope,
            path: instance.paths()[file_id as usize],
            lines: Cow::Owned(coverage.body_lines(instance, file_id)),
            segments,
            expansions: instance.expansions_in(file_id).collect(),
            instantiations: Vec::new(),
        })
    }

    pub fn line_numbers(&self) -> RangeInclusive<u32> {
        match self.scope {
            ListingScope::File(_) => 1..=u32::MAX,
            _ => self.segments[0].start.line.max(1)..=self.segments[self.segments.len() - 1].start.line,
        }
    }

    pub fn line(&self, number: u32) -> ListedLine<'_> {
        let count = self.lines.count_of(number);
        // No regions are highlighted on a line that is not counted, or on which a tracefile may have run other regions.
        let ran_elsewhere = matches!(self.scope, ListingScope::File(file) if file.entry().ran_elsewhere(number));
        let has_parts = (count.is_some() && !ran_elsewhere) || self.coverage.rules == Rules::Llvm;
        let parts = if has_parts { LineSegments::at(&self.segments, number) } else { LineSegments::default() };
        ListedLine { number, count, parts }
    }

    fn counts_branches_on(&self, line: u32) -> bool {
        self.coverage.sources[self.path as usize].counts_branches_on(line)
    }

    /// The branches that count, each at the line that has it or uses its macro. The body of a macro lists none.
    pub fn branch_sites(&self) -> Cow<'a, [BranchSite]> {
        match self.scope {
            ListingScope::File(file) => file.model().branches[..].into(),
            ListingScope::Instance(instance) => unite::branch_sites_of(instance)
                .into_iter()
                .filter(|site| self.counts_branches_on(site.anchor.line))
                .collect(),
            ListingScope::Expansion(_) => Cow::default(),
        }
    }

    /// The branches of annotated text, in which a macro's are shown in its body if that is shown.
    pub fn branches_of_text(&self, options: &DisplayOptions) -> Vec<CountedBranch> {
        match (self.scope, self.coverage.rules) {
            (ListingScope::Expansion(it), _) => it.instance.branches_in(it.expanded_id()).collect(),
            (ListingScope::File(file), Rules::Llvm) => file.written_branches(),
            (ListingScope::Instance(instance), Rules::Llvm) => {
                instance.mapping().main_id.into_iter().flat_map(|id| instance.branches_in(id)).collect()
            }
            (_, Rules::Exact) => {
                let at_anchor = |site: &BranchSite| CountedBranch {
                    span: Span { start: site.anchor, ..site.branch.span },
                    ..site.branch
                };
                self.branch_sites()
                    .iter()
                    .filter(|site| !(site.is_in_macro && options.expansions))
                    .map(at_anchor)
                    .collect()
            }
        }
    }

    /// The decisions to show. The body of a macro has none, since they are shown at its use.
    pub fn decisions(&self) -> Vec<DecisionSite> {
        match (self.scope, self.coverage.rules) {
            (ListingScope::File(file), _) => file.listed_decisions(),
            (ListingScope::Instance(instance), Rules::Exact) => {
                let sites = unite::decision_sites_of(instance).into_iter();
                sites.filter(|site| self.counts_branches_on(site.anchor.start.line)).collect()
            }
            (ListingScope::Instance(instance), Rules::Llvm) => {
                let is_own =
                    |site: &DecisionSite| Some(site.decision(instance.tables).file_id) == instance.mapping().main_id;
                DecisionSite::all_of(instance).filter(is_own).collect()
            }
            (ListingScope::Expansion(_), _) => Vec::new(),
        }
    }
}

/// A file that is to be shown.
pub(super) struct ShownFile<'a> {
    pub file: SourceFile<'a>,
    /// The whole file, or the instances that the report is limited to.
    pub scopes: Vec<ListingScope<'a>>,
}

impl<'a> Report<'a> {
    /// With a filter on functions, the files that have any are in order of their paths, as in `llvm-cov`.
    pub(super) fn shown_files(&self) -> Vec<ShownFile<'a>> {
        if !self.has_function_filter() {
            return self.files.iter().map(|&file| ShownFile { file, scopes: vec![ListingScope::File(file)] }).collect();
        }
        let with_instances = |&file: &SourceFile<'a>| ShownFile {
            file,
            scopes: file.own_instances().map(ListingScope::Instance).collect(),
        };
        let mut shown: Vec<_> =
            self.files.iter().map(with_instances).filter(|shown| !shown.scopes.is_empty()).collect();
        shown.sort_by_key(|shown| shown.file.path());
        shown
    }
}

/// Removes the items up to line `number` from the front of `items`, and returns those that are on that line.
pub(super) fn take_for_line<'s, T>(items: &mut &'s [T], number: u32, line_of: impl Fn(&T) -> u32) -> &'s [T] {
    let rest = &items[items.iter().take_while(|item| line_of(item) < number).count()..];
    let (here, rest) = rest.split_at(rest.iter().take_while(|item| line_of(item) == number).count());
    *items = rest;
    here
}
