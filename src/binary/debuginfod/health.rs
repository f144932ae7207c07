//! The recent failures of one server. All lookups share them, so that an outage is waited for once, and not once for
//! each program.

use std::time::{Duration, Instant};

use super::failure::{Outage, OutageKind};
use super::settings::ClientSettings;

/// The wait before the first retry. Each later one is twice as long.
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// A server that asks for a longer wait is given up.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A server that has been given up is tried again after this time, so that a long-running process recovers by itself.
const GIVEN_UP_FOR: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct ServerHealth {
    /// How many attempts in a row have failed. Concurrent attempts count as one.
    failures: u32,
    /// Why the last one failed.
    pub cause: String,
    /// The server is not asked before this time.
    quiet_until: Option<Instant>,
    given_up_until: Option<Instant>,
}

/// Whether a lookup may ask a server.
pub(super) enum Turn {
    Now,
    At(Instant),
    GivenUp,
}

impl ServerHealth {
    pub fn turn(&self) -> Turn {
        let now = Instant::now();
        if self.given_up_until.is_some_and(|until| now < until) {
            return Turn::GivenUp;
        }
        match self.quiet_until {
            Some(until) if now < until => Turn::At(until),
            _ => Turn::Now,
        }
    }

    /// Records the failure of an attempt that began at `started`. Returns whether to ask for the same file again.
    pub fn note_outage(&mut self, outage: Outage, started: Instant, settings: &ClientSettings) -> bool {
        let is_known = self.quiet_until.is_some_and(|until| started < until);
        if !is_known {
            self.failures = self.failures.saturating_add(1);
        }
        self.cause = match self.failures {
            1 => outage.cause,
            failures => format!("{}, after {failures} attempts", outage.cause),
        };
        let retries = match outage.kind {
            OutageKind::Silent => 0,
            OutageKind::Unreachable => settings.reconnections,
            OutageKind::Busy | OutageKind::Faulty => settings.retries,
        };
        let now = Instant::now();
        if self.failures <= retries && outage.retry_after <= LONGEST_WAIT {
            self.quiet_until = Some(now + back_off(self.failures).max(outage.retry_after));
            return true;
        }
        // The failure may be specific to this file, so other files are still requested, once each and without a wait.
        if outage.kind != OutageKind::Faulty {
            self.given_up_until = Some(now + GIVEN_UP_FOR);
            // The server is left alone for as long as this attempt took, even if the outage is forgotten sooner. So at
            // most half of all time is spent waiting for a silent server.
            self.quiet_until = Some(now + GIVEN_UP_FOR.min(outage.retry_after.max(started.elapsed())));
        }
        false
    }

    /// Allows a server that was given up one more attempt, once its quiet time is over.
    pub fn forget_outage(&mut self) {
        if self.given_up_until.is_some() {
            self.given_up_until = self.quiet_until;
        }
    }
}

/// The wait after this many failures. It is partly random, so that the hosts of a fleet do not all retry at once.
fn back_off(failures: u32) -> Duration {
    let doublings = failures.saturating_sub(1);
    FIRST_WAIT.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_WAIT).mul_f64(0.75 + fastrand::f64() / 2.0)
}
