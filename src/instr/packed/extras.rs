//! The extras of a packed record, as a row of numbers. Only the process that wrote them reads them.

use crate::codec::{Cursor, leb128};
use crate::instr::record::Extras;
use crate::instr::uniformity::{UniformRuns, Uniformity};
use crate::instr::unrounded::UnroundedSums;
use crate::instr::values::{Count, ValueEntry, ValueSite, Values};
use crate::profile::Unrounded;

pub(super) fn pack(Extras { bitmap, uniformity, sites, values, unrounded }: &Extras, out: &mut Vec<u8>) {
    let (tallies, stored_bits) = uniformity.evidence();
    for bytes in [bitmap, stored_bits] {
        leb128::write(out, bytes.len() as u64);
        out.extend_from_slice(bytes);
    }
    pack_list(tallies, out, |tally, out| {
        [tally.all, tally.uniform].into_iter().for_each(|count| leb128::write(out, count))
    });
    sites.iter().for_each(|&count| leb128::write(out, count.into()));
    pack_values(values, out, leb128::write);
    if let Some(sums) = unrounded {
        pack_list(&sums.counters, out, |&count, out| pack_unrounded(out, count));
        pack_values(&sums.values, out, pack_unrounded);
    }
}

fn pack_list<T>(items: &[T], out: &mut Vec<u8>, pack: impl Fn(&T, &mut Vec<u8>)) {
    leb128::write(out, items.len() as u64);
    items.iter().for_each(|item| pack(item, out));
}

fn pack_values<C: Count>(values: &Values<C>, out: &mut Vec<u8>, pack_count: fn(&mut Vec<u8>, C)) {
    out.push(values.is_merged().into());
    pack_list(values.entries(), out, |entry, out| {
        leb128::write(out, entry.site.to_bits());
        out.extend(entry.value.to_le_bytes());
        pack_count(out, entry.count);
    });
}

fn pack_unrounded(out: &mut Vec<u8>, count: Unrounded) {
    leb128::write(out, count.whole());
    leb128::write(out, count.fraction());
}

pub(super) fn unpack(bytes: &[u8]) -> Extras {
    let mut row = ExtrasCursor(Cursor::new(bytes));
    let bitmap = row.bytes();
    let stored_bits = row.bytes();
    let tallies = row.list(|row| UniformRuns { all: row.number(), uniform: row.number() });
    let sites = std::array::from_fn(|_| row.number() as u32);
    let values = row.values(ExtrasCursor::number);
    let unrounded = (!row.0.is_empty()).then(|| {
        Box::new(UnroundedSums {
            counters: row.list(ExtrasCursor::unrounded),
            values: row.values(ExtrasCursor::unrounded),
        })
    });
    Extras { bitmap, uniformity: Uniformity::of_evidence(tallies, stored_bits), sites, values, unrounded }
}

struct ExtrasCursor<'a>(Cursor<'a>);

impl ExtrasCursor<'_> {
    #[inline]
    fn number(&mut self) -> u64 {
        self.0.uleb().unwrap_or_default()
    }

    fn unrounded(&mut self) -> Unrounded {
        Unrounded::new(self.number(), self.number())
    }

    fn bytes(&mut self) -> Vec<u8> {
        let length = self.number();
        self.0.take(length).unwrap_or_default().to_vec()
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.number()).map(|_| item(self)).collect()
    }

    fn values<C: Count>(&mut self, count: impl Fn(&mut Self) -> C) -> Values<C> {
        let is_merged = self.number() != 0;
        let entries = self.list(|row| ValueEntry {
            site: ValueSite::from_bits(row.number()),
            value: row.0.u64().unwrap_or_default(),
            count: count(row),
        });
        Values::restore(entries, is_merged)
    }
}
