//! The order in which the shapes of a route's functions first appeared, in the periods that have left the output.
//!
//! Within the output, the order of its segments tells which shape is the newest. But once the period in which an old
//! release first appeared is gone, a straggler from that release would look like the newest.

use std::path::Path;
use std::time::Duration;

use hashbrown::HashMap;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::change::{Damage, StateChange, read};
use super::manifest::StoredFile;
use crate::collect::calendar::Moment;
use crate::diagnostic::Result;
use crate::profile::Shape;

/// A shape that no period has had for so long is forgotten, so that the list does not grow for ever.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(366 * 86_400);

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct ShapeRecord {
    name: U64,
    layout: U64,
    /// The starts of the first and the last period that had the shape.
    first: U64,
    last: U64,
}

#[derive(Clone, Copy)]
struct Appearance {
    first: Moment,
    /// Orders the shapes that first appeared in one period.
    rank: u64,
    last: Moment,
}

#[derive(Default)]
pub(in crate::collect) struct ShapeHistory {
    shapes: HashMap<Shape, Appearance>,
    next_rank: u64,
}

impl ShapeHistory {
    /// The outer error is the system's.
    pub fn read(folder: &Path, file: Option<&StoredFile>) -> Result<Result<Self, Damage>> {
        let Some(file) = file else { return Ok(Ok(Self::default())) };
        Ok(read(folder, file)?.map(|bytes| {
            let sightings = <[ShapeRecord]>::ref_from_bytes(&bytes).unwrap_or_default();
            let shapes = sightings.iter().zip(0..).map(|(ShapeRecord { name, layout, first, last }, rank)| {
                let appearance = Appearance { first: Moment(first.get()), rank, last: Moment(last.get()) };
                (Shape { name: name.get(), layout: layout.get() }, appearance)
            });
            Self { shapes: shapes.collect(), next_rank: sightings.len() as u64 }
        }))
    }

    /// Notes that the period which starts at `period` has `shape`. Noting it again changes nothing.
    pub fn note(&mut self, shape: Shape, period: Moment) {
        let new = Appearance { first: period, rank: self.next_rank, last: period };
        self.next_rank += 1;
        let known = self.shapes.entry(shape).or_insert(new);
        // A file may come late, for a period before those that have been noted.
        *known = Appearance { last: known.last.max(period), ..if period < known.first { new } else { *known } };
    }

    /// The rank of each shape that first appeared before the period that starts at `period`.
    pub fn ranks_before(&self, period: Moment) -> HashMap<Shape, u64> {
        let earlier = self.in_order().into_iter().take_while(|(_, appearance)| appearance.first < period);
        earlier.zip(0..).map(|((shape, _), rank)| (shape, rank)).collect()
    }

    /// Makes this the history of `route`.
    pub fn store(&self, change: &mut StateChange, route: &str) -> Result<()> {
        let latest = self.shapes.values().map(|appearance| appearance.last).max().unwrap_or_default();
        let kept =
            self.in_order().into_iter().filter(|(_, appearance)| appearance.last >= latest.before(FORGOTTEN_AFTER));
        let sightings: Vec<_> = kept
            .map(|(Shape { name, layout }, Appearance { first, last, .. })| ShapeRecord {
                name: name.into(),
                layout: layout.into(),
                first: first.0.into(),
                last: last.0.into(),
            })
            .collect();
        if let Some(route) = change.manifest.routes.get_mut(route) {
            route.shapes = (!sightings.is_empty()).then(|| change.drafts.bytes(sightings.as_bytes())).transpose()?;
        }
        Ok(())
    }

    fn in_order(&self) -> Vec<(Shape, Appearance)> {
        let mut shapes: Vec<_> = self.shapes.iter().map(|(&shape, &appearance)| (shape, appearance)).collect();
        shapes.sort_unstable_by_key(|(_, appearance)| (appearance.first, appearance.rank));
        shapes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_rank_by_their_first_period_and_then_by_arrival() {
        let shape = |layout| Shape { name: 1, layout };
        let mut history = ShapeHistory::default();
        for (layout, period) in [(2, 20), (3, 20), (2, 20), (1, 30), (4, 30), (1, 10)] {
            history.note(shape(layout), Moment(period));
        }
        let ranks = history.ranks_before(Moment(30));
        assert_eq!([1, 2, 3, 4].map(|layout| ranks.get(&shape(layout)).copied()), [Some(0), Some(1), Some(2), None]);
    }
}
