//! Laying things out in a row: prefix sums, and a counting sort that deals records to shards.

use std::ops::Range;

/// The ranges that things of these sizes take when they follow each other from `start`.
pub(crate) fn ranges(start: usize, sizes: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    sizes.into_iter().scan(start, |end, size| {
        *end += size;
        Some(*end - size..*end)
    })
}

/// Items in groups by a small key, each group in its original order.
pub(crate) struct Grouped<T> {
    items: Vec<T>,
    /// Where each group starts, and the last one ends.
    bounds: Vec<usize>,
}

impl<T: Copy + Default> Grouped<T> {
    pub fn new(items: impl Iterator<Item = T> + Clone, groups: usize, key: impl Fn(&T) -> usize) -> Self {
        // Counts sit two places up, so that after filling, each bound has moved to its own place.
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
