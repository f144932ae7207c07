//! The shapes of instrumented functions, as a collector stores them to tell a new release from a straggler.

use zerocopy::IntoBytes;

use super::record::RecordRef;
use crate::codec::vector::Word;
use crate::profile::Shape;

impl RecordRef<'_> {
    /// All that two records of one name must share for their counts to add up.
    pub(super) fn shape(&self) -> Shape {
        let extras = self.extras();
        let [calls, sizes, vtables] = extras.sites.map(u64::from);
        let counters = self.counters.len() as u64;
        let bitmap = extras.bitmap.len() as u64;
        let layout = [self.hash, counters, self.is_pseudo().into(), bitmap, calls, sizes, vtables].map(Word::new);
        Shape { name: self.name_hash, layout: xxhash_rust::xxh3::xxh3_64(layout.as_bytes()) }
    }
}
