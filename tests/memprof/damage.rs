//! Cut and corrupted inputs: an error and no trace in the merge, and never a panic.

use profweld::binary::{Binaries, Sources};
use profweld::memprof::WriteOptions;
use profweld::{Output, instr};

use crate::common::Scratch;
use crate::{merger, read_fixture, written};

const BINARY_INPUTS: [&str; 5] = [
    "run1.memprofraw",
    "expected/run1-v0.profdata",
    "expected/garden-v2.profdata",
    "expected/garden-full.profdata",
    "expected/globals.profdata",
];

#[test]
fn a_cut_input_is_refused_whole() {
    let mut merger = merger();
    for name in BINARY_INPUTS {
        let bytes = read_fixture(name);
        for length in 8..bytes.len() {
            assert!(merger.add_bytes(name, &bytes[..length], 1).is_err(), "{name} cut to {length}");
        }
    }
    merger.add_bytes("sound", &read_fixture("run1.memprofraw"), 1).unwrap();
    assert!(written(merger, WriteOptions::default()) == read_fixture("expected/run1.profdata"));
}

#[test]
fn a_raw_profile_with_a_zeroed_tail_is_refused() {
    let mut merger = merger();
    let mut bytes = read_fixture("run1.memprofraw");
    for start in (8..bytes.len()).step_by(8).rev() {
        bytes[start..].fill(0);
        assert!(merger.add_bytes("zeroed", &bytes, 1).is_err(), "zeroed from {start}");
    }
}

#[test]
fn corrupted_inputs_are_refused_or_give_a_sound_profile() {
    let mut random = fastrand::Rng::with_seed(2);
    for name in BINARY_INPUTS {
        let sound = read_fixture(name);
        let mut refused = 0;
        for _ in 0..150 {
            let mut bytes = sound.clone();
            bytes[random.usize(sound.len() / 3..sound.len())] = *random.choice(&[0, 1, 0x7f, 0xff]).unwrap();
            let mut first = merger();
            match first.add_bytes(name, &bytes, 1) {
                Ok(()) => merger().add_bytes(name, &written(first, WriteOptions::lossless()), 1).unwrap(),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0, "{name}");
    }
}

#[test]
fn a_corrupted_program_is_refused_or_used() {
    let folder = Scratch::new();
    let sound = read_fixture("orchard.debug");
    let raw = read_fixture("run1.memprofraw");
    let mut random = fastrand::Rng::with_seed(3);
    let attempt = |_| -> profweld::Result<_> {
        let mut bytes = sound.clone();
        let mut sources = Sources::default();
        let mut options = instr::MergeOptions::default();
        (0..12).for_each(|_| bytes[random.usize(..sound.len())] = random.u8(..));
        sources.profiled_binaries.push(folder.write("program", bytes));
        options.binaries = Binaries::open(&sources)?;
        let mut merger = instr::Merger::new(options);
        merger.add_bytes("raw", &raw, 1)?;
        merger.finish()?.write(Output::stream(Vec::new()), &instr::WriteOptions::default())
    };
    assert!((1..200).contains(&(0..200).map(attempt).filter(Result::is_err).count()));
}
