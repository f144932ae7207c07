//! A merge that many threads add to, and that can be looked at while it goes on.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::normalize::Normalize;
use super::options::Options;
use super::profile::Profile;
use super::router::{Checked, Merge};
use super::variant::Variant;
use crate::diagnostic::{Error, Fault, Result};
use crate::ingest::{Ingest, Upload};
use crate::profile::{Accumulator, CheckedInput, Input, Weight};
use crate::system::lock;

/// A running merge for a service that receives profiles of either kind, bare or packed.
///
/// Sums do not depend on the order of the calls. Where inputs conflict, the one whose call began first wins.
///
/// ```
/// use profweld::Weight;
/// use profweld::edit::Editable;
/// use profweld::fleet::{Merger, Options};
///
/// let merger = Merger::new(&Options::default())?;
/// std::thread::scope(|scope| {
///     for host in ["east", "west"] {
///         let merger = &merger;
///         scope.spawn(move || merger.add_bytes(host, b"main\n7\n1\n10\n", Weight::ONE).unwrap());
///     }
/// });
/// assert_eq!(merger.snapshot()?.amount()?.total, 20);
///
/// let packed = zstd::encode_all(&b"main\n7\n1\n10\n"[..], 0)?;
/// merger.add_bytes("north", &packed, "0.5".parse()?)?;
/// assert!(merger.add_bytes("south", b"main\n7\n", Weight::ONE).is_err());
/// assert_eq!(merger.finish()?.amount()?.total, 25);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Merger {
    /// Adding needs only a shared reference. The lock keeps a snapshot from seeing half of an input.
    merge: RwLock<Merge>,
    /// That of the inputs so far. It is locked while an upload is committed.
    variant: Mutex<Option<Variant>>,
    allow_mixed_kinds: bool,
    ingest: Ingest,
    normalize: Option<Normalize>,
    next_order: AtomicU64,
    /// Whether the system failed in the middle of adding.
    is_incomplete: AtomicBool,
    threads: Threads,
}

impl Merger {
    /// A merger that holds nothing yet. It has no use for the failure policy: each call says how it went.
    pub fn new(options: &Options) -> Result<Self> {
        let ingest = options.ingest();
        ingest.memory.check()?;
        Ok(Self {
            merge: RwLock::new(Merge::new(options)),
            variant: Mutex::default(),
            allow_mixed_kinds: options.instr.allow_mixed_kinds,
            ingest,
            normalize: options.normalize,
            next_order: AtomicU64::new(0),
            is_incomplete: AtomicBool::new(false),
            threads: Threads::shared()?,
        })
    }

    /// Adds a profile, or all the profiles of a tar archive, with or without gzip or zstd around them.
    ///
    /// `name` is what messages call it, and it is one operand to [`Normalize::Operands`]. After an error none of its
    /// counts are in the sum and the merger can go on; [`Error::fault`] says whether the input was to blame. Only if
    /// the system fails in the middle of adding do all later calls fail too.
    pub fn add_bytes(&self, name: &str, bytes: &[u8], weight: Weight) -> Result<()> {
        let progress = &self.ingest.progress;
        progress.check_cancelled()?;
        progress.files.fetch_add(1, Relaxed);
        let added = Upload::unpack(&self.ingest, name, bytes).and_then(|upload| self.add_upload(&upload, weight));
        progress.files_done.fetch_add(1, Relaxed);
        added
    }

    /// The sum of the calls that have returned, and of any others whole or not at all. Adding waits meanwhile.
    pub fn snapshot(&self) -> Result<Profile> {
        let merge = &*self.merge.write().unwrap_or_else(PoisonError::into_inner);
        self.check_complete()?;
        self.threads.run(|| merge.snapshot())
    }

    /// The sum of all that was added, also after a cancellation.
    pub fn finish(self) -> Result<Profile> {
        self.check_complete()?;
        self.merge.into_inner().unwrap_or_else(PoisonError::into_inner).finish()
    }

    fn add_upload(&self, upload: &Upload<'_>, weight: Weight) -> Result<()> {
        let merge = &*self.merge.read().unwrap_or_else(PoisonError::into_inner);
        self.check_complete()?;
        let orders = self.next_order.fetch_add(upload.profiles().len() as u64, Relaxed)..;
        let inputs = upload.profiles().zip(orders).map(|((name, bytes), order)| Input::new(name, bytes, order, weight));
        let inputs: Vec<_> = inputs.collect();
        let (mut checked, weights) = self.threads.run(|| {
            let checked = inputs.iter().map(|input| merge.check(input)).collect::<Result<Vec<_>>>()?;
            self.weights(&checked, weight).map(|weights| (checked, weights))
        })?;

        let mut variant = lock(&self.variant);
        let with_upload = self.admit(*variant, &checked, &inputs)?;
        self.threads.run(|| {
            checked.iter_mut().zip(&inputs).try_for_each(|(checked, input)| {
                merge.take_ordered(checked, input)?.map_or(Ok(()), |ordered| merge.commit(ordered))
            })
        })?;
        *variant = with_upload;
        drop(variant);

        let added = self.threads.run(|| {
            let mut each = checked.into_iter().zip(&inputs).zip(weights);
            each.try_for_each(|((checked, input), weight)| merge.add_as_weighted(checked, &Input { weight, ..*input }))
        });
        added.inspect_err(|_| self.is_incomplete.store(true, Relaxed))?;
        self.ingest.progress.inputs_done.fetch_add(inputs.len() as u64, Relaxed);
        Ok(())
    }

    /// Refuses an upload of which any profile does not suit the rest, before one of them has left a trace.
    fn admit(
        &self,
        mut known: Option<Variant>,
        checked: &[Checked<'_>],
        inputs: &[Input<'_>],
    ) -> Result<Option<Variant>> {
        for (later, input) in
            checked.iter().zip(inputs).filter_map(|(checked, input)| Some((checked.variant()?, input)))
        {
            let earlier = known.unwrap_or(Variant(0));
            earlier.admit(later, self.allow_mixed_kinds).map_err(|error| error.in_file(input.name))?;
            known = Some(earlier.union(later));
        }
        Ok(known)
    }

    /// The weight of each profile of an upload, once it is normalised.
    fn weights(&self, checked: &[Checked<'_>], weight: Weight) -> Result<Vec<Weight>> {
        let totals = checked.iter().map(CheckedInput::total);
        match self.normalize {
            None => Ok(vec![weight; checked.len()]),
            Some(normalize @ Normalize::Files(_)) => totals.map(|total| normalize.weight(weight, total)).collect(),
            Some(normalize) => Ok(vec![normalize.weight(weight, totals.sum())?; checked.len()]),
        }
    }

    fn check_complete(&self) -> Result<()> {
        if !self.is_incomplete.load(Relaxed) {
            return Ok(());
        }
        let cause =
            std::io::Error::other("the sum holds only part of an input, since the system failed while adding it");
        Err(Error::from(cause).with_fault(Fault::System))
    }
}

impl std::fmt::Debug for Merger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Merger").field("progress", &self.ingest.progress).finish_non_exhaustive()
    }
}

/// The threads that all such mergers work on.
///
/// A rayon thread that waits takes up other jobs of its pool. In the caller's pool, that could be another call that
/// needs the lock which the waiting one holds. No job of this pool takes those locks.
struct Threads(&'static ThreadPool);

impl Threads {
    fn shared() -> Result<Self> {
        static POOL: OnceLock<ThreadPool> = OnceLock::new();
        if let Some(pool) = POOL.get() {
            return Ok(Self(pool));
        }
        let pool = ThreadPoolBuilder::new().thread_name(|index| format!("profweld-{index}")).build();
        let pool = pool.map_err(|error| cannot_start(std::io::Error::other(error)))?;
        Ok(Self(POOL.get_or_init(|| pool)))
    }

    fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if rayon::current_thread_index().is_none() {
            return self.0.install(work);
        }
        // Joining a plain thread is a wait in which rayon gives this one no other job.
        std::thread::scope(|scope| {
            let helper = std::thread::Builder::new().spawn_scoped(scope, || self.0.install(work));
            helper.map_err(cannot_start)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::from(error).context("cannot start threads")
}
