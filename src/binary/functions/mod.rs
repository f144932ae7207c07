//! Which functions a build has, by its profile records, symbols, debug info and pseudo-probes.

mod code;
mod compiler;
mod counters;
mod described;
mod fitting;
mod matcher;
mod table;

use std::borrow::Cow;
use std::path::Path;

use bstr::ByteSlice;
use object::{Object, ObjectSection};

pub(crate) use self::code::CodeFunctions;
pub(crate) use self::counters::CountedFunctions;
pub(crate) use self::described::{CounterDescription, DescribedCounters};
pub(crate) use self::fitting::{Fitting, NewNames};
pub(crate) use self::matcher::{Fit, NameMatcher, NameMatches, NameSources};
pub(crate) use self::table::FunctionTable;
use super::compression::plain_content;
use super::program::{Program, with_program};
use crate::codec::name_hash;
use crate::diagnostic::{Error, Result};
use crate::profile::{PROMOTED_SUFFIX, StaticName};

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
                let has_counters = functions.counted.add(program)?;
                let has_code = functions.code.add(program)?;
                if has_counters || has_code {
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
        if self.name(md5).is_some() {
            return true;
        }
        let Some(mut symbol) = name else { return false };
        // Only profile names say which file a static function is in. Without them, its symbol has to do.
        if self.counted.is_empty()
            && let Some(name) = StaticName::parse(symbol)
        {
            symbol = name.symbol;
        }
        if let Some((before, _)) = symbol.rsplit_once_str(PROMOTED_SUFFIX) {
            symbol = before;
        }
        self.code.table.has(name_hash(symbol))
    }

    /// The name that has this hash.
    pub fn name(&self, md5: u64) -> Option<&[u8]> {
        self.counted.table.name(md5).or_else(|| self.code.table.name(md5))
    }
}

/// The content of each section with one of these names. An object file has one for each inline function, and in COFF
/// they have a suffix such as `$M`.
fn sections_named<'a>(program: &Program<'a>, names: &[&str]) -> impl Iterator<Item = Result<Cow<'a, [u8]>>> {
    let is_wanted = |name: &str| names.contains(&name.split('$').next().unwrap_or(name));
    let sections = program.object.sections().filter(move |section| section.name().is_ok_and(is_wanted));
    sections.map(|section| plain_content(&section))
}
