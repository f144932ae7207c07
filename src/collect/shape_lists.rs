//! Writing and maintaining the lists of shapes: for new inputs, for a period that grows, and for one that expires.

use super::calendar::Moment;
use super::state::manifest::{Period, Route, StoredFile};
use super::state::shapes::{Appearance, HourCount, InputName, ShapeLists, ShapeRecord, ShapeWriter};
use super::state::{Damage, Drafts, sound_files};
use super::tiers;
use crate::diagnostic::Result;
use crate::fleet::Profile;
use crate::profile::{Shape, ShapeInputs};
use crate::system::Budget;

/// A shape that no input has had for this long is forgotten, so that the history does not grow for ever.
const FORGOTTEN_AFTER_SECONDS: u64 = 366 * 86_400;

/// The inputs behind the profiles of one merge.
pub(super) trait MergedInputs {
    /// The hour that the inputs belong to, and how many they are.
    fn hour(&self) -> HourCount;
    /// When the input with this order number arrived, and the number to pass to [`Self::name`], if it has a name.
    fn origin(&self, order: u64) -> (Appearance, Option<usize>);
    fn name(&self, number: usize) -> String;
}

/// Stores the list of the shapes in the profiles of one merge. Returns `None` if there are none, as in sample profiles
/// without probes.
pub(super) fn of_merge(
    by_shape: &[Profile],
    inputs: &impl MergedInputs,
    budget: &Budget,
    drafts: &Drafts,
) -> Result<Option<StoredFile>> {
    let hour = inputs.hour();
    ShapeWriter::store(drafts, |writer| {
        let mut record = ShapeRecord { hours: vec![hour], ..ShapeRecord::default() };
        for_each_in_order(by_shape, budget, |shape, had| {
            let (appeared, name) = inputs.origin(had.first);
            record.shape = shape;
            record.appeared = appeared;
            record.input = name.map(|number| InputName { list: 0, offset: number as u64 });
            // One input can hold a function several times, once for each shared library, but counts as one.
            record.hours[0].inputs = had.count.min(hour.inputs);
            writer.push(&record, |input| Ok(inputs.name(input.offset as usize)))
        })
    })
}

/// Visits each shape once, in order. As many are sorted at a time as the budget allows, and the rest wait for a further
/// pass over the profiles.
fn for_each_in_order(
    by_shape: &[Profile],
    budget: &Budget,
    mut visit: impl FnMut(Shape, ShapeInputs) -> Result<()>,
) -> Result<()> {
    const LEAST_AT_ONCE: usize = 256;
    let at_once = (budget.largest_buffer() / size_of::<(Shape, ShapeInputs)>()).max(LEAST_AT_ONCE);
    let mut done = None;
    loop {
        let mut shapes = Vec::new();
        // This shape and those after it are left for the next pass.
        let mut left_from = None;
        for profile in by_shape {
            profile.for_each_shape(|shape, had| {
                if Some(shape) <= done || left_from.is_some_and(|left_from| shape >= left_from) {
                    return;
                }
                shapes.push((shape, had));
                if shapes.len() == at_once {
                    let kept = at_once / 4 * 3;
                    left_from = Some(shapes.select_nth_unstable_by_key(kept, |&(shape, _)| shape).1.0);
                    shapes.truncate(kept);
                }
            })?;
        }
        shapes.sort_unstable_by_key(|&(shape, had)| (shape, had.first));
        shapes.dedup_by_key(|&mut (shape, _)| shape);
        for &(shape, had) in &shapes {
            visit(shape, had)?;
            done = Some(shape);
        }
        if left_from.is_none() {
            return Ok(());
        }
    }
}

/// Joins the last list of a period with those before it that are not much larger.
pub(super) fn compact(period: &mut Period, drafts: &Drafts) -> Result<Vec<Damage>> {
    let mut damage = Vec::new();
    let Some((new, older)) = period.shapes.split_last() else { return Ok(damage) };
    let first = tiers::first_to_join(older.iter().map(|list| list.size), new.size);
    if first < older.len() {
        let sound = sound_files(&drafts.state, &period.shapes[first..], &mut damage)?;
        let joined = ShapeLists::open(&drafts.state, sound)?.join(drafts, |_| true)?;
        for replaced in period.shapes.splice(first.., joined) {
            drafts.discard(&replaced);
        }
    }
    Ok(damage)
}

/// The history of a route with the shapes of `lists` added, as of the time `latest`.
///
/// The history says when the shapes of expired periods first appeared. Without it, a straggler from an old release
/// would look like the newest once its first period is gone.
pub(super) fn history_with<'a>(
    route: &'a Route,
    lists: impl IntoIterator<Item = &'a StoredFile>,
    latest: Moment,
    drafts: &Drafts,
) -> Result<Option<StoredFile>> {
    let sound = sound_files(&drafts.state, route.history.iter().chain(lists), &mut Vec::new())?;
    ShapeLists::open(&drafts.state, sound)?.join(drafts, |record| {
        record.hours = vec![HourCount { latest: record.latest(), inputs: 0 }];
        record.input = None;
        record.latest() + FORGOTTEN_AFTER_SECONDS >= latest.seconds()
    })
}
