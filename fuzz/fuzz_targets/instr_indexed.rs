//! Indexed profiles, merged whole and opened for lookups.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld::binary::Binaries;
use profweld::instr::IndexedProfile;
use profweld_fuzz::{has_magic, init, instr, only_if};

const MAGIC: u64 = 0x8169_666f_7270_6cff;

fn check(data: &[u8]) {
    let merged = instr::merge(data, &Binaries::default());
    let Ok(indexed) = IndexedProfile::from_bytes(data) else {
        return assert!(merged.is_none(), "a profile that merges does not open");
    };
    // A lookup reads one chain, so it may succeed where a merge does not.
    let _ = indexed.lookup("main");
    for record in merged.iter().flat_map(|profile| profile.records().map(Result::unwrap)) {
        let _ = indexed.lookup(&record.name);
    }
}

fuzz_target!(init: init(), |data: &[u8]| -> Corpus { only_if(has_magic(data, &[MAGIC]), || check(data)) });
