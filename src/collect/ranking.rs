//! Choosing which shape of a function goes into an output.
//!
//! It is the shape of the most inputs in the 24 hours up to the function's latest input, and on a tie the one that
//! appeared later. So the output follows a rollout and a rollback, and ignores a few hosts that are ahead or behind.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;

use super::state::manifest::{Route, StoredFile};
use super::state::shapes::{DECIDING_SECONDS, ShapeLists, ShapeRecord};
use super::state::{Damage, sound_files};
use super::window::OutputWindow;
use crate::diagnostic::{Error, Result, Warning};
use crate::profile::{Shape, ShapeRanks};

/// The ranks of the shapes of one route. Its lists are read only if a merge meets a function with two shapes.
pub(super) struct ShapeRanking {
    folder: PathBuf,
    /// The lists of shapes, each with whether its period is in the output.
    lists: Vec<(StoredFile, bool)>,
    ranked: OnceLock<Result<RankedShapes>>,
}

/// The shapes of the functions that have several.
#[derive(Default)]
struct RankedShapes {
    by_shape: HashMap<Shape, RankedShape>,
    damage: Vec<Damage>,
}

struct RankedShape {
    /// The rank among the function's shapes, from 1. The highest wins.
    rank: usize,
    /// The name of the first input that had the shape, among the periods in the output.
    input: Option<Arc<str>>,
}

impl ShapeRanking {
    /// The periods before the window count too, since the last 24 hours may begin there.
    pub fn new(folder: PathBuf, route: &Route, window: &OutputWindow<'_>) -> Arc<Self> {
        let mut lists: Vec<_> = route.history.iter().map(|history| (history.clone(), false)).collect();
        for period in &route.periods {
            let is_in_output = window.periods.iter().any(|held| std::ptr::eq(*held, period));
            lists.extend(period.shapes.iter().map(|list| (list.clone(), is_in_output)));
        }
        Arc::new(Self { folder, lists, ranked: OnceLock::new() })
    }

    /// The ranking for a merge. A shape that no list knows loses, and among such shapes the most counts win.
    pub fn for_merge(self: &Arc<Self>) -> ShapeRanks {
        let ranking = Arc::clone(self);
        ShapeRanks(Arc::new(move |shape, _| {
            let ranked = ranking.ranked.get_or_init(|| ranking.read()).as_ref().ok();
            ranked.and_then(|ranked| ranked.by_shape.get(&shape)).map_or(0, |ranked| ranked.rank as u128)
        }))
    }

    /// Rewrites the warnings of that merge to name the input that a dropped shape came from, in place of a segment.
    /// Also returns the lists that were damaged. It fails if the merge needed a list that could not be read.
    pub fn conclude(&self, findings: &[Warning]) -> Result<(Vec<Warning>, Vec<Damage>)> {
        let ranked = match self.ranked.get() {
            None => return Ok((findings.to_vec(), Vec::new())),
            Some(Ok(ranked)) => ranked,
            Some(Err(error)) => return Err(Error::new(error.kind(), error)),
        };
        let with_input = |finding: &Warning| {
            let shape = finding.dropped_shape().map(|[name, layout]| Shape { name, layout });
            match shape.and_then(|shape| ranked.by_shape.get(&shape)?.input.as_deref()) {
                // The warning's count was a number of segments, which means nothing to the user.
                Some(input) => finding.clone().without_file().in_input(input, finding.order()).repeated(1),
                None => finding.clone(),
            }
        };
        Ok((findings.iter().map(with_input).collect(), ranked.damage.clone()))
    }

    fn read(&self) -> Result<RankedShapes> {
        let mut ranked = RankedShapes::default();
        let mut sound = Vec::new();
        for (list, is_in_output) in &self.lists {
            let checked = sound_files(&self.folder, [list], &mut ranked.damage)?;
            sound.extend(checked.into_iter().map(|list| (list, *is_in_output)));
        }
        let mut lists = ShapeLists::open(&self.folder, sound.iter().map(|&(list, _)| list))?;
        let mut names = HashMap::new();
        let mut namesakes: Vec<ShapeRecord> = Vec::new();
        loop {
            let mut record = ShapeRecord::default();
            let has_more = lists.read_next(&mut record, |list| sound[list].1)?;
            if !has_more || namesakes.last().is_some_and(|last| last.shape.name != record.shape.name) {
                if namesakes.len() > 1 {
                    sort_by_rank(&mut namesakes);
                    for (index, namesake) in namesakes.iter().enumerate() {
                        if let Some(input) = namesake.input.filter(|input| !names.contains_key(input)) {
                            names.insert(input, Arc::from(lists.name_of(input)?));
                        }
                        let input = namesake.input.map(|input| Arc::clone(&names[&input]));
                        ranked.by_shape.insert(namesake.shape, RankedShape { rank: index + 1, input });
                    }
                }
                namesakes.clear();
            }
            if !has_more {
                return Ok(ranked);
            }
            namesakes.push(record);
        }
    }
}

/// Sorts the shapes of one function so that the winner comes last.
///
/// The shapes without an input in the last 24 hours are ranked among themselves by the same rule. They may have to
/// compete where the winner is absent: under an earlier hash, or inlined at a call that no longer exists.
fn sort_by_rank(mut shapes: &mut [ShapeRecord]) {
    shapes.sort_by_key(ShapeRecord::latest);
    while let Some(latest) = shapes.last().map(ShapeRecord::latest) {
        let is_recent = |time: u64| latest - time <= DECIDING_SECONDS;
        let (older, recent) = shapes.split_at_mut(shapes.partition_point(|shape| !is_recent(shape.latest())));
        recent.sort_by_cached_key(|shape| {
            let hours = shape.hours.iter().filter(|hour| is_recent(hour.latest));
            (hours.map(|hour| u128::from(hour.inputs)).sum::<u128>(), shape.appeared)
        });
        shapes = older;
    }
}
