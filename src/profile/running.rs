//! The steps that take one input into a sum: check, admit, commit and add. Every merge goes through them.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::accumulator::{Accumulator, CheckedInput, OrderedPart};
use super::input::Input;
use super::remapping::Remapping;
use super::rules::MergeRules;
use super::variant::{Admitted, Variant};
use super::weight::Weight;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::system::{Budget, FileBytes, Priority, Reservation, SharedRwLock};

/// A running sum, with the check that keeps incompatible inputs out of it.
pub(crate) struct RunningMerge<A> {
    sum: A,
    budget: Budget,
    admitted: SharedRwLock<Admitted>,
    /// Whether the system failed while an input was half added.
    is_broken: AtomicBool,
    /// The memory of the remapping rules, or their size if they do not fit within the limit.
    rules_memory: Result<Reservation, usize>,
}

/// The part of an input that must still be committed, once all earlier inputs have been.
pub(crate) struct Pending<O> {
    /// The input's variant and name, if the variant has a property that no committed input had when it was read.
    new_variant: Option<(Variant, String)>,
    ordered: Option<O>,
}

impl<A: Accumulator> RunningMerge<A> {
    pub fn new(sum: A, rules: &MergeRules, budget: &Budget) -> Self {
        let admitted = SharedRwLock::new(Admitted::new(rules.allow_mixed_kinds));
        let rule_bytes = rules.remapping.as_ref().map_or(0, Remapping::bytes);
        let rules_memory = budget.try_reserve(Priority::Work, rule_bytes).ok_or(rule_bytes);
        Self { sum, budget: budget.clone(), admitted, is_broken: AtomicBool::new(false), rules_memory }
    }

    /// The union of the variants of all admitted inputs, if any had data.
    pub fn variant(&self) -> Option<Variant> {
        self.admitted.read().variant()
    }

    pub fn admitted(&self) -> Admitted {
        self.admitted.read().clone()
    }

    /// Changes the variants with which later inputs must be compatible. If `change` fails, nothing has changed.
    pub fn admit(&self, change: impl FnOnce(&mut Admitted) -> Result<()>) -> Result<()> {
        let mut admitted = self.admitted.write();
        let mut changed = admitted.clone();
        change(&mut changed)?;
        *admitted = changed;
        Ok(())
    }

    /// Admits all the inputs of another merge, or fails if they are incompatible. It returns that merge's sum, to be
    /// absorbed.
    pub fn admit_all_of(&self, other: Self) -> Result<A> {
        other.sum()?;
        self.admit(|admitted| admitted.absorb(&other.admitted.read()))?;
        Ok(other.sum)
    }

    pub fn check<'a>(&self, input: &Input<'a>) -> Result<A::Checked<'a>> {
        self.budget.check()?;
        if let Err(bytes) = self.rules_memory {
            return Err(self.budget.too_small("holding the remapping rules", bytes));
        }
        self.sum.check(input)
    }

    /// Adds a checked input on any thread, in any order. It first calls `hand_over` with the part that must be
    /// committed in order.
    ///
    /// An input that is already known not to suit the committed ones is refused, and leaves no trace.
    pub fn add(
        &self,
        mut checked: A::Checked<'_>,
        input: &Input<'_>,
        hand_over: impl FnOnce(Pending<A::Ordered>) -> Result<()>,
    ) -> Result<()> {
        let mut new_variant = None;
        if let Some(variant) = checked.variant()
            && self.admitted.read().judge(variant, input.name)?
        {
            new_variant = Some((variant, input.name.to_owned()));
        }
        let ordered = self.sum.take_ordered(&mut checked, input)?;
        if new_variant.is_some() || ordered.is_some() {
            hand_over(Pending { new_variant, ordered })?;
        }
        self.change(|sum| sum.add(checked, input))
    }

    /// Commits the next input in order. It refuses one that does not suit the earlier ones.
    pub fn commit(&self, pending: Pending<A::Ordered>) -> Result<()> {
        if let Some((variant, name)) = pending.new_variant {
            self.admitted.write().admit(variant, &name)?;
        }
        pending.ordered.map_or(Ok(()), |ordered| self.change(|sum| sum.commit(ordered)))
    }

    /// Commits a checked input at once and adds it, for a caller that has its inputs in order.
    pub fn add_in_order(&self, checked: A::Checked<'_>, input: &Input<'_>) -> Result<()> {
        self.sum()?;
        self.add(checked, input, |pending| self.commit(pending))
    }

    /// Checks an input, commits it and adds it.
    pub fn add_input(&self, input: &Input<'_>) -> Result<()> {
        self.add_in_order(self.check(input)?, input)
    }

    /// Checks, commits and adds a file that holds one uncompressed profile. The file is copied first, because the
    /// caller could not start again if it changed while it was being added.
    pub fn add_file(&self, path: &Path, order: u64, weight: Weight) -> Result<()> {
        let bytes = FileBytes::snapshot(path, &self.budget)?;
        let _resident = self.budget.overdraw(bytes.len().min(self.budget.largest_buffer()));
        self.add_input(&Input::new(&path.to_string_lossy(), &bytes, order, weight))
    }

    /// Changes the sum in a way that cannot be taken back. After a failure, every later call fails too.
    pub fn change(&self, change: impl FnOnce(&A) -> Result<()>) -> Result<()> {
        change(&self.sum).inspect_err(|_| self.is_broken.store(true, Relaxed))
    }

    /// The sum, unless it holds only a part of some input.
    pub fn sum(&self) -> Result<&A> {
        if self.is_broken.load(Relaxed) {
            return Err(Error::new(ErrorKind::Io, "an earlier failure of the system left an input only partly merged"));
        }
        Ok(&self.sum)
    }

    pub fn into_sum(self) -> Result<A> {
        self.sum()?;
        Ok(self.sum)
    }
}

impl<O: OrderedPart> Pending<O> {
    pub fn held_bytes(&self) -> usize {
        size_of::<Self>() + self.ordered.as_ref().map_or(0, O::held_bytes)
    }
}
