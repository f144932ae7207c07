//! Prefix sums, and a counting sort that groups records by their shard.

use std::ops::Range;

/// The ranges that items of these sizes take when they are laid out one after another from `start`.
pub(crate) fn ranges(start: usize, sizes: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    sizes.into_iter().scan(start, |end, size| {
        *end += size;
        Some(*end - size..*end)
    })
}

/// Items in groups by a small key, each group in its original order.
pub(crate) struct Grouped<T> {
    items: Vec<T>,
    /// Group `key` is `items[bounds[key]..bounds[key + 1]]`.
    bounds: Vec<usize>,
}

impl<T: Copy + Default> Grouped<T> {
    pub fn new(items: impl Iterator<Item = T> + Clone, groups: usize, key: impl Fn(&T) -> usize) -> Self {
        // A group's size is counted at `key + 2`, so the prefix sum leaves the group's start at `key + 1`. Filling the
        // group then advances that entry to the group's end, which is where the next group starts.
        let mut bounds = vec![0; groups + 2];
        items.clone().for_each(|item| bounds[key(&item) + 2] += 1);
        for group in 1..bounds.len() {
            bounds[group] += bounds[group - 1];
        }
        let mut sorted = vec![T::default(); bounds[groups + 1]];
        items.for_each(|item| {
            let next = &mut bounds[key(&item) + 1];
            sorted[*next] = item;
            *next += 1;
        });
        Self { items: sorted, bounds }
    }

    pub fn group(&self, key: usize) -> &[T] {
        &self.items[self.bounds[key]..self.bounds[key + 1]]
    }

    pub fn into_items(self) -> Vec<T> {
        self.items
    }
}
