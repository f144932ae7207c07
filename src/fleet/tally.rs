//! Committing the inputs of a pass in their order, and counting what became of them.

use hashbrown::{HashMap, HashSet};

use super::batch::{Batch, BatchEvent, FailedInput, SetAsideFile, SoundInputs};
use super::options::Options;
use super::policy::Tolerance;
use super::report::Report;
use super::router::Merge;
use super::shares::Shares;
use crate::diagnostic::{Error, ErrorKind, Fault, Remedy, Result, Warning, WarningKind, Warnings};
use crate::ingest::{Distrusted, Inputs};
use crate::profile::FileFormat;

pub(super) struct InputTally<'a> {
    inputs: &'a Inputs,
    tolerance: Tolerance,
    is_exact: bool,
    is_partial: bool,
    report: Report,
    warnings: Warnings,
    /// For each directory, the format and name of its first raw or indexed input. The name is cleared once it has been
    /// reported.
    first_binaries: HashMap<usize, (FileFormat, String)>,
    /// The directories that have files which were set aside, so that their shares can still grow.
    unfinished_operands: HashSet<usize>,
    pub set_aside: Vec<SetAsideFile>,
    /// All the inputs that were added, if the tolerance is [`Tolerance::Everything`].
    pub sound: Vec<SoundInputs>,
    /// The inputs that failed before any of their counts were added.
    pub rejected: Vec<FailedInput>,
    /// The inputs that have failed when a part of them may have been added.
    pub blamed: Vec<FailedInput>,
    /// The archives that proved damaged after some of their members had been added.
    pub suspects: Distrusted,
    /// Whether an input that had been added turned out to be incompatible with an earlier one that was slower to read.
    pub has_late_clash: bool,
}

impl<'a> InputTally<'a> {
    pub fn new(inputs: &'a Inputs, options: &Options, tolerance: Tolerance) -> Self {
        Self {
            inputs,
            tolerance,
            is_exact: options.rules.exact,
            is_partial: options.rules.is_partial,
            report: Report { shares: options.measures().then(Shares::default), ..Report::default() },
            warnings: Warnings::default(),
            first_binaries: HashMap::new(),
            unfinished_operands: HashSet::new(),
            set_aside: Vec::new(),
            sound: Vec::new(),
            rejected: Vec::new(),
            blamed: Vec::new(),
            suspects: Distrusted::new(),
            has_late_clash: false,
        }
    }

    /// Commits and counts the next batch in input order.
    pub fn count(&mut self, merge: &Merge, batch: Batch) -> Result<()> {
        for event in batch.events {
            match event {
                BatchEvent::Added(sound, pending) => match pending.map_or(Ok(()), |pending| merge.commit(*pending)) {
                    Ok(()) => self.count_sound(sound)?,
                    Err(error) => self.note_failed_commit(merge, sound, error)?,
                },
                BatchEvent::SetAside(file) => {
                    if file.in_directory {
                        self.unfinished_operands.insert(file.operand);
                    }
                    self.set_aside.push(file);
                }
                BatchEvent::Skipped(warning) => self.warnings.push(warning),
                BatchEvent::Failed(failed) => match failed.rejection.error.fault() {
                    fault if !self.tolerance.allows(fault) => return Err(failed.rejection.error),
                    Fault::System => self.blamed.push(failed),
                    _ => self.rejected.push(failed),
                },
                BatchEvent::Suspect(failed) => {
                    self.suspects.insert(failed.rejection.input.clone(), failed.rejection.error.message().to_owned());
                    self.rejected.push(failed);
                }
            }
        }
        if let Some(shares) = &mut self.report.shares {
            shares.append(batch.shares, &self.unfinished_operands);
        }
        Ok(())
    }

    fn count_sound(&mut self, sound: SoundInputs) -> Result<()> {
        if sound.variant.is_none() {
            self.report.empty += sound.count;
        } else {
            self.report.count_merged(&sound.build_ids, sound.count);
            if sound.in_directory {
                self.check_formats(&sound)?;
            } else if self.is_partial {
                self.note_format(&sound);
            }
        }
        if self.tolerance == Tolerance::Everything {
            self.sound.push(sound);
        }
        Ok(())
    }

    /// Handles a failed commit. Either the input is incompatible and the sum is intact, or the sum itself has failed.
    fn note_failed_commit(&mut self, merge: &Merge, sound: SoundInputs, error: Error) -> Result<()> {
        if self.tolerance != Tolerance::Everything {
            return Err(error);
        }
        if merge.sum().is_ok() {
            self.has_late_clash = true;
        } else {
            self.blamed.push(FailedInput::new(*sound.operands.start(), sound.first_order, sound.first_name, error));
        }
        Ok(())
    }

    /// Reports a directory that has both raw and indexed profiles. A build folder often holds the last merge of the
    /// very raw files that lie beside it, which would double the counts.
    fn check_formats(&mut self, sound: &SoundInputs) -> Result<()> {
        if !matches!(sound.format, FileFormat::RawInstr | FileFormat::IndexedInstr) {
            return Ok(());
        }
        let operand = *sound.operands.start();
        let (format, name) =
            self.first_binaries.entry(operand).or_insert_with(|| (sound.format, sound.first_name.clone()));
        if *format == sound.format || name.is_empty() {
            return Ok(());
        }
        let mut names = [&std::mem::take(name), &sound.first_name];
        if sound.format == FileFormat::RawInstr {
            names.reverse();
        }
        let [raw, indexed] = names;
        let finding = format!(
            "the directory holds both raw and indexed profiles, such as {raw} and {indexed}, \
             so counts are doubled if the indexed ones were merged from the raw ones"
        );
        let directory = self.inputs.get(operand).0;
        if self.is_exact {
            let refusal = Error::new(ErrorKind::Incompatible, finding).with_remedy(Remedy::FilterFiles);
            return Err(refusal.in_file(directory.display()));
        }
        let warning = Warning::new(WarningKind::Notice, finding).with_remedy(Remedy::FilterFiles);
        self.warnings.push(warning.in_input(&directory.to_string_lossy(), 0));
        Ok(())
    }

    fn note_format(&mut self, sound: &SoundInputs) {
        let operands = match sound.format {
            FileFormat::RawInstr => &mut self.report.raw_operands,
            FileFormat::IndexedInstr => &mut self.report.indexed_operands,
            _ => return,
        };
        let last = operands.last().copied();
        operands.extend(sound.operands.clone().filter(|&operand| Some(operand) != last));
    }

    /// The report as far as the pass has come, without its rejections.
    pub fn take_report(&mut self) -> Report {
        if let Some(shares) = &mut self.report.shares {
            shares.keep_largest_operands(&HashSet::new());
        }
        Report { warnings: std::mem::take(&mut self.warnings).into_vec(), ..std::mem::take(&mut self.report) }
    }
}
