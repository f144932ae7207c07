//! Lightweight profiles, which hold only counters, and the programs that explain them.

#[path = "../common/mod.rs"]
mod common;

mod debuginfod;
mod foreign;
mod heap;
mod live;
mod matching;
mod mixed;
mod show;

use common::Scratch;

/// A folder with a copy of every fixture.
fn with_fixtures() -> Scratch {
    Scratch::new().with_copy_of("correlate")
}

/// The merged profile as text, and the warnings.
fn merge(folder: &Scratch, arguments: &str) -> (String, String) {
    let result = folder.profweld(&format!("merge --text {arguments}")).assert().success();
    let output = result.get_output();
    (String::from_utf8_lossy(&output.stdout).into_owned(), String::from_utf8_lossy(&output.stderr).into_owned())
}

fn text(folder: &Scratch, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

/// The 20-byte build id in a raw profile of version 10, in hexadecimal.
fn build_id(folder: &Scratch, raw: &str) -> String {
    hex::encode(&folder.read(raw)[136..156])
}

/// Where a debug file directory holds the program of a raw profile.
fn debug_file(folder: &Scratch, directory: &str, raw: &str) -> String {
    let id = build_id(folder, raw);
    format!("{directory}/.build-id/{}/{}.debug", &id[..2], &id[2..])
}
