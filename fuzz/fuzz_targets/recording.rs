//! perf recordings in each of their forms, and the programs that they are read with.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld::binary::{Binaries, Sources};
use profweld::edit::Editable;
use profweld::fleet::{Merger, Options};
use profweld::{Fault, Weight};
use profweld_fuzz::{file_with, fixture, init, is_text, only_if};

/// Counts that fit any program, since they name none: one range over all its code, and a few calls.
const ANY_CODE: &[u8] = b"1\n600-a00:7\n3\n700->7c0:1\n710->840:2\n1->8e0:3\n";

static KILN: LazyLock<Options> = LazyLock::new(|| options_for(vec![fixture("perf/kiln")]).unwrap());
static WITH_PROBES: LazyLock<Options> = LazyLock::new(|| options_for(vec![fixture("perf/builds/probes")]).unwrap());

fn options_for(programs: Vec<PathBuf>) -> profweld::Result<Options> {
    let mut sources = Sources::default();
    sources.profiled_binaries = programs;
    let mut options = Options::default();
    options.instr.binaries = Binaries::open(&sources)?;
    options.memory.max_bytes = Some(512 << 20);
    Ok(options)
}

/// Merges a recording twice. One that is refused must leave no trace, and one that is accepted must be so again.
fn merge(recording: &[u8], options: &Options) {
    let merger = Merger::new(options).unwrap();
    match merger.add_bytes("first", recording, Weight::ONE) {
        Ok(()) => {
            merger.add_bytes("second", recording, Weight::ONE).expect("a recording was accepted once but not twice");
            _ = merger.finish();
        }
        Err(error) if error.fault() == Fault::System => {}
        Err(_) => assert_eq!(merger.finish().unwrap().amount().unwrap().total, 0, "part of a refused input was merged"),
    }
}

fn is_recording(data: &[u8]) -> bool {
    let has = |part: &[u8]| data.windows(part.len()).any(|window| window == part);
    data.starts_with(b"PERF") || is_text(data) && (has(b"/0x") || has(b"->") && data[0].is_ascii_digit())
}

fn check(data: &[u8]) -> Corpus {
    if data.starts_with(b"\x7fELF") {
        let program = file_with(data);
        if let Ok(options) = options_for(vec![program.path().to_owned()]) {
            merge(ANY_CODE, &options);
        }
        return Corpus::Keep;
    }
    only_if(is_recording(data), || {
        merge(data, &KILN);
        merge(data, &WITH_PROBES);
    })
}

fuzz_target!(init: init(), |data: &[u8]| -> Corpus { check(data) });
