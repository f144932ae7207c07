//! The order of the records under one name. LLVM's `InstrProfWriter` keeps them in a `SmallDenseMap`, and writes them
//! in the order of its slots.

use crate::instr::packed::record::PackedRecord;
use crate::instr::target::WriteTarget;
use crate::profile::since;

/// Puts `records`, given in the order that they were first seen, into slot order.
pub(super) fn order<'a>(
    records: impl Iterator<Item = PackedRecord<'a>>,
    target: WriteTarget,
) -> impl Iterator<Item = PackedRecord<'a>> {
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

fn insert<'a>(slots: &mut [Option<PackedRecord<'a>>], record: PackedRecord<'a>, target: WriteTarget) {
    let mixed = record.hash().wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let home =
        if target.release >= since::MIXED_MAP_KEYS { mixed ^ (mixed >> 31) } else { record.hash().wrapping_mul(37) };
    let mask = slots.len() - 1;
    let mut slot = home as usize & mask;
    let mut step = 0;
    while slots[slot].is_some() {
        step = if target.release >= since::LINEAR_PROBING { 1 } else { step + 1 };
        slot = (slot + step) & mask;
    }
    slots[slot] = Some(record);
}
