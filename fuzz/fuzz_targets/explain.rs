//! `top`, `diff` and `html`, for a profile of any kind.
#![no_main]

use libfuzzer_sys::fuzz_target;
use profweld_fuzz::command::{assert_is_json, printed};
use profweld_fuzz::{file_with, fixture};

/// A profile of each kind to compare with.
const BASES: [&str; 3] = ["explain/old.profraw", "explain/old.samples", "memprof/garden.yaml"];

fuzz_target!(|data: &[u8]| {
    let file = file_with(data);
    let Some(ranking) = printed("top --json", &[file.path()]) else { return };
    let kind = assert_is_json(&ranking)["kind"].take();
    let base = fixture(BASES[["instr", "sample", "memprof"].iter().position(|known| kind == *known).unwrap()]);

    let with_itself = printed("diff --json", &[file.path(), file.path()]).expect("top has read this profile");
    assert_eq!(assert_is_json(&with_itself)["functions"], serde_json::json!([]));
    printed("diff", &[&base, file.path()]).expect("the profiles are of one kind");
    printed("html --base", &[&base, file.path()]).expect("the profiles are of one kind");
});
