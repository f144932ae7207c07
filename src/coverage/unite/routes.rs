//! Where in a function's own text each of its macros is used.

use hashbrown::HashMap;

use crate::coverage::mapping::{Counter, Mapping, Position, RegionKind, Span};

/// The chain of macro uses that leads from a function's own text to one file id.
#[derive(Clone, Default)]
pub(super) struct MacroRoute {
    /// The outermost use, which is in the function's own text. `None` for that text itself.
    pub site: Option<Span>,
    /// The start of each use on the way, outermost first. This tells the uses of one macro apart.
    pub starts: Vec<Position>,
}

impl MacroRoute {
    /// The place in the function's own text that stands for `span` of this file id.
    pub fn anchor(&self, span: Span) -> Span {
        self.site.unwrap_or(span)
    }

    fn through(&self, site: Span) -> Self {
        Self { site: Some(self.anchor(site)), starts: [&self.starts[..], &[site.start]].concat() }
    }
}

/// The route to each of the `file_ids` of a mapping.
pub(super) fn routes_of(mapping: &Mapping, file_ids: usize) -> Vec<MacroRoute> {
    let mut routes = vec![MacroRoute::default(); file_ids];
    let Some(main_id) = mapping.main_id.filter(|_| file_ids > 1) else { return routes };
    follow_expansions(mapping, main_id, &mut routes);

    let mut is_expanded = vec![false; file_ids];
    for region in mapping.regions.iter().filter(|region| region.kind == RegionKind::Expansion) {
        is_expanded[region.expanded_id as usize] = true;
    }
    let orphans: Vec<_> = (0..file_ids as u32).filter(|&id| id != main_id && !is_expanded[id as usize]).collect();
    if !orphans.is_empty() {
        let loops = loop_conditions(mapping, &routes, main_id);
        let start = mapping.regions[0].span.start;
        for orphan in orphans {
            let branches = mapping.branches[mapping.branches_in(orphan)].iter();
            let found = branches.rev().find_map(|branch| loops.get(&branch.counters.if_true));
            let site = found.map_or(start, |&position| position);
            routes[orphan as usize] = MacroRoute::default().through(Span { start: site, end: site });
            follow_expansions(mapping, orphan, &mut routes);
        }
    }
    routes
}

/// Finds the routes to all the macros below `root`, whose own route is known.
fn follow_expansions(mapping: &Mapping, root: u32, routes: &mut [MacroRoute]) {
    let mut pending = vec![root];
    while let Some(file_id) = pending.pop() {
        for region in &mapping.regions[mapping.regions_in(file_id)] {
            if region.kind == RegionKind::Expansion {
                routes[region.expanded_id as usize] = routes[file_id as usize].through(region.span);
                pending.push(region.expanded_id);
            }
        }
    }
}

/// For the counter of each loop's body, a place on the line of the loop's condition.
///
/// If that condition is a macro that only uses another macro, Clang writes the inner macro's regions but no use of it.
/// The true side of its branch counts the turns of the loop, which leads back to the loop.
fn loop_conditions(mapping: &Mapping, routes: &[MacroRoute], main_id: u32) -> HashMap<Counter, Position> {
    let reached =
        mapping.regions.iter().filter(|it| it.file_id == main_id || routes[it.file_id as usize].site.is_some());
    let mut places = HashMap::new();
    // The condition of `while` and `for` comes just before the body.
    for region in reached.clone() {
        places.entry(region.counter).or_insert(routes[region.file_id as usize].anchor(region.span).start);
    }
    // The body of `do` runs once more than its condition is true, and the condition comes after it.
    for region in reached {
        for summand in mapping.summands(region.counter).into_iter().flatten() {
            places.entry(summand).or_insert(routes[region.file_id as usize].anchor(region.span).end);
        }
    }
    places.remove(&Counter::Zero);
    places
}
