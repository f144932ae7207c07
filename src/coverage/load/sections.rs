//! The three kinds of section that hold an object's coverage mapping.

use std::path::Path;

use bstr::ByteSlice;
use object::{BinaryFormat, Endianness, Object, ObjectSection};

use crate::binary::{Architecture, Program};
use crate::codec::Cursor;
use crate::diagnostic::Result;

/// What `llvm-cov convert-for-testing` writes: this magic and version, then the three sections alone.
const BARE_SECTIONS: &[u8] = b"llvmcovm\x01\0\0\0\0\0\0\0";

/// The part of WebAssembly's `name` section that names data segments.
const WASM_SEGMENT_NAMES: u8 = 9;

/// The coverage sections of one object. Each is a list, since a relocatable object has a section for each function.
#[derive(Default)]
pub(super) struct CoverageSections<'a> {
    pub file_tables: Vec<Cursor<'a>>,
    pub functions: Vec<Cursor<'a>>,
    pub names: Vec<Cursor<'a>>,
    pub byte_order: Endianness,
    pub build_id: Option<Vec<u8>>,
}

impl<'a> CoverageSections<'a> {
    /// The sections of an object in the file at `path`, or `None` if it has no coverage mapping.
    pub fn read(path: &'a Path, bytes: Cursor<'a>, architecture: Option<&Architecture>) -> Result<Option<Self>> {
        if bytes.rest().starts_with(BARE_SECTIONS) {
            return Self::read_bare(bytes).map(Some);
        }
        let program = Program::parse(path, bytes)?;
        if let Some(wanted) = architecture {
            wanted.check(program.object.architecture())?;
        }
        let is_wasm = program.object.format() == BinaryFormat::Wasm;
        let mut found =
            Self { byte_order: program.object.endianness(), build_id: program.build_id(), ..Self::default() };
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
                b"__llvm_prf_names" | b".lprfn" if !is_wasm => found.names.push(program.stored_content(&section)?),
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

    fn read_bare(mut file: Cursor<'a>) -> Result<Self> {
        let start = file.offset();
        let skip_padding = |file: &mut Cursor<'_>| file.skip_padding((file.offset() - start) as u64);
        file.take(BARE_SECTIONS.len() as u64)?;
        let names_size = file.uleb()?;
        let _address = file.uleb()?;
        let names = file.section(names_size)?;
        let tables_size = file.uleb()?;
        skip_padding(&mut file)?;
        let file_tables = vec![file.section(tables_size)?];
        skip_padding(&mut file)?;
        let byte_order = Endianness::Little;
        Ok(Self { file_tables, functions: vec![file], names: vec![names], byte_order, build_id: None })
    }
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
