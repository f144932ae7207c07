//! `show`, `overlap`, `order` and `check`.

#[path = "../common/mod.rs"]
mod common;

mod check;
mod order;
mod overlap;
mod samples;
mod show;
mod transcripts;

use std::io::Write;

use common::Scratch;

/// A folder with a copy of the fixtures.
fn scratch() -> Scratch {
    Scratch::new().with_copy_of("inspect")
}

/// What the command prints. It must succeed.
fn printed(scratch: &Scratch, line: &str) -> String {
    scratch.run(env!("CARGO_BIN_EXE_profweld"), line)
}

fn printed_json(scratch: &Scratch, line: &str) -> serde_json::Value {
    serde_json::from_str(&printed(scratch, line)).unwrap()
}

/// The messages of a command that succeeds.
fn warnings(scratch: &Scratch, line: &str) -> String {
    String::from_utf8_lossy(&scratch.profweld(line).assert().success().get_output().stderr).into_owned()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// A text profile with enough functions for several threads, whose counts follow `seed`.
fn many_functions(seed: u64) -> String {
    (0..7000).map(|index| format!("f{index}\n{}\n2\n{}\n{}\n", index % 9, index * seed % 1009, index % 3)).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, name, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

/// The exit code and messages of the command when nobody reads its output.
fn with_closed_pipe(scratch: &Scratch, line: &str) -> (Option<i32>, String) {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_profweld"));
    let output = command.current_dir(scratch.root()).args(line.split_whitespace()).stdout(writer).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
}
