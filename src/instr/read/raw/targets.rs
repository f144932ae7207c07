//! Turning the addresses that value sites saw into the hashes of function and vtable names.

use std::sync::OnceLock;

use hashbrown::HashMap;

use super::dump::{Dump, Fields, Machine, vtable_stride};
use super::introsort;
use crate::instr::values::{ValueEntry, ValueKind};

/// The functions of one run by address.
pub(super) struct CallTargets {
    /// Address and name hash, in the order of the records.
    listed: Vec<(u64, u64)>,
    /// The name hash at each address, or `None` where a linker folded several functions into one.
    by_address: HashMap<u64, Option<u64>>,
    /// `listed` as LLVM sorts it: the first at an address gets the calls.
    sorted: OnceLock<Vec<(u64, u64)>>,
}

/// The address and the name hash of each of these data records whose function has an address.
pub(super) fn addresses<M: Machine>(data: &[u8], fields: &Fields) -> impl Iterator<Item = (u64, u64)> {
    let pair = |record| (M::pointer(record, fields.function_pointer), M::u64(record, Fields::NAME_HASH));
    data.chunks_exact(fields.stride).map(pair).filter(|&(address, _)| address != 0)
}

impl CallTargets {
    pub fn new(listed: Vec<(u64, u64)>) -> Self {
        let mut by_address = HashMap::with_capacity(listed.len());
        for &(address, name_hash) in &listed {
            by_address.entry(address).or_insert(Some(name_hash)).take_if(|known| *known != name_hash);
        }
        Self { listed, by_address, sorted: OnceLock::new() }
    }

    pub fn has_shared_address(&self) -> bool {
        self.by_address.values().any(Option::is_none)
    }

    /// The same targets, with `all` the functions of the run to decide between those that share an address.
    pub fn among(self, all: Vec<(u64, u64)>) -> Self {
        Self { listed: all, ..self }
    }

    /// Resolves the call targets of a run whose functions all lie `shift` bytes further on.
    pub fn resolve(&self, entries: &mut [ValueEntry], shift: u64) {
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

/// The start, the size and the name hash of each vtable of a run, in the order of their addresses.
pub(super) struct Vtables(Vec<(u64, u32, u64)>);

impl Vtables {
    pub fn new<M: Machine>(dump: &Dump<'_>) -> Self {
        let read = |record| (M::pointer(record, 8), M::u32(record, 8 + M::POINTER), M::u64(record, 0));
        let mut vtables: Vec<_> =
            dump.vtables.chunks_exact(vtable_stride::<M>()).map(read).filter(|&(start, ..)| start != 0).collect();
        vtables.sort_by_key(|&(start, ..)| start);
        vtables.dedup_by_key(|&mut (start, ..)| start);
        Self(vtables)
    }

    /// Resolves the vtable values among `entries`. A value may point anywhere inside its vtable.
    pub fn resolve(&self, entries: &mut [ValueEntry]) {
        for entry in entries.iter_mut().filter(|entry| entry.site.is(ValueKind::Vtable)) {
            let below = self.0[..self.0.partition_point(|&(start, ..)| start <= entry.value)].last();
            let around = below.filter(|&&(start, size, _)| entry.value - start < size.into());
            entry.value = around.map_or(0, |&(.., name_hash)| name_hash);
        }
    }
}
