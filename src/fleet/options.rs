//! The options of a merge of many inputs.

use std::borrow::Cow;
use std::path::PathBuf;

use super::for_program::{ForProgram, TargetBuild};
use super::normalize::Normalize;
use super::policy::{FailureMode, MaxRejected};
use super::profile::Kind;
use crate::diagnostic::Result;
use crate::ingest::{DEFAULT_MAX_INFLATED_SIZE, FileFilter, Ingest};
use crate::profile::MergeRules;
use crate::system::{Memory, Progress, Resources};
use crate::{instr, sample};

/// The options of a merge of many inputs. The default is that of `profweld merge`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The kind of profile to expect. Without one the inputs decide, and must agree.
    pub kind: Option<Kind>,
    /// The rules that hold for every kind of profile.
    pub rules: MergeRules,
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
    /// The bound on memory.
    pub memory: Memory,
    /// What is scaled to one total before the weights apply.
    pub normalize: Option<Normalize>,
    /// Whether the report says where the total came from, which costs a pass over each input. Normalising implies it.
    pub measure_shares: bool,
    /// The build to which the result is fitted. A collector fits its outputs, and stores the inputs as they came.
    pub for_program: Option<ForProgram>,
    pub(crate) progress: Progress,
    /// Whether an archive that is cut short is rejected whole, and not only from the cut on.
    pub(crate) rejects_cut_archives: bool,
    /// Whether a recording that has none of the named programs is unavailable for now, and not simply without samples.
    pub(crate) waits_for_programs: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            kind: None,
            rules: MergeRules::default(),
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
            for_program: None,
            progress: Progress::default(),
            rejects_cut_archives: false,
            waits_for_programs: false,
        }
    }
}

impl Options {
    /// A handle by which another thread can watch or cancel a merge with these options.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// What finds and unpacks the inputs of one merge, with the budget that its sum is to share.
    pub(crate) fn ingest(&self) -> Ingest {
        Ingest {
            max_inflated_size: self.max_inflated_size,
            exclude: self.exclude.clone(),
            filter: self.files.clone(),
            repeats_linked_files: !self.rules.exact,
            rejects_cut_archives: self.rejects_cut_archives,
            ..Ingest::new(self.resources())
        }
    }

    /// The budget and the progress of one merge.
    pub(crate) fn resources(&self) -> Resources {
        Resources { budget: self.memory.budget(), progress: self.progress() }
    }

    /// Reads the build to fit, if there is one, and returns it with the options in which its shapes win.
    pub(super) fn with_target(&self) -> Result<(Cow<'_, Self>, Option<TargetBuild>)> {
        let Some(for_program) = &self.for_program else { return Ok((Cow::Borrowed(self), None)) };
        // The build and the merge draw on one limit.
        let mut options = Self { memory: self.memory.clone().shared(), ..self.clone() };
        let target = for_program.read(&options.instr, options.rules.deny, &options.memory.budget())?;
        target.rank_shapes(&mut options.rules);
        Ok((Cow::Owned(options), Some(target)))
    }

    /// Whether the total of each input is needed.
    pub(super) fn measures(&self) -> bool {
        self.measure_shares || self.normalize.is_some()
    }
}
