//! The three kinds of section that hold an object's coverage mapping.

use bstr::ByteSlice;
use object::{BinaryFormat, Endianness, Object, ObjectSection};

use super::Architecture;
use crate::binary;
use crate::codec::Cursor;
use crate::diagnostic::{Error, Result};

/// What `llvm-cov convert-for-testing` writes: this magic and version, then the three sections alone.
const BARE_SECTIONS: &[u8] = b"llvmcovm\x01\0\0\0\0\0\0\0";

/// The part of WebAssembly's `name` section that names data segments.
const WASM_SEGMENT_NAMES: u8 = 9;

/// A relocatable object has a section for each function.
#[derive(Default)]
pub(in crate::coverage) struct Sections<'a> {
    pub file_tables: Vec<Cursor<'a>>,
    pub functions: Vec<Cursor<'a>>,
    pub names: Vec<Cursor<'a>>,
    pub byte_order: Endianness,
    pub build_id: Option<Vec<u8>>,
}

impl<'a> Sections<'a> {
    /// The sections of an object, unless it has no coverage mapping.
    pub(super) fn read(file: Cursor<'a>, architecture: Option<&Architecture>) -> Result<Option<Self>> {
        if file.rest().starts_with(BARE_SECTIONS) {
            return Self::read_bare(file).map(Some);
        }
        if object::FileKind::parse(file.rest()).is_err() {
            return Err(Error::malformed("not recognized as an object file, an archive or a program"));
        }
        let damaged = |error| file.error(format_args!("damaged object file: {error}"));
        let object = object::File::parse(file.rest()).map_err(damaged)?;
        architecture.map_or(Ok(()), |wanted| wanted.check(object.architecture()))?;
        let content = |section: &object::Section<'a, '_>| -> Result<Cursor<'a>> {
            let bytes = section.data().map_err(damaged)?;
            let start = bytes.as_ptr().addr().wrapping_sub(file.rest().as_ptr().addr()).min(file.rest().len());
            Ok(Cursor::with_offset(bytes, file.offset() + start))
        };

        let mut found =
            Self { byte_order: object.endianness(), build_id: binary::build_id(&object), ..Self::default() };
        let is_coff = matches!(object.format(), BinaryFormat::Coff | BinaryFormat::Pe);
        for section in object.sections() {
            let name = section.name_bytes().map_err(damaged)?;
            // COFF's linker orders the sections of one name by what follows a dollar sign.
            let name = name.split_once_str("$").filter(|_| is_coff).map_or(name, |(name, _)| name);
            match name {
                b"__llvm_covmap" | b".lcovmap" => found.file_tables.push(content(&section)?),
                b"__llvm_covfun" | b".lcovfun" => found.functions.push(content(&section)?),
                // With binary correlation, the names are in a section that is never loaded.
                b"__llvm_prf_names" | b".lprfn" | b"__llvm_covnames" | b".lcovn"
                    if object.format() != BinaryFormat::Wasm || name == b"__llvm_covnames" =>
                {
                    found.names.push(content(&section)?);
                }
                b"name" if object.format() == BinaryFormat::Wasm => {
                    let mut segments = object.sections().filter(|other| other.name() == Ok("<data_segment>"));
                    let names = wasm_names_segment(content(&section)?)?.and_then(|index| segments.nth(index));
                    found.names.extend(names.as_ref().map(content).transpose()?);
                }
                _ => {}
            }
        }
        Ok(Some(found).filter(|found| !found.file_tables.is_empty() && !found.names.is_empty()))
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
