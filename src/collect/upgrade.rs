//! Giving a state of version 1 or 2 its lists of shapes. It is one commit, so a kill leaves the state as it was.
//!
//! Those versions did not count the inputs of each shape. So every shape of a period gets all its inputs. The one that
//! appeared later then wins, as it did in those versions, until new inputs decide.

use zerocopy::FromBytes;
use zerocopy::little_endian::U64;

use super::calendar::Moment;
use super::shape_lists::{self, MergedInputs};
use super::state::manifest::{Period, Route, StoredFile};
use super::state::shapes::{Appearance, HourCount, ShapeLists, ShapeRecord, ShapeWriter};
use super::state::{Drafts, read, sound_files};
use super::store::RouteStore;
use crate::diagnostic::Result;
use crate::profile::Shape;

/// One file of a period's segments, taken as one input. They are in the order in which their shapes appeared.
struct SegmentAsInput {
    appeared: Appearance,
    hour: HourCount,
}

impl MergedInputs for SegmentAsInput {
    fn hour(&self) -> HourCount {
        self.hour
    }

    fn origin(&self, _: u64) -> (Appearance, Option<usize>) {
        (self.appeared, None)
    }

    fn name(&self, _: usize) -> String {
        String::new()
    }
}

/// Adds the missing lists of shapes. What fails now is tried again at the next start, and until then the shape with the
/// most counts wins.
pub(super) fn list_shapes(store: &mut RouteStore) {
    let is_due = |route: &Route| route.history_of_version_2.is_some() || route.periods.iter().any(|it| it.lacks_shapes);
    if !store.manifest().routes.values().any(is_due) {
        return;
    }
    let mut change = store.state.begin();
    for route in change.manifest.routes.values_mut() {
        if let Ok(history) = converted_history(route, &change.drafts) {
            route.history = history;
            route.history_of_version_2 = None;
        }
        for period in route.periods.iter_mut().filter(|period| period.lacks_shapes) {
            if let Ok(list) = list_of(period, store, &change.drafts) {
                period.shapes.splice(0..0, list);
                period.lacks_shapes = false;
            }
        }
    }
    _ = store.commit(change);
}

fn list_of(period: &Period, store: &RouteStore, drafts: &Drafts) -> Result<Option<StoredFile>> {
    let hour = HourCount { latest: period.latest.seconds(), inputs: period.inputs };
    let files = period.segments.iter().filter(|segment| segment.variant.is_some()).flat_map(|segment| &segment.files);
    let mut lists = Vec::new();
    for (file, arrival) in sound_files(&drafts.state, files, &mut Vec::new())?.into_iter().zip(0..) {
        let input = SegmentAsInput { appeared: Appearance { time: period.start, arrival }, hour };
        lists.extend(shape_lists::of_merge(&[store.segments.read(file)?], &input, &store.budget, drafts)?);
    }
    ShapeLists::open(&drafts.state, &lists)?.join(drafts, |record| {
        record.hours = vec![hour];
        true
    })
}

/// Version 2 listed the shapes of the periods that had left the output, in the order of their appearance.
///
/// ```text
/// record := name hash:u64le  layout:u64le  start of the first period:u64le  start of the last period:u64le
/// ```
fn converted_history(route: &Route, drafts: &Drafts) -> Result<Option<StoredFile>> {
    let Some(old) = &route.history_of_version_2 else { return Ok(route.history.clone()) };
    let Ok(bytes) = read(&drafts.state, old)? else { return Ok(route.history.clone()) };
    let records = <[[U64; 4]]>::ref_from_bytes(&bytes).unwrap_or_default();
    let mut order: Vec<_> = (0..records.len()).collect();
    order.sort_unstable_by_key(|&index| records[index].map(U64::get));
    let converted = ShapeWriter::store(drafts, |writer| {
        for index in order {
            let [name, layout, first, last] = records[index].map(U64::get);
            let record = ShapeRecord {
                shape: Shape { name, layout },
                appeared: Appearance { time: Moment(first), arrival: index as u64 },
                input: None,
                hours: vec![HourCount { latest: Moment(last).seconds(), inputs: 0 }],
            };
            writer.push(&record, |_| Ok(String::new()))?;
        }
        Ok(())
    })?;
    shape_lists::history_with(route, &converted, Moment::default(), drafts)
}
