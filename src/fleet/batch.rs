//! The outcomes of some consecutive inputs, gathered on the thread that read them.
//!
//! Similar inputs share one event, so that the one thread that commits in input order has little to do.

use std::path::PathBuf;

use super::report::Rejection;
use super::router::OrderedProfile;
use super::shares::{Contribution, OperandShare, Shares};
use crate::diagnostic::{Error, Warning};
use crate::ingest::{Outcome, Verdict};
use crate::profile::{FileFormat, Input, Pending, Variant, Weight};

/// What a pass has done with an input.
pub(super) enum InputStep {
    Added(AddedInput),
    /// It is a large indexed file, with this path and weight, which is added at the end.
    SetAside(PathBuf, Weight),
    LeftOut,
}

/// What is left of an input once it has been added.
pub(super) struct AddedInput {
    pub variant: Option<Variant>,
    pub format: FileFormat,
    pub build_ids: Vec<Vec<u8>>,
    pub gave: Option<Contribution>,
    pub pending: Option<Box<Pending<OrderedProfile>>>,
}

pub(super) struct SetAsideFile {
    pub path: PathBuf,
    pub name: String,
    pub order: u64,
    pub operand: usize,
    pub in_directory: bool,
    weight: Weight,
}

#[derive(Default)]
pub(super) struct Batch {
    pub events: Vec<BatchEvent>,
    pub shares: Shares,
}

pub(super) enum BatchEvent {
    /// Inputs that were added, and the part of the first that is still to be committed in input order.
    Added(SoundInputs, Option<Box<Pending<OrderedProfile>>>),
    SetAside(SetAsideFile),
    Skipped(Warning),
    Failed(FailedInput),
    /// An archive that proved damaged after some of its members had been added.
    Suspect(FailedInput),
}

/// Consecutive inputs that were added, and that are alike in all that is counted.
pub(crate) struct SoundInputs {
    /// Each of these operands gave at least one of them.
    pub operands: std::ops::RangeInclusive<usize>,
    pub count: u64,
    /// Their variant, or `None` if they hold no data.
    pub variant: Option<Variant>,
    pub build_ids: Vec<Vec<u8>>,
    pub(super) format: FileFormat,
    pub(super) in_directory: bool,
    pub(super) first_name: String,
    pub(super) first_order: u64,
}

/// An input that has failed, with its place in the merge.
pub(crate) struct FailedInput {
    pub operand: usize,
    pub(super) order: u64,
    pub rejection: Rejection,
}

impl FailedInput {
    pub(super) fn new(operand: usize, order: u64, input: String, error: Error) -> Self {
        Self { operand, order, rejection: Rejection { input, error } }
    }
}

impl SetAsideFile {
    /// The input that it stands for, with `bytes` as its content.
    pub fn input<'a>(&'a self, bytes: &'a [u8]) -> Input<'a> {
        let input = Input::new(&self.name, bytes, self.order, self.weight);
        Input {
            operand: self.operand,
            format: if bytes.is_empty() { FileFormat::IndexedInstr } else { input.format },
            ..input
        }
    }

    pub fn outcome<T>(&self, verdict: Verdict<T>) -> Outcome<T> {
        let Self { operand, order, in_directory, .. } = *self;
        Outcome { operand, order, name: self.name.clone(), in_directory, verdict }
    }
}

impl SoundInputs {
    /// Whether `next` can be counted with them. The inputs of a directory are kept apart from all others.
    fn are_like(&self, next: &AddedInput, operand: usize, in_directory: bool) -> bool {
        let last = *self.operands.end();
        let follows = operand == last || (operand == last + 1 && !in_directory && !self.in_directory);
        follows && self.variant == next.variant && self.format == next.format && self.build_ids == next.build_ids
    }
}

impl Batch {
    /// Records the outcome of the next input, and returns how many bytes of memory that takes.
    pub fn gather(&mut self, outcome: Outcome<InputStep>) -> usize {
        let Outcome { operand, order, name, in_directory, verdict } = outcome;
        let mut bytes = size_of::<BatchEvent>() + name.len();
        let event = match verdict {
            Verdict::Done(InputStep::Added(added)) => {
                if let Some(gave) = added.gave {
                    self.shares.add(operand, order, &name, gave);
                }
                if let Some(BatchEvent::Added(last, _)) = self.events.last_mut()
                    && added.pending.is_none()
                    && last.are_like(&added, operand, in_directory)
                {
                    last.operands = *last.operands.start()..=operand;
                    last.count += 1;
                    return added.gave.map_or(0, |_| size_of::<OperandShare>());
                }
                let AddedInput { variant, format, build_ids, pending, .. } = added;
                bytes += pending.as_ref().map_or(0, |pending| pending.held_bytes());
                let operands = operand..=operand;
                let sound = SoundInputs {
                    operands,
                    count: 1,
                    variant,
                    build_ids,
                    format,
                    in_directory,
                    first_name: name,
                    first_order: order,
                };
                BatchEvent::Added(sound, pending)
            }
            Verdict::Done(InputStep::SetAside(path, weight)) => {
                BatchEvent::SetAside(SetAsideFile { path, name, order, operand, in_directory, weight })
            }
            Verdict::Done(InputStep::LeftOut) => return 0,
            Verdict::Skipped(warning) => BatchEvent::Skipped(warning),
            Verdict::Failed(error) => BatchEvent::Failed(FailedInput::new(operand, order, name, error)),
            Verdict::Suspect(error) => BatchEvent::Suspect(FailedInput::new(operand, order, name, error)),
        };
        self.events.push(event);
        bytes
    }
}
