//! Reading the files that are to be reported on, several at once, into one catalog.

use std::path::PathBuf;
use std::time::SystemTime;

use rayon::prelude::*;

use super::catalog::{CatalogBuilder, EncodedItem, Holdings, ObjectId};
use super::scan::ObjectScan;
use super::sections::CoverageSections;
use crate::binary::Architecture;
use crate::binary::container::{self, StoredObject};
use crate::codec::Cursor;
use crate::coverage::findings::Rules;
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

/// An object that has a coverage mapping: a whole file, or a member of an archive.
pub(super) struct MappedObject {
    /// The name that messages give it.
    pub name: String,
    pub build_id: Option<Vec<u8>>,
    /// When its file was written. This is `None` for a program that was found by its build id.
    pub modified: Option<SystemTime>,
    pub holdings: Holdings,
}

/// The mapped objects of each file that has been read, in order.
#[derive(Default)]
pub(super) struct ObjectFiles(pub Vec<Vec<MappedObject>>);

impl ObjectFiles {
    pub fn read(&mut self, objects: &[Object], rules: Rules, catalog: &CatalogBuilder) -> Result<()> {
        // Taking the files in order lets most records be found in the catalog, under its shared lock.
        let numbered = (self.0.len() as u32..).zip(objects).par_bridge();
        let read = |loader: &mut Loader, (file, object): (u32, &Object)| {
            (file, loader.with_file(&object.path, |bytes| read_file(file, object, bytes, rules, catalog)))
        };
        let mut results: Vec<_> = numbered.map_init(Loader::default, read).collect();
        results.sort_by_key(|&(file, _)| file);
        for (_, result) in results {
            self.0.push(result?);
        }
        Ok(())
    }

    pub fn all(&self) -> impl Iterator<Item = &MappedObject> + Clone {
        self.0.iter().flatten()
    }

    pub fn name(&self, object: ObjectId) -> &str {
        &self.0[object.file as usize][object.member as usize].name
    }

    /// Decodes all `items` in parallel. If several are damaged, the error is that of the first in the objects.
    pub fn decode_all<T: Send>(
        &self,
        items: &[EncodedItem],
        decode: impl Fn(usize, &EncodedItem) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let results: Vec<_> = items.par_iter().enumerate().map(|(index, item)| decode(index, item)).collect();
        let mut decoded = Vec::with_capacity(items.len());
        let mut failures = Vec::new();
        for (item, result) in items.iter().zip(results) {
            match result {
                Ok(value) => decoded.push(value),
                Err(error) => failures.push((item.origin, error)),
            }
        }
        match failures.into_iter().min_by_key(|&(origin, _)| origin) {
            Some((origin, error)) => Err(as_damage(error).at_offset(origin.offset).in_file(self.name(origin.object))),
            None => Ok(decoded),
        }
    }
}

fn read_file(
    file: u32,
    object: &Object,
    bytes: &[u8],
    rules: Rules,
    catalog: &CatalogBuilder,
) -> Result<Vec<MappedObject>> {
    let path = &object.path;
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file());
    let modified = metadata.and_then(|metadata| metadata.modified().ok());
    // The name of a slice has told its architecture already.
    let (content, architecture) = match container::slice_for(bytes, object.architecture.as_ref())? {
        Some(slice) => (slice, None),
        None => (Cursor::new(bytes), object.architecture.as_ref()),
    };
    container::with_objects(path, content, |members| {
        let mut mapped = Vec::new();
        for StoredObject { name, bytes } in members {
            match CoverageSections::read(path, *bytes, architecture).map_err(|error| error.in_file(name))? {
                Some(sections) => mapped.push((name, sections)),
                // `llvm-cov` ignores a whole archive if one member has no mapping.
                None if rules == Rules::Llvm => return Ok(Vec::new()),
                None => {}
            }
        }
        let mut objects = Vec::new();
        for (member, (name, sections)) in (0..).zip(mapped) {
            let added = ObjectScan::new(&sections).and_then(|scan| catalog.add(&scan, ObjectId { file, member }));
            let holdings = added.map_err(|error| as_damage(error).in_file(name))?;
            objects.push(MappedObject { name: name.clone(), build_id: sections.build_id, modified, holdings });
        }
        Ok(objects)
    })
}

fn as_damage(error: Error) -> Error {
    if error.kind() == ErrorKind::Malformed { error.context("malformed coverage data") } else { error }
}
