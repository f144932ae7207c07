//! `check`: whether profiles are sound, what they are, and which LLVM releases read them.

pub(super) mod describe;
mod listing;

use std::sync::mpsc;

use self::describe::{Description, describe};
pub(crate) use self::listing::Listing;
use crate::binary::Binaries;
use crate::error::Result;
use crate::fleet::driver::{Driver, Outcome, Verdict};
use crate::fleet::{Inputs, Rejection};
use crate::input::{Fold, Input, Prepared};
use crate::instr;
use crate::warning::Warning;

/// The name and description of a sound input, or what is wrong with a bad one.
type Checked = Result<(String, Description), Rejection>;

/// Checks `inputs` in parallel and tells `report` of each, in input order.
///
/// Returns the warnings about programs, and about what was passed over.
pub(crate) fn check_all(
    driver: &Driver,
    inputs: &Inputs,
    binaries: Binaries,
    mut report: impl FnMut(Checked),
) -> Result<Vec<Warning>> {
    let (committed, sound) = mpsc::channel();
    let mut warnings = Vec::new();
    let binaries = if binaries.correlates() { binaries } else { Binaries::optional() };
    let mut checker = Checker { instr: instr::Checker::new(), binaries, committed };
    driver.run(&mut checker, inputs, |Outcome { name, verdict, .. }| {
        match verdict {
            Verdict::Merged { .. } | Verdict::Empty => {
                let mut description = sound.try_recv().unwrap_or_default();
                // Those about a program come with whichever of its profiles was read first.
                let is_about_program = |warning: &mut Warning| warning.file().is_some_and(|file| file != name);
                for warning in description.warnings.extract_if(.., is_about_program) {
                    if !warnings.contains(&warning) {
                        warnings.push(warning);
                    }
                }
                report(Ok((name, description)));
            }
            Verdict::Rejected(error) | Verdict::Suspect(error) | Verdict::Fatal(error) => {
                report(Err(Rejection { input: name, error }));
            }
            Verdict::Skipped(warning) => warnings.push(warning),
        }
        Ok(())
    })?;
    Ok(warnings)
}

/// A merger that keeps nothing. The driver commits each sound input before it tells of it.
struct Checker {
    instr: instr::Checker,
    binaries: Binaries,
    committed: mpsc::Sender<Description>,
}

impl Fold for Checker {
    type Pending = Description;

    fn prepare(&self, input: &Input<'_>) -> Result<Prepared<Description>> {
        let pending = describe(input, &self.instr, &self.binaries)?;
        Ok(Prepared { pending, held_bytes: 0, empty: false, build_ids: Vec::new() })
    }

    fn commit(&mut self, pending: Vec<Description>) -> Result<()> {
        self.instr.tidy();
        // The receiver outlives the run.
        pending.into_iter().for_each(|description| _ = self.committed.send(description));
        Ok(())
    }
}
