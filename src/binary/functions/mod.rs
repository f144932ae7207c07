//! Which functions a build has, by its profile records, symbols, debug info and pseudo-probes.

mod code;
mod counters;
mod described;

use std::path::Path;

use bstr::ByteSlice;

pub(crate) use self::code::CodeFunctions;
pub(crate) use self::counters::CountedFunctions;
pub(crate) use self::described::{CounterDescription, DescribedCounters};
use super::program::with_program;
use crate::codec::name_hash;
use crate::diagnostic::{Error, Result};
use crate::profile::StaticName;

/// Everything that some programs and libraries say about their functions.
#[derive(Debug, Default)]
pub(crate) struct ProgramFunctions {
    pub counted: CountedFunctions,
    pub code: CodeFunctions,
}

impl ProgramFunctions {
    /// Reads programs, shared libraries, object files or dSYM bundles. Each must name at least one function.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut functions = Self::default();
        for path in paths {
            with_program(path.as_ref(), |program| {
                if functions.counted.add(program)? | functions.code.add(program)? {
                    return Ok(());
                }
                Err(Error::unsupported(
                    "the program names no function: it has no profile names, symbols or debug info; \
                     use the file from before it was stripped",
                ))
            })?;
        }
        Ok(functions)
    }

    /// Whether the build has the function with this name hash, or with this name where the profile spells it.
    pub fn has(&self, name: Option<&[u8]>, md5: u64) -> bool {
        // Only profile names say which file a static function is in. Without them, its symbol has to do.
        let has_symbol = |name| {
            let symbol = StaticName::parse(name).filter(|_| self.counted.is_empty()).map_or(name, |name| name.symbol);
            self.code.has(name_hash(symbol.rsplit_once_str(".llvm.").map_or(symbol, |(symbol, _)| symbol)))
        };
        self.name(md5).is_some() || name.is_some_and(has_symbol)
    }

    /// The name that has this hash.
    pub fn name(&self, md5: u64) -> Option<&[u8]> {
        self.counted.name(md5).or_else(|| self.code.name(md5))
    }
}
