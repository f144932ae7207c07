//! The flags of `merge` for MemProf profiles.

use super::headings::HEAP;
use crate::cli::{flags, messages};
use crate::diagnostic::{Error, Result};
use crate::memprof::{Thresholds, Version, WriteOptions};

/// What `--memprof-use-hot-hints` calls hot unless it is told otherwise.
const HOT_DENSITY: u32 = 1000;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = HEAP)]
pub(super) struct MemprofFlags {
    /// Version of the heap data: 2, 3 or 4 [default: 3, or 4 for what only that holds]
    #[arg(long, value_name = "N", value_parser = version)]
    memprof_version: Option<Version>,

    /// Keep every field, not only those that compilers use
    #[arg(long)]
    memprof_full_schema: bool,

    /// Mark each allocation cold or not at random, for testing
    #[arg(long, hide_short_help = true)]
    memprof_random_hotness: bool,

    /// Seed for --memprof-random-hotness; 0 picks one
    #[arg(long, value_name = "N", value_parser = flags::number::<u32>, default_value_t = 0, hide_short_help = true)]
    memprof_random_hotness_seed: u32,

    /// Summary: cold needs fewer accesses per byte and second
    #[arg(long, value_name = "DENSITY", default_value_t = Thresholds::default().cold_density, hide_short_help = true)]
    memprof_lifetime_access_density_cold_threshold: f32,

    /// Summary: cold needs at least this mean lifetime
    #[arg(long, value_name = "SECONDS", value_parser = flags::number::<u32>, hide_short_help = true)]
    #[arg(default_value_t = Thresholds::default().cold_seconds)]
    memprof_ave_lifetime_cold_threshold: u32,

    /// Summary: count hot allocations too
    #[arg(long, hide_short_help = true)]
    memprof_use_hot_hints: bool,

    /// Summary: hot needs more accesses per byte and second
    #[arg(long, value_name = "DENSITY", value_parser = flags::number::<u32>, hide_short_help = true)]
    #[arg(default_value_t = HOT_DENSITY)]
    memprof_min_ave_lifetime_access_density_hot_threshold: u32,
}

fn version(word: &str) -> Result<Version> {
    Version::new(flags::number(word)?).ok_or_else(|| Error::usage("expected a version from 0 to 4"))
}

impl MemprofFlags {
    /// Also prints the random seed, if there is one, so that the run can be repeated. `random_seed` is LLVM 24's flag.
    pub fn options(&self, random_seed: Option<u32>) -> WriteOptions {
        let seed = match self.memprof_random_hotness_seed {
            _ if !self.memprof_random_hotness => None,
            0 => Some(random_seed.unwrap_or_else(|| fastrand::u32(1..))),
            seed => Some(seed),
        };
        if let Some(seed) = seed {
            messages::plain(format_args!("random hotness seed = {seed}"));
        }
        let thresholds = Thresholds {
            cold_density: self.memprof_lifetime_access_density_cold_threshold,
            cold_seconds: self.memprof_ave_lifetime_cold_threshold,
            hot_density: self
                .memprof_use_hot_hints
                .then_some(self.memprof_min_ave_lifetime_access_density_hot_threshold),
        };
        WriteOptions {
            version: self.memprof_version,
            full_schema: self.memprof_full_schema,
            random_hotness: seed,
            thresholds,
        }
    }
}
