//! One pass over the inputs: each is checked, weighed and added on any thread, and then committed in order.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::batch::{AddedInput, Batch, InputStep, SetAsideFile};
use super::normalize::Normalize;
use super::router::{CheckedProfile, Merge};
use super::shares::Contribution;
use super::tally::InputTally;
use crate::diagnostic::Result;
use crate::ingest::{Ingest, Inputs, Outcome, Verdict};
use crate::instr::SlicedFile;
use crate::profile::{CheckedInput, Input, Weight};
use crate::system::Loader;

/// This many of the files that were set aside are handled at a time, which bounds the memory of their headers.
const SLICED_AT_ONCE: usize = 1024;

pub(super) struct InputPass<'a> {
    pub merge: &'a Merge,
    pub ingest: &'a Ingest,
    pub inputs: &'a Inputs,
    /// For each operand that has one, the name that messages use in the place of its path.
    pub names: &'a [Option<String>],
    /// The inputs that an earlier pass has shown must be left out, by their order.
    pub left_out: &'a BTreeSet<u64>,
    pub normalize: Option<Normalize>,
    /// The total of each operand, where those are normalised. An operand that has none here stays as it is.
    pub operand_totals: &'a [u128],
    /// Whether the total of each input is needed, which may cost a pass over it.
    pub measures: bool,
    /// Whether large indexed files may be added last, all together.
    pub sets_aside: bool,
}

/// What a pass has found out, apart from what became of its inputs.
pub(super) struct PassEnd {
    pub read_a_pipe: bool,
    pub timings: Vec<(&'static str, Duration)>,
    /// How many files were added by slices.
    pub sliced: u64,
}

impl InputPass<'_> {
    pub fn run(&self, tally: &mut InputTally<'_>) -> Result<PassEnd> {
        let start = Instant::now();
        let gather = |batch: &mut Batch, outcome| self.gather(batch, outcome);
        let deliver = |batch| tally.count(self.merge, batch);
        let run = self.ingest.run_batched(self.inputs, |input| self.take(input), gather, deliver)?;
        let timings = vec![("read", start.elapsed().saturating_sub(run.serial)), ("commit", run.serial)];
        let mut end = PassEnd { read_a_pipe: run.read_a_pipe, timings, sliced: 0 };

        let set_aside = std::mem::take(&mut tally.set_aside);
        if !set_aside.is_empty() {
            let start = Instant::now();
            for files in set_aside.chunks(SLICED_AT_ONCE) {
                end.sliced += self.add_by_slices(files, tally)?;
            }
            end.timings.push(("slices", start.elapsed()));
        }
        Ok(end)
    }

    fn take(&self, input: &Input<'_>) -> Result<InputStep> {
        if self.left_out.contains(&input.order) {
            return Ok(InputStep::LeftOut);
        }
        let input = &Input { name: self.name_of(input.operand).unwrap_or(input.name), ..*input };
        if let Some(path) = input.path
            && self.sets_aside
            && self.merge.sum().is_ok_and(|router| router.is_better_sliced(input))
        {
            return Ok(InputStep::SetAside(path.to_owned(), input.weight));
        }
        self.add(self.merge.check(input)?, input)
    }

    fn name_of(&self, operand: usize) -> Option<&str> {
        self.names.get(operand)?.as_deref()
    }

    fn gather(&self, batch: &mut Batch, mut outcome: Outcome<InputStep>) -> usize {
        if self.left_out.contains(&outcome.order) {
            return 0;
        }
        if let Some(name) = self.name_of(outcome.operand) {
            name.clone_into(&mut outcome.name);
        }
        batch.gather(outcome)
    }

    fn add(&self, checked: CheckedProfile<'_>, input: &Input<'_>) -> Result<InputStep> {
        let mut added = AddedInput {
            variant: checked.variant(),
            format: input.format,
            build_ids: checked.build_ids().to_vec(),
            gave: None,
            pending: None,
        };
        let mut weight = input.weight;
        if self.measures {
            let total = checked.total();
            weight = self.normalized_weight(input, total)?;
            added.gave = Some(Contribution::new(total, weight));
        }
        self.merge.add(checked, &Input { weight, ..*input }, |pending| {
            added.pending = Some(Box::new(pending));
            Ok(())
        })?;
        Ok(InputStep::Added(added))
    }

    fn normalized_weight(&self, input: &Input<'_>, total: u128) -> Result<Weight> {
        let weight = match self.normalize {
            None => Ok(input.weight),
            Some(files @ Normalize::Files(_)) => files.weight(input.weight, total),
            Some(operands) => {
                operands.weight(input.weight, self.operand_totals.get(input.operand).copied().unwrap_or(0))
            }
        };
        weight.map_err(|error| error.in_file(input.name))
    }

    /// Adds files that were set aside, and returns how many of them could be added by slices.
    ///
    /// Any other is damaged or unusual. It is read by itself, like a small file, which also says what is wrong with it.
    fn add_by_slices(&self, files: &[SetAsideFile], tally: &mut InputTally<'_>) -> Result<u64> {
        let mut opened: Vec<_> = files.par_iter().map(|file| self.open_for_slices(file)).collect();
        self.merge.change(|router| router.instr.add_slices(&mut Vec::from_iter(opened.iter_mut().flatten())))?;

        let mut sliced = 0;
        let mut loader = Loader::default();
        for (file, opened) in files.iter().zip(opened) {
            self.ingest.resources.progress.check_cancelled()?;
            let step = match opened.filter(|opened| opened.is_added) {
                Some(opened) => {
                    sliced += 1;
                    self.add(CheckedProfile::Instr(opened.into_rest()), &file.input(&[]))
                }
                None => loader.with_file(&file.path, |bytes| {
                    let input = file.input(bytes);
                    self.add(self.merge.check(&input)?, &input)
                }),
            };
            let mut batch = Batch::default();
            batch.gather(file.outcome(step.map_or_else(Verdict::Failed, Verdict::Done)));
            tally.count(self.merge, batch)?;
        }
        Ok(sliced)
    }

    fn open_for_slices(&self, file: &SetAsideFile) -> Option<SlicedFile> {
        let mut opened = SlicedFile::open(&file.path, &file.name, file.order).ok()?;
        opened.weight = self.normalized_weight(&file.input(&[]), opened.total()).ok()?;
        opened.checks_total = self.measures;
        Some(opened)
    }
}
