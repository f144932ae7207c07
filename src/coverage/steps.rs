//! Step functions: a value for each stretch of lines or of text.
//!
//! One region may span millions of lines. With steps, the work follows the places where a value changes.

use std::ops::Range;

/// Values that each last from their key to the next one. Keys rise, and the last value is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Steps<K, V>(Vec<(K, Option<V>)>);

impl<K, V> Default for Steps<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Copy + Ord, V: Copy + PartialEq> Steps<K, V> {
    /// One value over one range.
    pub fn over(range: Range<K>, value: V) -> Self {
        let mut steps = Self::default();
        steps.push_run(range, value);
        steps
    }

    /// Sets the value from `key` on. No earlier call may have had a greater key.
    pub fn push(&mut self, key: K, value: Option<V>) {
        self.0.pop_if(|(last_key, _)| *last_key == key);
        if self.0.last().and_then(|&(_, last)| last) != value {
            self.0.push((key, value));
        }
    }

    /// Gives a value to a range that lies after all the earlier ones.
    pub fn push_run(&mut self, range: Range<K>, value: V) {
        if range.start < range.end {
            self.push(range.start, Some(value));
            self.push(range.end, None);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The key from which there are no more values.
    pub fn end(&self) -> Option<K> {
        self.0.last().map(|&(key, _)| key)
    }

    pub fn at(&self, key: K) -> Option<V> {
        let after = self.0.partition_point(|&(start, _)| start <= key);
        self.0[..after].last()?.1
    }

    /// Each key at which the value changes, with the new value.
    pub fn changes(&self) -> &[(K, Option<V>)] {
        &self.0
    }

    /// Each range that has a value.
    pub fn runs(&self) -> impl Iterator<Item = (Range<K>, V)> {
        self.0.windows(2).filter_map(|pair| Some((pair[0].0..pair[1].0, pair[0].1?)))
    }

    /// `range`, cut where the value changes.
    pub fn within(&self, range: Range<K>) -> impl Iterator<Item = (Range<K>, Option<V>)> {
        let mut next = self.0.partition_point(|&(key, _)| key <= range.start);
        let mut start = range.start;
        std::iter::from_fn(move || {
            if start >= range.end {
                return None;
            }
            let value = self.0[..next].last().and_then(|&(_, value)| value);
            let end = self.0.get(next).map_or(range.end, |&(key, _)| key.min(range.end));
            next += 1;
            Some((std::mem::replace(&mut start, end)..end, value))
        })
    }

    /// The steps whose value is everywhere what `combine` makes of the two values there. Two `None`s must give `None`.
    pub fn merged<W: Copy + PartialEq, U: Copy + PartialEq>(
        &self,
        other: &Steps<K, W>,
        combine: impl Fn(Option<V>, Option<W>) -> Option<U>,
    ) -> Steps<K, U> {
        let mut result = Steps(Vec::with_capacity(self.0.len().max(other.0.len())));
        let mut ours = self.0.iter().peekable();
        let mut theirs = other.0.iter().peekable();
        let mut our_value = None;
        let mut their_value = None;
        loop {
            let key = match (ours.peek(), theirs.peek()) {
                (Some(our_step), Some(their_step)) => our_step.0.min(their_step.0),
                (Some(our_step), None) => our_step.0,
                (None, Some(their_step)) => their_step.0,
                (None, None) => return result,
            };
            if let Some(&(_, value)) = ours.next_if(|step| step.0 == key) {
                our_value = value;
            }
            if let Some(&(_, value)) = theirs.next_if(|step| step.0 == key) {
                their_value = value;
            }
            result.push(key, combine(our_value, their_value));
        }
    }

    /// Lays all of `layers` over each other. Where two have a value, `combine` gets that of the earlier layer first.
    pub fn overlaid(mut layers: Vec<Self>, combine: impl Fn(V, V) -> V) -> Self {
        let combine_options = |earlier: Option<V>, later: Option<V>| match (earlier, later) {
            (Some(earlier), Some(later)) => Some(combine(earlier, later)),
            _ => earlier.or(later),
        };
        // Merging in pairs passes each step through a logarithmic number of merges.
        while layers.len() > 1 {
            let odd_layer = if layers.len() % 2 == 1 { layers.pop() } else { None };
            layers = layers.chunks(2).map(|pair| pair[0].merged(&pair[1], combine_options)).collect();
            layers.extend(odd_layer);
        }
        layers.pop().unwrap_or_default()
    }

    /// These steps in `range`.
    pub fn part(&self, range: Range<K>) -> Self {
        let mut part = Self::default();
        for (piece, value) in self.within(range) {
            part.push(piece.start, value);
            part.push(piece.end, None);
        }
        part
    }

    /// The steps that have `value` wherever these have any.
    pub fn filled_with<W: Copy + PartialEq>(&self, value: W) -> Steps<K, W> {
        let mut filled = Steps::default();
        for &(key, own) in &self.0 {
            filled.push(key, own.map(|_| value));
        }
        filled
    }

    /// These steps where `mask` has a value.
    pub fn only_in<W: Copy + PartialEq>(&self, mask: &Steps<K, W>) -> Self {
        self.masked(mask, true)
    }

    /// These steps where `mask` has no value.
    pub fn without<W: Copy + PartialEq>(&self, mask: &Steps<K, W>) -> Self {
        self.masked(mask, false)
    }

    /// The parts of these steps that are inside or outside `mask`. The mask is searched and not walked, because it may
    /// be that of a whole file while these steps are those of one function.
    fn masked<W: Copy + PartialEq>(&self, mask: &Steps<K, W>, keeps_inside: bool) -> Self {
        let mut result = Self::default();
        for (range, value) in self.runs() {
            for (piece, mask_value) in mask.within(range) {
                if mask_value.is_some() == keeps_inside {
                    result.push_run(piece, value);
                }
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_agree_with_a_value_for_each_key() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut sums = [None; 30];
            let mut layers = Vec::new();
            for _ in 0..random.usize(..7) {
                let range = random.usize(..30)..random.usize(..30);
                let value = random.u64(..3);
                range.clone().for_each(|key| sums[key] = Some(sums[key].unwrap_or(0) + value));
                layers.push(Steps::over(range, value));
            }
            let steps = Steps::overlaid(layers, |earlier, later| earlier + later);
            let mask = Steps::over(10..20, ());
            for (key, sum) in sums.into_iter().enumerate() {
                let is_masked = (10..20).contains(&key);
                assert_eq!(steps.at(key), sum);
                assert_eq!(steps.only_in(&mask).at(key), sum.filter(|_| is_masked));
                assert_eq!(steps.without(&mask).at(key), sum.filter(|_| !is_masked));
            }
            assert!(steps.changes().windows(2).all(|pair| pair[0].0 < pair[1].0 && pair[0].1 != pair[1].1));
        }
    }
}
