//! The one account of a job's memory. Every large allocation takes a [`Reservation`] from it first.
//!
//! No memory is set aside for any part. Sums and caches grow into what is free, and give it back by going to disk when
//! something of a higher [`Priority`] needs it. No call here blocks, because a rayon thread that waits may be running on
//! top of the very job that holds the memory. An input that finds no room is put back and tried again alone instead.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use super::allowance::{bound_idle_memory, resident_memory, return_freed_memory};
use super::sync::lock;
use super::temporary::TemporaryFile;
use crate::diagnostic::{Error, Remedy, Result};

const MIB: u64 = 1 << 20;
pub(super) const SMALLEST_LIMIT: u64 = 16 * MIB;
/// The code and the stacks of the program, with the small buffers of one thread.
const PROGRAM_BYTES: u64 = 12 * MIB;
/// The small buffers of each further thread.
const THREAD_BYTES: usize = 3 << 20;
/// Of the rest, one part in this many is left for the allocator's gaps and for what is too small to count.
const UNCOUNTED_PART: u64 = 8;
/// The resident memory is measured each time that one part in this many of the account has been reserved.
const MEASURED_PART: usize = 32;
/// Reserved pages become resident only when they are used, which may be after a measurement. So results and tables leave
/// one part in this many of the account free, up to [`LARGEST_MARGIN`].
const MARGIN_PART: usize = 6;
const LARGEST_MARGIN: usize = 6 << 20;
/// A reservation grows by at least this much, so that a growing sum seldom touches the shared counters.
const GROWTH_STEP: usize = 16 << 10;
/// Spilling frees this much more than was asked for, so that it does not run for every request.
const SPILL_AHEAD: usize = 1 << 20;
const SLOTS_PER_THREAD: usize = 8;

/// Who gives way to whom. A request makes those of a lower priority spill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// The packed result, which costs only a write and a few reads on disk.
    Stored,
    /// Tables that add up what the inputs repeat.
    Table,
    /// What earlier inputs have taught, such as the layout of a program. Losing it can cost a factor of 100 in time.
    Cache,
    /// What cannot go to disk: an input that is being read, or the workspace of a pass.
    Work,
}

/// A holder of memory that can give it back.
pub(crate) trait Spill: Send + Sync {
    /// Frees about `bytes`, or all that it has. It must not need a lock that a request of a higher priority can hold.
    fn spill(&self, bytes: usize) -> Result<()>;
}

/// A handle on the account. Clones share it.
#[derive(Clone)]
pub(crate) struct Budget(Arc<Account>);

struct Account {
    limit: u64,
    capacity: usize,
    used: AtomicUsize,
    /// The part of `used` that each priority has.
    held: [AtomicUsize; 4],
    /// The part of `capacity` that results, tables and caches may fill, given the allocator's gaps as last measured.
    usable: AtomicUsize,
    reserved_since_measuring: AtomicUsize,
    /// The resident memory that is not this job's: the program, or all that the process had before.
    resident_before: usize,
    /// The most that each priority other than [`Priority::Work`] may hold.
    spill_after: usize,
    spillers: Mutex<Vec<(Priority, Weak<dyn Spill>)>>,
    temp_dir: PathBuf,
}

/// Bytes that count against a [`Budget`] until this is dropped.
pub(crate) struct Reservation {
    budget: Budget,
    priority: Priority,
    bytes: usize,
}

/// The memory of a step that learns only as it goes how much it needs.
pub(crate) struct GrowingWorkspace {
    reservation: Reservation,
    what: &'static str,
    /// The most that it could ever need. A refusal names a limit for that, so that one more try is enough.
    most_bytes: usize,
}

impl GrowingWorkspace {
    pub fn new(budget: &Budget, what: &'static str, most_bytes: usize) -> Self {
        Self { reservation: budget.nothing(Priority::Work), what, most_bytes }
    }

    /// Makes it cover `bytes` in all.
    #[inline]
    pub fn cover(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.reservation.bytes { Ok(()) } else { self.grow_to(bytes) }
    }

    fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let Reservation { budget, bytes: held, .. } = &self.reservation;
        let more = (bytes - held).max(GROWTH_STEP);
        if !budget.take(Priority::Work, Priority::Work, more)? {
            return Err(budget.too_small(self.what, self.most_bytes.saturating_sub(*held).max(more)));
        }
        self.reservation.bytes += more;
        Ok(())
    }
}

impl Budget {
    pub(super) fn new(limit: u64, temp_dir: PathBuf, spill_after: Option<u64>) -> Self {
        let above_program = limit.max(SMALLEST_LIMIT) - PROGRAM_BYTES;
        let to_usize = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        let capacity = to_usize(above_program - above_program / UNCOUNTED_PART);
        Self(Arc::new(Account {
            limit,
            capacity,
            used: AtomicUsize::new(0),
            held: Default::default(),
            usable: AtomicUsize::new(capacity),
            reserved_since_measuring: AtomicUsize::new(0),
            resident_before: resident_memory().unwrap_or(0).max(to_usize(PROGRAM_BYTES)),
            spill_after: spill_after.map_or(usize::MAX, to_usize),
            spillers: Mutex::default(),
            temp_dir,
        }))
    }

    /// A budget that refuses nothing, for commands that have no memory limit.
    pub fn unlimited() -> Self {
        Self::new(u64::MAX, std::env::temp_dir(), None)
    }

    pub(super) fn limit(&self) -> u64 {
        self.0.limit
    }

    /// Refuses a limit within which no merge can work.
    pub fn check(&self) -> Result<()> {
        if self.limit() < SMALLEST_LIMIT { Err(self.refusal("a merge", SMALLEST_LIMIT)) } else { Ok(()) }
    }

    /// The most that one buffer should take where its user could also work in parts, or on disk.
    ///
    /// It is a quarter of the account, so that a large input and the sums that it is added to fit side by side.
    pub fn largest_buffer(&self) -> usize {
        (self.0.capacity / 4).min(self.0.spill_after)
    }

    /// How many threads the limit affords, if their own buffers are to take at most a quarter of it.
    pub fn affordable_threads(&self) -> usize {
        1 + self.0.capacity / 4 / THREAD_BYTES
    }

    /// Sets the process's allocator so that what it keeps idle for the pool's threads stays within the uncounted part.
    pub fn fit_allocator(&self) {
        bound_idle_memory(
            (self.0.capacity / UNCOUNTED_PART as usize / rayon::current_num_threads()).max(THREAD_BYTES / 4),
        );
    }

    /// The number of threads to read inputs on, and the memory for their own buffers.
    pub fn reserve_threads(&self) -> (usize, Reservation) {
        let threads = rayon::current_num_threads().min(self.affordable_threads());
        (threads, self.overdraw((threads - 1) * THREAD_BYTES))
    }

    /// Lets requests of a higher priority than `priority` take memory from `holder`, for as long as it lives.
    pub fn register(&self, priority: Priority, holder: Weak<dyn Spill>) {
        let mut spillers = lock(&self.0.spillers);
        spillers.retain(|(_, holder)| holder.strong_count() != 0);
        let place = spillers.partition_point(|&(other, _)| other <= priority);
        spillers.insert(place, (priority, holder));
    }

    /// A reservation of no bytes yet.
    pub fn nothing(&self, priority: Priority) -> Reservation {
        Reservation { budget: self.clone(), priority, bytes: 0 }
    }

    /// Reserves memory that the caller can do without.
    pub fn try_reserve(&self, priority: Priority, bytes: usize) -> Option<Reservation> {
        // If a holder cannot spill, the caller does without, and meets the same full disk where it spills itself.
        let is_taken = self.take(priority, priority, bytes).unwrap_or(false);
        is_taken.then(|| Reservation { budget: self.clone(), priority, bytes })
    }

    /// Reserves memory that `what` cannot do without. The error names a limit that is enough.
    pub fn reserve(&self, what: &str, bytes: usize) -> Result<Reservation> {
        self.reserve_evicting_below(Priority::Work, what, bytes)
    }

    /// The same for an input that is read beside others. It leaves the caches alone, since it can wait for its turn.
    pub fn reserve_beside_others(&self, what: &str, bytes: usize) -> Result<Reservation> {
        self.reserve_evicting_below(Priority::Cache, what, bytes)
    }

    fn reserve_evicting_below(&self, evicts_below: Priority, what: &str, bytes: usize) -> Result<Reservation> {
        if self.take(Priority::Work, evicts_below, bytes)? {
            Ok(Reservation { budget: self.clone(), priority: Priority::Work, bytes })
        } else {
            Err(self.too_small(what, bytes))
        }
    }

    /// Reserves a workspace that the caller can do without, at the cost only of holders below `evicts_below`.
    pub fn try_reserve_work_below(&self, evicts_below: Priority, bytes: usize) -> Option<Reservation> {
        let is_taken = self.take(Priority::Work, evicts_below, bytes).unwrap_or(false);
        is_taken.then(|| Reservation { budget: self.clone(), priority: Priority::Work, bytes })
    }

    /// Counts an amount that can neither wait nor fail. Results and tables make room for it as far as they can.
    pub fn overdraw(&self, bytes: usize) -> Reservation {
        self.overdraw_below(Priority::Cache, bytes)
    }

    /// The same at the cost only of holders below `evicts_below`.
    pub fn overdraw_below(&self, evicts_below: Priority, bytes: usize) -> Reservation {
        if !self.take(Priority::Work, evicts_below, bytes).unwrap_or(false) {
            self.0.used.fetch_add(bytes, Relaxed);
            self.0.held[Priority::Work as usize].fetch_add(bytes, Relaxed);
        }
        Reservation { budget: self.clone(), priority: Priority::Work, bytes }
    }

    /// Reserves `bytes_each` for as many of `wanted` workers as there is room for, and at least for one.
    pub fn reserve_workers(&self, what: &str, bytes_each: usize, wanted: usize) -> Result<(usize, Reservation)> {
        self.reserve_several(what, bytes_each, wanted.min(rayon::current_num_threads()))
    }

    /// The same for the slots of [`map_in_order`](super::map_in_order), where a few for each thread even out the tasks.
    pub fn reserve_slots(&self, what: &str, bytes_each: usize, wanted: usize) -> Result<(usize, Reservation)> {
        let threads = rayon::current_num_threads();
        self.reserve_several(what, bytes_each, wanted.min(if threads == 1 { 1 } else { SLOTS_PER_THREAD * threads }))
    }

    fn reserve_several(&self, what: &str, bytes_each: usize, wanted: usize) -> Result<(usize, Reservation)> {
        let mut count = wanted.min(self.0.capacity / 2 / bytes_each.max(1)).max(1);
        loop {
            match self.reserve(what, count * bytes_each) {
                Err(_) if count > 1 => count /= 2,
                reserved => return Ok((count, reserved?)),
            }
        }
    }

    /// What could be reserved if everything that can go to disk did so.
    pub fn free_for_work(&self) -> usize {
        self.0.capacity.saturating_sub(self.0.held[Priority::Work as usize].load(Relaxed))
    }

    /// The error for `bytes` that do not fit beside the work that is under way.
    pub fn too_small(&self, what: &str, bytes: usize) -> Error {
        // Under a higher limit, threads and buffers take more too, but at most half of the account.
        let work = (self.0.held[Priority::Work as usize].load(Relaxed) as u64).saturating_add(bytes as u64);
        let above_program = work.saturating_mul(2 * UNCOUNTED_PART) / (UNCOUNTED_PART - 1);
        self.refusal(what, above_program.saturating_add(PROGRAM_BYTES).max(self.limit().saturating_add(MIB)))
    }

    fn refusal(&self, what: &str, needed: u64) -> Error {
        let needed = needed.div_ceil(MIB);
        let limit = self.limit();
        let limit = if limit < MIB { format!("{limit} bytes") } else { format!("{} MiB", limit / MIB) };
        let cause = format_args!("{what} needs a memory limit of at least {needed} MiB, and the limit is {limit}");
        Error::out_of_memory(cause).with_remedy(Remedy::RaiseMemoryLimit)
    }

    pub fn temporary_file(&self) -> Result<TemporaryFile> {
        TemporaryFile::new(self.0.temp_dir.clone())
    }

    /// Counts `bytes` for `priority` if they fit, if need be after the holders below `evicts_below` have spilled.
    fn take(&self, priority: Priority, evicts_below: Priority, bytes: usize) -> Result<bool> {
        let account = &*self.0;
        let held = &account.held[priority as usize];
        let most_held = match priority {
            // A pass that rewrites a result seldom reuses the blocks of the old one, so both must fit. The rest of a
            // result is in the page cache, which is nearly as fast.
            Priority::Stored => account.spill_after.min(account.capacity / 2),
            Priority::Table | Priority::Cache => account.spill_after,
            Priority::Work => usize::MAX,
        };
        if held.load(Relaxed).saturating_add(bytes) > most_held {
            return Ok(false);
        }
        let counted = bytes.min(account.capacity / 2);
        let unmeasured = account.reserved_since_measuring.fetch_add(counted, Relaxed).saturating_add(counted);
        if unmeasured > account.capacity / MEASURED_PART {
            self.allow_for_gaps(evicts_below, if priority == Priority::Work { counted } else { 0 })?;
        }
        // Whether work fits does not depend on a measurement, so that the same job always succeeds or always fails.
        let room = match priority {
            Priority::Stored | Priority::Table => account.usable.load(Relaxed) - self.margin(),
            Priority::Cache => account.usable.load(Relaxed),
            Priority::Work => account.capacity,
        };
        let fitting = |used: usize| used.checked_add(bytes).filter(|&used| used <= room);
        while account.used.fetch_update(Relaxed, Relaxed, fitting).is_err() {
            let Some(most_used) = room.checked_sub(bytes) else { return Ok(false) };
            // Nothing spills in vain, for a request that could not be met anyway.
            if self.not_evictable(evicts_below) > most_used || !self.spill_down_to(evicts_below, most_used)? {
                return Ok(false);
            }
        }
        held.fetch_add(bytes, Relaxed);
        Ok(true)
    }

    /// Measures the resident memory, and makes results and tables give way unless it has room for `coming_work` bytes.
    ///
    /// A job frees many small blocks between others that live on, and their pages stay resident. Without this, merges
    /// that spilled took up to a third more than their limit.
    #[cold]
    fn allow_for_gaps(&self, evicts_below: Priority, coming_work: usize) -> Result<()> {
        let account = &*self.0;
        account.reserved_since_measuring.store(0, Relaxed);
        let measure = || resident_memory().map(|bytes| bytes.saturating_sub(account.resident_before));
        let Some(mut resident) = measure() else { return Ok(()) };
        let most_resident = account.capacity - coming_work - self.margin();
        if resident > most_resident {
            return_freed_memory();
            resident = measure().unwrap_or(resident);
        }
        // Other jobs of a process take memory too, so this one always keeps a part of its account.
        let usable = (account.used.load(Relaxed).saturating_add(account.capacity).saturating_sub(resident))
            .clamp(account.capacity / 2, account.capacity);
        account.usable.store(usable, Relaxed);
        if resident > most_resident {
            // The caches are worth too much to give them up for the margin.
            for (evicts_below, margin) in [(evicts_below.min(Priority::Cache), self.margin()), (evicts_below, 0)] {
                let most_used = usable.saturating_sub(coming_work + margin);
                self.spill_down_to(evicts_below, most_used.max(self.not_evictable(evicts_below)))?;
            }
        }
        Ok(())
    }

    fn margin(&self) -> usize {
        (self.0.capacity / MARGIN_PART).min(LARGEST_MARGIN)
    }

    /// What stays in use if all holders below `evicts_below` spill.
    fn not_evictable(&self, evicts_below: Priority) -> usize {
        let evictable: usize = self.0.held[..evicts_below as usize].iter().map(|held| held.load(Relaxed)).sum();
        self.0.used.load(Relaxed).saturating_sub(evictable)
    }

    /// Lets the holders below `evicts_below` spill, and returns whether no more than `most_used` is in use then.
    #[cold]
    fn spill_down_to(&self, evicts_below: Priority, most_used: usize) -> Result<bool> {
        let excess = || self.0.used.load(Relaxed).saturating_sub(most_used);
        if excess() == 0 {
            return Ok(true);
        }
        // Holders spill into those of a lower priority, which must then spill again.
        let spillers = lock(&self.0.spillers).clone();
        let below = || spillers.iter().filter(|(priority, _)| *priority < evicts_below);
        for (_, holder) in below().chain(below().rev()) {
            if excess() == 0 {
                break;
            }
            if let Some(holder) = holder.upgrade() {
                holder.spill(excess() + SPILL_AHEAD)?;
            }
        }
        return_freed_memory();
        Ok(excess() == 0)
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Makes it cover `bytes` in all, and returns whether it could. It never shrinks.
    #[inline]
    pub fn try_cover(&mut self, bytes: usize) -> bool {
        bytes <= self.bytes || self.try_grow((bytes - self.bytes).max(GROWTH_STEP))
    }

    fn try_grow(&mut self, more: usize) -> bool {
        self.budget.try_reserve(self.priority, more).map(|more| self.join(more)).is_some()
    }

    /// Takes over the bytes of another reservation of the same budget and priority.
    pub fn join(&mut self, mut other: Self) {
        debug_assert_eq!(self.priority, other.priority);
        self.bytes += std::mem::take(&mut other.bytes);
    }

    /// Gives back all but `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) {
        let freed = self.bytes.saturating_sub(bytes);
        if freed != 0 {
            self.bytes = bytes;
            self.budget.0.held[self.priority as usize].fetch_sub(freed, Relaxed);
            self.budget.0.used.fetch_sub(freed, Relaxed);
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget").field("limit", &self.limit()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Holder(Mutex<Option<Reservation>>);

    impl Spill for Holder {
        fn spill(&self, _: usize) -> Result<()> {
            lock(&self.0).take();
            Ok(())
        }
    }

    fn budget_of(mebibytes: u64) -> Budget {
        Budget::new(mebibytes * MIB, PathBuf::new(), None)
    }

    fn holder(budget: &Budget, priority: Priority, bytes: usize) -> Arc<Holder> {
        let holder = Arc::new(Holder(Mutex::new(budget.try_reserve(priority, bytes))));
        budget.register(priority, Arc::downgrade(&holder) as _);
        holder
    }

    #[test]
    fn the_lowest_priority_gives_way_first_and_only_if_that_helps() {
        let budget = budget_of(100);
        let half = (budget.0.capacity - budget.margin()) / 2;
        let cache = holder(&budget, Priority::Cache, half);
        let stored = holder(&budget, Priority::Stored, half);
        let holding = || [&stored, &cache].map(|holder| lock(&holder.0).is_some());

        assert!(budget.try_reserve(Priority::Stored, half).is_none());
        assert!(budget.reserve_beside_others("an input", half + budget.margin() + 100).is_err());
        assert_eq!(holding(), [true, true]);
        let first = budget.reserve("an input", half).unwrap();
        assert_eq!(holding(), [false, true]);
        let second = budget.reserve("an input", half).unwrap();
        assert_eq!(holding(), [false, false]);
        drop((first, second));
        assert_eq!(budget.0.used.load(Relaxed), 0);
    }

    #[test]
    fn the_limit_that_a_refusal_names_is_enough_beside_the_largest_buffers() {
        let bytes = 300 << 20;
        let refusal = budget_of(32).reserve("this", bytes).unwrap_err().to_string();
        let named = refusal.split(' ').find_map(|word| word.parse().ok()).unwrap();

        let budget = budget_of(named);
        let _threads = budget.overdraw((budget.affordable_threads() - 1) * THREAD_BYTES);
        let _input = budget.reserve("an input", budget.largest_buffer()).unwrap();
        budget.reserve("this", bytes).unwrap();
    }
}
