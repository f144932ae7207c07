//! Whatever is accepted is written in a form that reads back, and is then written the same again.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld_fuzz::{init, instr, sample};

fuzz_target!(init: init(), |data: &[u8]| -> Corpus {
    if instr::round_trip(data) || sample::round_trip(data) { Corpus::Keep } else { Corpus::Reject }
});
