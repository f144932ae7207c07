//! Binary, compact, extensible and GCC sample profiles.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld_fuzz::{init, only_if, sample};

/// The magic number without the two bytes that tell the three encodings apart.
const LLVM_MAGIC: &[u8] = b"\xd0\xb1\xf4\xc9\x94\xa8\x53";

fuzz_target!(init: init(), |data: &[u8]| -> Corpus {
    only_if(data.get(2..9) == Some(LLVM_MAGIC) || data.starts_with(b"adcg"), || sample::merge(data))
});
