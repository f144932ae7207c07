//! Reading the files that are to be reported on, several at once, into one catalog.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hashbrown::HashSet;
use rayon::prelude::*;

use super::catalog::{CatalogBuilder, EncodedItem, ObjectId, ObjectItems};
use super::discovery::objects_below;
use super::scan::ObjectScan;
use super::sections::CoverageSections;
use crate::binary::container::{self, StoredObject};
use crate::binary::{Architecture, Program};
use crate::codec::Cursor;
use crate::coverage::findings::Rules;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::system::{FileBytes, Loader};

/// A program, library, object file or archive that was built with a coverage mapping.
///
/// A folder stands for every such program and shared library below it, apart from outdated builds that no profile names.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object {
    /// Where it is.
    pub path: PathBuf,
    /// The slice to read, if it is a universal binary.
    pub architecture: Option<Architecture>,
}

impl Object {
    /// The file at `path`, which is not a universal binary.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), architecture: None }
    }

    /// Its own path, or for a folder those of the instrumented programs below it.
    pub(crate) fn program_paths(&self) -> Result<Vec<PathBuf>> {
        if !self.path.is_dir() {
            return Ok(vec![self.path.clone()]);
        }
        let is_wanted = |path: &PathBuf| FileBytes::open(path).is_ok_and(|bytes| is_instrumented_program(path, &bytes));
        Ok(objects_below(&self.path, &mut Vec::new())?.into_par_iter().filter(is_wanted).collect())
    }
}

/// An object that has a coverage mapping: a whole file, or a member of an archive.
pub(super) struct MappedObject {
    /// The name that messages give it.
    pub name: String,
    pub build_id: Option<Vec<u8>>,
    /// When its file was written, or `None` for a program that was found by its build id.
    pub modified: Option<SystemTime>,
    /// Whether it was found in a build folder, and not named.
    pub was_found: bool,
    /// Whether it is a copy or an outdated build, of which nothing is reported.
    pub is_skipped: bool,
    pub items: ObjectItems,
}

/// A file to read.
pub(super) struct WantedFile {
    pub object: Object,
    /// Whether it was found in a build folder, and so is wanted only if it is a linked program.
    pub was_found: bool,
}

/// The files that have been read.
#[derive(Default)]
pub(super) struct ObjectFiles {
    /// The mapped objects of each, in order.
    pub members: Vec<Vec<MappedObject>>,
    /// The build ids of the programs that have no mapping, such as a test program whose tests are all configured out.
    pub unmapped_build_ids: HashSet<Vec<u8>>,
}

impl ObjectFiles {
    pub fn read(&mut self, files: &[WantedFile], rules: Rules, catalog: &CatalogBuilder) -> Result<()> {
        // Taking the files in order lets most records be found in the catalog, under its shared lock.
        let numbered = (self.members.len() as u32..).zip(files).par_bridge();
        let read = |loader: &mut Loader, (file, wanted): (u32, &WantedFile)| {
            let path = &wanted.object.path;
            let read_bytes = |bytes: &[u8]| {
                let members = read_file(file, wanted, bytes, rules, catalog)?;
                let unmapped = if members.is_empty() { Program::parse(path, Cursor::new(bytes)).ok() } else { None };
                Ok((members, unmapped.and_then(|program| program.build_id())))
            };
            (file, loader.with_file(path, read_bytes))
        };
        let mut results: Vec<_> = numbered.map_init(Loader::default, read).collect();
        results.sort_by_key(|&(file, _)| file);
        for (_, result) in results {
            let (members, unmapped_build_id) = result?;
            self.members.push(members);
            self.unmapped_build_ids.extend(unmapped_build_id);
        }
        Ok(())
    }

    pub fn all(&self) -> impl Iterator<Item = &MappedObject> + Clone {
        self.members.iter().flatten().filter(|object| !object.is_skipped)
    }

    pub fn name(&self, object: ObjectId) -> &str {
        &self.members[object.file as usize][object.member as usize].name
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
    &WantedFile { ref object, was_found }: &WantedFile,
    bytes: &[u8],
    rules: Rules,
    catalog: &CatalogBuilder,
) -> Result<Vec<MappedObject>> {
    let path = &object.path;
    if was_found && !is_instrumented_program(path, bytes) {
        return Ok(Vec::new());
    }
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file());
    let modified = metadata.and_then(|metadata| metadata.modified().ok());
    // A slice of a universal binary was chosen by its architecture, so that need not be checked again.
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
            let items = added.map_err(|error| as_damage(error).in_file(name))?;
            objects.push(MappedObject {
                name: name.clone(),
                build_id: sections.build_id,
                modified,
                was_found,
                is_skipped: false,
                items,
            });
        }
        Ok(objects)
    })
}

/// Whether a file is a linked program with coverage. A separate debug file is not: it has the mapping, but no names.
fn is_instrumented_program(path: &Path, bytes: &[u8]) -> bool {
    let is_wanted = |slice: Cursor<'_>| {
        let has_names = |sections: CoverageSections<'_>| sections.names.iter().any(|names| !names.is_empty());
        Program::parse(path, slice).is_ok_and(|program| program.check_linked().is_ok())
            && CoverageSections::read(path, slice, None).is_ok_and(|sections| sections.is_some_and(has_names))
    };
    container::every_slice(bytes).is_ok_and(|slices| slices.into_iter().any(is_wanted))
}

fn as_damage(error: Error) -> Error {
    if error.kind() == ErrorKind::Malformed { error.context("malformed coverage data") } else { error }
}
