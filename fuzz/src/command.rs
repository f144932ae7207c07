//! Running the command inside the fuzzer's process.

use std::cell::RefCell;
use std::ffi::OsString;
use std::path::Path;

use serde_json::Value;
use tempfile::NamedTempFile;

thread_local! {
    /// To build them anew would take longer than to report on a small profile.
    static DEFINITIONS: RefCell<clap::Command> = RefCell::new(profweld::cli::definitions());
}

/// What the command prints for the words of `line` and then `files`, or `None` if it refuses them.
pub fn printed(line: &str, files: &[&Path]) -> Option<Vec<u8>> {
    let output = NamedTempFile::new().unwrap();
    let mut words: Vec<OsString> = line.split_whitespace().map(Into::into).collect();
    words.extend(files.iter().map(Into::into));
    words.extend(["-j1", "--max-inflated-size=1M", "-o"].map(Into::into));
    words.push(output.path().into());
    DEFINITIONS.with_borrow_mut(|definitions| profweld::cli::run(definitions, words)).ok()?;
    Some(std::fs::read(output.path()).unwrap())
}

/// Parses a report. One that is nested too deeply for the parser gives `null`.
pub fn assert_is_json(text: &[u8]) -> Value {
    match serde_json::from_slice(text) {
        Err(error) if error.to_string().starts_with("recursion limit") => Value::Null,
        parsed => parsed.expect("the report is not JSON"),
    }
}
