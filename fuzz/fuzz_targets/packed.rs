//! gzip and zstd files and tar archives.
#![no_main]

use std::io::Write;

use flate2::write::GzEncoder;
use libfuzzer_sys::{Corpus, fuzz_target};
use profweld::fleet::{self, FailureMode, Inputs, Options};
use profweld_fuzz::{file_with, init, only_if};

const COMPRESSED_MAGICS: [&[u8]; 2] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd"];
const BLOCK: usize = 512;

fn is_tar_header(block: &[u8]) -> bool {
    block.len() >= BLOCK && block[257..].starts_with(b"ustar")
}

/// Without this nearly every change to a header would be caught by its checksum.
fn with_right_checksums(archive: &[u8]) -> Vec<u8> {
    let mut archive = archive.to_vec();
    for block in archive.chunks_exact_mut(BLOCK).filter(|block| is_tar_header(block)) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    archive
}

/// How many members were merged, empty and rejected.
fn tally(data: &[u8]) -> (u64, u64, usize) {
    let file = file_with(data);
    let mut inputs = Inputs::default();
    inputs.add(file.path(), 1).unwrap();
    let mut options = Options::default();
    options.failure_mode = FailureMode::All;
    options.max_inflated_size = 1 << 20;
    let (_, report) = fleet::merge(&inputs, &options);
    (report.merged, report.empty, report.rejected.len())
}

fn check(data: &[u8]) {
    if !is_tar_header(data) {
        tally(data);
        return;
    }
    let archive = with_right_checksums(data);
    let mut compressed = GzEncoder::new(Vec::new(), flate2::Compression::none());
    compressed.write_all(&archive).unwrap();
    let plain = tally(&archive);
    let compressed = tally(&compressed.finish().unwrap());
    assert!(
        plain == compressed || (plain.2 > 0 && compressed.2 > 0),
        "compression changed {plain:?} to {compressed:?}"
    );
}

fuzz_target!(init: init(), |data: &[u8]| -> Corpus {
    only_if(is_tar_header(data) || COMPRESSED_MAGICS.iter().any(|magic| data.starts_with(magic)), || check(data))
});
