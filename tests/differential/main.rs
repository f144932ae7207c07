//! Random valid merges, done by profweld and by llvm-profdata 22, must give the same profile.
//!
//! `PROFWELD_CASES` sets how many cases each test runs and `PROFWELD_SEED` the seed of the first. The generators keep
//! clear of the deliberate differences that `docs/differences.md` lists.

#[path = "../common/mod.rs"]
mod common;

mod case;
mod compare;
mod heap;
mod instr;
mod random;
mod sample;

use case::Case;
use fastrand::Rng;
use rayon::prelude::*;

const LLVM_PROFDATA: &str = "llvm-profdata-22";
const DEFAULT_CASES: u64 = 200;
const MOST_REPORTED: usize = 10;

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}

fn agrees_with_llvm(kind: &str, generate: fn(&mut Rng) -> Case) {
    let first = setting("PROFWELD_SEED", 0);
    let seeds = first..first + setting("PROFWELD_CASES", DEFAULT_CASES);
    let mismatches: Vec<String> = seeds
        .into_par_iter()
        .filter_map(|seed| generate(&mut Rng::with_seed(seed)).check(&format!("{kind}-{seed}")).err())
        .take_any(MOST_REPORTED)
        .collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n\n"));
}

#[test]
#[ignore = "needs LLVM"]
fn instrumentation_merges_agree_with_llvm() {
    agrees_with_llvm("instr", instr::case);
}

#[test]
#[ignore = "needs LLVM"]
fn sample_merges_agree_with_llvm() {
    agrees_with_llvm("sample", sample::case);
}

#[test]
#[ignore = "needs LLVM"]
fn heap_merges_agree_with_llvm() {
    agrees_with_llvm("heap", heap::case);
}
