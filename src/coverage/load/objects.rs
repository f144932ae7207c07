//! Reading the files that are to be reported on, several at once, into one catalog.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::catalog::{CatalogBuilder, Encoded, ObjectId};
use super::scan::Scan;
use super::sections::CoverageSections;
use crate::binary::Architecture;
use crate::binary::container::{self, StoredObject};
use crate::codec::Cursor;
use crate::coverage::Rules;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::system::Loader;

/// A program, library, object file or archive that was built with a coverage mapping.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object {
    /// Where it is.
    pub path: PathBuf,
    /// The part to read of a universal binary.
    pub architecture: Option<Architecture>,
}

impl Object {
    /// The file at `path`, which is not a universal binary.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), architecture: None }
    }
}

/// What one file held.
#[derive(Default)]
pub(super) struct ObjectFile {
    /// The names of its objects that have a mapping.
    pub members: Vec<String>,
    pub build_ids: Vec<Vec<u8>>,
    /// Whether it is an archive whose mappings LLVM ignores, because one member has none.
    pub is_voided: bool,
}

/// The files that have been read, in order.
#[derive(Default)]
pub(super) struct ObjectFiles(pub Vec<ObjectFile>);

impl ObjectFiles {
    pub fn read(&mut self, objects: &[Object], rules: Rules, catalog: &CatalogBuilder) -> Result<()> {
        // Taking the files in order lets most records be found in the catalog, under its shared lock.
        let numbered = (self.0.len() as u32..).zip(objects).par_bridge();
        let read = |loader: &mut Loader, (file, object): (u32, &Object)| {
            let work =
                |bytes: &[u8]| read_file(file, &object.path, bytes, object.architecture.as_ref(), rules, catalog);
            (file, loader.with_file(&object.path, work))
        };
        let mut results: Vec<_> = numbered.map_init(Loader::default, read).collect();
        results.sort_by_key(|&(file, _)| file);
        results.into_iter().try_for_each(|(_, result)| result.map(|file| self.0.push(file)))
    }

    pub fn name(&self, object: ObjectId) -> &str {
        &self.0[object.file as usize].members[object.member as usize]
    }

    /// Decodes all `items` in parallel. If several are damaged, the error is that of the first in the objects.
    pub fn decode_all<T: Send>(
        &self,
        items: &[Encoded],
        decode: impl Fn(usize, &Encoded) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let results: Vec<_> = items.par_iter().enumerate().map(|(index, item)| decode(index, item)).collect();
        let failed = items.iter().zip(&results).filter(|(_, result)| result.is_err());
        let Some(first) = failed.map(|(item, _)| item.origin).min() else { return results.into_iter().collect() };
        let results = items.iter().zip(results).filter(|(item, _)| item.origin == first);
        let blame = |error: Error| as_damage(error).at_offset(first.offset).in_file(self.name(first.object));
        results.map(|(_, result)| result.map_err(blame)).collect()
    }
}

fn read_file(
    file: u32,
    path: &Path,
    bytes: &[u8],
    architecture: Option<&Architecture>,
    rules: Rules,
    catalog: &CatalogBuilder,
) -> Result<ObjectFile> {
    // The name of a slice has told its architecture already.
    let (content, architecture) = match container::slice_for(bytes, architecture)? {
        Some(slice) => (slice, None),
        None => (Cursor::new(bytes), architecture),
    };
    container::with_objects(path, content, |members| {
        let mut all = Vec::new();
        for member in members {
            all.push(
                CoverageSections::read(path, member.bytes, architecture).map_err(|error| error.in_file(&member.name)),
            );
        }
        let is_mapped = |sections: &Result<_>| matches!(sections, Ok(Some(_)));
        let first_unmapped = all.iter().find(|sections| !is_mapped(sections));
        if rules == Rules::Llvm && first_unmapped.is_some_and(Result::is_ok) {
            return Ok(ObjectFile { is_voided: all.iter().any(is_mapped), ..ObjectFile::default() });
        }
        let mut found = ObjectFile::default();
        for (StoredObject { name, .. }, sections) in members.iter().zip(all) {
            let Some(sections) = sections? else { continue };
            let object = ObjectId { file, member: found.members.len() as u32 };
            let added = Scan::new(&sections).and_then(|scan| catalog.add(&scan, object));
            added.map_err(|error| as_damage(error).in_file(name))?;
            found.members.push(name.clone());
            found.build_ids.extend(sections.build_id);
        }
        Ok(found)
    })
}

fn as_damage(error: Error) -> Error {
    if error.kind() == ErrorKind::Malformed { error.context("malformed coverage data") } else { error }
}
