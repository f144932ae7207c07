//! The functions that have counters in an instrumented or coverage build.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};
use object::{Endian, Object, ObjectSection, ObjectSymbol};

use crate::binary::compression::plain_content;
use crate::binary::correlation::{Findings, Layout};
use crate::binary::probes;
use crate::binary::program::Program;
use crate::codec::{Cursor, name_hashes, names};
use crate::diagnostic::Result;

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
    names: HashMap<u64, Vec<u8>>,
    /// The name hash and the structural hash of each record.
    records: HashSet<[u64; 2]>,
    /// The version word of its raw profiles, if the program has symbols.
    pub version_word: Option<u64>,
}

impl CountedFunctions {
    /// Reads programs and libraries, each of which must be instrumented.
    pub fn read(paths: &[impl AsRef<std::path::Path>]) -> Result<Self> {
        let mut functions = Self::default();
        for path in paths {
            super::with_program(path.as_ref(), |program| {
                if functions.add(program)? {
                    Ok(())
                } else {
                    Err(crate::Error::unsupported(
                        "the program has no profile counters, so it has no hashes to compare; \
                 name a build that is instrumented as the profiled one was",
                    ))
                }
            })?;
        }
        Ok(functions)
    }

    /// Returns whether the program has any function with counters.
    pub(super) fn add(&mut self, program: &Program<'_>) -> Result<bool> {
        for section in contents(program, &NAME_SECTIONS) {
            let names = names::read(Cursor::new(&section?)).map_err(|error| error.context("profile names"))?;
            let hashes = name_hashes(&Vec::from_iter(names.iter().map(Vec::as_slice)));
            self.names.extend(hashes.into_iter().zip(names));
        }
        let mut found = false;
        for section in contents(program, &RECORD_SECTIONS) {
            // The size of a record differs between releases, and linkers pad between records. But each starts, at a
            // multiple of 8, with the hash of a known name and then the structural hash.
            let section = section?;
            let order = program.object.endianness();
            let mut words = section.as_chunks::<8>().0.iter().map(|&word| order.read_u64(word));
            while let Some((name, hash)) = words.find(|word| self.names.contains_key(word)).zip(words.next()) {
                self.records.insert([name, hash]);
                found = true;
            }
        }
        if let Ok(layout) = Layout::of(program)
            && (!found || has_correlation_mark(program)?)
            && !program.is_coff()
        {
            for function in probes::functions(program, &layout, &mut Findings::new(program, 1))? {
                self.records.insert([function.name_hash, function.hash]);
                self.names.insert(function.name_hash, function.name);
                found = true;
            }
        }
        self.version_word = self.version_word.or_else(|| version_word(program));
        Ok(found)
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The name that has this hash.
    pub fn name(&self, md5: u64) -> Option<&[u8]> {
        self.names.get(&md5).map(Vec::as_slice)
    }

    /// The name of each function with counters, once for each of its structural hashes, with that hash.
    pub fn records(&self) -> impl Iterator<Item = CountedFunction<'_>> {
        self.records.iter().filter_map(|&[md5, hash]| Some(CountedFunction { name: self.name(md5)?, md5, hash }))
    }
}

/// What a data record says about a function.
#[derive(Clone, Copy)]
pub(crate) struct CountedFunction<'a> {
    pub name: &'a [u8],
    pub md5: u64,
    pub hash: u64,
}

/// The content of each section with one of these names. An object file has one for each inline function, and in COFF
/// they have a suffix such as `$M`.
pub(super) fn contents<'a>(program: &Program<'a>, names: &[&str]) -> impl Iterator<Item = Result<Cow<'a, [u8]>>> {
    let is_wanted = |name: &str| names.contains(&name.split('$').next().unwrap_or(name));
    let sections = program.object.sections().filter(move |section| section.name().is_ok_and(is_wanted));
    sections.map(|section| plain_content(&section))
}

fn has_correlation_mark(program: &Program<'_>) -> Result<bool> {
    let strings = contents(program, &[".debug_str", "__debug_str"]).next().transpose()?;
    Ok(strings.is_some_and(|strings| memchr::memmem::find(&strings, CORRELATION_MARK).is_some()))
}

fn version_word(program: &Program<'_>) -> Option<u64> {
    let object = &program.object;
    let symbol = object.symbols().find(|symbol| symbol.name().is_ok_and(|name| name.ends_with(VERSION_SYMBOL)))?;
    let section = object.section_by_index(symbol.section_index()?).ok()?;
    let word = section.data_range(symbol.address(), 8).ok()??;
    Some(object.endianness().read_u64(word.try_into().ok()?))
}
