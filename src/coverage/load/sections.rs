//! The three kinds of section that hold an object's coverage mapping.

use std::path::Path;

use bstr::ByteSlice;
use object::{BinaryFormat, Endianness, Object, ObjectSection};

use crate::binary::{Architecture, Program};
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};

/// What `llvm-cov convert-for-testing` writes. Each number is a ULEB128, and each part is padded to 8 bytes.
///
/// ```text
/// magic | version | size of names | address of names | names | size of file tables | file tables | functions
/// ```
const TESTING_MAGIC: &[u8] = b"llvmcovm";
/// The first version has no size of the file tables.
const TESTING_WITHOUT_SIZE: &[u8] = b"testdata";
const TESTING_WITH_SIZE: &[u8] = &1u64.to_le_bytes();

/// The part of WebAssembly's `name` section that names data segments.
const WASM_SEGMENT_NAMES: u8 = 9;

/// The coverage sections of one object. Each is a list, since a relocatable object has a section for each function.
#[derive(Default)]
pub(super) struct CoverageSections<'a> {
    pub file_tables: Vec<Cursor<'a>>,
    pub functions: Vec<Cursor<'a>>,
    pub names: Vec<Cursor<'a>>,
    /// The address of the names, which the records of version 1 point into.
    pub names_address: u64,
    pub has_narrow_pointers: bool,
    pub byte_order: Endianness,
    pub build_id: Option<Vec<u8>>,
}

impl<'a> CoverageSections<'a> {
    /// The sections of an object in the file at `path`, or `None` if it has no coverage mapping.
    pub fn read(path: &'a Path, bytes: Cursor<'a>, architecture: Option<&Architecture>) -> Result<Option<Self>> {
        if bytes.rest().starts_with(TESTING_MAGIC) {
            return Self::read_testing_format(bytes).map(Some);
        }
        let program = Program::parse(path, bytes)?;
        if let Some(wanted) = architecture {
            wanted.check(program.object.architecture())?;
        }
        let is_wasm = program.object.format() == BinaryFormat::Wasm;
        let mut found =
            Self { byte_order: program.object.endianness(), build_id: program.build_id(), ..Self::default() };
        found.has_narrow_pointers = !program.object.is_64();
        for section in program.object.sections() {
            let mut name = section.name_bytes().map_err(|error| program.damaged(error))?;
            // COFF's linker orders the sections of one name by what follows a dollar sign.
            if let Some((stem, _)) = name.split_once_str("$")
                && program.is_coff()
            {
                name = stem;
            }
            match name {
                b"__llvm_covmap" | b".lcovmap" => found.file_tables.push(program.stored_content(&section)?),
                b"__llvm_covfun" | b".lcovfun" => found.functions.push(program.stored_content(&section)?),
                b"__llvm_prf_names" | b".lprfn" if !is_wasm => {
                    found.names_address = section.address();
                    found.names.push(program.stored_content(&section)?);
                }
                // With binary correlation, the names are in a section that is never loaded.
                b"__llvm_covnames" | b".lcovn" => found.names.push(program.stored_content(&section)?),
                b"name" if is_wasm => {
                    let Some(index) = wasm_names_segment(program.stored_content(&section)?)? else { continue };
                    let mut segments = program.object.sections().filter(|other| other.name() == Ok("<data_segment>"));
                    if let Some(segment) = segments.nth(index) {
                        found.names.push(program.stored_content(&segment)?);
                    }
                }
                _ => {}
            }
        }
        if found.file_tables.is_empty() || found.names.is_empty() {
            return Ok(None);
        }
        Ok(Some(found))
    }

    fn read_testing_format(mut file: Cursor<'a>) -> Result<Self> {
        let start = file.offset();
        let skip_padding = |file: &mut Cursor<'_>| file.skip_padding((file.offset() - start) as u64);
        file.take(TESTING_MAGIC.len() as u64)?;
        let version = file.take(8)?;
        let names_size = file.uleb()?;
        let names_address = file.uleb()?;
        let names = vec![file.section(names_size)?];
        let stated_size = match version {
            TESTING_WITH_SIZE => Some(file.uleb()?),
            TESTING_WITHOUT_SIZE => None,
            _ => return Err(Error::unsupported("unknown version of the format of convert-for-testing")),
        };
        skip_padding(&mut file)?;
        let tables_size = match stated_size {
            Some(size) => size,
            None => size_of_testing_tables(file)?,
        };
        let file_tables = vec![file.section(tables_size)?];
        if !file.is_empty() {
            skip_padding(&mut file)?;
        }
        Ok(Self {
            file_tables,
            functions: vec![file],
            names,
            names_address,
            byte_order: Endianness::Little,
            ..Self::default()
        })
    }
}

/// Up to version 3, the file tables hold the functions too. Later, there is one table before the functions.
fn size_of_testing_tables(tables: Cursor<'_>) -> Result<u64> {
    let [_, paths_size, _, stored_version] = { tables }.read::<[[u8; 4]; 4]>()?.map(u32::from_le_bytes);
    Ok(if stored_version < 3 { tables.rest().len() as u64 } else { 16 + u64::from(paths_size) })
}

/// Which data segment of a linked WebAssembly module holds the names of functions.
fn wasm_names_segment(mut section: Cursor<'_>) -> Result<Option<usize>> {
    while !section.is_empty() {
        let kind = section.u8()?;
        let size = section.uleb()?;
        let mut entries = section.section(size)?;
        if kind == WASM_SEGMENT_NAMES {
            for _ in 0..entries.uleb()? {
                let index = entries.uleb()?;
                let length = entries.uleb()?;
                if entries.take(length)? == b"__llvm_prf_names" {
                    return Ok(usize::try_from(index).ok());
                }
            }
        }
    }
    Ok(None)
}
