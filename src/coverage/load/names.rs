//! The names of functions. Records hold only their hashes, so every distinct chunk of names is inflated and hashed.

use std::sync::OnceLock;

use hashbrown::{HashMap, HashSet};

use super::catalog::Catalog;
use super::objects::ObjectFiles;
use crate::codec::name_hashes;
use crate::codec::names::Chunk;
use crate::coverage::instance::{NameRef, NameStore};
use crate::diagnostic::{Result, Warning, WarningKind, counted};

pub(super) struct RecordNames {
    pub store: NameStore,
    /// The name of each record, by its id.
    pub by_record: Vec<NameRef>,
    /// The hashes of the names of static functions that two translation units of one object have.
    pub doubled: HashSet<u64>,
    pub warning: Option<Warning>,
}

/// What one chunk gave.
struct ChunkNames {
    /// The names that no earlier chunk had supplied, one after the other.
    block: Vec<u8>,
    static_hashes: Vec<u64>,
}

/// Stores each name that a record needs once.
pub(super) fn resolve(catalog: &Catalog, objects: &ObjectFiles) -> Result<RecordNames> {
    let mut wanted: HashMap<u64, OnceLock<NameRef>> =
        catalog.records.iter().map(|record| (record.name_hash, OnceLock::new())).collect();
    let chunks = objects.decode_all(&catalog.name_chunks.items, |block, stored| {
        let inflated_size = Some(stored.parameter).filter(|&size| size != 0);
        let chunk = Chunk { offset: stored.origin.offset, payload: &stored.bytes, inflated_size };
        let joined = chunk.joined()?;
        let names = chunk.split(&joined)?;
        let may_have_statics = memchr::memchr(b':', &joined).is_some();
        let mut kept = Vec::new();
        let mut static_hashes = Vec::new();
        let mut size = 0;
        for (name, hash) in names.iter().zip(name_hashes(&names)) {
            let Some(slot) = wanted.get(&hash) else { continue };
            // A chunk is under 4 GiB, so its offsets fit.
            if slot.set(NameRef { block: block as u32, start: size as u32, length: name.len() as u32 }).is_ok() {
                kept.push(*name);
                size += name.len();
            }
            if may_have_statics && name.contains(&b':') {
                static_hashes.push(hash);
            }
        }
        Ok(ChunkNames { block: kept.concat(), static_hashes })
    })?;
    let doubled = doubled_names(&chunks, objects);
    let mut blocks: Vec<_> = chunks.into_iter().map(|chunk| chunk.block).collect();

    // A linker that drops an unused function may drop its name and keep its record.
    let mut generated_names = Vec::new();
    let mut nameless = Vec::new();
    let mut by_record = Vec::with_capacity(catalog.records.len());
    for record in &catalog.records {
        let name = wanted.entry(record.name_hash).or_default().get_or_init(|| {
            let name = format!("unnamed_{:016x}", record.name_hash);
            nameless.push(record.rank);
            generated_names.extend(name.as_bytes());
            NameRef {
                block: blocks.len() as u32,
                start: (generated_names.len() - name.len()) as u32,
                length: name.len() as u32,
            }
        });
        by_record.push(*name);
    }
    blocks.push(generated_names);
    let warning = nameless.iter().min().map(|first| {
        let finding = format!("the linker has dropped the name of {}", counted(nameless.len(), "function"));
        Warning::new(WarningKind::Notice, finding).in_input(objects.name(first.object), 0)
    });
    Ok(RecordNames { store: NameStore(blocks), by_record, doubled, warning })
}

fn doubled_names(chunks: &[ChunkNames], objects: &ObjectFiles) -> HashSet<u64> {
    let mut doubled = HashSet::new();
    let mut seen = HashSet::new();
    for object in objects.all() {
        seen.clear();
        let hashes = object.items.name_chunks.iter().flat_map(|&chunk| &chunks[chunk as usize].static_hashes);
        doubled.extend(hashes.filter(|&&hash| !seen.insert(hash)));
    }
    doubled
}
