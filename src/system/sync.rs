//! Locks without poisoning: a panic on another thread reaches the caller through rayon anyway.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Instant;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn into_inner<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

static TIMES_SHARED_LOCKS: AtomicBool = AtomicBool::new(false);
static NANOSECONDS_UNDER_SHARED_LOCKS: AtomicU64 = AtomicU64::new(0);

/// Starts to measure how long shared locks shut other threads out, and gives a way to read the sum.
pub(crate) fn time_shared_locks() -> impl Fn() -> std::time::Duration {
    TIMES_SHARED_LOCKS.store(true, Relaxed);
    || std::time::Duration::from_nanos(NANOSECONDS_UNDER_SHARED_LOCKS.load(Relaxed))
}

/// A lock that all the threads of a merge share, unlike that of a shard. No number of cores shortens the time under it.
#[derive(Debug, Default)]
pub(crate) struct SharedMutex<T>(Mutex<T>);

impl<T> SharedMutex<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> Locked<'_, T> {
        Timed::new(lock(&self.0))
    }

    pub fn into_inner(self) -> T {
        into_inner(self.0)
    }
}

/// The same for what most inputs only read.
#[derive(Debug, Default)]
pub(crate) struct SharedRwLock<T>(RwLock<T>);

impl<T> SharedRwLock<T> {
    pub fn new(value: T) -> Self {
        Self(RwLock::new(value))
    }

    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self) -> Timed<RwLockWriteGuard<'_, T>> {
        Timed::new(self.0.write().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) type Locked<'a, T> = Timed<MutexGuard<'a, T>>;

/// A guard whose life counts as time under shared locks.
pub(crate) struct Timed<G> {
    guard: G,
    since: Option<Instant>,
}

impl<G> Timed<G> {
    fn new(guard: G) -> Self {
        Self { guard, since: TIMES_SHARED_LOCKS.load(Relaxed).then(Instant::now) }
    }
}

impl<G: Deref> Deref for Timed<G> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.guard
    }
}

impl<G: DerefMut> DerefMut for Timed<G> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.guard
    }
}

impl<G> Drop for Timed<G> {
    fn drop(&mut self) {
        if let Some(since) = self.since {
            NANOSECONDS_UNDER_SHARED_LOCKS.fetch_add(since.elapsed().as_nanos() as u64, Relaxed);
        }
    }
}
