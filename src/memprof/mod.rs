//! MemProf heap profiles.

use std::io::Write;

use crate::binary::Binaries;
use crate::error::{Error, Result};
use crate::input::{Input, Prepared};
use crate::release::Release;
use crate::warning::Warning;

/// A layout of the MemProf section of an indexed profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Version {
    /// For LLVM 15 to 19.
    V0,
    /// For LLVM 19.
    V1,
    /// For LLVM 19 and later.
    V2,
    /// For LLVM 19 and later; much smaller than version 2.
    V3,
    /// For LLVM 21 and later; adds callees and data-access profiles.
    V4,
}

/// How heap data is written.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The layout, if not the one that the target release writes.
    pub version: Option<Version>,
    /// Whether every measurement of an allocation is kept, not only the four that compilers use.
    pub full_schema: bool,
    /// A seed from which to mark each allocation hot or cold at random, for testing a compiler.
    pub random_hotness: Option<u32>,
}

impl WriteOptions {
    /// The options that lose nothing, for a result that will be merged again.
    pub fn lossless() -> Self {
        Self { version: Some(Version::V4), full_schema: true, random_hotness: None }
    }
}

/// Whether `bytes` look like a raw or YAML heap profile.
pub fn detect(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x81rforpm\xff") || bytes.starts_with(b"---")
}

pub(crate) struct Pending;

pub(crate) struct Section {
    pub bytes: Vec<u8>,
    pub warnings: Vec<Warning>,
}

pub(crate) struct Checked {
    /// `None` for YAML.
    pub raw_version: Option<u64>,
    pub build_ids: Vec<Vec<u8>>,
    pub releases: Option<std::ops::RangeInclusive<u32>>,
}

#[derive(Debug, Default)]
pub(crate) struct Merger {}

fn unread<T>() -> Result<T> {
    Err(Error::unsupported("cannot read MemProf data"))
}

impl Merger {
    pub fn new(_binaries: Binaries) -> Self {
        Self {}
    }
    pub fn prepare(&self, _input: &Input<'_>) -> Result<Prepared<Pending>> {
        unread()
    }
    pub fn prepare_section(&self, _input: &Input<'_>, _offset: u64) -> Result<Prepared<Pending>> {
        unread()
    }
    pub fn commit(&mut self, _pending: Vec<Pending>) -> Result<()> {
        Ok(())
    }
    pub fn absorb(&mut self, _other: Self) -> Result<()> {
        Ok(())
    }
    pub fn is_empty(&self) -> bool {
        true
    }
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        Vec::new()
    }
    pub fn section(&self, _offset: u64, _options: &WriteOptions, _release: Option<Release>) -> Result<Section> {
        unread()
    }
}

pub(crate) fn check(_bytes: &[u8]) -> Result<Checked> {
    unread()
}

pub(crate) fn show(_bytes: &[u8], _binaries: &Binaries, _out: &mut dyn Write) -> Result<()> {
    unread()
}

pub(crate) fn show_section(_file: &[u8], _offset: Option<u64>, _out: &mut dyn Write) -> Result<()> {
    unread()
}
