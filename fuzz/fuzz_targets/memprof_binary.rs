//! Heap and lightweight profiles, and the programs (ELF, Mach-O and COFF) that they are read with.
//!
//! The MemProf section of indexed profiles belongs to `instr_indexed`.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld::binary::{Binaries, Correlate, Sources};
use profweld_fuzz::{file_with, fixture, has_magic, init, instr, only_if};

const RAW_HEAP_MAGIC: u64 = 0xff6d_7072_6f66_7281;
const PROGRAM_MAGICS: [&[u8]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ"];
/// The byte of a raw profile's version that marks it as correlated through DWARF, and its bit.
const DEBUG_INFO_FLAG: (usize, u8) = (15, 0x08);
/// Profiles of the programs among the fixtures.
const PROFILES: [&[u8]; 4] = [
    include_bytes!("../../tests/fixtures/correlate/binary/1.profraw"),
    include_bytes!("../../tests/fixtures/correlate/debug-info/1.profraw"),
    include_bytes!("../../tests/fixtures/correlate/no-build-id/1.profraw"),
    include_bytes!("../../tests/fixtures/memprof/run1.memprofraw"),
];

static HEAP_PROGRAMS: LazyLock<Binaries> =
    LazyLock::new(|| open(None, ["memprof/orchard.debug", "memprof/histogram.debug"].map(fixture).into()).unwrap());
static WITH_SECTIONS: LazyLock<Binaries> =
    LazyLock::new(|| open(Some(Correlate::Binary), vec![fixture("correlate/binary/program")]).unwrap());
static WITH_DWARF: LazyLock<Binaries> =
    LazyLock::new(|| open(Some(Correlate::DebugInfo), vec![fixture("correlate/debug-info/program")]).unwrap());

fn open(correlate: Option<Correlate>, programs: Vec<PathBuf>) -> profweld::Result<Binaries> {
    let mut sources = Sources::default();
    sources.correlate = correlate;
    *if correlate.is_some() { &mut sources.correlated_binaries } else { &mut sources.profiled_binaries } = programs;
    Binaries::open(&sources)
}

fn check_program(data: &[u8]) {
    let program = file_with(data);
    for correlate in [Some(Correlate::Binary), Some(Correlate::DebugInfo), None] {
        if let Ok(binaries) = open(correlate, vec![program.path().to_owned()]) {
            for profile in PROFILES {
                instr::merge(profile, &binaries);
            }
        }
    }
}

fn check(data: &[u8]) -> Corpus {
    if has_magic(data, &[RAW_HEAP_MAGIC]) || data.starts_with(b"---") {
        instr::merge(data, &HEAP_PROGRAMS);
        Corpus::Keep
    } else if has_magic(data, &instr::RAW_MAGICS) {
        let through_dwarf = data.get(DEBUG_INFO_FLAG.0).is_some_and(|byte| byte & DEBUG_INFO_FLAG.1 != 0);
        // Longer files hold names, and are the business of `instr_raw`.
        only_if(data.len() < 400, || drop(instr::merge(data, if through_dwarf { &WITH_DWARF } else { &WITH_SECTIONS })))
    } else {
        only_if(PROGRAM_MAGICS.iter().any(|magic| data.starts_with(magic)), || check_program(data))
    }
}

fuzz_target!(init: init(), |data: &[u8]| -> Corpus { check(data) });
