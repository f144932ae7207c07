//! `show`, `overlap`, `order` and `check`.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/printed.rs"]
mod printed;

mod check;
mod order;
mod overlap;
mod samples;
mod show;
mod transcripts;

use std::io::Write;

use common::Scratch;
use printed::{assert_has, printed, printed_json, warnings};

/// A folder with a copy of the fixtures.
fn scratch() -> Scratch {
    Scratch::new().with_copy_of("inspect")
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
    let mut command = std::process::Command::new(common::program());
    let output = command.current_dir(scratch.root()).args(line.split_whitespace()).stdout(writer).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
}
