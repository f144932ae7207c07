//! Raw instrumentation profiles, alone and after a sound profile whose layout they may resemble.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld::binary::Binaries;
use profweld::instr::{MergeOptions, Merger};
use profweld_fuzz::{has_magic, init, instr, only_if};

const NEIGHBOURS: [&[u8]; 2] = [
    include_bytes!("../../tests/fixtures/instr/ir/1.profraw"),
    include_bytes!("../../tests/fixtures/instr/mcdc/1.profraw"),
];

fn check(data: &[u8]) {
    let accepted_alone = instr::merge(data, &Binaries::default()).is_some();
    let mut rules = profweld::MergeRules::default();
    rules.allow_mixed_kinds = true;
    let mut merger = Merger::with_rules(MergeOptions::default(), rules, &profweld::Memory::default());
    for neighbour in NEIGHBOURS {
        merger.add_bytes("neighbour", neighbour, 1).unwrap();
    }
    let accepted_in_company = merger.add_bytes("input", data, 1).is_ok();
    assert!(accepted_alone || !accepted_in_company, "damage went unseen after a sound profile");
    merger.finish().unwrap();
}

fuzz_target!(init: init(), |data: &[u8]| -> Corpus { only_if(has_magic(data, &instr::RAW_MAGICS), || check(data)) });
