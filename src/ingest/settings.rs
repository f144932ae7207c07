//! How inputs are found and unpacked.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::filter::FileFilter;
use crate::system::{Budget, Resources};

pub(crate) const DEFAULT_MAX_INFLATED_SIZE: u64 = 2 << 30;

/// The most bytes of input that are worked on at once, whatever the memory limit. A large input is itself spread over
/// the threads, so a few of them keep all cores busy.
pub(super) const MOST_BYTES_IN_FLIGHT: usize = 128 << 20;

/// Archives that are to be rejected unread, by name, each with the reason.
pub(crate) type Distrusted = HashMap<String, String>;

/// The settings for reading inputs. [`Self::run`] reads them.
#[derive(Clone)]
pub(crate) struct Ingest {
    /// The most bytes that one profile from a packed file or a pipe may have.
    pub max_inflated_size: u64,
    /// Files to leave out of directories.
    pub exclude: Vec<PathBuf>,
    /// The files to take from directories and archives.
    pub filter: FileFilter,
    /// Whether a file that the links of one directory reach several times is taken each time, as LLVM does.
    pub repeats_linked_files: bool,
    /// The order numbers to give out. Directories and archives need many more than there are paths.
    pub orders: Range<u64>,
    /// What messages call a file.
    pub name: fn(&Path) -> String,
    pub distrusted: Distrusted,
    /// Whether a truncated archive is rejected whole. Otherwise the members before the cut are kept.
    pub rejects_cut_archives: bool,
    pub resources: Resources,
}

impl Ingest {
    pub fn new(resources: Resources) -> Self {
        Self {
            max_inflated_size: DEFAULT_MAX_INFLATED_SIZE,
            exclude: Vec::new(),
            filter: FileFilter::default(),
            repeats_linked_files: false,
            // Order number 0 is left for a stored result that a merge starts from.
            orders: 1..1 << 63,
            name: |path| path.to_string_lossy().into_owned(),
            distrusted: Distrusted::default(),
            rejects_cut_archives: false,
            resources,
        }
    }

    /// The index of the operand that the input with this order number came from. Each of the `operands` owns an equal
    /// share of the numbers.
    pub fn operand_at(&self, order: u64, operands: usize) -> usize {
        let last = operands.saturating_sub(1) as u64;
        let share = ((self.orders.end - self.orders.start) / (last + 1)).max(1);
        (order.saturating_sub(self.orders.start) / share).min(last) as usize
    }

    /// The default settings, for a command that has no memory limit.
    pub fn unlimited() -> Self {
        Self::new(Resources::new(Budget::unlimited()))
    }
}
