//! Filling a part of the output on all threads, a window at a time.

use std::ops::Range;

use crate::diagnostic::Result;
use crate::system::{Region, Resources, WINDOW_BYTES};

/// With fewer windows for each thread, some threads would be idle long before the others finish.
const WINDOWS_PER_THREAD: u64 = 4;
/// A smaller window costs more in system calls than it saves by keeping a thread busy.
const SMALLEST_SHARED_WINDOW: u64 = 256 << 10;

/// Bytes that are filled from the front.
pub(super) struct Unfilled<'a>(&'a mut [u8]);

/// Items that follow each other in the output.
pub(super) trait WindowItems: Sync {
    /// What a thread keeps from one window to the next.
    type Buffer: Default + Send;

    fn count(&self) -> usize;

    fn size(&self, item: usize) -> u64;

    /// What a thread holds beside its window.
    fn workspace(&self) -> usize {
        0
    }

    fn fill(&self, items: Range<usize>, buffer: &mut Self::Buffer, out: &mut Unfilled<'_>) -> Result<()>;
}

/// Items of one size, each of which a function gives.
pub(super) struct FixedItems<F>(pub usize, pub F);

impl<'a> Unfilled<'a> {
    /// Moves past the next `size` bytes, which the caller fills.
    #[inline]
    pub fn take(&mut self, size: usize) -> &'a mut [u8] {
        let (first, rest) = std::mem::take(&mut self.0).split_at_mut(size);
        self.0 = rest;
        first
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) {
        self.take(bytes.len()).copy_from_slice(bytes);
    }

    #[inline]
    pub fn put_word(&mut self, word: u64) {
        self.put(&word.to_le_bytes());
    }
}

impl<const SIZE: usize, F: Fn(usize) -> [u8; SIZE] + Sync> WindowItems for FixedItems<F> {
    type Buffer = ();

    fn count(&self) -> usize {
        self.0
    }

    fn size(&self, _: usize) -> u64 {
        SIZE as u64
    }

    fn fill(&self, items: Range<usize>, _: &mut (), out: &mut Unfilled<'_>) -> Result<()> {
        for item in items {
            out.put(&(self.1)(item));
        }
        Ok(())
    }
}

/// Splits as much off the front of `region` as the items take, and fills that.
pub(super) fn fill_front<T: WindowItems>(region: &mut Region<'_>, items: &T, resources: &Resources) -> Result<()> {
    let threads = rayon::current_num_threads();
    let total_size: u64 = (0..items.count()).map(|item| items.size(item)).sum();
    let window_size = (total_size / threads as u64 / WINDOWS_PER_THREAD)
        .clamp(SMALLEST_SHARED_WINDOW, WINDOW_BYTES as u64)
        .min((resources.budget.largest_buffer() / threads) as u64);

    let mut windows = Vec::new();
    let mut largest_window = 0;
    let mut first = 0;
    let mut size = 0;
    for item in 0..items.count() {
        size += items.size(item);
        if size >= window_size || item + 1 == items.count() {
            windows.push((first..item + 1, region.split_until(region.range().start + size)));
            largest_window = largest_window.max(size as usize);
            first = item + 1;
            size = 0;
        }
    }
    let workspace = largest_window + items.workspace();
    let (workers, _memory) = resources.budget.reserve_workers("writing this heap profile", workspace, windows.len())?;
    let fill_window = |buffer: &mut T::Buffer, (range, window): (Range<usize>, Region<'_>)| {
        window.fill(|bytes| {
            let mut out = Unfilled(bytes);
            items.fill(range, buffer, &mut out)?;
            assert!(out.0.is_empty(), "sizing and writing disagree");
            Ok(())
        })
    };
    resources.pass(windows.into_iter(), workers, T::Buffer::default, fill_window).map(drop)
}

/// The same for bytes that exist already.
pub(super) fn copy_to_front(region: &mut Region<'_>, bytes: &[u8]) -> Result<()> {
    region.split_until(region.range().start + bytes.len() as u64).copy_from(bytes)
}
