//! Turning the addresses that value sites saw into the hashes of function and vtable names.

use std::sync::OnceLock;

use hashbrown::HashMap;

use super::dump::{Dump, Fields, Machine, vtable_stride};
use super::introsort;
use crate::instr::values::{Entry, ValueKind};

/// The functions of one run by address.
pub(super) struct Functions {
    /// Address and name hash, in the order of the records.
    listed: Vec<(u64, u64)>,
    /// Nothing where a linker folded several functions into one address.
    by_address: HashMap<u64, Option<u64>>,
    /// `listed` as LLVM sorts it: the first at an address gets the calls.
    sorted: OnceLock<Vec<(u64, u64)>>,
}

impl Functions {
    pub fn new<M: Machine>(data: &[u8], fields: &Fields) -> Self {
        let pair = |record| (M::pointer(record, fields.function_pointer), M::u64(record, Fields::NAME_HASH));
        let listed: Vec<_> = data.chunks_exact(fields.stride).map(pair).filter(|&(address, _)| address != 0).collect();
        let mut by_address = HashMap::with_capacity(listed.len());
        for &(address, name_hash) in &listed {
            by_address.entry(address).or_insert(Some(name_hash)).take_if(|known| *known != name_hash);
        }
        Self { listed, by_address, sorted: OnceLock::new() }
    }

    /// Resolves the call targets of a run whose functions all lie `shift` bytes further on.
    pub fn resolve(&self, entries: &mut [Entry], shift: u64) {
        for entry in entries.iter_mut().filter(|entry| entry.site.is(ValueKind::CallTarget)) {
            let address = entry.value.wrapping_sub(shift);
            entry.value =
                self.by_address.get(&address).map_or(0, |name| name.unwrap_or_else(|| self.first_at(address)));
        }
    }

    fn first_at(&self, address: u64) -> u64 {
        let sorted = self.sorted.get_or_init(|| {
            let mut sorted = self.listed.clone();
            introsort::sort(&mut sorted);
            sorted
        });
        sorted[sorted.partition_point(|&(other, _)| other < address)].1
    }
}

/// Resolves the vtable values of a dump. A value may point anywhere inside its vtable.
pub(super) fn resolve_vtables<M: Machine>(dump: &Dump<'_>, entries: &mut [Entry]) {
    let mut wanted = entries.iter_mut().filter(|entry| entry.site.is(ValueKind::Vtable)).peekable();
    if wanted.peek().is_none() {
        return;
    }
    let read = |record| (M::pointer(record, 8), M::u32(record, 8 + M::POINTER), M::u64(record, 0));
    let mut vtables: Vec<_> =
        dump.vtables.chunks_exact(vtable_stride::<M>()).map(read).filter(|&(start, ..)| start != 0).collect();
    vtables.sort_by_key(|&(start, ..)| start);
    vtables.dedup_by_key(|&mut (start, ..)| start);
    for entry in wanted {
        let below = vtables[..vtables.partition_point(|&(start, ..)| start <= entry.value)].last();
        entry.value = below
            .filter(|&&(start, size, _)| entry.value - start < size.into())
            .map_or(0, |&(.., name_hash)| name_hash);
    }
}
