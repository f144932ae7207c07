//! From file tables to paths. Only the paths that functions use are resolved, and each is stored once.

use std::borrow::Cow;
use std::hash::Hash;
use std::sync::Mutex;

use hashbrown::HashMap;

use super::catalog::{Catalog, Encoded};
use super::objects::ObjectFiles;
use crate::codec::{Cursor, zlib};
use crate::coverage::model::PathId;
use crate::coverage::path;
use crate::diagnostic::{Error, Result};
use crate::system::{into_inner, lock};

/// From this version on, the first path of a table is the folder that the others are relative to.
const RELATIVE_PATHS: u64 = 6;
/// Systems open no longer path. One folder can be joined to a great many short names.
const MAX_PATH_BYTES: u64 = 4096;

pub(super) struct FileLists {
    pub paths: Vec<Vec<u8>>,
    /// The distinct lists of paths, each by file id.
    pub lists: Vec<Vec<PathId>>,
    /// Which of them each of the catalog's lists is.
    pub by_catalog_id: Vec<u32>,
}

impl FileLists {
    pub fn resolve(catalog: &Catalog, objects: &ObjectFiles, compilation_dir: Option<&[u8]>) -> Result<Self> {
        let mut used = vec![Vec::new(); catalog.file_tables.items.len()];
        for files in catalog.file_lists.keys() {
            used[files.table as usize].extend(&files.indices);
        }
        let paths = Mutex::new(Numbering::default());
        let tables = objects.decode_all(&catalog.file_tables.items, |index, table| {
            let resolved = resolve_table(table, &used[index], compilation_dir)?;
            let mut paths = lock(&paths);
            Ok(resolved.into_iter().map(|(index, path)| (index, paths.id_of(path))).collect::<HashMap<_, _>>())
        })?;

        let mut lists = Numbering::default();
        let mut by_catalog_id = vec![0; catalog.file_lists.len()];
        for (files, &id) in &catalog.file_lists {
            let table = &tables[files.table as usize];
            by_catalog_id[id as usize] = lists.id_of(files.indices.iter().map(|index| table[index]).collect());
        }
        Ok(Self { paths: into_inner(paths).into_items(), lists: lists.into_items(), by_catalog_id })
    }
}

/// The paths at the `used` indices, which are all below the table's stated size.
fn resolve_table(table: &Encoded, used: &[u32], compilation_dir: Option<&[u8]>) -> Result<HashMap<u32, Vec<u8>>> {
    let mut header = table.cursor();
    let count = header.uleb()?;
    let plain_size = header.uleb()?;
    let packed_size = header.uleb()?;
    let plain: Cow<'_, [u8]> = match packed_size {
        0 => header.rest().into(),
        _ => zlib::inflate(header.take(packed_size)?, plain_size)?.into(),
    };
    let mut entries = Cursor::new(&plain);
    let read_name = |_| match entries.uleb().and_then(|length| entries.take(length)) {
        Ok(name) if name.len() as u64 <= MAX_PATH_BYTES => Ok(name),
        Ok(_) => Err(Error::limit(format_args!("a path is longer than the limit of {MAX_PATH_BYTES} bytes"))),
        // An offset into inflated bytes would mislead, so the error is placed at the table.
        Err(_) => Err(Error::malformed(format_args!("a file table holds fewer than its {count} paths"))),
    };
    let names = (0..count).map(read_name).collect::<Result<Vec<_>>>()?;

    let mut resolved = HashMap::new();
    for &index in used {
        let name = names[index as usize];
        resolved.entry(index).or_insert_with(|| {
            if index > 0 && table.parameter >= RELATIVE_PATHS {
                path::joined(compilation_dir.unwrap_or(names[0]), name)
            } else {
                name.to_vec()
            }
        });
    }
    Ok(resolved)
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
