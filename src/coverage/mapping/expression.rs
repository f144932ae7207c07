//! Counts that are sums and differences of other counts.
//!
//! The expressions are put in order once, so that evaluating them is a loop and their depth costs no stack.

use crate::codec::vector::Word;
use crate::diagnostic::{Error, Result};

/// Where a count comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::coverage) enum Counter {
    Zero,
    /// An index among the counters of the function's record in the profile.
    Profile(u32),
    Expression(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Expression {
    pub left: Counter,
    pub right: Counter,
    pub is_sum: bool,
}

pub(super) struct Expressions {
    all: Box<[Expression]>,
    /// The indices of those in use, each after its operands.
    order: Box<[u32]>,
    counters_needed: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unseen,
    AwaitingOperands,
    Ordered,
}

impl Expressions {
    /// Orders the expressions that the `used` counters depend on. Every index must be in range.
    pub fn new(all: Vec<Expression>, used: impl Iterator<Item = Counter>) -> Result<Self> {
        let mut progress = vec![Progress::Unseen; all.len()];
        let mut order = Vec::new();
        let mut counters_needed = 0;
        let mut stack = Vec::new();
        for root in used {
            let mut next = Some(root);
            loop {
                match next {
                    Some(Counter::Profile(index)) => counters_needed = counters_needed.max(index as usize + 1),
                    Some(Counter::Expression(index)) => match progress[index as usize] {
                        Progress::Unseen => {
                            progress[index as usize] = Progress::AwaitingOperands;
                            let Expression { left, right, .. } = all[index as usize];
                            stack.push((index, [left, right].into_iter()));
                        }
                        Progress::AwaitingOperands => return Err(Error::malformed("a count depends on itself")),
                        Progress::Ordered => {}
                    },
                    Some(Counter::Zero) | None => {}
                }
                let Some((index, operands)) = stack.last_mut() else { break };
                next = operands.next();
                if next.is_none() {
                    progress[*index as usize] = Progress::Ordered;
                    order.push(*index);
                    stack.pop();
                }
            }
        }
        Ok(Self { all: all.into(), order: order.into(), counters_needed })
    }

    pub fn counters_needed(&self) -> usize {
        self.counters_needed
    }

    pub fn evaluate<'a>(&self, counters: &'a [Word]) -> Values<'a> {
        let mut values = Values { counters, results: vec![0; self.all.len()] };
        for &index in &self.order {
            let Expression { left, right, is_sum } = self.all[index as usize];
            let left = values.of(left);
            let right = values.of(right);
            values.results[index as usize] = if is_sum { left.wrapping_add(right) } else { left.wrapping_sub(right) };
        }
        values
    }
}

/// The value of every counter and expression of one function.
pub(super) struct Values<'a> {
    counters: &'a [Word],
    results: Vec<u64>,
}

impl Values<'_> {
    pub fn of(&self, counter: Counter) -> u64 {
        match counter {
            Counter::Zero => 0,
            Counter::Profile(index) => self.counters.get(index as usize).map_or(0, |count| count.get()),
            Counter::Expression(index) => self.results[index as usize],
        }
    }
}
