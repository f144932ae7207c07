//! One input of a merge, and the two steps by which every kind of merger takes it.

use std::path::Path;

use crate::error::{Error, Result};
use crate::io::Loader;

/// What messages call data that is given to a merger as values, and not as a file.
pub(crate) const DIRECT_INPUT: &str = "(added directly)";

/// The bytes of one profile and its place in the merge.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub bytes: &'a [u8],
    /// What messages call it.
    pub name: &'a str,
    /// Rises with input order, not always by one. It settles every "first one wins" rule.
    pub order: u64,
    /// At least 1.
    pub weight: u64,
}

/// An input that has been checked whole.
pub(crate) struct Prepared<P> {
    /// What is left to do in input order.
    pub pending: P,
    /// Heap bytes that `pending` holds, so that the driver can bound what waits for a commit.
    pub held_bytes: usize,
    /// Whether the input holds no data at all.
    pub empty: bool,
    /// Build ids of the programs that it came from.
    pub build_ids: Vec<Vec<u8>>,
}

/// A merger, as the drivers of many inputs see it.
pub(crate) trait Fold: Sync {
    type Pending: Send;

    /// Checks an input whole and does the work that does not depend on input order.
    ///
    /// Runs on many inputs at once, in any order, and may use rayon itself. It never waits for
    /// another input. After an error, which names the input, nothing of that input is merged.
    fn prepare(&self, input: &Input<'_>) -> Result<Prepared<Self::Pending>>;

    /// Finishes prepared inputs, given in input order. An error fails the merge.
    fn commit(&mut self, pending: Vec<Self::Pending>) -> Result<()>;

    /// Both steps for a single input.
    fn fold_input(&mut self, input: &Input<'_>) -> Result<()> {
        check_weight(input.weight)?;
        let prepared = self.prepare(input)?;
        self.commit(vec![prepared.pending])
    }

    /// Both steps for a single file.
    fn fold_file(&mut self, path: &Path, order: u64, weight: u64) -> Result<()> {
        let name = path.to_string_lossy();
        Loader::default().with_file(path, |bytes| self.fold_input(&Input { bytes, name: &name, order, weight }))
    }
}

pub(crate) fn check_weight(weight: u64) -> Result<()> {
    if weight == 0 { Err(Error::usage("input weight must be a positive integer")) } else { Ok(()) }
}
