//! A merge that many threads add to, and that can be looked at while it goes on.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, PoisonError, RwLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::for_program::TargetBuild;
use super::normalize::Normalize;
use super::options::Options;
use super::profile::Profile;
use super::router::{CheckedProfile, Merge};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::ingest::{Ingest, Upload};
use crate::profile::{CheckedInput, Input, Weight};
use crate::system::Resources;

/// A running merge for a service that receives profiles of either kind, bare or packed.
///
/// Sums do not depend on the order of the calls. Where inputs conflict, the shape with the most counts wins.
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
    ingest: Ingest,
    normalize: Option<Normalize>,
    target: Option<TargetBuild>,
    next_order: AtomicU64,
    threads: MergerThreads,
}

impl Merger {
    /// An empty merger. It ignores the failure mode of `options`, since each call returns its own error.
    pub fn new(options: &Options) -> Result<Self> {
        let (options, target) = options.with_target()?;
        let ingest = options.ingest();
        ingest.resources.budget.check()?;
        // A cancellation stops only the adding, so that what has been added can still be finished.
        let merge = Merge::start(&options, &Resources::new(ingest.resources.budget.clone()));
        Ok(Self {
            merge: RwLock::new(merge),
            ingest,
            normalize: options.normalize,
            target,
            next_order: AtomicU64::new(0),
            threads: MergerThreads::shared()?,
        })
    }

    /// Adds a profile, or all the profiles of a tar archive, bare or packed with gzip, zstd, xz or bzip2.
    ///
    /// `name` is what messages call it, and it is one operand to [`Normalize::Operands`]. After an error none of its
    /// counts are in the sum and the merger can go on; [`Error::fault`] says whether the input was to blame. Only if
    /// the system fails in the middle of adding do all later calls fail too.
    pub fn add_bytes(&self, name: &str, bytes: &[u8], weight: Weight) -> Result<()> {
        let progress = &self.ingest.resources.progress;
        progress.check_cancelled()?;
        progress.expect_files(1);
        let mut added =
            self.add_upload(&self.merge.read().unwrap_or_else(PoisonError::into_inner), name, bytes, weight, false);
        if added.as_ref().is_err_and(Error::can_wait) {
            added =
                self.add_upload(&self.merge.write().unwrap_or_else(PoisonError::into_inner), name, bytes, weight, true);
        }
        progress.finish_files(1, added.as_ref().map_or(0, |&profiles| profiles));
        added.map(drop)
    }

    /// The sum so far. An upload that is still being added is in it whole or not at all, and adding waits meanwhile.
    pub fn snapshot(&self) -> Result<Profile> {
        let merge = &*self.merge.write().unwrap_or_else(PoisonError::into_inner);
        self.threads.run(|| fit(self.target.as_ref(), merge.snapshot()?, &self.next_order))
    }

    /// The sum of all that was added, also after a cancellation.
    pub fn finish(self) -> Result<Profile> {
        let profile = self.merge.into_inner().unwrap_or_else(PoisonError::into_inner).finish()?;
        fit(self.target.as_ref(), profile, &self.next_order)
    }

    /// Adds an upload and returns how many profiles it has. If other uploads hold the memory that it needs, it fails
    /// with an error on which the caller waits and tries again.
    fn add_upload(&self, merge: &Merge, name: &str, bytes: &[u8], weight: Weight, is_alone: bool) -> Result<usize> {
        let upload = Upload::unpack(&self.ingest, name, bytes).map_err(|error| match error.kind() {
            ErrorKind::OutOfMemory if !is_alone => error.that_can_wait(),
            _ => error,
        })?;
        let profiles = upload.profiles();
        let orders = self.next_order.fetch_add(profiles.len() as u64, Relaxed)..;
        let new_input = |((name, bytes), order)| Input { is_alone, ..Input::new(name, bytes, order, weight) };
        let inputs: Vec<_> = profiles.into_iter().zip(orders).map(new_input).collect();
        self.threads.run(|| {
            let checked = inputs.iter().map(|input| merge.check(input)).collect::<Result<Vec<_>>>()?;
            let weights = self.weights(&checked, weight)?;
            // All the profiles are checked for compatibility first, so that a refused upload has added nothing.
            merge.admit(|admitted| {
                let mut variants =
                    checked.iter().zip(&inputs).filter_map(|(checked, input)| Some((checked.variant()?, input.name)));
                variants.try_for_each(|(variant, name)| admitted.admit(variant, name))
            })?;
            for ((checked, input), weight) in checked.into_iter().zip(&inputs).zip(weights) {
                merge.change(|_| merge.add_in_order(checked, &Input { weight, ..*input }))?;
            }
            Ok(inputs.len())
        })
    }

    /// The weight of each profile of an upload, once it is normalised.
    fn weights(&self, checked: &[CheckedProfile<'_>], weight: Weight) -> Result<Vec<Weight>> {
        let totals = checked.iter().map(CheckedInput::total);
        match self.normalize {
            None => Ok(vec![weight; checked.len()]),
            Some(normalize @ Normalize::Files(_)) => totals.map(|total| normalize.weight(weight, total)).collect(),
            Some(normalize) => Ok(vec![normalize.weight(weight, totals.sum())?; checked.len()]),
        }
    }
}

fn fit(target: Option<&TargetBuild>, profile: Profile, inputs: &AtomicU64) -> Result<Profile> {
    match target {
        Some(target) => target.fit(profile, inputs.load(Relaxed)),
        None => Ok(profile),
    }
}

impl std::fmt::Debug for Merger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Merger").field("progress", &self.ingest.resources.progress).finish_non_exhaustive()
    }
}

/// The threads that all such mergers work on.
///
/// A rayon thread that waits takes up other jobs of its pool. In the caller's pool, that could be another call that
/// needs the lock which the waiting one holds. No job of this pool takes those locks.
struct MergerThreads(&'static ThreadPool);

impl MergerThreads {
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
        // Unlike a wait inside rayon, joining a plain thread does not make this thread take up other jobs.
        std::thread::scope(|scope| {
            let helper = std::thread::Builder::new().spawn_scoped(scope, || self.0.install(work));
            helper.map_err(cannot_start)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::from(error).context("cannot start threads")
}
