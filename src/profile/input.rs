//! One input of a merge.

use std::path::Path;

use super::format::FileFormat;
use super::weight::Weight;
use crate::diagnostic::Result;
use crate::system::{Budget, Reservation};

/// What messages call data that is given to a merger as values, and not as a file.
pub(crate) const DIRECT_INPUT: &str = "(added directly)";

/// The bytes of one profile and its place in the merge.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub bytes: &'a [u8],
    pub format: FileFormat,
    /// What messages call it.
    pub name: &'a str,
    /// Its position among the inputs. The numbers rise, though not always by one, and decide every "first one wins"
    /// rule.
    pub order: u64,
    pub weight: Weight,
    /// The index of the caller's path that it came from. The files of a directory or an archive share one.
    pub operand: usize,
    /// The regular file that holds just these bytes, if there is one.
    pub path: Option<&'a Path>,
    /// Whether it is the result of an earlier merge with the same rules, whose names must not be remapped again.
    pub is_result: bool,
    /// Whether no other input is being read, so that waiting would free no memory.
    pub is_alone: bool,
}

impl<'a> Input<'a> {
    /// An input that is in memory.
    pub fn new(name: &'a str, bytes: &'a [u8], order: u64, weight: Weight) -> Self {
        let format = FileFormat::of(bytes);
        Self { bytes, format, name, order, weight, operand: 0, path: None, is_result: false, is_alone: true }
    }

    /// Reserves what checking the input needs. If other inputs are in the way, it fails and is then read again alone,
    /// so this must only be called before anything of the input has been added.
    pub fn reserve(&self, budget: &Budget, bytes: usize) -> Result<Reservation> {
        self.reserve_for("reading this profile", budget, bytes)
    }

    /// The same for another step, which an error calls `what`.
    pub fn reserve_for(&self, what: &str, budget: &Budget, bytes: usize) -> Result<Reservation> {
        if self.is_alone {
            budget.reserve(what, bytes)
        } else {
            budget.reserve_beside_others(what, bytes).map_err(|error| error.that_can_wait())
        }
    }
}
