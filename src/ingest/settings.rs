//! How inputs are found and unpacked.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::compression::Buffering;
use super::filter::FileFilter;
use super::progress::Progress;
use super::unpack::{Distrusted, Rules};
use crate::system::{Memory, Share};

pub(crate) const DEFAULT_MAX_INFLATED_SIZE: u64 = 2 << 30;

/// However many threads there are. A large input is itself spread over the threads, so a few keep the cores busy.
const MOST_BYTES_IN_FLIGHT: usize = 128 << 20;

#[derive(Clone)]
pub(crate) struct Ingest {
    /// The most bytes that one profile from a packed file or a pipe may have.
    pub max_inflated_size: u64,
    /// Files to leave out of directories.
    pub exclude: Vec<PathBuf>,
    /// The files to take from directories and archives.
    pub filter: FileFilter,
    /// The order numbers to give out. Directories and archives need many more than there are paths.
    pub orders: Range<u64>,
    /// What messages call a file.
    pub name: fn(&Path) -> String,
    /// Judges the start of a large stream, so that junk is refused before it is held.
    pub could_be_profile: fn(&[u8]) -> bool,
    pub distrusted: Distrusted,
    /// Whether the members before the cut of an archive are in doubt too.
    pub rejects_cut_archives: bool,
    pub memory: Memory,
    pub progress: Arc<Progress>,
}

impl Ingest {
    pub fn new(could_be_profile: fn(&[u8]) -> bool) -> Self {
        Self {
            max_inflated_size: DEFAULT_MAX_INFLATED_SIZE,
            exclude: Vec::new(),
            filter: FileFilter::default(),
            orders: 0..1 << 63,
            name: |path| path.to_string_lossy().into_owned(),
            could_be_profile,
            distrusted: Distrusted::default(),
            rejects_cut_archives: false,
            memory: Memory::default(),
            progress: Arc::default(),
        }
    }

    /// How many bytes of inputs may be worked on at once, and how many of results may wait for an earlier input.
    pub(super) fn budget(&self) -> usize {
        self.memory.spilling_share(Share::IN_FLIGHT).min(MOST_BYTES_IN_FLIGHT)
    }

    pub(super) fn unpacking_rules(&self) -> Rules<'_> {
        Rules {
            max_size: self.max_inflated_size,
            buffering: Buffering { ahead: self.budget() / 2, window: self.memory.share(Share::LARGEST) },
            rejects_cut_archives: self.rejects_cut_archives,
            memory: &self.memory,
            could_be_profile: self.could_be_profile,
            filter: &self.filter,
            distrusted: &self.distrusted,
        }
    }
}
