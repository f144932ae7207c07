//! The functions that programs contain, for dropping all others from a profile.

use std::path::Path;
use std::sync::Arc;

use super::editable::Function;
use crate::binary::ProgramFunctions;
use crate::diagnostic::Result;

/// The functions that some programs and libraries have, by their profile names, symbols and debug info.
#[derive(Clone, Debug)]
pub struct Programs(Arc<ProgramFunctions>);

impl Programs {
    /// Reads programs, shared libraries, object files or dSYM bundles. Each must name at least one function.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Self> {
        ProgramFunctions::read(paths).map(|functions| Self(Arc::new(functions)))
    }

    /// Whether one of the programs contains `function`.
    pub fn contains(&self, function: Function<'_>) -> bool {
        self.0.has(function.name, function.md5)
    }

    /// Whether a program lacks both counters and debug info, so that it has no trace of a function that was inlined
    /// everywhere.
    pub(super) fn may_hide_inlined_functions(&self) -> bool {
        self.0.counted.is_empty() && self.0.code.without_inlinees != 0
    }
}
