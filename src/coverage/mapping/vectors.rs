//! The test vectors that ran through a decision, and the pairs among them that show a condition's effect.

use hashbrown::HashSet;

use super::decision::{BitLayout, Decision};
use crate::diagnostic::{Error, Result};

/// The most executed vectors of one decision, since every true vector is compared with every false one. A decision with
/// more than 64 conditions is allowed proportionally fewer.
const MAX_VECTORS: usize = 1 << 16;

/// One evaluation of a decision.
#[derive(Clone)]
pub(in crate::coverage) struct TestVector {
    pub result: bool,
    /// The number of its path.
    path: u32,
    /// The conditions in the order of reports, 64 in each word.
    words: Box<[ConditionBits]>,
}

#[derive(Clone, Copy, Default)]
struct ConditionBits {
    evaluated: u64,
    values: u64,
}

impl TestVector {
    /// The evaluations that take the paths with these numbers, which are in order. Those that end in false come first.
    fn of_paths(decision: &Decision, paths: impl Iterator<Item = u32>) -> Vec<Self> {
        let size = decision.conditions.len();
        let mut index_of_id = vec![0; size];
        for (index, condition) in decision.conditions.iter().enumerate() {
            index_of_id[condition.links.id as usize] = index;
        }
        let mut vectors = Vec::new();
        for path in paths {
            let mut words: Box<[_]> = vec![ConditionBits::default(); size.div_ceil(64)].into();
            for step in decision.paths.steps(path) {
                let index = index_of_id[step.id as usize];
                words[index / 64].evaluated |= 1 << (index % 64);
                words[index / 64].values |= u64::from(step.value) << (index % 64);
            }
            let result = decision.paths.steps(path).next().is_some_and(|last| last.value);
            vectors.push(Self { result, path, words });
        }
        vectors.sort_by_key(|vector| vector.result);
        vectors
    }

    /// The value of a condition, if it was evaluated.
    pub fn value(&self, condition: usize) -> Option<bool> {
        let ConditionBits { evaluated, values } = self.words[condition / 64];
        let bit = 1 << (condition % 64);
        (evaluated & bit != 0).then_some(values & bit != 0)
    }

    /// The condition in which two vectors differ, if there is just one among those that both evaluate.
    fn sole_difference(&self, other: &Self) -> Option<usize> {
        let mut found = None;
        for (index, (ours, theirs)) in self.words.iter().zip(&other.words).enumerate() {
            match (ours.values ^ theirs.values) & ours.evaluated & theirs.evaluated {
                0 => {}
                bit if bit.is_power_of_two() && found.is_none() => {
                    found = Some(64 * index + bit.trailing_zeros() as usize);
                }
                _ => return None,
            }
        }
        found
    }
}

/// Two vectors, numbered from 1, that have opposite results and differ in one condition.
#[derive(Clone, Copy)]
pub(in crate::coverage) struct IndependencePair {
    pub false_vector: usize,
    pub true_vector: usize,
}

/// What ran of one decision.
#[derive(Clone, Default)]
pub(in crate::coverage) struct TestVectors {
    /// The vectors that ran: those with a false result first, then by the number of their path.
    pub executed: Vec<TestVector>,
    pairs: Vec<Option<IndependencePair>>,
}

impl TestVectors {
    /// Reads a decision's part of its function's bitmap.
    pub fn new(decision: &Decision, bitmap: &[u8]) -> Result<Self> {
        let size = decision.conditions.len();
        let most = most_vectors(decision);
        let numbers: Vec<u32> = match decision.bits {
            BitLayout::ByPath { end } => {
                let count = decision.paths.count();
                set_bits(bitmap, (end - count).into(), count.into()).map(|bit| bit as u32).take(most + 1).collect()
            }
            BitLayout::ByTrueConditions { first_byte } => {
                let masks = set_bits(bitmap, 8 * u64::from(first_byte), 1 << size.min(32));
                masks.filter_map(|mask| decision.paths.with_true_conditions(mask)).take(most + 1).collect()
            }
        };
        if numbers.len() > most {
            return Err(Error::limit(format_args!("more paths ran through one decision than the limit of {most}")));
        }
        Ok(Self::of_paths(decision, numbers))
    }

    /// What ran through any of several copies of a decision.
    pub fn united<'a>(decision: &Decision, copies: impl Iterator<Item = &'a Self>) -> Self {
        Self::of_paths(decision, copies.flat_map(|copy| &copy.executed).map(|vector| vector.path).collect())
    }

    fn of_paths(decision: &Decision, mut paths: Vec<u32>) -> Self {
        paths.sort_unstable();
        paths.dedup();
        let executed = TestVector::of_paths(decision, paths.into_iter());
        Self { pairs: independence_pairs(&executed, decision.conditions.len()), executed }
    }

    /// The vectors that never ran, and how many more of them there are. A decision may have billions.
    pub fn not_executed(&self, decision: &Decision) -> (Vec<TestVector>, usize) {
        let executed: HashSet<u32> = self.executed.iter().map(|vector| vector.path).collect();
        let paths = (0..decision.paths.count()).filter(|path| !executed.contains(path));
        let listed = TestVector::of_paths(decision, paths.take(most_vectors(decision)));
        let unlisted = decision.paths.count() as usize - executed.len() - listed.len();
        (listed, unlisted)
    }

    /// The first pair that shows the effect of a condition. With one, the condition is covered.
    pub fn pair(&self, condition: usize) -> Option<IndependencePair> {
        self.pairs.get(condition).copied().flatten()
    }
}

fn most_vectors(decision: &Decision) -> usize {
    MAX_VECTORS / decision.conditions.len().div_ceil(64)
}

/// Which of the `count` bits from `first` on are set, counted from `first`.
fn set_bits(bitmap: &[u8], first: u64, count: u64) -> impl Iterator<Item = u64> {
    let end = (first + count).min(8 * bitmap.len() as u64);
    let bytes = (first / 8..end.div_ceil(8)).filter(|&byte| bitmap[byte as usize] != 0);
    let is_set = move |bit: &u64| (first..end).contains(bit) && bitmap[(bit / 8) as usize] >> (bit % 8) & 1 != 0;
    bytes.flat_map(|byte| 8 * byte..8 * byte + 8).filter(is_set).map(move |bit| bit - first)
}

fn independence_pairs(executed: &[TestVector], conditions: usize) -> Vec<Option<IndependencePair>> {
    let (false_ones, true_ones) = executed.split_at(executed.partition_point(|vector| !vector.result));
    let mut pairs = vec![None; conditions];
    let mut missing = conditions;
    for (true_vector, true_one) in (false_ones.len() + 1..).zip(true_ones) {
        for (false_vector, false_one) in (1..).zip(false_ones) {
            if let Some(pair @ None) = true_one.sole_difference(false_one).map(|condition| &mut pairs[condition]) {
                *pair = Some(IndependencePair { false_vector, true_vector });
                missing -= 1;
            }
        }
        if missing == 0 {
            break;
        }
    }
    pairs
}
