//! Fitting the result of a merge to the build that is to use it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bstr::{ByteSlice, ByteVec};

use super::profile::Profile;
use crate::binary::{Binaries, CodeFunctions, Fitting, ProgramFunctions};
use crate::diagnostic::{Deny, Remedy, Result, Warning, WarningKind};
use crate::instr;
use crate::profile::{MergeRules, ShapeRanks};
use crate::system::{Budget, Reservation, lock};

/// A program and its libraries, to which [`Options::for_program`](super::Options::for_program) fits a result.
///
/// A function that has several shapes keeps the one that the build has. A name that the build lacks becomes its one
/// name that differs only in what the compiler made up, such as the hashes in a Rust symbol. The files are read when a
/// merge starts, and again if they have changed by the next one.
///
/// ```no_run
/// use profweld::fleet::{self, ForProgram, Inputs, Options};
///
/// let mut inputs = Inputs::default();
/// inputs.add("last-week.afdo", 1)?;
/// let mut options = Options::default();
/// options.for_program = Some(ForProgram::new(["build/server"]));
/// let profile = fleet::merge(&inputs, &options).0?;
/// assert!(profile.fitted().is_some_and(|fitted| fitted.lost == 0));
/// # Ok::<(), profweld::Error>(())
/// ```
#[derive(Clone)]
pub struct ForProgram {
    paths: Vec<PathBuf>,
    /// The build that was read last. Clones share it.
    last_read: Arc<Mutex<Option<Arc<ReadBuild>>>>,
    /// Set where the inputs of the merge are partial sums of the real ones.
    pub(crate) real_inputs: Option<RealInputs>,
}

/// What a collector, or a job that merges in levels, knows about the inputs behind its partial sums.
#[derive(Clone)]
pub(crate) struct RealInputs {
    pub count: u64,
    pub build_ids: Vec<Vec<u8>>,
}

/// The path, size and modification time of each file of a build. A file that is missing has only its path.
#[derive(Clone, PartialEq)]
pub(crate) struct BuildStamp(Vec<(PathBuf, Option<(u64, SystemTime)>)>);

struct ReadBuild {
    stamp: BuildStamp,
    functions: Arc<ProgramFunctions>,
    _memory: Reservation,
}

/// A build that has been read for one merge.
pub(super) struct TargetBuild {
    build: Arc<ReadBuild>,
    real_inputs: Option<RealInputs>,
    binaries: Binaries,
    sums_heap_contexts: bool,
    deny: Deny,
    budget: Budget,
}

impl ForProgram {
    /// Takes programs, shared libraries, debug files or dSYM bundles. For counters they must be instrumented builds.
    pub fn new(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let paths = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        Self { paths, last_read: Arc::default(), real_inputs: None }
    }

    /// The same with `value` in the place of `placeholder` in each path.
    pub(crate) fn with_replaced(&self, placeholder: &str, value: &str) -> Self {
        let replace = |path: &PathBuf| Vec::from_path_lossy(path).replace(placeholder, value).into_path_buf_lossy();
        Self { paths: self.paths.iter().map(replace).collect(), ..self.clone() }
    }

    pub(crate) fn stamp(&self) -> BuildStamp {
        let stamp_of = |path: &Path| {
            let metadata = path.metadata().ok()?;
            Some((metadata.len(), metadata.modified().ok()?))
        };
        BuildStamp(self.paths.iter().map(|path| (path.clone(), stamp_of(path))).collect())
    }

    pub(super) fn read(&self, options: &instr::MergeOptions, deny: Deny, budget: &Budget) -> Result<TargetBuild> {
        let stamp = self.stamp();
        // The lock is not held while the files are read, because that runs other tasks on this thread.
        let unchanged = lock(&self.last_read).take().filter(|build| build.stamp == stamp);
        let build = match unchanged {
            Some(build) => build,
            None => {
                let functions = Arc::new(ProgramFunctions::read(&self.paths)?);
                let bytes = functions.counted.table.bytes_to_match() + functions.code.table.bytes_to_match();
                let _memory = budget.reserve("holding the functions of the program to fit", bytes)?;
                Arc::new(ReadBuild { stamp, functions, _memory })
            }
        };
        *lock(&self.last_read) = Some(Arc::clone(&build));
        Ok(TargetBuild {
            build,
            real_inputs: self.real_inputs.clone(),
            binaries: options.binaries.clone(),
            sums_heap_contexts: options.sum_heap_contexts,
            deny,
            budget: budget.clone(),
        })
    }
}

impl TargetBuild {
    /// Lets the build's probe checksums win over any others. `rules` still choose among the rest.
    ///
    /// Counters need no such rule, since a profile keeps a record for each structural hash until it is fitted.
    pub fn rank_shapes(&self, rules: &mut MergeRules) {
        let build = Arc::clone(&self.build);
        let earlier_ranks = rules.shape_ranks.take();
        rules.shape_ranks = Some(ShapeRanks(Arc::new(move |shape, first_input| {
            let is_current = build.functions.code.table.may_have_shape(shape.name, shape.layout);
            let rank = earlier_ranks.as_ref().map_or(0, |ranks| ranks.0(shape, first_input));
            u128::from(is_current) << 64 | rank
        })));
    }

    /// Fits the sum of so many `inputs`.
    pub fn fit(&self, profile: Profile, inputs: u64) -> Result<Profile> {
        let lacks_names = match &profile {
            Profile::Instr(profile) => profile.has_heap(),
            Profile::Sample(profile) => profile.has_bare_md5s(),
        };
        let build_ids = self.real_inputs.as_ref().map_or(&[][..], |real| &real.build_ids);
        let earlier_programs = if lacks_names { self.binaries.earlier_programs(build_ids)? } else { Vec::new() };
        let earlier = CodeFunctions::read(&earlier_programs)?.table;
        let _memory = self.budget.reserve("holding the functions of the earlier programs", earlier.bytes_to_match())?;
        let inputs = self.real_inputs.as_ref().map_or(inputs, |real| real.count);
        let fitting = Fitting {
            build: Arc::clone(&self.build.functions),
            earlier,
            inputs: usize::try_from(inputs).unwrap_or(usize::MAX),
            is_sum_of_sums: self.real_inputs.is_some(),
        };
        let mut fitted = match profile {
            Profile::Instr(profile) => Profile::Instr(profile.fit_to(&fitting, self.sums_heap_contexts)?),
            Profile::Sample(profile) => Profile::Sample(profile.fit_to(&fitting)?),
        };
        if lacks_names && earlier_programs.is_empty() && fitted.fitted().is_some_and(|fitted| fitted.lost != 0) {
            let finding = "a function that the profile knows only by its MD5 cannot be renamed";
            fitted.warn(Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::NameEarlierProgram));
        }
        // Adding up the functions that got one name can bring new findings.
        self.deny.check(fitted.warnings()).map(|()| fitted)
    }
}

impl fmt::Debug for ForProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ForProgram").field(&self.paths).finish()
    }
}
