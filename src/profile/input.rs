//! One input of a merge, and the steps by which every kind of profile takes it.

use std::path::Path;

use super::Weight;
use crate::diagnostic::Result;
use crate::system::Loader;

/// What messages call data that is given to a merger as values, and not as a file.
pub(crate) const DIRECT_INPUT: &str = "(added directly)";

/// The bytes of one profile and its place in the merge.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub bytes: &'a [u8],
    /// What messages call it.
    pub name: &'a str,
    /// Rises with input order, not always by one. It decides every "first one wins" rule.
    pub order: u64,
    pub weight: Weight,
    /// The index of the caller's path that it came from. The files of a directory or an archive share one.
    pub operand: usize,
    /// The regular file that holds just these bytes, if there is one.
    pub path: Option<&'a Path>,
}

impl<'a> Input<'a> {
    /// An input that is in memory.
    pub fn new(name: &'a str, bytes: &'a [u8], order: u64, weight: Weight) -> Self {
        Self { bytes, name, order, weight, operand: 0, path: None }
    }
}

/// How far an input is from the program that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// As an instrumented program wrote it.
    Raw,
    /// An indexed instrumentation profile, which is the result of an earlier merge.
    Indexed,
    Other,
}

/// An input that has been checked whole, and of which nothing has been added.
pub(crate) trait CheckedInput {
    /// Whether it holds no data at all.
    fn is_empty(&self) -> bool;

    /// The sum of its counters, or of its top-level functions' totals, before its weight. It may take a pass.
    fn total(&self) -> u128;

    /// Those of the programs that it came from.
    fn build_ids(&self) -> &[Vec<u8>] {
        &[]
    }

    fn form(&self) -> Form {
        Form::Other
    }
}

/// The part of an input whose effect depends on input order, such as its kind or its temporal trace.
pub(crate) trait OrderedPart: Send {
    /// Its heap bytes, so that what waits for a slow earlier input can be bounded.
    fn held_bytes(&self) -> usize {
        0
    }
}

/// The running sum of one kind of profile.
///
/// An input is checked, then its ordered part is committed and the rest is added. The last two may happen in either
/// order. Every step may run on any thread and use rayon, and none waits for another input.
pub(crate) trait Accumulator: Sync {
    type Checked<'a>: CheckedInput;
    type Ordered: OrderedPart;

    /// Checks an input whole and adds nothing, so its weight can still be chosen. An error names the input.
    fn check<'a>(&self, input: &Input<'a>) -> Result<Self::Checked<'a>>;

    /// Takes out what has to be committed, which for most inputs is nothing.
    ///
    /// It refuses an input that is already known not to suit those that have been committed.
    fn take_ordered(&self, checked: &mut Self::Checked<'_>, input: &Input<'_>) -> Result<Option<Self::Ordered>>;

    /// Runs for one input at a time, in input order. It refuses an input that does not suit the earlier ones.
    fn commit(&self, ordered: Self::Ordered) -> Result<()>;

    /// Adds the rest, in any order. It fails only if the system does.
    fn add(&self, checked: Self::Checked<'_>, input: &Input<'_>) -> Result<()>;

    /// Commits a checked input at once and adds it, so that one that is refused leaves no counts.
    fn add_checked(&self, mut checked: Self::Checked<'_>, input: &Input<'_>) -> Result<()> {
        self.take_ordered(&mut checked, input)?.map(|ordered| self.commit(ordered)).transpose()?;
        self.add(checked, input)
    }

    /// All the steps, for a caller that has its inputs in order.
    fn add_input(&self, input: &Input<'_>) -> Result<()> {
        self.add_checked(self.check(input)?, input)
    }

    /// The same for a file that holds one bare profile.
    fn add_path(&self, path: &Path, order: u64, weight: Weight) -> Result<()> {
        let name = path.to_string_lossy();
        Loader::default().with_file(path, |bytes| self.add_input(&Input::new(&name, bytes, order, weight)))
    }
}
