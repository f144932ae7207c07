//! Temporal traces, and the uniform sample of them that a profile keeps.

use crate::codec::name_hash;

/// The order in which one run first called its functions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// How much the run counts.
    pub weight: u64,
    /// The hashes of the functions' names.
    pub functions: Vec<u64>,
}

impl Trace {
    /// A trace of the functions with these names.
    pub fn new(weight: u64, names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self { weight, functions: names.into_iter().map(|name| name_hash(name.as_ref())).collect() }
    }
}

/// A sample of traces, and the number of runs that it was drawn from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Traces {
    pub traces: Vec<Trace>,
    pub stream_size: u64,
}

impl Traces {
    pub(super) fn one(trace: Trace) -> Self {
        Self { traces: vec![trace], stream_size: 1 }
    }

    /// Shortens the traces, and drops those that are left empty.
    pub(super) fn truncate(&mut self, max_length: usize) {
        for trace in &mut self.traces {
            trace.functions.truncate(max_length);
            trace.functions.shrink_to_fit();
        }
        self.traces.retain(|trace| !trace.functions.is_empty());
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.traces.iter().map(|trace| size_of::<Trace>() + size_of_val(&*trace.functions)).sum()
    }

    fn runs(&self) -> u64 {
        self.stream_size.max(self.traces.len() as u64)
    }
}

/// Reservoir sampling of traces. Every run is equally likely to be kept, however the runs were grouped in files.
#[derive(Clone)]
pub(super) struct Reservoir {
    pub sample: Traces,
    capacity: usize,
    random: fastrand::Rng,
}

impl Reservoir {
    pub fn new(capacity: usize, seed: u64) -> Self {
        Self { sample: Traces::default(), capacity, random: fastrand::Rng::with_seed(0x7472_6163_6573 ^ seed) }
    }

    pub fn add(&mut self, mut source: Traces) {
        if source.traces.is_empty() {
            return;
        }
        let ours = self.sample.traces.len();
        let theirs = source.traces.len();
        if ours + theirs > self.capacity {
            let taken = self.draw_share(source.runs()).clamp(self.capacity - ours, theirs);
            thin(&mut self.sample.traces, self.capacity - taken, &mut self.random);
            thin(&mut source.traces, taken, &mut self.random);
        }
        self.sample.traces.append(&mut source.traces);
        self.sample.stream_size = self.sample.stream_size.saturating_add(source.stream_size);
    }

    /// How many of `runs` new runs a fresh sample of all the runs would hold.
    fn draw_share(&mut self, runs: u64) -> usize {
        let all = u128::from(self.sample.runs()) + u128::from(runs);
        let capacity = self.capacity as u64;
        // The hypergeometric distribution is symmetric in the runs and the capacity, so the loop takes the smaller of
        // them.
        let draws = runs.min(capacity);
        let marked = runs.max(capacity);
        let hits = (0..draws).fold(0, |hits, drawn| {
            hits + u64::from(self.random.u128(..all - u128::from(drawn)) < u128::from(marked - hits))
        });
        hits as usize
    }
}

fn thin(traces: &mut Vec<Trace>, keep: usize, random: &mut fastrand::Rng) {
    while traces.len() > keep {
        // A 64-bit draw gives the same sample on every platform.
        traces.swap_remove(random.u64(..traces.len() as u64) as usize);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(range: std::ops::Range<u64>, stream_size: u64) -> Traces {
        Traces { traces: range.map(|run| Trace { weight: 1, functions: vec![run] }).collect(), stream_size }
    }

    fn at_least(reservoir: &Reservoir, run: u64) -> usize {
        reservoir.sample.traces.iter().filter(|trace| trace.functions[0] >= run).count()
    }

    #[test]
    fn late_runs_are_as_likely_as_early_ones() {
        let mut reservoir = Reservoir::new(400, 0);
        (0..8000).for_each(|run| reservoir.add(runs(run..run + 1, 1)));
        assert_eq!((reservoir.sample.traces.len(), reservoir.sample.stream_size), (400, 8000));
        assert!((160..240).contains(&at_least(&reservoir, 4000)));
    }

    #[test]
    fn a_sample_counts_for_the_runs_behind_it() {
        let mut reservoir = Reservoir::new(400, 0);
        reservoir.add(runs(0..400, 9000));
        reservoir.add(runs(400..800, 1000));
        assert!((20..60).contains(&at_least(&reservoir, 400)));
    }
}
