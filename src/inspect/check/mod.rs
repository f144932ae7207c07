//! `check`: whether profiles are valid, what they are, and which LLVM releases read them.

pub(super) mod describe;
mod listing;

use std::io::ErrorKind::NotFound;
use std::path::Path;

use hashbrown::HashSet;

use self::describe::{ProfileDescriber, ProfileDescription};
pub(crate) use self::listing::{CheckTotals, print_json, print_text};
use crate::binary::Binaries;
use crate::diagnostic::{Fault, Result, Warning, WarningKind, Warnings};
use crate::fleet::Rejection;
use crate::ingest::{Ingest, Inputs, Outcome, Verdict};
use crate::profile::Input;

/// The result of checking one input.
pub(crate) enum InputVerdict {
    Valid {
        name: String,
        description: ProfileDescription,
    },
    Bad(Rejection),
    /// The input may be valid, but something that it needs, such as its program, is unavailable.
    Unchecked(Rejection),
}

/// Checks `inputs` in parallel and calls `report` for each, in input order. A failure of the system ends the check.
///
/// Returns the warnings about programs and about skipped files.
pub(crate) fn check_all(
    ingest: &Ingest,
    inputs: &Inputs,
    binaries: &Binaries,
    mut report: impl FnMut(InputVerdict) + Send,
) -> Result<Vec<Warning>> {
    let mut about_programs = Warnings::default();
    let mut skipped = Vec::new();
    let mut unused: HashSet<_> = binaries.profiled().iter().map(|program| &program.build_id[..]).collect();
    // There is no way to tell whether a program without a build id was used.
    unused.remove(&[][..]);
    let describer = ProfileDescriber::new(binaries, &ingest.resources);
    let deliver = |Outcome { name, verdict, .. }: Outcome<ProfileDescription>| {
        match verdict {
            Verdict::Done(mut description) => {
                // A warning about a program comes with whichever of its profiles was read first, so it is reported
                // separately.
                let is_about_program = |warning: &mut Warning| warning.file().is_some_and(|file| file != name);
                about_programs.extend(description.warnings.extract_if(.., is_about_program));
                for id in description.profiled_build_ids() {
                    unused.remove(&id[..]);
                }
                report(InputVerdict::Valid { name, description });
            }
            Verdict::Failed(error) | Verdict::Suspect(error) => report(match error.fault() {
                // A merge stops at a missing file, but a check lists it and goes on.
                Fault::System if error.io_kind() == Some(NotFound) => {
                    InputVerdict::Bad(Rejection { input: name, error })
                }
                Fault::System => return Err(error),
                Fault::Unavailable => InputVerdict::Unchecked(Rejection { input: name, error }),
                Fault::BadInput | Fault::Unsuited => InputVerdict::Bad(Rejection { input: name, error }),
            }),
            Verdict::Skipped(warning) => skipped.push(warning),
        }
        Ok(())
    };
    ingest.run(inputs, |input: &Input<'_>| describer.describe(input), deliver)?;
    let profiled = binaries.profiled().iter().filter(|program| unused.contains(&program.build_id[..]));
    let unused_profiled = profiled.map(|program| not_used(&program.path, "recording or a raw heap"));
    let unused_correlated = binaries.unused_for_correlation().map(|path| not_used(path, "lightweight"));
    let about_programs = about_programs.into_vec().into_iter().map(|warning| warning.repeated(1));
    Ok(skipped.into_iter().chain(about_programs).chain(unused_profiled).chain(unused_correlated).collect())
}

fn not_used(program: &Path, kind: &str) -> Warning {
    let finding = format!(
        "the program was not used, as no input is a {kind} profile from it; \
         `profweld stale` tells whether a profile fits a build"
    );
    Warning::new(WarningKind::Notice, finding).in_input(&program.to_string_lossy(), u64::MAX)
}
