//! perf recordings as inputs of a merge, on the fixtures that `scripts/fixtures/perf.sh` makes and on forged ones.

#[path = "../common/mod.rs"]
mod common;

mod commands;
mod containers;
mod forge;
mod golden;
mod live;
mod processes;
mod programs;
mod script;

use common::Scratch;

/// A folder with a copy of the fixtures.
fn fixtures() -> Scratch {
    Scratch::new().with_copy_of("perf")
}

/// What llvm-profgen has made of a fixture.
fn expected(name: &str) -> String {
    std::fs::read_to_string(common::fixture(&format!("perf/expected/{name}.txt"))).unwrap()
}

/// The text of the profile that `merge` makes with these arguments, and its messages.
#[track_caller]
fn merge_with_messages(scratch: &Scratch, arguments: &str) -> (String, String) {
    let run = scratch.profweld(&format!("merge --text {arguments} -o merged.txt")).assert().success();
    let messages = String::from_utf8_lossy(&run.get_output().stderr).into_owned();
    (String::from_utf8(scratch.read("merged.txt")).unwrap(), messages)
}

#[track_caller]
fn merge(scratch: &Scratch, arguments: &str) -> String {
    merge_with_messages(scratch, arguments).0
}

/// The text of the profile of one recording of `kiln`.
#[track_caller]
fn merge_bytes(scratch: &Scratch, recording: impl AsRef<[u8]>) -> String {
    scratch.write("forged", recording);
    merge(scratch, "--profiled-binary=kiln forged")
}

/// The messages of a merge that must fail, and write nothing.
#[track_caller]
fn refusal(scratch: &Scratch, arguments: &str) -> String {
    let messages = scratch.failure(&format!("merge {arguments} -o refused"));
    assert!(!scratch.path("refused").exists());
    messages
}

#[track_caller]
fn assert_contains(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted} is not in:\n{text}");
}
