//! A pass over the spool: each batch is claimed, committed, told of, and only then deleted.

use std::ops::ControlFlow;
use std::path::Path;

use super::calendar::Calendar;
use super::commit::{Committer, Outcome};
use super::files;
use super::options::CollectOptions;
use super::route::{Routing, UNROUTED, safe_name};
use super::spool::batch::Batch;
use super::spool::{Left, Spool, Walk};
use super::state::State;
use super::state::receipts::Receipts;
use super::store::Store;
use crate::diagnostic::{Error, Result, Warning, WarningKind};
use crate::fleet::{Profile, Report};

/// A batch that now counts.
#[derive(Debug)]
#[non_exhaustive]
pub struct Committed {
    /// What became of its inputs. The bad ones are kept in `rejected` in the state directory.
    pub report: Report,
    /// Everything collected so far, unless this batch added nothing or there are routes.
    pub profile: Option<Profile>,
}

/// Moves the profiles of a spool directory into the results of a state directory.
///
/// A [`Service`](super::Service) also keeps output files and metrics up to date.
///
/// ```
/// use std::ops::ControlFlow;
/// use profweld::collect::{CollectOptions, Collector};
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
    pub(super) spool: Spool,
    pub(super) store: Store,
    pub(super) options: CollectOptions,
    receipts: Option<Receipts>,
    /// Whether a pass has failed, which may have left a commit half done.
    needs_recovery: bool,
}

/// What a pass tells its caller of each batch, before the files are deleted.
pub(super) struct Step<'a> {
    pub collector: &'a mut Collector,
    pub outcome: Outcome,
    /// What the pass has left so far.
    pub left: &'a Left,
}

impl Collector {
    /// Opens, makes or migrates the state, and holds its lock.
    ///
    /// It fails if the manifest is damaged, if the state has a collector, or if it was made with another routing.
    pub fn open(spool: impl AsRef<Path>, state: impl AsRef<Path>, mut options: CollectOptions) -> Result<Self> {
        options.check()?;
        // The usual retry is a whole upload after a broken one, whose members would then count twice.
        options.merge.rejects_cut_archives = options.dedupe.is_some();
        options.merge.instr.is_partial = true;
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
        let store = Store::open(&folder, &options)?;
        // The state may also lie above the spool.
        left_out.extend(folder.starts_with(&root).then_some(folder));
        let spool = Spool::new(root, store.manifest().id.clone(), left_out);
        Ok(Self { spool, store, options, receipts: None, needs_recovery: false })
    }

    /// Finishes the batches that are in flight, then goes over the spool once.
    ///
    /// `committed` is told of each batch before its files are deleted, and may end the pass. A failure that holds up
    /// only some files is returned once the others are done. After any error, another pass or another collector takes
    /// up where this one stopped.
    pub fn drain(&mut self, mut committed: impl FnMut(Committed) -> Result<ControlFlow<()>>) -> Result<Left> {
        let mut failures = Vec::new();
        let mut warnings = Vec::new();
        let mut left = self.pass(|Step { collector, mut outcome, .. }| {
            failures.append(&mut outcome.failures);
            warnings.extend(outcome.postponed.iter().map(waiting));
            let Some(report) = outcome.report else { return Ok(ControlFlow::Continue(())) };
            let calendar = Calendar::now(&collector.options);
            failures.extend(collector.store.age(&calendar)?);
            let has_added = report.merged + report.empty > 0 && collector.options.routing.is_none();
            let profile = has_added.then(|| collector.store.read_and_repair(UNROUTED, &calendar)).transpose()?;
            committed(Committed { report, profile: profile.flatten() })
        })?;
        failures.extend(self.store.age(&Calendar::now(&self.options))?);
        if let Some(failure) = failures.into_iter().next() {
            return Err(failure);
        }
        left.warnings.extend(warnings.into_iter().chain(self.store.warnings.drain(..)));
        Ok(left)
    }

    /// Everything collected so far that the window holds, if there is anything. With routes there is nothing here.
    pub fn profile(&self) -> Result<Option<Profile>> {
        self.profile_of(UNROUTED)
    }

    /// The same for one route. [`Status`](super::Status) lists them.
    pub fn profile_of(&self, route: &str) -> Result<Option<Profile>> {
        self.store.read(route, &Calendar::now(&self.options))
    }

    pub(super) fn pass(&mut self, mut tell: impl FnMut(Step<'_>) -> Result<ControlFlow<()>>) -> Result<Left> {
        if std::mem::replace(&mut self.needs_recovery, true) {
            self.store.state.remove_leftovers()?;
            self.receipts = None;
        }
        self.load_receipts()?;
        let mut left = Left::default();
        let mut walk = Walk::new(&self.options);
        let mut in_flight = self.spool.batches_in_flight(&mut left)?.into_iter();
        let is_whole = loop {
            let batch = match in_flight.next() {
                Some(name) => Some(Batch::resume(&self.spool.root, &self.spool.state_id, &name)?),
                None => walk.claim(&mut self.spool, &mut left)?,
            };
            let Some(batch) = batch else { break true };
            if self.finish(batch, &mut left, &mut tell)?.is_break() {
                break false;
            }
        };
        if is_whole {
            // The folder of a route may have an owner and permissions that its producers could not give it again.
            let routes = &self.store.manifest().routes;
            let by_directory = self.options.routing == Some(Routing::Directory);
            let is_route = |place: &Path| {
                let route = routes.get(&safe_name(place.as_os_str().as_encoded_bytes()));
                by_directory && route.is_some_and(|route| !route.periods.is_empty())
            };
            walk.finish(&mut self.spool, is_route);
        }
        self.needs_recovery = false;
        Ok(left)
    }

    fn load_receipts(&mut self) -> Result<()> {
        let Some(lifetime) = self.options.dedupe.filter(|_| self.receipts.is_none()) else { return Ok(()) };
        let mut change = self.store.state.begin();
        let receipts = Receipts::load(&mut change, lifetime)?;
        if !change.warnings.is_empty() {
            self.store.commit(change)?;
        }
        self.receipts = Some(receipts);
        Ok(())
    }

    fn finish(
        &mut self,
        mut batch: Batch,
        left: &mut Left,
        tell: &mut impl FnMut(Step<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let mut flow = ControlFlow::Continue(());
        if !self.store.manifest().has_counted(&batch.name) {
            let Self { store, receipts, options, .. } = self;
            let outcome = Committer { store, receipts: receipts.as_mut(), options }.commit(&mut batch)?;
            self.spool.note_outcome(&batch, left);
            flow = tell(Step { collector: self, outcome, left })?;
        }
        if self.store.manifest().has_counted(&batch.name) {
            if !batch.delete_files()? {
                return Ok(flow);
            }
            // The manifest forgets a batch only when no power loss can bring its files back.
            let mut change = self.store.state.begin();
            change.manifest.counted_batches.retain(|counted| *counted != batch.name);
            self.store.commit(change)?;
        }
        batch.remove();
        Ok(flow)
    }
}

/// Tells that a file has gone back to the spool because of `error`.
pub(super) fn waiting(error: &Error) -> Warning {
    let finding = Warning::new(WarningKind::Notice, format_args!("waits in the spool: {}", error.message()));
    let finding = error.remedy().into_iter().fold(finding, Warning::with_remedy);
    error.file().into_iter().fold(finding, |finding, file| finding.in_input(file, 0))
}
