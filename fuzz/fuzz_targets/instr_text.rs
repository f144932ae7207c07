//! Instrumentation profiles in text form.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld::binary::Binaries;
use profweld_fuzz::{init, instr, is_text, only_if};

fuzz_target!(init: init(), |data: &[u8]| -> Corpus {
    only_if(is_text(data) && !data.starts_with(b"---"), || drop(instr::merge(data, &Binaries::default())))
});
