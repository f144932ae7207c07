//! Telling from its first bytes what an input is.

use super::profile::Kind;
use crate::{instr, memprof, sample};

pub(super) fn kind_of(bytes: &[u8]) -> Kind {
    if sample::detect(bytes) { Kind::Sample } else { Kind::Instr }
}

/// Whether a profile of some kind may start with `head`, which is long enough to hold a few lines of any text.
pub(crate) fn could_be_profile(head: &[u8]) -> bool {
    instr::could_start_with(head) || memprof::detect(head) || sample::detect(head)
}
