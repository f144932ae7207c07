//! What became of the inputs of a merge.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use super::profile::Kind;
use super::shares::Shares;
use crate::diagnostic::{Error, Location, Printable, Warning};

/// The tally of a merge, as far as it came. Each member of an archive is an input of its own.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The kind that was asked for or found, if any.
    pub kind: Option<Kind>,
    /// How many inputs gave data.
    pub merged: u64,
    /// How many inputs were sound and held no data.
    pub empty: u64,
    /// The bad inputs, in input order.
    pub rejected: Vec<Rejection>,
    /// How many of the merged inputs carry each build id.
    pub build_ids: BTreeMap<Vec<u8>, u64>,
    /// What was passed over while inputs were found.
    pub warnings: Vec<Warning>,
    /// Where the total came from, if [`Options::measure_shares`](super::Options::measure_shares) asks for it.
    pub shares: Option<Shares>,
    /// The phases that have ended, in order.
    pub(crate) timings: Vec<(&'static str, Duration)>,
    /// How many of the merged inputs were large indexed files that were added by slices.
    pub(crate) sliced: u64,
    /// For a partial result: the operands that gave raw profiles, and those that gave indexed ones. Only the job that
    /// took the operands from directories can tell whether one of those holds both.
    pub(crate) raw_operands: Vec<usize>,
    pub(crate) indexed_operands: Vec<usize>,
}

impl Report {
    /// How many inputs there were: merged, empty or rejected.
    pub fn total(&self) -> u64 {
        self.merged + self.empty + self.rejected.len() as u64
    }

    pub(crate) fn count_merged(&mut self, build_ids: &[Vec<u8>], inputs: u64) {
        self.merged += inputs;
        for id in BTreeSet::from_iter(build_ids) {
            *self.build_ids.entry(id.clone()).or_default() += inputs;
        }
    }
}

/// An input that was left out whole. It prints as `INPUT: reason`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rejection {
    /// Its path, or `archive:member`.
    pub input: String,
    /// What is wrong with it.
    pub error: Error,
}

impl Rejection {
    /// The error without the name of the input.
    pub(crate) fn reason(&self) -> String {
        match self.error.location() {
            _ if !self.is_named_by_error() => self.error.to_string(),
            Some(Location::Offset(offset)) => format!("offset {offset}: {}", self.error.message()),
            Some(Location::Line(line)) => format!("line {line}: {}", self.error.message()),
            None => self.error.message().to_owned(),
        }
    }

    /// The fault may lie in another file, such as the program that the input needs.
    fn is_named_by_error(&self) -> bool {
        self.error.file() == Some(&self.input)
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_named_by_error() {
            self.error.fmt(f)
        } else {
            write!(f, "{}: {}", Printable::new(&self.input), self.error)
        }
    }
}
