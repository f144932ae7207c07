//! Merging many inputs: archives, loss budgets, the report, and scale.

#[path = "../common/mod.rs"]
mod common;

mod defaults;
mod faults;
mod generated;
mod kinds;
mod losses;
mod many;
mod memory;
mod packed;
mod slices;
mod watching;

use std::io::Write;

use common::Scratch;
use serde_json::Value;

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(bytes.as_ref(), 1).unwrap()
}

fn tar(members: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.as_ref().len() as u64);
        archive.append_data(&mut header, name.as_ref(), content.as_ref()).unwrap();
    }
    archive.into_inner().unwrap()
}

/// The report of a merge into `out`, which must exit with `status`.
fn report(folder: &Scratch, arguments: &str, status: i32) -> Value {
    folder.profweld(&format!("merge {arguments} -o out --report report")).assert().code(status);
    serde_json::from_slice(&folder.read("report")).unwrap()
}
