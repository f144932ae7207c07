//! From file tables to sources. Only the paths that functions use are looked for, and each of them once.
//!
//! ```text
//! from version 4   number of paths | plain size | zlib size, or 0 | for each path: length, bytes
//! up to version 3  number of paths | for each path: length, bytes
//! ```

use std::borrow::Cow;
use std::hash::Hash;
use std::sync::Mutex;

use hashbrown::HashMap;
use rayon::prelude::*;

use super::catalog::{Catalog, EncodedItem};
use super::objects::ObjectFiles;
use super::scan::SEPARATE_RECORDS;
use crate::codec::{Cursor, zlib};
use crate::coverage::instance::PathId;
use crate::coverage::sources::{Locator, RecordedPath, SourceLocation};
use crate::diagnostic::{Error, Result};
use crate::system::{into_inner, lock};

/// From this version on, the first path of a table is the compilation directory, to which the others are relative.
const RELATIVE_PATHS: u64 = 6;
/// A path is limited to Linux's `PATH_MAX`. Without a limit, joining one long folder to many names could exhaust
/// memory.
const MAX_PATH_BYTES: u64 = 4096;

pub(super) struct FileLists {
    /// The sources, by their [`PathId`].
    pub sources: Vec<SourceLocation>,
    /// The distinct lists of sources, each by file id.
    pub lists: Vec<Vec<PathId>>,
    /// Which of those lists each of the catalog's lists is.
    pub by_catalog_id: Vec<u32>,
}

impl FileLists {
    pub fn resolve(
        catalog: &Catalog,
        objects: &ObjectFiles,
        compilation_dir: Option<&[u8]>,
        locator: &Locator,
    ) -> Result<Self> {
        let mut used = vec![Vec::new(); catalog.file_tables.items.len()];
        for files in catalog.file_lists.keys() {
            used[files.table as usize].extend(&files.indices);
        }
        let spellings = Mutex::new(Numbering::default());
        let tables = objects.decode_all(&catalog.file_tables.items, |index, table| {
            let recorded = read_table(table, &used[index], compilation_dir)?;
            let mut spellings = lock(&spellings);
            Ok(recorded.into_iter().map(|(index, path)| (index, spellings.id_of(path))).collect::<HashMap<_, _>>())
        })?;

        let locations: Vec<_> =
            into_inner(spellings).into_items().par_iter().map(|path| locator.locate(path)).collect();
        let mut identities = Numbering::default();
        let mut sources: Vec<SourceLocation> = Vec::new();
        let mut source_of_spelling = Vec::new();
        for location in locations {
            let id = identities.id_of(locator.identity(&location));
            match sources.get_mut(id as usize) {
                Some(known) => known.add_spelling(location),
                None => sources.push(location),
            }
            source_of_spelling.push(id);
        }

        let mut lists = Numbering::default();
        let mut by_catalog_id = vec![0; catalog.file_lists.len()];
        for (files, &id) in &catalog.file_lists {
            let table = &tables[files.table as usize];
            let list = files.indices.iter().map(|index| source_of_spelling[table[index] as usize]).collect();
            by_catalog_id[id as usize] = lists.id_of(list);
        }
        Ok(Self { sources, lists: lists.into_items(), by_catalog_id })
    }
}

/// The paths at the `used` indices, which are all below the table's stated size.
fn read_table(table: &EncodedItem, used: &[u32], compilation_dir: Option<&[u8]>) -> Result<HashMap<u32, RecordedPath>> {
    let version = table.parameter;
    let mut header = table.cursor();
    let count = header.uleb()?;
    let mut plain = Cow::from(header.rest());
    if version >= SEPARATE_RECORDS.into() {
        let plain_size = header.uleb()?;
        plain = match header.uleb()? {
            0 => header.rest().into(),
            packed_size => zlib::inflate(header.take(packed_size)?, plain_size)?.into(),
        };
    }
    let mut entries = Cursor::new(&plain);
    let read_name = |_| match entries.uleb().and_then(|length| entries.take(length)) {
        Ok(name) if name.len() as u64 <= MAX_PATH_BYTES => Ok(name),
        Ok(_) => Err(Error::limit(format_args!("a path is longer than the limit of {MAX_PATH_BYTES} bytes"))),
        // An offset into inflated bytes would mislead, so the error is placed at the table.
        Err(_) => Err(Error::malformed(format_args!("a file table holds fewer than its {count} paths"))),
    };
    let names = (0..count).map(read_name).collect::<Result<Vec<_>>>()?;

    let mut recorded = HashMap::new();
    for &index in used {
        recorded.entry(index).or_insert_with(|| {
            let has_folder = index > 0 && version >= RELATIVE_PATHS;
            RecordedPath::new(has_folder.then(|| compilation_dir.unwrap_or(names[0])), names[index as usize])
        });
    }
    Ok(recorded)
}

/// Gives each distinct item a number, from 0 up.
#[derive(Default)]
struct Numbering<T>(HashMap<T, u32>);

impl<T: Hash + Eq> Numbering<T> {
    fn id_of(&mut self, item: T) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(item).or_insert(next)
    }

    fn into_items(self) -> Vec<T> {
        let mut items: Vec<_> = self.0.into_iter().collect();
        items.sort_unstable_by_key(|&(_, id)| id);
        items.into_iter().map(|(item, _)| item).collect()
    }
}
