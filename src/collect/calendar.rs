//! Periods: which one a file belongs to, what each weighs in the output, and when it expires.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::options::CollectOptions;
use crate::diagnostic::Result;
use crate::profile::Weight;

/// A time, in milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Moment(pub u64);

impl Moment {
    /// The last second of the year 9999, past which a date cannot be printed.
    const LAST: u64 = 253_402_300_799_000;
    /// The start of 2 January 2000. A date up to this is a placeholder: tools that fix dates use 1970, 1980, 1985 or 1
    /// January 2000.
    const LAST_PLACEHOLDER: Self = Self(946_771_200_000);

    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// Whole seconds since the Unix epoch.
    pub fn seconds(self) -> u64 {
        self.0 / 1000
    }

    pub fn before(self, length: Duration) -> Self {
        Self(self.0.saturating_sub(milliseconds(length)))
    }
}

impl From<SystemTime> for Moment {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, milliseconds))
    }
}

impl From<Moment> for SystemTime {
    fn from(moment: Moment) -> Self {
        Self::UNIX_EPOCH + Duration::from_millis(moment.0.min(Moment::LAST))
    }
}

fn milliseconds(length: Duration) -> u64 {
    length.as_millis().try_into().unwrap_or(u64::MAX)
}

/// The time that a period covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PeriodBounds {
    pub start: Moment,
    pub end: Moment,
}

impl PeriodBounds {
    /// The span of this length that holds `time`, counted from the Unix epoch.
    pub fn around(time: Moment, length: Duration) -> Self {
        let length = milliseconds(length);
        let start = time.0 / length * length;
        Self { start: Moment(start), end: Moment(start.saturating_add(length)) }
    }
}

/// The options about periods, at one moment.
///
/// A stored period is judged by its latest file, so periods of another length need no conversion.
#[derive(Clone, Copy)]
pub(super) struct Calendar {
    pub now: Moment,
    period: Option<u64>,
    window: Option<Duration>,
    half_life: Option<Duration>,
    retain: Option<Duration>,
}

impl Calendar {
    pub fn now(options: &CollectOptions) -> Self {
        Self::at(Moment::now(), options)
    }

    fn at(now: Moment, options: &CollectOptions) -> Self {
        let CollectOptions { period, window, half_life, retain, .. } = *options;
        Self { now, period: period.map(milliseconds), window, half_life, retain }
    }

    /// The time that a file is filed under, given its modification time.
    ///
    /// A date in the future comes from another machine's clock. A very old one is a placeholder, as in reproducible
    /// archives, and would make the file expire at once. Both are replaced by the present time.
    pub fn time_of(&self, modified: SystemTime) -> Moment {
        let modified = Moment::from(modified);
        if modified <= Moment::LAST_PLACEHOLDER { self.now } else { modified.min(self.now) }
    }

    /// The period that holds `time`, if there are periods.
    pub fn period_of(&self, time: Moment) -> Option<PeriodBounds> {
        Some(PeriodBounds::around(time, Duration::from_millis(self.period?)))
    }

    /// Whether the output holds the period whose latest file is from `latest`.
    pub fn includes(&self, latest: Moment) -> bool {
        self.window.is_none_or(|window| self.fits(latest, window)) && !self.has_expired(latest)
    }

    /// Whether the period whose latest file is from `latest` is past the retention. It is kept while a window as long
    /// as the retention would include it, and while any of its files is younger than the retention.
    pub fn has_expired(&self, latest: Moment) -> bool {
        self.retain.is_some_and(|retain| !self.fits(latest, retain) && latest <= self.now.before(retain))
    }

    /// The weight in the output of the period whose latest file is from `latest`.
    pub fn weight(&self, latest: Moment) -> Result<Weight> {
        let Some((period, half_life)) = self.period.zip(self.half_life) else { return Ok(Weight::ONE) };
        let halvings = (self.age(latest) * period) as f64 / milliseconds(half_life) as f64;
        // After 200 halvings every count has reached its minimum of 1, so more would change nothing.
        Weight::from_f64((-halvings.min(200.0)).exp2())
    }

    fn fits(&self, latest: Moment, length: Duration) -> bool {
        self.period.is_none_or(|period| self.age(latest) < (milliseconds(length) / period).max(1))
    }

    /// How many periods ago the one that holds `time` began.
    fn age(&self, time: Moment) -> u64 {
        self.period.map_or(0, |period| (self.now.0 / period).saturating_sub(time.0 / period))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calendar(now: u64, change: impl FnOnce(&mut CollectOptions)) -> Calendar {
        let mut options = CollectOptions { period: Some(Duration::from_millis(10)), ..CollectOptions::default() };
        change(&mut options);
        Calendar::at(Moment(now), &options)
    }

    #[test]
    fn a_window_holds_the_current_period_and_the_whole_ones_that_fit() {
        for (window, first) in [(1, 100), (10, 100), (29, 90), (30, 80)] {
            let calendar = calendar(105, |options| options.window = Some(Duration::from_millis(window)));
            assert_eq!((0..200).find(|&time| calendar.includes(Moment(time))), Some(first), "{window}");
            assert!(calendar.includes(Moment(500)), "the clock may have been set back");
        }
    }

    #[test]
    fn retention_spares_the_current_period_and_every_younger_file() {
        for (retain, first) in [(1, 100), (10, 96), (30, 76)] {
            let calendar = calendar(105, |options| options.retain = Some(Duration::from_millis(retain)));
            assert_eq!((0..200).find(|&time| !calendar.has_expired(Moment(time))), Some(first), "{retain}");
        }
    }

    #[test]
    fn a_weight_halves_with_each_half_life_and_never_vanishes() {
        let calendar = calendar(1_000_005, |options| options.half_life = Some(Duration::from_millis(20)));
        let weight = |time| calendar.weight(Moment(time)).unwrap();
        assert_eq!([weight(1_000_000), weight(999_969)], [Weight::ONE, Weight::ratio(1, 4).unwrap()]);
        assert_eq!(weight(0).scale(u64::MAX).round(), 1);
    }
}
