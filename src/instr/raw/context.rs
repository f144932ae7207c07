//! What the reader of raw profiles is given beside their bytes.

use super::caches::Caches;
use super::wild::WildCounters;
use crate::binary::Binaries;
use crate::diagnostic::Result;

#[derive(Clone, Copy)]
pub(in crate::instr) struct Context<'a> {
    pub binaries: &'a Binaries,
    pub caches: Option<&'a Caches>,
    pub wild: WildCounters,
    /// Is told how many bytes the reader is about to hold, and may refuse them.
    pub reserve: &'a (dyn Fn(usize) -> Result<()> + Sync),
}
