//! Putting the model of a file together.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::layout;
use super::lines::lines_by_place;
use super::sites::FunctionSites;
use super::variants::{Variant, variants_of};
use crate::coverage::count::Count;
use crate::coverage::instance::{Instance, PathId, Standing};
use crate::coverage::lines::LineCounts;
use crate::coverage::mapping::{Position, Span};
use crate::coverage::model::{FileModel, FunctionModel, InnermostBodies};
use crate::coverage::summary::{CoverageSummary, Ratio};

/// Which body is the innermost on each line of a source. A body's first line is left to the one around it.
pub(in crate::coverage) fn innermost_bodies<'a>(
    instances: impl Iterator<Item = Instance<'a>>,
    path: PathId,
) -> InnermostBodies {
    let mut seen = HashSet::new();
    let mut extents = Vec::new();
    for instance in instances.filter(|it| seen.insert((it.stored.mapping, it.stored.file_list))) {
        let own_extents = instance.file_ids_in(path).filter_map(|id| layout::extent(instance.mapping(), id));
        extents.extend(own_extents.filter(|extent| extent.start.line < extent.end.line));
    }
    extents.sort_unstable();
    extents.dedup();
    let layer = |extent: Span| InnermostBodies::over(extent.start.line + 1..extent.end.line + 1, extent);
    InnermostBodies::overlaid(extents.into_iter().map(layer).collect(), Span::max)
}

/// The model of a source, without its summaries. `instances` are those that have any body in it, with their indices.
pub(in crate::coverage) fn file_model(
    instances: &[(u32, Instance<'_>)],
    path: PathId,
    innermost_bodies: InnermostBodies,
) -> FileModel {
    let variants = variants_of(&instances.iter().map(|&(_, instance)| instance).collect::<Vec<_>>());
    let places = lines_by_place(&variants, path, &innermost_bodies);
    let mut model = FileModel { innermost_bodies, ..FileModel::default() };

    let mut functions = BTreeMap::<Position, FunctionParts<'_>>::new();
    for &(index, instance) in instances {
        if let Some((_, start)) = instance.definition().filter(|&(own_path, _)| own_path == path) {
            functions.entry(start).or_default().instances.push((index, instance));
        }
    }
    for variant in &variants {
        if let Some((_, start)) = variant.sum().definition().filter(|&(own_path, _)| own_path == path) {
            functions.entry(start).or_default().variants.push(variant);
        }
    }
    for (start, parts) in functions {
        let place = places.binary_search_by_key(&start, |place| place.start);
        model.functions.push(parts.function(start, place.map(|index| places[index].lines.clone()).unwrap_or_default()));
        let sites = FunctionSites::new(start, parts.variants.iter().map(|variant| variant.sum()));
        model.regions.extend(sites.regions());
        model.branches.extend(sites.branches());
        model.decisions.extend(sites.decisions());
        let macro_users = parts.variants.iter().filter(|variant| variant.sum().paths().len() > 1);
        model.macro_users.extend(macro_users.map(|variant| variant.stored_sum.clone()));
    }
    model.branches.sort_by_key(|site| site.anchor);
    model.decisions.sort_by_key(|site| site.anchor);
    // A line that functions share gets the largest of their counts, as a line that regions share does.
    model.lines = LineCounts::overlaid(places.into_iter().map(|place| place.lines).collect(), Count::max);
    model
}

/// What was compiled from one place. There is at least one instance and one variant.
#[derive(Default)]
struct FunctionParts<'a> {
    instances: Vec<(u32, Instance<'a>)>,
    variants: Vec<&'a Variant<'a>>,
}

impl FunctionParts<'_> {
    fn function(&self, start: Position, lines: LineCounts) -> FunctionModel {
        let instances = || self.instances.iter().map(|&(_, instance)| instance);
        let counted = instances().filter(|instance| instance.stored.standing != Standing::Repeated);
        // The choice of the name depends neither on what ran nor on the order of the objects.
        let named = instances().min_by_key(|it| (it.stored.standing == Standing::Placeholder, it.name()));
        FunctionModel {
            start,
            name: named.map(Instance::name).unwrap_or_default().into(),
            calls: counted.map(Instance::calls).fold(0, u64::saturating_add),
            instances: self.instances.iter().map(|&(index, _)| index).collect(),
            instantiations: Ratio::count(instances().map(|instance| instance.calls() > 0)),
            lines,
            is_mismatched: instances().any(|instance| instance.stored.standing == Standing::Mismatched),
            summary: CoverageSummary::default(),
        }
    }
}
