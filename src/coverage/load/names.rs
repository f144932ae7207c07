//! The names of functions. Records hold only their hashes, so every distinct chunk of names is inflated and hashed.

use std::sync::OnceLock;

use hashbrown::HashMap;

use super::catalog::Catalog;
use super::objects::ObjectFiles;
use crate::codec::name_hashes;
use crate::codec::names::Chunk;
use crate::coverage::model::{NameRef, NameStore};
use crate::diagnostic::{Error, Result};

/// Stores each name that a record needs once, and says where that of each record is.
pub(super) fn resolve(catalog: &Catalog, objects: &ObjectFiles) -> Result<(NameStore, Vec<NameRef>)> {
    let wanted: HashMap<u64, OnceLock<NameRef>> =
        catalog.records.iter().map(|record| (record.name_hash, OnceLock::new())).collect();
    let blocks = objects.decode_all(&catalog.name_chunks.items, |block, stored| {
        let inflated_size = Some(stored.parameter).filter(|&size| size != 0);
        let chunk = Chunk { offset: stored.origin.offset, payload: &stored.bytes, inflated_size };
        let joined = chunk.joined()?;
        let names = chunk.split(&joined)?;
        let mut kept = Vec::new();
        let mut size = 0;
        for (name, hash) in names.iter().zip(name_hashes(&names)) {
            // A chunk is under 4 GiB, so its offsets fit.
            let place = NameRef { block: block as u32, start: size as u32, length: name.len() as u32 };
            if wanted.get(&hash).is_some_and(|slot| slot.set(place).is_ok()) {
                kept.push(*name);
                size += name.len();
            }
        }
        Ok(kept.concat())
    })?;
    let names = catalog.records.iter().map(|record| {
        wanted[&record.name_hash].get().copied().ok_or_else(|| {
            let cause = format!("malformed coverage data: no function name has the hash {:#x}", record.name_hash);
            Error::malformed(cause).in_file(objects.name(record.rank.object))
        })
    });
    Ok((NameStore(blocks), names.collect::<Result<_>>()?))
}
