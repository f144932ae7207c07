//! Sample profiles in text form.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld_fuzz::{init, is_text, only_if, sample};

fuzz_target!(init: init(), |data: &[u8]| -> Corpus { only_if(is_text(data), || sample::merge(data)) });
