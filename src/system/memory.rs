//! How much memory a merge may take, how that is shared out, and where the rest goes.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::diagnostic::{Error, Remedy, Result};

const MIB: u64 = 1 << 20;
/// What the program takes before it reads anything, with room for the buffers of a few threads.
const RESERVED: u64 = 13 * MIB;
const SMALLEST_LIMIT: u64 = 16 * MIB;

/// The bound on a merge's memory. Past it, an instrumentation result goes to unnamed temporary files.
///
/// ```
/// let mut options = profweld::instr::MergeOptions::default();
/// options.memory.max_bytes = Some(512 << 20);
/// options.memory.temp_dir = Some("/var/tmp".into());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// At least 16 MiB. The default is three quarters of what the cgroup or the machine allows.
    pub max_bytes: Option<u64>,
    /// The folder for temporary files. The default is the system's.
    pub temp_dir: Option<PathBuf>,
    /// Takes the place of every share that can spill, so that tests can make small profiles do so.
    #[doc(hidden)]
    pub spill_after: Option<u64>,
}

/// A part of the limit, in sixteenths.
///
/// While inputs are read, those from `INPUT` to `RESULT` make up all but a spare sixteenth. Afterwards the inputs, the caches and the
/// table are gone, and `WORKSPACE`, `NAMES` and `OUTPUT` take their place.
#[derive(Clone, Copy)]
pub(crate) struct Share(u64);

impl Share {
    /// What the inputs in flight take once they are inflated and parsed.
    pub const INPUT: Self = Self(5);
    /// Their stored bytes.
    pub const IN_FLIGHT: Self = Self(2);
    /// Each of the two caches, of programs and of units.
    pub const CACHE: Self = Self(1);
    pub const TABLE: Self = Self(2);
    /// The latest records of each cell.
    pub const TAILS: Self = Self(1);
    /// The packed records.
    pub const RESULT: Self = Self(3);

    /// The cells that the threads are working on.
    pub const WORKSPACE: Self = Self(4);
    /// The samples of names, and the counts, that a writer sorts.
    pub const NAMES: Self = Self(2);
    /// An indexed output on its way to a stream, or the parts of one that wait for their file.
    pub const OUTPUT: Self = Self(2);

    /// A sample result, which cannot go to disk. The rest is for its inputs, and for writing it.
    pub const SAMPLES: Self = Self(8);
    /// The most that one thing that cannot go to disk may take.
    pub const LARGEST: Self = Self(12);
}

impl Memory {
    /// The limit in force.
    pub fn limit(&self) -> u64 {
        self.max_bytes.unwrap_or_else(default_limit)
    }

    /// Refuses a limit within which no merge can work.
    pub(crate) fn check(&self) -> Result<()> {
        if self.limit() < SMALLEST_LIMIT { Err(self.too_small("a merge", SMALLEST_LIMIT)) } else { Ok(()) }
    }

    pub(crate) fn share(&self, share: Share) -> usize {
        let shared = self.limit().max(SMALLEST_LIMIT) - RESERVED;
        usize::try_from(shared / 16 * share.0).unwrap_or(usize::MAX)
    }

    /// The same for what goes to disk once it has filled its share.
    pub(crate) fn spilling_share(&self, share: Share) -> usize {
        self.spill_after.map_or_else(|| self.share(share), |bytes| bytes as usize)
    }

    /// Fails unless `bytes` that cannot go to disk fit in `share`.
    pub(crate) fn require(&self, what: &str, bytes: usize, share: Share) -> Result<()> {
        if bytes <= self.share(share) {
            return Ok(());
        }
        Err(self.too_small(what, (bytes as u64).div_ceil(share.0).saturating_mul(16).saturating_add(RESERVED)))
    }

    fn too_small(&self, what: &str, needed: u64) -> Error {
        let needed = needed.div_ceil(MIB);
        let limit = self.limit();
        let limit = if limit < MIB { format!("{limit} bytes") } else { format!("{} MiB", limit / MIB) };
        let cause = format_args!("{what} needs a memory limit of at least {needed} MiB, and the limit is {limit}");
        Error::out_of_memory(cause).with_remedy(Remedy::RaiseMemoryLimit)
    }

    pub(crate) fn temp_dir(&self) -> PathBuf {
        self.temp_dir.clone().unwrap_or_else(std::env::temp_dir)
    }
}

fn default_limit() -> u64 {
    static LIMIT: OnceLock<u64> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        crate::system::allowance::allowed_memory().map_or(u64::MAX, |allowed| (allowed / 4 * 3).max(SMALLEST_LIMIT))
    })
}
