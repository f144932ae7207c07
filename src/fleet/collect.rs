//! Folding the profiles that appear in a directory into a running result, each exactly once.
//!
//! A batch is claimed by rename, merged, committed by replacing the manifest, and only then deleted.
//! Each step is durable before the next begins, and the manifest tells a restart which side of the
//! commit a batch is on.

mod batch;
mod files;
mod folding;
mod manifest;
mod rejected;
mod spool;
mod state;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use self::batch::{Batch, Claimed};
use self::folding::{Folded, Folding};
use self::spool::Spool;
use self::state::State;
use super::{Options, Profile, Report};
use crate::error::{Error, Result};
use crate::warning::Warning;

/// How a [`Collector`] takes files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CollectOptions {
    /// How profiles are read and merged. Bad files are set aside, whatever its failure policy says.
    ///
    /// The files in its `exclude` are never collected, and need not exist yet.
    pub merge: Options,
    /// How long a file must have been unchanged. The default is 5 seconds.
    pub settle: Duration,
}

impl Default for CollectOptions {
    fn default() -> Self {
        Self { merge: Options::default(), settle: Duration::from_secs(5) }
    }
}

/// A batch that now counts.
#[derive(Debug)]
#[non_exhaustive]
pub struct Committed {
    /// What became of its inputs. The bad ones are kept in `rejected` in the state directory.
    pub report: Report,
    /// Everything collected so far, unless this batch added nothing.
    pub profile: Option<Profile>,
}

/// What a pass left in the spool.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Left {
    /// Files that changed within the settle time.
    pub unsettled: u64,
    /// Files that a process has locked or is writing.
    pub in_use: u64,
    /// What cannot be collected, and why.
    pub warnings: Vec<Warning>,
}

/// Moves the profiles of a spool directory into the running result of a state directory.
///
/// ```
/// use std::ops::ControlFlow;
/// use profweld::fleet::{CollectOptions, Collector};
///
/// # let folder = tempfile::tempdir()?;
/// # let (spool, state) = (folder.path().join("spool"), folder.path().join("state"));
/// # std::fs::create_dir(&spool)?;
/// std::fs::write(spool.join("run.proftext"), "main\n1\n1\n7\n")?;
/// let mut options = CollectOptions::default();
/// options.settle = std::time::Duration::ZERO;
/// let mut collector = Collector::open(&spool, &state, options)?;
/// collector.drain(|batch| {
///     println!("merged {} files", batch.report.merged);
///     Ok(ControlFlow::Continue(()))
/// })?;
/// assert!(collector.profile()?.is_some() && spool.read_dir()?.next().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Collector {
    spool: Spool,
    state: State,
    options: Options,
}

impl Collector {
    /// The time that a profile runtime needs at most to go from opening its file to locking or closing it.
    pub(crate) const GRACE: Duration = Duration::from_millis(250);

    /// Opens or makes the state, and holds its lock. Fails if it is damaged or has a collector.
    pub fn open(spool: impl AsRef<Path>, state: impl AsRef<Path>, options: CollectOptions) -> Result<Self> {
        let root = files::canonical(spool.as_ref())?;
        files::create_folder(state.as_ref())?;
        let folder = files::canonical(state.as_ref())?;
        let mut left_out: Vec<_> =
            options.merge.exclude.iter().filter_map(|output| files::destination(output)).collect();
        if root == folder {
            return Err(Error::usage("the state directory cannot be the spool itself").in_file(root.display()));
        }
        if let Some(path) = left_out.iter().chain([&root]).find(|path| State::reserves(&folder, path)) {
            return Err(Error::usage("this place belongs to the state").in_file(path.display()));
        }
        let state = State::open(&folder)?;
        if options.merge.kind.zip(state.kind()).is_some_and(|(asked, held)| asked != held) {
            return Err(Error::usage("the state holds another kind of profile").in_file(folder.display()));
        }
        left_out.push(folder);
        let spool = Spool { root, left_out, settle: options.settle, state_id: state.id().to_owned() };
        Ok(Self { spool, state, options: options.merge })
    }

    /// Finishes the batches that are in flight, then goes over the spool once.
    ///
    /// `committed` is told of each batch before its files are deleted, and may end the pass.
    /// After any error, another pass or another collector takes up where this one stopped.
    pub fn drain(&mut self, mut committed: impl FnMut(Committed) -> Result<ControlFlow<()>>) -> Result<Left> {
        let mut left = Left { warnings: self.spool.foreign_batches()?, ..Left::default() };
        let mut in_flight = self.spool.batches_in_flight()?.into_iter();
        let spool = self.spool.clone();
        let mut walk = spool.walk();
        while let Some(batch) =
            in_flight.next().map_or_else(|| spool.claim(&mut walk, &mut left), |old| Ok(Some(old)))?
        {
            let flow = self.commit(&batch)?.map(&mut committed).transpose()?;
            self.delete(batch)?;
            if flow.is_some_and(|flow| flow.is_break()) {
                break;
            }
        }
        Ok(left)
    }

    /// Everything collected so far, if there is anything.
    pub fn profile(&self) -> Result<Option<Profile>> {
        Folding::new(&self.options, &self.state, &[])?.earlier_profile()
    }

    /// Nothing if the batch counts already, or has no files.
    fn commit(&mut self, batch: &Batch) -> Result<Option<Committed>> {
        if self.state.has_counted(&batch.name) {
            return Ok(None);
        }
        // A new build's program may have come since the last batch.
        self.options.instr.binaries.forget_failures();
        let Some((files, folded)) = self.fold(batch)? else { return Ok(None) };
        let Folded { mut report, faults, profile } = folded;
        rejected::keep(&self.state.rejected_folder(), &batch.name, &files, &faults)?;
        let result =
            profile.as_ref().map(|profile| self.state.write_result(profile, &mut report.warnings)).transpose()?;
        self.state.commit(&batch.name, &report, result)?;
        Ok(Some(Committed { report, profile }))
    }

    /// Starts again without any file that a writer has come to since its claim.
    fn fold(&self, batch: &Batch) -> Result<Option<(Vec<Claimed>, Folded)>> {
        loop {
            let files = batch.seal()?;
            if files.is_empty() {
                return Ok(None);
            }
            let folded = Folding::new(&self.options, &self.state, &files)?.run();
            if batch.confirm(&files)? {
                return Ok(Some((files, folded?)));
            }
        }
    }

    /// The manifest forgets a batch only when no power loss can bring its files back.
    fn delete(&mut self, batch: Batch) -> Result<()> {
        if self.state.has_counted(&batch.name) {
            batch.delete_files()?;
            self.state.forget(&batch.name)?;
        }
        batch.remove()
    }
}
