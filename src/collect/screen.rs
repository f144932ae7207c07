//! Finding the files that would cause a warning which [`Deny`] turns into an error, so that only those are rejected.
//!
//! Such a warning appears only when a merge finishes. So files are merged onto a trial result in groups, which double
//! in size while they pass and halve when they fail. The first file that cannot be added is rejected, whichever input
//! the warning names.

use super::fold::{BatchSource, fold};
use super::ledger::FileLedger;
use super::state::Drafts;
use super::state::manifest::StoredFile;
use super::window::union;
use crate::diagnostic::{Deny, Error, Fault, Result};
use crate::fleet::{Options, Profile};
use crate::profile::Variant;

pub(super) fn is_needed(options: &Options) -> bool {
    options.rules.deny != Deny::default()
}

/// The options for merging the files that have passed.
pub(super) fn without_denial(options: &Options) -> Options {
    let mut options = options.clone();
    options.rules.deny = Deny::default();
    options
}

/// The sources that can be added to `result`, in order. The others are rejected whole, in `ledger`.
pub(super) fn screen(
    options: &Options,
    result: Option<Profile>,
    mut known: Option<Variant>,
    sources: Vec<BatchSource>,
    drafts: &Drafts,
    ledger: &mut FileLedger,
) -> Result<Vec<BatchSource>> {
    let mut trial = TrialResult { drafts, stored: None };
    if let Some(result) = result {
        trial.replace(&result)?;
    }
    let mut passed = Vec::new();
    let mut rest = &sources[..];
    let mut step = sources.len();
    while !rest.is_empty() {
        let (next, after) = rest.split_at(step.min(rest.len()));
        let base = trial.stored.as_ref().map(|file| drafts.state.join(&file.name));
        let folded = fold(options, base.as_deref(), known, next)?;
        match (folded.sum.finish(), next) {
            (Ok(sum), _) => {
                if folded.variant.is_some() && !after.is_empty() {
                    trial.replace(&sum)?;
                }
                passed.extend_from_slice(next);
                known = union(known, folded.variant);
                rest = after;
                step *= 2;
            }
            (Err(error), _) if error.fault() != Fault::Unsuited => return Err(error),
            (Err(error), [source]) => {
                ledger.note_failure(source.file, source.name(), about(source, error));
                rest = after;
                step = 1;
            }
            (Err(_), _) => step = next.len() / 2,
        }
    }
    Ok(passed)
}

/// The result with the sources that have passed so far, which is never committed.
struct TrialResult<'a> {
    drafts: &'a Drafts,
    stored: Option<StoredFile>,
}

impl TrialResult<'_> {
    fn replace(&mut self, sum: &Profile) -> Result<()> {
        let (file, _) = self.drafts.profile(|output| sum.write_lossless(output))?;
        if let Some(old) = self.stored.replace(file) {
            self.drafts.discard(&old);
        }
        Ok(())
    }
}

/// Removes the file name from an error that names another file than `source`, as an overflow may name the trial result.
fn about(source: &BatchSource, error: Error) -> Error {
    let names_source = error.file().is_some_and(|file| file.starts_with(&source.name()));
    if names_source { error } else { Error::new(error.kind(), error.message()) }
}
