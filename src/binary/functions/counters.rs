//! The functions that have counters in an instrumented or coverage build.

use std::path::Path;

use object::{Endian, Object, ObjectSection, ObjectSymbol};

use super::table::{FunctionTable, NameUse};
use super::{compiler, sections_named};
use crate::binary::correlation::{Findings, Layout};
use crate::binary::probes;
use crate::binary::program::{Program, with_program};
use crate::codec::{Cursor, name_hashes, names};
use crate::diagnostic::{Error, Result};

/// The sections with names, as ELF and Mach-O and as COFF call them: loaded, and for binary correlation.
const NAME_SECTIONS: [&str; 4] = ["__llvm_prf_names", ".lprfn", "__llvm_covnames", ".lcovn"];
/// The sections with data records, likewise.
const RECORD_SECTIONS: [&str; 4] = ["__llvm_prf_data", ".lprfd", "__llvm_covdata", ".lcovd"];
/// An annotation that only debug-info correlation adds.
const CORRELATION_MARK: &[u8] = b"Num Counters\0";
/// The variable that the runtime copies into the version word of a raw profile.
const VERSION_SYMBOL: &str = "__llvm_profile_raw_version";

/// The names and structural hashes that a build would put in its raw profiles.
#[derive(Debug, Default)]
pub(crate) struct CountedFunctions {
    /// The shapes are structural hashes.
    pub table: FunctionTable,
    releases: Vec<Option<u32>>,
    /// The version word of its raw profiles, if the program has symbols.
    pub version_word: Option<u64>,
}

impl CountedFunctions {
    /// Reads programs and libraries, each of which must be instrumented.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut functions = Self::default();
        for path in paths {
            with_program(path.as_ref(), |program| {
                if functions.add(program)? {
                    return Ok(());
                }
                Err(Error::unsupported(
                    "the program has no profile counters, so it has no hashes to compare; \
                     name a build that is instrumented as the profiled one was",
                ))
            })?;
        }
        Ok(functions)
    }

    /// Returns whether the program has any function with counters.
    pub(super) fn add(&mut self, program: &Program<'_>) -> Result<bool> {
        for section in sections_named(program, &NAME_SECTIONS) {
            let names = names::read(Cursor::new(&section?)).map_err(|error| error.context("profile names"))?;
            let hashes = name_hashes(&Vec::from_iter(names.iter().map(Vec::as_slice)));
            for (name, md5) in names.iter().zip(hashes) {
                self.table.add_name(name, md5, NameUse::Mentioned);
            }
        }
        let mut found = false;
        for section in sections_named(program, &RECORD_SECTIONS) {
            // The size of a record differs between releases, and linkers pad between records. But each starts, at a
            // multiple of 8, with the hash of a known name and then the structural hash.
            let section = section?;
            let order = program.object.endianness();
            let mut words = section.as_chunks::<8>().0.iter().map(|&word| order.read_u64(word));
            while let Some(md5) = words.find(|&word| self.table.name(word).is_some())
                && let Some(hash) = words.next()
            {
                self.table.add_shape(md5, hash);
                found = true;
            }
        }
        if let Ok(layout) = Layout::of(program)
            && (!found || has_correlation_mark(program)?)
            && !program.is_coff()
        {
            for function in probes::functions(program, &layout, &mut Findings::new(program, 1))? {
                self.table.add_name(&function.name, function.name_hash, NameUse::Own);
                self.table.add_shape(function.name_hash, function.hash);
                found = true;
            }
        }
        self.version_word = self.version_word.or_else(|| version_word(program));
        let releases = compiler::llvm_releases(program)?;
        self.releases.extend(if releases.is_empty() { vec![None] } else { releases });
        Ok(found)
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// The newest release of LLVM that compiled a part of the build, if all its compilers tell theirs.
    pub fn llvm_release(&self) -> Option<u32> {
        if self.releases.contains(&None) { None } else { self.releases.iter().flatten().copied().max() }
    }
}

fn has_correlation_mark(program: &Program<'_>) -> Result<bool> {
    let strings = sections_named(program, &[".debug_str", "__debug_str"]).next().transpose()?;
    Ok(strings.is_some_and(|strings| memchr::memmem::find(&strings, CORRELATION_MARK).is_some()))
}

fn version_word(program: &Program<'_>) -> Option<u64> {
    let object = &program.object;
    let symbol = object.symbols().find(|symbol| symbol.name().is_ok_and(|name| name.ends_with(VERSION_SYMBOL)))?;
    let section = object.section_by_index(symbol.section_index()?).ok()?;
    let word = section.data_range(symbol.address(), 8).ok()??;
    Some(object.endianness().read_u64(word.try_into().ok()?))
}
