//! Mangled names of C++, Rust and MSVC, one to a line.
#![no_main]

// No public function demangles a bare name, and a whole report would run a hundred times more slowly.
#[path = "../../src/text/demangle.rs"]
mod demangle;

use libfuzzer_sys::{Corpus, fuzz_target};
use profweld_fuzz::only_if;

fn check(data: &[u8]) {
    for name in data.split(|&byte| byte == b'\n') {
        let readable = demangle::demangle(name);
        // A byte that is not UTF-8 takes three, and the demanglers may add 64 KiB.
        assert!(readable.len() <= 3 * name.len() + (64 << 10));
    }
}

fuzz_target!(|data: &[u8]| -> Corpus { only_if(matches!(data, [b'_' | b'?', ..]), || check(data)) });
