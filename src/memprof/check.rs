//! Checking a heap profile without its program.

use std::ops::RangeInclusive;

use super::{raw, yaml};
use crate::diagnostic::Result;
use crate::profile::FileFormat;

/// What can be said of a sound heap profile without its program.
pub(crate) struct Checked {
    /// `None` for YAML.
    pub raw_version: Option<u64>,
    pub build_ids: Vec<Vec<u8>>,
    /// The LLVM releases that read it.
    pub releases: Option<RangeInclusive<u32>>,
}

/// Checks a raw or YAML heap profile whole.
pub(crate) fn check(bytes: &[u8]) -> Result<Checked> {
    let from = |oldest| Some(oldest..=crate::Release::NEWEST.major());
    if FileFormat::of(bytes) != FileFormat::RawHeap {
        yaml::read(bytes)?;
        return Ok(Checked { raw_version: None, build_ids: Vec::new(), releases: from(yaml::FIRST_RELEASE) });
    }
    let raw = raw::read(bytes)?;
    let build_ids = raw.build_ids().into_iter().map(<[u8]>::to_vec).collect();
    Ok(Checked { raw_version: Some(raw.version), build_ids, releases: from(raw.first_release()) })
}
