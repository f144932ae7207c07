//! Counting what became of the inputs: first in batches, on the threads that read them, and then in input order.

use super::options::Options;
use super::policy::can_reject;
use super::report::{Rejection, Report};
use super::router::{Merge, Ordered};
use super::shares::{Contribution, OperandShare, Shares};
use crate::diagnostic::{Error, Remedy, Result, Warning, WarningKind, Warnings};
use crate::ingest::{Distrusted, Inputs, Outcome, Verdict};
use crate::profile::{Accumulator, Form, OrderedPart};

/// What is left of an input once it has been added.
pub(super) struct Added {
    pub is_empty: bool,
    pub form: Form,
    pub build_ids: Vec<Vec<u8>>,
    pub ordered: Option<Ordered>,
    pub gave: Option<Contribution>,
}

/// What became of some consecutive inputs. Like inputs make one event, so that the serial step has little to do.
#[derive(Default)]
pub(super) struct Batch {
    events: Vec<Event>,
    shares: Shares,
}

enum Event {
    Added(Alike, u64),
    Commit(Box<Ordered>),
    Skipped(Warning),
    Rejected(Rejection),
    Suspect(Rejection),
    /// A failure that no policy tolerates.
    Stop(Error),
}

/// All that the tally needs to know of a sound input.
#[derive(PartialEq)]
struct Alike {
    is_empty: bool,
    form: Form,
    /// The operand, if that is a directory.
    directory: Option<usize>,
    build_ids: Vec<Vec<u8>>,
}

impl Batch {
    /// Returns how many bytes the outcome adds.
    pub fn gather(&mut self, Outcome { operand, name, in_directory, verdict }: Outcome<Added>) -> usize {
        let mut bytes = size_of::<Event>() + name.len();
        let event = match verdict {
            Verdict::Done(Added { is_empty, form, build_ids, ordered, gave }) => {
                if let Some(gave) = gave {
                    self.shares.add(operand, &name, gave);
                }
                if let Some(ordered) = ordered {
                    bytes += size_of::<Ordered>() + ordered.held_bytes();
                    self.events.push(Event::Commit(Box::new(ordered)));
                }
                let alike = Alike { is_empty, form, directory: in_directory.then_some(operand), build_ids };
                if let Some(Event::Added(last, count)) = self.events.last_mut()
                    && *last == alike
                {
                    *count += 1;
                    return gave.map_or(0, |_| size_of::<OperandShare>());
                }
                Event::Added(alike, 1)
            }
            Verdict::Skipped(warning) => Event::Skipped(warning),
            Verdict::Failed(error) if can_reject(&error) => Event::Rejected(Rejection { input: name, error }),
            Verdict::Failed(error) => Event::Stop(error),
            Verdict::Suspect(error) => Event::Suspect(Rejection { input: name, error }),
        };
        self.events.push(event);
        bytes
    }
}

pub(super) struct Tally<'a> {
    inputs: &'a Inputs,
    report: Report,
    warnings: Warnings,
    /// Archives that proved damaged after some of their members had been added.
    pub suspects: Distrusted,
    /// The directory that is being counted, and the forms that it has given.
    directory: Option<usize>,
    forms: Vec<Form>,
}

impl<'a> Tally<'a> {
    pub fn new(inputs: &'a Inputs, options: &Options) -> Self {
        let shares = (options.measure_shares || options.normalize.is_some()).then(Shares::default);
        let (warnings, suspects, directory, forms) = Default::default();
        Self { inputs, report: Report { shares, ..Report::default() }, warnings, suspects, directory, forms }
    }

    pub fn measures_shares(&self) -> bool {
        self.report.shares.is_some()
    }

    /// Commits and counts the next batch in input order.
    pub fn count(&mut self, merge: &Merge, batch: Batch) -> Result<()> {
        if let Some(shares) = &mut self.report.shares {
            shares.append(batch.shares);
        }
        for event in batch.events {
            match event {
                Event::Added(alike, count) if alike.is_empty => self.report.empty += count,
                Event::Added(alike, count) => {
                    self.note_form(&alike);
                    self.report.count_merged(alike.build_ids, count);
                }
                Event::Commit(ordered) => merge.commit(*ordered)?,
                Event::Skipped(warning) => self.warnings.push(warning),
                Event::Rejected(rejection) => self.report.rejected.push(rejection),
                Event::Suspect(rejection) => {
                    self.suspects.insert(rejection.input.clone(), rejection.error.message().to_owned());
                    self.report.rejected.push(rejection);
                }
                Event::Stop(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// A build folder often holds the last merge of the very raw files that lie beside it.
    fn note_form(&mut self, &Alike { directory, form, .. }: &Alike) {
        if std::mem::replace(&mut self.directory, directory) != directory {
            self.forms.clear();
        }
        let Some(operand) = directory.filter(|_| form != Form::Other && !self.forms.contains(&form)) else { return };
        self.forms.push(form);
        if self.forms.len() > 1 {
            let finding = "the directory holds both raw and indexed profiles, so counts are doubled if the indexed ones \
                           were merged from the raw ones";
            let warning = Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::FilterFiles);
            self.warnings.push(warning.in_input(&self.inputs.get(operand).0.to_string_lossy(), 0));
        }
    }

    pub fn take_report(&mut self) -> Report {
        self.report.shares.iter_mut().for_each(Shares::keep_largest_operands);
        Report { warnings: std::mem::take(&mut self.warnings).into_vec(), ..std::mem::take(&mut self.report) }
    }
}
