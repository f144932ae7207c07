//! Which periods of a route its output holds.

use super::calendar::Calendar;
use super::state::manifest::{Period, Route, StoredSegment};
use crate::diagnostic::{Error, Result};
use crate::profile::{Variant, Weight};

/// The periods of one route that the calendar puts into the output, at one moment.
pub(super) struct OutputWindow<'a> {
    /// The periods in the output, oldest first.
    pub periods: Vec<&'a Period>,
    /// The variant of their inputs, or `None` if they hold no data.
    pub variant: Option<Variant>,
    /// The periods that are left out because a later one has another kind of profile, each with the clash.
    ///
    /// A route takes a new kind once the old one has left the window, and the user may widen the window afterwards.
    pub clashes: Vec<(&'a Period, Error)>,
    calendar: &'a Calendar,
}

/// The files that an output is made of, with their weights. While this stays the same, so does the output.
#[derive(Clone, PartialEq)]
pub(super) struct OutputContent(Vec<(String, Weight)>);

impl<'a> OutputWindow<'a> {
    pub fn of(route: &'a Route, calendar: &'a Calendar, allow_mixed_kinds: bool) -> Self {
        let mut window = Self { periods: Vec::new(), variant: None, clashes: Vec::new(), calendar };
        for period in route.periods.iter().rev().filter(|period| calendar.includes(period.latest)) {
            if let (Some(later), Some(earlier)) = (window.variant, period.variant())
                && let Err(clash) = check(later, earlier, allow_mixed_kinds)
            {
                window.clashes.push((period, clash));
                continue;
            }
            window.variant = union(window.variant, period.variant());
            window.periods.push(period);
        }
        window.periods.reverse();
        window
    }

    /// Its segments with their weights, oldest first. There are none if it has only empty inputs, which must not
    /// replace an output.
    pub fn segments(&self) -> Result<Vec<(&'a StoredSegment, Weight)>> {
        let mut weighted = Vec::new();
        if self.variant.is_some() {
            for period in &self.periods {
                let weight = self.calendar.weight(period.latest)?;
                weighted.extend(period.segments.iter().map(|segment| (segment, weight)));
            }
        }
        Ok(weighted)
    }

    /// The files and weights that the output is made of, or `None` if there is no output to write.
    pub fn selection(&self) -> Result<Option<OutputContent>> {
        let mut files = Vec::new();
        for (segment, weight) in self.segments()? {
            files.extend(segment.files.iter().map(|file| (file.name.clone(), weight)));
        }
        Ok((!files.is_empty()).then_some(OutputContent(files)))
    }
}

pub(super) fn union(one: Option<Variant>, other: Option<Variant>) -> Option<Variant> {
    one.into_iter().chain(other).reduce(Variant::union)
}

fn check(later: Variant, earlier: Variant, allow_mixed_kinds: bool) -> Result<()> {
    let describe = |_, [later, earlier]: [&str; 2]| format!("they have {earlier}, and later ones have {later}");
    // If a period already mixes kinds, the user allowed that when it was collected, so it stays allowed.
    let is_mixed = |variant: Variant| variant.check_against(variant, false, describe).is_err();
    later.check_against(earlier, allow_mixed_kinds || is_mixed(later) || is_mixed(earlier), describe)
}
