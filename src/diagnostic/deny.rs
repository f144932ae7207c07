//! Turning chosen kinds of warning into errors.

use super::{Error, ErrorKind, Result, Warning, WarningKind};

/// The warnings that fail a merge, for users who expect every input to come from one build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Deny {
    /// Fail on [`WarningKind::HashMismatch`].
    pub hash_mismatch: bool,
    /// Fail on [`WarningKind::CountMismatch`].
    pub count_mismatch: bool,
    /// Fail on [`WarningKind::Overflow`].
    pub overflow: bool,
}

impl Deny {
    /// Turns the first denied warning into an error that names its function and file.
    pub(crate) fn check(self, warnings: &[Warning]) -> Result<()> {
        let denied = warnings.iter().find(|warning| match warning.kind() {
            WarningKind::HashMismatch => self.hash_mismatch,
            WarningKind::CountMismatch => self.count_mismatch,
            WarningKind::Overflow => self.overflow,
            _ => false,
        });
        let Some(warning) = denied else { return Ok(()) };
        let cause = warning.clone().without_file();
        let error = Error::new(ErrorKind::Denied, cause).with_findings(warnings);
        Err(match warning.file() {
            Some(file) => error.in_file(file),
            None => error,
        })
    }
}
