//! The limit on a merge's memory, as users set it.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::allowance::allowed_memory;
use super::budget::{Budget, SMALLEST_LIMIT};

/// The bound on a merge's memory. What does not fit goes to unnamed temporary files.
///
/// ```
/// let mut options = profweld::fleet::Options::default();
/// options.memory.max_bytes = Some(512 << 20);
/// options.memory.temp_dir = Some("/var/tmp".into());
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Memory {
    /// At least 16 MiB. The default is three quarters of what the machine, the cgroup and `ulimit` allow.
    pub max_bytes: Option<u64>,
    /// The folder for temporary files. The default is the system's.
    pub temp_dir: Option<PathBuf>,
    /// The most bytes that anything which can go to disk may hold, so that tests can make small profiles spill.
    pub(crate) spill_after: Option<u64>,
    /// The budget that all users of this value and its clones draw on, once [`Self::shared`] has made one.
    shared: Option<Budget>,
}

impl Memory {
    /// The limit in force.
    pub fn limit(&self) -> u64 {
        self.max_bytes.unwrap_or_else(default_limit)
    }

    /// The same limit for several jobs together, such as a merge and the profile that is subtracted from it.
    pub(crate) fn shared(self) -> Self {
        Self { shared: Some(self.budget()), ..self }
    }

    /// The limit of a job that is a part of the one that has `budget`.
    pub(crate) fn of(budget: &Budget) -> Self {
        Self { max_bytes: Some(budget.limit()), shared: Some(budget.clone()), ..Self::default() }
    }

    /// The budget for one job: a new one, unless the limit is shared.
    pub(crate) fn budget(&self) -> Budget {
        match &self.shared {
            Some(shared) if shared.limit() == self.limit() => shared.clone(),
            _ => Budget::new(self.limit(), self.temp_dir(), self.spill_after),
        }
    }

    pub(crate) fn temp_dir(&self) -> PathBuf {
        self.temp_dir.clone().unwrap_or_else(std::env::temp_dir)
    }
}

fn default_limit() -> u64 {
    static LIMIT: OnceLock<u64> = OnceLock::new();
    *LIMIT.get_or_init(|| allowed_memory().map_or(u64::MAX, |allowed| (allowed / 4 * 3).max(SMALLEST_LIMIT)))
}
