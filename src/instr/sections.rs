//! What a merged profile holds beside its records.

use std::collections::BTreeSet;

use super::kind::Kind;
use super::traces::Traces;
use crate::diagnostic::{Warning, WarningKind};
use crate::memprof::HeapData;

#[derive(Default)]
pub(super) struct ExtraSections {
    pub kind: Kind,
    pub binary_ids: BTreeSet<Vec<u8>>,
    pub vtable_names: BTreeSet<Vec<u8>>,
    pub traces: Traces,
    pub heap: Option<HeapData>,
}

impl ExtraSections {
    /// What to say once the counts have been scaled by a fraction.
    pub fn warning_of_fractions(&self) -> Option<Warning> {
        let finding = "a front-end profile was scaled by a fraction; rounding can break the sums that coverage reports \
                       rely on, so make those from a plain sum";
        self.kind.is_front_end().then(|| Warning::new(WarningKind::Notice, finding))
    }
}
