//! How many inputs are merged.

use std::path::PathBuf;
use std::sync::Arc;

use super::detect::could_be_profile;
use super::normalize::Normalize;
use super::policy::{FailureMode, MaxRejected};
use super::profile::Kind;
use super::progress::Progress;
use crate::ingest::{self, DEFAULT_MAX_INFLATED_SIZE, FileFilter, Ingest};
use crate::system::Memory;
use crate::{instr, sample};

/// How many inputs are merged. The default is that of `profweld merge`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The kind of profile to expect. Without one the inputs decide, and must agree.
    pub kind: Option<Kind>,
    /// How instrumentation profiles are merged.
    pub instr: instr::MergeOptions,
    /// How sample profiles are merged.
    pub sample: sample::MergeOptions,
    /// When bad inputs fail the merge.
    pub failure_mode: FailureMode,
    /// A budget for the bad inputs that the failure mode tolerates.
    pub max_rejected: Option<MaxRejected>,
    /// The most bytes that one profile from a packed file or a pipe may have; 2 GiB by default.
    pub max_inflated_size: u64,
    /// Files to leave out of directories, such as the output of an earlier merge.
    pub exclude: Vec<PathBuf>,
    /// The files to take from directories and archives.
    pub files: FileFilter,
    /// The bound on memory. Where it is set, it takes the place of that in the options of each kind.
    pub memory: Memory,
    /// What is scaled to one total before the weights apply.
    pub normalize: Option<Normalize>,
    /// Whether the report says where the total came from, which costs a pass over each input. Normalising implies it.
    pub measure_shares: bool,
    pub(crate) progress: Arc<ingest::Progress>,
    pub(crate) rejects_cut_archives: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            kind: None,
            instr: instr::MergeOptions::default(),
            sample: sample::MergeOptions::default(),
            failure_mode: FailureMode::default(),
            max_rejected: None,
            max_inflated_size: DEFAULT_MAX_INFLATED_SIZE,
            exclude: Vec::new(),
            files: FileFilter::default(),
            memory: Memory::default(),
            normalize: None,
            measure_shares: false,
            progress: Arc::default(),
            rejects_cut_archives: false,
        }
    }
}

impl Options {
    /// A handle by which another thread can watch or cancel a merge with these options.
    pub fn progress(&self) -> Progress {
        Progress(Arc::clone(&self.progress))
    }

    /// What finds and unpacks the inputs.
    pub(crate) fn ingest(&self) -> Ingest {
        Ingest {
            max_inflated_size: self.max_inflated_size,
            exclude: self.exclude.clone(),
            filter: self.files.clone(),
            memory: self.memory_in_force().clone(),
            progress: Arc::clone(&self.progress),
            rejects_cut_archives: self.rejects_cut_archives,
            ..Ingest::new(could_be_profile)
        }
    }

    pub(super) fn memory_in_force(&self) -> &Memory {
        if self.memory == Memory::default() { &self.instr.memory } else { &self.memory }
    }
}
