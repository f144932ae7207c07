//! Reading what a command that succeeds has printed.

use crate::common::Scratch;

pub fn printed(scratch: &Scratch, line: &str) -> String {
    scratch.run(crate::common::program(), line)
}

pub fn printed_json(scratch: &Scratch, line: &str) -> serde_json::Value {
    serde_json::from_str(&printed(scratch, line)).unwrap()
}

/// What it has written to standard error.
pub fn warnings(scratch: &Scratch, line: &str) -> String {
    String::from_utf8_lossy(&scratch.profweld(line).assert().success().get_output().stderr).into_owned()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
