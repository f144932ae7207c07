//! Counting the bytes of the inputs that are being worked on.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::load::LoadedProfile;
use super::settings::MOST_BYTES_IN_FLIGHT;
use crate::system::{Budget, MAP_FROM, Priority, Reservation};

/// Smaller inputs are not worth counting.
const UNCOUNTED_BYTES: usize = 16 << 10;

pub(super) struct InFlight {
    bytes: AtomicUsize,
    most_bytes: usize,
    budget: Budget,
}

/// Bytes that count as in flight until this value is dropped.
pub(super) struct Charge<'a> {
    in_flight: &'a InFlight,
    bytes: usize,
    _resident: Option<Reservation>,
}

impl InFlight {
    pub fn new(budget: &Budget) -> Self {
        let most_bytes = MOST_BYTES_IN_FLIGHT.min(budget.largest_buffer().saturating_mul(2));
        Self { bytes: AtomicUsize::new(0), most_bytes, budget: budget.clone() }
    }

    /// Counts a file of `size` bytes as in flight. Returns `None` if it does not fit beside the others. A file of any
    /// size fits if it is the only one.
    pub fn try_charge(&self, size: usize, is_alone: bool) -> Option<Charge<'_>> {
        if size < UNCOUNTED_BYTES {
            return Some(Charge { in_flight: self, bytes: 0, _resident: None });
        }
        let mut resident = None;
        // A smaller file is read into the thread's own buffer.
        if size as u64 >= MAP_FROM {
            let bytes = self.resident_bytes(size);
            let reservation = if is_alone {
                self.budget.overdraw_below(Priority::Work, bytes)
            } else {
                self.budget.try_reserve_work_below(Priority::Cache, bytes)?
            };
            resident = Some(reservation);
        }
        let add =
            |before: usize| Some(before.saturating_add(size)).filter(|&sum| before == 0 || sum <= self.most_bytes);
        self.bytes.fetch_update(Relaxed, Relaxed, add).ok()?;
        Some(Charge { in_flight: self, bytes: size, _resident: resident })
    }

    /// Like [`Self::try_charge`], for a profile from a stream. The memory of one that is in a buffer is already
    /// reserved.
    pub fn try_charge_loaded(&self, profile: &LoadedProfile, is_alone: bool) -> Option<Charge<'_>> {
        match profile {
            LoadedProfile::OnDisk(bytes) => self.try_charge(bytes.len(), is_alone),
            LoadedProfile::InBuffer(range) => {
                self.bytes.fetch_add(range.len(), Relaxed);
                Some(Charge { in_flight: self, bytes: range.len(), _resident: None })
            }
        }
    }

    /// How much of a mapped file is resident at once. Readers release the pages of a larger file as they go.
    fn resident_bytes(&self, size: usize) -> usize {
        size.min(self.budget.largest_buffer())
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        if self.bytes != 0 {
            self.in_flight.bytes.fetch_sub(self.bytes, Relaxed);
        }
    }
}
