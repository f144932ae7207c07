//! Balanced partitioning, which puts together the functions that runs first call at about the same time.
//!
//! It is recursive graph bisection, the method of LLVM's `BalancedPartitioning`, though the orders are not the same.
//! Each trace is cut into stages of growing length. The functions that a run has called by the end of a stage form a
//! group, and a layout is good if each group is spread over few pages. The list is halved again and again, and before
//! each cut functions swap sides while that makes the groups more one-sided.

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::inspect::join::join;

/// Profiles do not give the sizes of functions, so a page is assumed to hold this many, as in llvm-profdata.
pub(super) const FUNCTIONS_PER_PAGE: usize = 32;
/// Lists of this length keep their order.
const LEAF: usize = 4;
const MAX_ROUNDS: usize = 24;
const MAX_IDLE_ROUNDS: usize = 3;
/// One swap in this many is skipped at random. The swaps of a round are chosen together, and would overshoot otherwise.
const SKIP_ONE_IN: u8 = 5;
/// A gain below this fraction of its terms is only rounding error.
const NOISE: f32 = 1e-4;
/// Fewer functions than this are not worth another thread.
const PARALLEL_FROM: usize = 512;

/// The first call of a function in a trace.
#[derive(Clone, Copy)]
pub(super) struct FirstCall {
    pub trace: usize,
    pub time: usize,
}

pub(super) struct TracedFunction {
    pub hash: u64,
    /// Its first call in each trace that has one, in the order of the traces.
    pub calls: Vec<FirstCall>,
}

/// The length and the weight of a trace.
#[derive(Clone, Copy)]
pub(super) struct WeightedTrace {
    pub length: usize,
    /// The weight relative to the heaviest trace, from 0 to 1.
    pub weight: f32,
}

/// Orders `functions`, whose given order decides what the traces leave open.
pub(super) fn arrange(functions: &mut [&TracedFunction], runs: &[WeightedTrace]) {
    // A side with `n` members of a group scores `n log(n + 1)`. The table holds the gain from each `n` to the next.
    let cost = |members: usize| members as f64 * (members as f64 + 1.0).log2();
    let steps = (0..=functions.len()).map(|members| (cost(members + 1) - cost(members)) as f32).collect();
    Partitioner { weights: runs.iter().copied().map(stage_weights).collect(), steps }.bisect(functions);
}

/// Stages start at times 0, 1, 2, 3, 5, 7, 11, 15, 23 and so on.
fn stage_of(time: usize) -> usize {
    let octave = (time + 1).ilog2() as usize;
    if octave == 0 { 0 } else { 2 * octave - 1 + (((time + 1) >> (octave - 1)) & 1) }
}

/// The weight of each stage of a trace. A page fault costs more the longer its stage lasts, and the square root keeps
/// the short early stages from being ignored.
fn stage_weights(WeightedTrace { length, weight }: WeightedTrace) -> Vec<f32> {
    let stages: Vec<_> = (0..length).map(stage_of).collect();
    stages.chunk_by(usize::eq).map(|stage| weight * (stage.len() as f32).sqrt()).collect()
}

struct Partitioner {
    /// For each trace, the weight of each stage.
    weights: Vec<Vec<f32>>,
    /// What a side gains when it has this many members of a group and gets one more.
    steps: Vec<f32>,
}

impl Partitioner {
    fn bisect(&self, functions: &mut [&TracedFunction]) {
        if functions.len() <= LEAF {
            return;
        }
        let unit = if functions.len() > FUNCTIONS_PER_PAGE { FUNCTIONS_PER_PAGE } else { 1 };
        let middle = functions.len().div_ceil(unit) / 2 * unit;
        let sides = Bisection::new(self, functions, middle).improve();
        let on = |wanted| functions.iter().zip(&sides).filter(move |&(_, &side)| side == wanted).map(|(&f, _)| f);
        let sorted: Vec<_> = on(0).chain(on(1)).collect();
        functions.copy_from_slice(&sorted);
        let (left, right) = functions.split_at_mut(middle);
        rayon::join(|| self.bisect(left), || self.bisect(right));
    }
}

/// The state of splitting one list in two. A slot is one stage of one trace that calls any of the list's functions.
struct Bisection<'a> {
    partitioner: &'a Partitioner,
    functions: &'a [&'a TracedFunction],
    /// For each trace that matters here, its first slot and the weights of its stages.
    traces: Vec<(usize, &'a [f32])>,
    /// For each function, the slots of its calls.
    slots: Vec<Vec<u32>>,
    sides: Vec<usize>,
    /// For each slot, the calls from each side.
    calls: Vec<[usize; 2]>,
}

impl<'a> Bisection<'a> {
    fn new(partitioner: &'a Partitioner, functions: &'a [&'a TracedFunction], middle: usize) -> Self {
        let sides: Vec<_> = (0..functions.len()).map(|index| usize::from(index >= middle)).collect();
        let mut traces = Vec::new();
        let mut calls = Vec::new();
        let mut first_slots = HashMap::new();
        let mut slot_of = |call: &FirstCall, side: usize| {
            let first = *first_slots.entry(call.trace).or_insert_with(|| {
                let first = calls.len();
                let weights = &partitioner.weights[call.trace][..];
                traces.push((first, weights));
                calls.resize(first + weights.len(), [0; 2]);
                first
            });
            let slot = first + stage_of(call.time);
            calls[slot][side] += 1;
            slot as u32
        };
        let slots = functions.iter().zip(&sides);
        let slots = slots.map(|(function, &side)| function.calls.iter().map(|call| slot_of(call, side)).collect());
        Self { partitioner, functions, slots: slots.collect(), traces, sides, calls }
    }

    /// The side of each function once swaps no longer help.
    fn improve(mut self) -> Vec<usize> {
        let mut random = fastrand::Rng::with_seed(self.sides.len() as u64);
        let mut idle = 0;
        for _ in 0..MAX_ROUNDS {
            let gains = self.slot_gains();
            let [left, mut right] = self.candidates(&gains);
            let promising = left.iter().zip(&right).take_while(|(a, b)| a.0 + b.0 > 0.0).count();
            // Pairing by rank would match each function with a similar one, and swapping those changes nothing.
            random.shuffle(&mut right[..promising]);
            let pairs = left[..promising].par_iter().zip(&right).with_min_len(PARALLEL_FROM);
            let useful: Vec<_> = pairs.filter(|(a, b)| self.swap_helps(a.1, b.1, &gains)).collect();
            idle = if useful.is_empty() { idle + 1 } else { 0 };
            if promising == 0 || idle == MAX_IDLE_ROUNDS {
                break;
            }
            for (a, b) in useful.into_iter().filter(|_| random.u8(..SKIP_ONE_IN) != 0) {
                self.change_side(a.1);
                self.change_side(b.1);
            }
        }
        self.sides
    }

    /// For each side, its functions with what they gain by leaving it, best first.
    fn candidates(&self, gains: &[[f32; 2]]) -> [Vec<(f32, usize)>; 2] {
        [0, 1].map(|side| {
            let gain = |index: usize| self.slots[index].iter().map(|&slot| gains[slot as usize][side]).sum::<f32>();
            let all = (0..self.sides.len()).into_par_iter().with_min_len(PARALLEL_FROM);
            let mut ranked: Vec<_> =
                all.filter(|&index| self.sides[index] == side).map(|index| (gain(index), index)).collect();
            ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            ranked
        })
    }

    /// Whether swapping two functions gains anything. Groups that hold both stay as they are.
    fn swap_helps(&self, left: usize, right: usize, gains: &[[f32; 2]]) -> bool {
        let [left, right] = [left, right].map(|index| self.functions[index].calls.iter().zip(&self.slots[index]));
        let mut gain = 0.0;
        let mut size = 0.0;
        for (left, right) in join(left, right, |a, b| a.0.trace.cmp(&b.0.trace)) {
            let [left, right] = [left, right].map(|call| call.map(|(_, &slot)| slot as usize));
            let shared = left.zip(right).map_or([0.0; 2], |(left, right)| gains[left.max(right)]);
            for (side, slot) in [left, right].into_iter().enumerate() {
                let term = slot.map_or(0.0, |slot| gains[slot][side] - shared[side]);
                gain += term;
                size += term.abs();
            }
        }
        gain > NOISE * size
    }

    /// What a function that is first called in each slot gains by leaving each side. That includes the gains of all
    /// later stages, whose groups hold it too.
    fn slot_gains(&self) -> Vec<[f32; 2]> {
        let steps = &self.partitioner.steps;
        let mut gains = vec![[0.0; 2]; self.calls.len()];
        for &(first, weights) in &self.traces {
            let calls = &self.calls[first..first + weights.len()];
            let mut members = [0, 1].map(|side| calls.iter().map(|calls| calls[side]).sum::<usize>());
            let mut gain = [0.0; 2];
            for stage in (0..weights.len()).rev() {
                // No swap changes a group that holds every function.
                if members[0] + members[1] < self.sides.len() {
                    for side in [0, 1] {
                        gain[side] += weights[stage] * (steps[members[1 - side]] - steps[members[side].max(1) - 1]);
                    }
                }
                gains[first + stage] = gain;
                members = [0, 1].map(|side| members[side] - calls[stage][side]);
            }
        }
        gains
    }

    fn change_side(&mut self, function: usize) {
        let from = self.sides[function];
        self.sides[function] = 1 - from;
        for &slot in &self.slots[function] {
            self.calls[slot as usize][from] -= 1;
            self.calls[slot as usize][1 - from] += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stages_follow_each_other_without_gaps() {
        let starts: Vec<_> = (1..24).filter(|&time| stage_of(time) == stage_of(time - 1) + 1).collect();
        assert_eq!(starts, [1, 2, 3, 5, 7, 11, 15, 23]);
        assert_eq!(stage_weights(WeightedTrace { length: 24, weight: 1.0 }).len(), stage_of(23) + 1);
    }
}
