//! The order of the records under one name: that of the slots in LLVM's small hash map.

use crate::instr::store::Packed;
use crate::instr::target::Target;

/// Puts `records`, given in the order that they were first seen, into slot order.
pub(super) fn order<'a>(records: impl Iterator<Item = Packed<'a>>, target: Target) -> impl Iterator<Item = Packed<'a>> {
    let mut slots = vec![None; 4];
    for (count, record) in (1..).zip(records) {
        if 4 * count >= 3 * slots.len() {
            let grown = vec![None; (2 * slots.len()).max(64)];
            std::mem::replace(&mut slots, grown).into_iter().flatten().for_each(|old| insert(&mut slots, old, target));
        }
        insert(&mut slots, record, target);
    }
    slots.into_iter().flatten()
}

fn insert<'a>(slots: &mut [Option<Packed<'a>>], record: Packed<'a>, target: Target) {
    let mixed = record.hash().wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let home = if target.release >= 19 { mixed ^ (mixed >> 31) } else { record.hash().wrapping_mul(37) };
    let mask = slots.len() - 1;
    let mut slot = home as usize & mask;
    let mut step = 0;
    while slots[slot].is_some() {
        // LLVM 23 probes linearly.
        step = if target.release >= 23 { 1 } else { step + 1 };
        slot = (slot + step) & mask;
    }
    slots[slot] = Some(record);
}
