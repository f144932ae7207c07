//! One look at the spool. Each batch is claimed, committed, reported to the caller, and only then deleted.

use std::ops::ControlFlow;
use std::path::Path;

use super::calendar::{Calendar, Moment};
use super::commit::{BatchOutcome, Committer};
use super::options::CollectOptions;
use super::spool::{Left, Spool, SpoolBatch, SpoolWalk, place};
use super::state::kept::{KeptFiles, KeptStanding, PlaceKey};
use super::state::names::{self, RETRY};
use super::state::receipts;
use super::store::RouteStore;
use super::{files, rejected, repeats, route, upgrade};
use crate::diagnostic::{Error, Result};

/// How often a look is restarted after `ESTALE`. NFS gives that error when another machine has replaced a file or
/// folder, and resolves the path afresh on the next call.
const RESTARTS_AFTER_STALE_HANDLE: usize = 3;

/// Moves the profiles of a spool directory into the results of a state directory.
pub(super) struct Collector {
    pub spool: Spool,
    pub store: RouteStore,
    pub options: CollectOptions,
    /// The kept files, as the last look left them. It is `None` before the first look and after a failed one, which may
    /// have left a commit half done, so that they are loaded again.
    kept: Option<KeptFiles>,
}

/// A callback for each batch, before its files are deleted. It also gets what the look has left in the spool so far,
/// and may end the look.
pub(super) trait AfterBatch: FnMut(&mut Collector, BatchOutcome, &Left) -> Result<ControlFlow<()>> {}

impl<F: FnMut(&mut Collector, BatchOutcome, &Left) -> Result<ControlFlow<()>>> AfterBatch for F {}

impl Collector {
    /// Opens, makes or migrates the state, and holds its lock.
    ///
    /// It fails if the manifest is damaged, if the state has a collector, or if it was made with another routing.
    pub fn open(spool: &Path, state: &Path, mut options: CollectOptions) -> Result<Self> {
        options.check()?;
        // A broken upload is usually followed by a whole one, whose members would then count twice.
        options.merge.rejects_cut_archives = true;
        options.merge.rules.is_partial = true;
        options.merge.waits_for_programs = true;
        // Without summing, every heap profile would add its allocation sites to the state, which would grow without
        // end.
        options.merge.instr.sum_heap_contexts = true;
        // Routes are merged side by side, within one limit.
        options.merge.memory = options.merge.memory.shared();
        let root = files::canonical(spool)?;
        files::create_folder(state)?;
        let folder = files::canonical(state)?;
        let mut left_out: Vec<_> =
            options.merge.exclude.iter().filter_map(|output| files::destination(output)).collect();
        if root == folder {
            return Err(Error::usage("the state directory cannot be the spool itself").in_file(root.display()));
        }
        if let Some(path) = left_out.iter().chain([&root]).find(|path| names::is_reserved(&folder, path)) {
            return Err(Error::usage("this place belongs to the state").in_file(path.display()));
        }
        let store = RouteStore::open(&folder, &options)?;
        // The state is skipped only if it lies inside the spool. If it lies above, skipping it would skip everything.
        if folder.starts_with(&root) {
            left_out.push(folder);
        }
        let spool = Spool::new(root, store.manifest().id.clone(), left_out);
        Ok(Self { spool, store, options, kept: None })
    }

    /// Finishes the batches that are in flight, then goes over the spool once.
    ///
    /// After an error, another look or another collector takes up where this one stopped.
    pub fn look(&mut self, mut after_batch: impl AfterBatch) -> Result<Left> {
        for _ in 0..RESTARTS_AFTER_STALE_HANDLE {
            match self.look_once(&mut after_batch) {
                Err(error) if files::is_stale(&error) => {}
                outcome => return outcome,
            }
        }
        self.look_once(&mut after_batch)
    }

    fn look_once(&mut self, after_batch: &mut impl AfterBatch) -> Result<Left> {
        let loaded = self.kept.take();
        if loaded.is_none() {
            self.store.state.remove_leftovers()?;
        }
        // Expired periods are deleted before anything is written, since the disk may be full.
        self.store.expire(&Calendar::now(&self.options))?;
        let mut kept = match loaded {
            Some(kept) => kept,
            None => self.load_lists()?,
        };
        self.allow_retries(&mut kept)?;
        kept.begin_walk();
        // If an earlier run kept its inputs and this one does not, those files get receipts now. They are then deleted
        // as repeats, and not counted again.
        if !self.options.keep_inputs {
            self.release_departed(&mut kept)?;
        }

        let mut left = Left::default();
        let mut walk = SpoolWalk::new(&self.options);
        let mut in_flight = self.spool.batches_in_flight(&mut left)?.into_iter();
        loop {
            let batch = match in_flight.next() {
                Some(name) => Some(SpoolBatch::resume(&self.spool.root, &self.spool.state_id, &name)?),
                None => walk.next_batch(&mut self.spool, &mut kept, &mut left)?,
            };
            let Some(batch) = batch else {
                self.end_walk(walk);
                self.release_departed(&mut kept)?;
                break;
            };
            if self.finish_batch(batch, &mut kept, &mut left, after_batch)?.is_break() {
                break;
            }
        }
        self.kept = Some(kept);
        Ok(left)
    }

    fn load_lists(&mut self) -> Result<KeptFiles> {
        let mut change = self.store.state.begin();
        if receipts::verify(&mut change)? {
            self.store.commit(change)?;
        }
        upgrade::list_shapes(&mut self.store);
        KeptFiles::load(&self.store.state.folder, self.store.manifest())
    }

    /// Forgets the rejected kept files that the user wants tried again, so that the walk takes them for new ones.
    fn allow_retries(&mut self, kept: &mut KeptFiles) -> Result<()> {
        let folder = self.store.state.folder.join(RETRY);
        let requests = if folder.is_dir() { rejected::list(&folder)? } else { Vec::new() };
        if requests.is_empty() {
            return Ok(());
        }
        let mut updates = Vec::new();
        for place in requests.iter().filter_map(|request| request.place.as_deref()) {
            let key = PlaceKey::of(&place::to_bytes(place));
            if kept.get(key).is_some_and(|file| file.standing == KeptStanding::Uncounted) {
                updates.push((key, None));
            }
        }
        let mut change = self.store.state.begin();
        kept.store(&mut change, &updates)?;
        self.store.commit(change)?;
        requests.iter().try_for_each(|request| files::remove(&request.reason_path))
    }

    fn release_departed(&mut self, kept: &mut KeptFiles) -> Result<()> {
        if kept.unseen().next().is_none() {
            return Ok(());
        }
        let mut change = self.store.state.begin();
        repeats::release_departed(kept, &mut change, Moment::now())?;
        self.store.commit(change)
    }

    /// Removes the emptied folders of the spool. That of a route stays, because its producers may need it, unless the
    /// route has only ever had inputs that gave no data.
    fn end_walk(&mut self, walk: SpoolWalk) {
        let routes = &self.store.manifest().routes;
        let route_depth = self.options.folders_in_route();
        let stays = |folder: &Path| {
            let is_useless = routes.get(&route::of_folder(folder)).is_some_and(|route| route.periods.is_empty());
            folder.iter().count() <= route_depth && !is_useless
        };
        walk.finish(&mut self.spool, stays);
    }

    fn finish_batch(
        &mut self,
        mut batch: SpoolBatch,
        kept: &mut KeptFiles,
        left: &mut Left,
        after_batch: &mut impl AfterBatch,
    ) -> Result<ControlFlow<()>> {
        let mut flow = ControlFlow::Continue(());
        if !self.store.manifest().has_counted(&batch.name) {
            let outcome = Committer { store: &mut self.store, kept, options: &self.options }.commit(&mut batch)?;
            self.spool.note_outcome(&batch, left);
            for path in &outcome.changed {
                left.note_changed(path);
            }
            flow = after_batch(self, outcome, left)?;
        }
        if self.store.manifest().has_counted(&batch.name) {
            if !batch.delete_files()? {
                return Ok(flow);
            }
            // The batch leaves the manifest only now that its deletion is durable, so that a power loss cannot make it
            // count twice.
            let mut change = self.store.state.begin();
            change.manifest.counted_batches.retain(|counted| *counted != batch.name);
            self.store.commit(change)?;
        }
        batch.remove();
        Ok(flow)
    }
}
