//! Warnings: problems that do not stop the work, returned as values.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;

use super::Remedy;
use super::printable::{self, Printable};

/// The class of a [`Warning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// One function name comes with different structural hashes or checksums.
    HashMismatch,
    /// One name and hash come with different numbers of counters, bitmap bytes or value sites.
    CountMismatch,
    /// A count reached its ceiling and stays there.
    Overflow,
    /// The output, or an option, cannot carry some of the data.
    DataDropped,
    /// The output may not suit the LLVM release that is to read it.
    Compatibility,
    /// Anything else worth telling.
    Notice,
}

/// A problem that did not stop the work. It prints as `FILE: FUNCTION: message`.
///
/// Warnings that differ only in their input are combined into one, which has the first input and a count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    kind: WarningKind,
    file: Option<String>,
    function: Option<String>,
    message: String,
    count: u64,
    remedy: Option<Remedy>,
    /// If the warning says that one shape of a function was dropped: the hashes of its name and of that shape's layout.
    dropped_shape: Option<[u64; 2]>,
    /// The position of the file among the inputs. Warnings that name no file sort last.
    order: u64,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl fmt::Display) -> Self {
        let message = printable::shortened(message.to_string());
        Self { kind, file: None, function: None, message, count: 1, remedy: None, dropped_shape: None, order: u64::MAX }
    }

    /// Says which setting would help.
    pub(crate) fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    /// Removes the remedy, for a command that lacks the setting.
    pub(crate) fn without_remedy(self) -> Self {
        Self { remedy: None, ..self }
    }

    pub(crate) fn without_file(self) -> Self {
        Self { file: None, ..self }
    }

    /// Names the input, unless the warning already names another file, such as the input's program.
    pub(crate) fn in_input(self, file: &str, order: u64) -> Self {
        Self { file: self.file.or_else(|| Some(file.to_owned())), order, ..self }
    }

    pub(crate) fn at_order(self, order: u64) -> Self {
        Self { order, ..self }
    }

    /// The position of the warning's input among all inputs.
    pub(crate) fn order(&self) -> u64 {
        self.order
    }

    /// Records which shape was dropped, so that a caller can add where that shape came from.
    pub(crate) fn about_dropped_shape(self, name: u64, layout: u64) -> Self {
        Self { dropped_shape: Some([name, layout]), ..self }
    }

    pub(crate) fn dropped_shape(&self) -> Option<[u64; 2]> {
        self.dropped_shape
    }

    pub(crate) fn in_function(self, name: &[u8]) -> Self {
        Self { function: Some(String::from_utf8_lossy(name).into_owned()), ..self }
    }

    pub(crate) fn repeated(self, count: u64) -> Self {
        Self { count, ..self }
    }

    /// The class of the warning.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    /// The first input that it was found in.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The function that it is about.
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// What was found, without file or function.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How many times it was found.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The setting that would help, if there is one.
    pub fn remedy(&self) -> Option<Remedy> {
        self.remedy
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in [self.file(), self.function()].into_iter().flatten() {
            write!(f, "{}: ", Printable::name(part))?;
        }
        Printable::new(&self.message).fmt(f)
    }
}

/// A set of warnings that combines repeats, so that its memory does not grow with the number of inputs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Warnings(BTreeMap<(WarningKind, Option<String>, String), Warning>);

impl Warnings {
    pub(crate) fn push(&mut self, warning: Warning) {
        match self.0.entry((warning.kind, warning.function.clone(), warning.message.clone())) {
            Entry::Vacant(entry) => _ = entry.insert(warning),
            Entry::Occupied(entry) => {
                let known = entry.into_mut();
                known.count = known.count.saturating_add(warning.count);
                if warning.order < known.order {
                    known.file = warning.file;
                    known.order = warning.order;
                }
            }
        }
    }

    /// The warnings in input order, whatever order they were found in.
    pub(crate) fn into_vec(self) -> Vec<Warning> {
        let mut warnings: Vec<_> = self.0.into_values().collect();
        warnings.sort_by_key(|warning| warning.order);
        warnings
    }
}

impl Extend<Warning> for Warnings {
    fn extend<I: IntoIterator<Item = Warning>>(&mut self, warnings: I) {
        warnings.into_iter().for_each(|warning| self.push(warning));
    }
}
