//! What became of each input, and of a whole run.

use std::time::Duration;

use crate::diagnostic::{Error, Warning};

/// What became of one input: a file, or a member of an archive.
pub(crate) struct Outcome<T> {
    /// The index of the caller's path that it came from.
    pub operand: usize,
    pub order: u64,
    pub name: String,
    /// Whether that path is a directory.
    pub in_directory: bool,
    pub verdict: Verdict<T>,
}

pub(crate) enum Verdict<T> {
    /// The result of the caller's work on the input.
    Done(T),
    /// The file is not an input, such as a symbolic link in an archive.
    Skipped(Warning),
    /// It could not be read, or the work failed. [`Error::fault`] says what that means.
    Failed(Error),
    /// A compressed archive turned out to be damaged after some members were passed on, so those may be damaged too.
    Suspect(Error),
}

/// What a whole run did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Run {
    /// Whether some input cannot be read a second time.
    pub read_a_pipe: bool,
    /// The time that went to delivering results, which only one thread does at a time.
    pub serial: Duration,
}
