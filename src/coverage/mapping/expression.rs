//! Counts that are sums and differences of other counts.
//!
//! The expressions are put in order once, so that evaluating them is a loop and their depth costs no stack.

use super::region::Counter;
use crate::codec::vector::Word;
use crate::diagnostic::{Error, Result};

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
enum VisitState {
    Unseen,
    AwaitingOperands,
    Ordered,
}

impl Expressions {
    /// Orders the expressions that the `used` counters depend on. Every index must be in range.
    pub fn new(all: Vec<Expression>, used: impl Iterator<Item = Counter>) -> Result<Self> {
        let mut states = vec![VisitState::Unseen; all.len()];
        let mut order = Vec::new();
        let mut counters_needed = 0;
        let mut stack = Vec::new();
        for root in used {
            let mut next = Some(root);
            loop {
                match next {
                    Some(Counter::Profile(index)) => counters_needed = counters_needed.max(index as usize + 1),
                    Some(Counter::Expression(index)) => match states[index as usize] {
                        VisitState::Unseen => {
                            states[index as usize] = VisitState::AwaitingOperands;
                            let Expression { left, right, .. } = all[index as usize];
                            stack.push((index, [left, right].into_iter()));
                        }
                        VisitState::AwaitingOperands => return Err(Error::malformed("a count depends on itself")),
                        VisitState::Ordered => {}
                    },
                    Some(Counter::Zero) | None => {}
                }
                let Some((index, operands)) = stack.last_mut() else { break };
                next = operands.next();
                if next.is_none() {
                    states[*index as usize] = VisitState::Ordered;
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

    /// The two counters that `counter` adds, if it is a sum.
    pub fn summands(&self, counter: Counter) -> Option<[Counter; 2]> {
        let Counter::Expression(index) = counter else { return None };
        let Expression { left, right, is_sum } = self.all[index as usize];
        is_sum.then_some([left, right])
    }

    pub fn evaluate<'a>(&self, counters: &'a [Word]) -> CounterValues<'a> {
        let mut values = CounterValues { counters, results: vec![0; self.all.len()] };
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
pub(super) struct CounterValues<'a> {
    counters: &'a [Word],
    results: Vec<u64>,
}

impl CounterValues<'_> {
    pub fn of(&self, counter: Counter) -> u64 {
        match counter {
            Counter::Zero => 0,
            Counter::Profile(index) => self.counters.get(index as usize).map_or(0, |count| count.get()),
            Counter::Expression(index) => self.results[index as usize],
        }
    }
}
