//! Regions, branches and decisions, united over the instances of a function by their place.

use super::routes::{MacroRoute, routes_of};
use super::variants::join;
use crate::coverage::count::Count;
use crate::coverage::instance::{Instance, Standing};
use crate::coverage::mapping::{Position, RegionKind, Sides, Span, TestVectors};
use crate::coverage::model::{BranchSite, DecisionSite, RegionSite};

/// What tells the parts of a function apart, whichever instance they are from. It sorts in order of source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SiteKey<'a> {
    anchor: Position,
    route: &'a [Position],
    span: Span,
    /// How many parts of the same instance come before it at exactly this place. A macro of a system header has all its
    /// parts at one place.
    repeat: u32,
}

impl<'a> SiteKey<'a> {
    fn new(route: &'a MacroRoute, span: Span) -> Self {
        Self { anchor: route.anchor(span).start, route: &route.starts, span, repeat: 0 }
    }
}

/// The variants of one function, of which the repeated ones come last.
pub(super) struct FunctionSites<'a> {
    start: Position,
    variants: Vec<(Instance<'a>, Vec<MacroRoute>)>,
}

impl<'a> FunctionSites<'a> {
    pub fn new(start: Position, variants: impl Iterator<Item = Instance<'a>>) -> Self {
        let with_routes = |variant: Instance<'a>| (variant, routes_of(variant.mapping(), variant.paths().len()));
        Self { start, variants: variants.map(with_routes).collect() }
    }

    pub fn regions(&self) -> Vec<RegionSite> {
        let list = |variant: Instance<'a>, add: &mut dyn FnMut(u32, Span, Count)| {
            for counted in variant.regions().filter(|counted| counted.region.kind == RegionKind::Code) {
                add(counted.region.file_id, counted.region.span, counted.count);
            }
        };
        let united = self.unite(list, |count, later, is_repeated| {
            *count = join(*count, *later, is_repeated);
            true
        });
        let site = |(anchor, count): (Span, _)| RegionSite { function: self.start, line: anchor.start.line, count };
        united.into_iter().map(site).collect()
    }

    /// The branches, including those whose sides are both folded.
    pub fn branches(&self) -> Vec<BranchSite> {
        let list = |variant: Instance<'a>, add: &mut dyn FnMut(u32, Span, BranchSite)| {
            for branch in variant.branches() {
                let is_in_macro = Some(branch.file_id) != variant.mapping().main_id;
                let path = variant.paths()[branch.file_id as usize];
                let site = BranchSite { function: self.start, anchor: branch.span.start, is_in_macro, path, branch };
                add(branch.file_id, branch.span, site);
            }
        };
        let united = self.unite(list, |site, later, is_repeated| {
            let join_side = |earlier: Option<Count>, later: Option<Count>| match (earlier, later) {
                (Some(earlier), Some(later)) => Some(join(earlier, later, is_repeated)),
                _ => earlier.or(later),
            };
            let Sides { if_true, if_false } = later.branch.counts;
            let counts = &mut site.branch.counts;
            counts.if_true = join_side(counts.if_true, if_true);
            counts.if_false = join_side(counts.if_false, if_false);
            true
        });
        united.into_iter().map(|(anchor, site)| BranchSite { anchor: anchor.start, ..site }).collect()
    }

    pub fn decisions(&self) -> Vec<DecisionSite> {
        let Some(tables) = self.variants.first().map(|(variant, _)| variant.tables) else { return Vec::new() };
        let list = |variant: Instance<'a>, add: &mut dyn FnMut(u32, Span, DecisionSite)| {
            for site in DecisionSite::all_of(variant) {
                let decision = site.decision(tables);
                add(decision.file_id, decision.span, site);
            }
        };
        let united = self.unite(list, |site, later, _| {
            let decision = site.decision(tables);
            // With other macros, the same text can be another expression.
            if !decision.has_shape_of(later.decision(tables)) {
                return false;
            }
            let vectors = TestVectors::united(decision, [&site.vectors, &later.vectors].into_iter());
            if later.decision(tables).folded_conditions() < decision.folded_conditions() {
                *site = later.clone();
            }
            site.vectors = vectors;
            true
        });
        united.into_iter().map(|(anchor, site)| site.placed(self.start, anchor)).collect()
    }

    /// Gathers the parts that `list` gives for each variant, with their file ids and spans, and returns them with their
    /// anchors. `absorb` joins a later part to the one at its place, and says whether it could.
    fn unite<T>(
        &self,
        list: impl Fn(Instance<'a>, &mut dyn FnMut(u32, Span, T)),
        absorb: impl Fn(&mut T, &T, bool) -> bool,
    ) -> Vec<(Span, T)> {
        let mut parts: Vec<KeyedPart<'_, T>> = Vec::new();
        for (variant, routes) in &self.variants {
            let first = parts.len();
            let is_repeated = variant.stored.standing == Standing::Repeated;
            list(*variant, &mut |file_id, span, value| {
                let route = &routes[file_id as usize];
                parts.push(KeyedPart {
                    key: SiteKey::new(route, span),
                    anchor: route.anchor(span),
                    is_repeated,
                    value,
                });
            });
            let own = &mut parts[first..];
            own.sort_by_key(|part| part.key);
            for at_place in own.chunk_by_mut(|left, right| left.key == right.key) {
                for (repeat, part) in (0..).zip(at_place) {
                    part.key.repeat = repeat;
                }
            }
        }
        parts.sort_by_key(|part| part.key);
        parts.dedup_by(|later, first| {
            later.key == first.key && absorb(&mut first.value, &later.value, later.is_repeated)
        });
        parts.into_iter().map(|part| (part.anchor, part.value)).collect()
    }
}

struct KeyedPart<'a, T> {
    key: SiteKey<'a>,
    anchor: Span,
    is_repeated: bool,
    value: T,
}

fn sites_of(instance: Instance<'_>) -> FunctionSites<'_> {
    FunctionSites::new(instance.mapping().regions[0].span.start, std::iter::once(instance))
}

/// The branches of one instance that can go any way, in order of source.
pub(in crate::coverage) fn branch_sites_of(instance: Instance<'_>) -> Vec<BranchSite> {
    let mut sites = sites_of(instance).branches();
    sites.retain(|site| site.branch.is_live());
    sites
}

/// The decisions of one instance, in order of source.
pub(in crate::coverage) fn decision_sites_of(instance: Instance<'_>) -> Vec<DecisionSite> {
    sites_of(instance).decisions()
}
