//! What the fuzz targets share. They use profweld's public API, and its command.

pub mod command;
pub mod instr;
pub mod sample;

use std::io::Write;
use std::path::PathBuf;

use libfuzzer_sys::Corpus;
use profweld::Release;
use profweld::inspect::{OverlapOptions, overlap_bytes};
use tempfile::NamedTempFile;

/// Keeps all work on the fuzzer's thread, so that an input always takes the same path.
pub fn init() {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
}

/// Runs `check` on data that is of the target's format. So every target can be seeded with all the fixtures.
pub fn only_if(in_format: bool, check: impl FnOnce()) -> Corpus {
    if !in_format {
        return Corpus::Reject;
    }
    check();
    Corpus::Keep
}

/// Whether `data` starts with one of these numbers, in either byte order.
pub fn has_magic(data: &[u8], magics: &[u64]) -> bool {
    magics.iter().any(|magic| data.starts_with(&magic.to_le_bytes()) || data.starts_with(&magic.to_be_bytes()))
}

/// Whether `data` starts like text, perhaps after a byte-order mark.
pub fn is_text(data: &[u8]) -> bool {
    data.iter().take(8).skip(3).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

/// A file or folder under `tests/fixtures`.
pub fn fixture(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../tests/fixtures", path].iter().collect()
}

/// For the readers that take a path.
pub fn file_with(data: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(data).unwrap();
    file
}

/// A release to write for, or the default. The fuzzer chooses it through the input's bytes.
pub fn release_for(data: &[u8]) -> Option<Release> {
    Release::new(10 + u32::from(byte_sum(data) % 20)).ok()
}

fn byte_sum(data: &[u8]) -> u8 {
    data.iter().fold(0, |sum, &byte| sum.wrapping_add(byte))
}

/// Any counts that a reader accepts reach the arithmetic of `overlap`.
fn overlap_with_itself(data: &[u8]) {
    let _ = overlap_bytes(data, data, &OverlapOptions::default());
}
