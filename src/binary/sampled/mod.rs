//! The programs that perf recordings sampled: their instructions, their functions, and where each came from in the source.
//!
//! This is the part of LLVM's `ProfiledBinary` that profiles without call stacks need. Code is addressed by
//! [`CodeOffset`], which is the same in every process that runs the program.

mod catalog;
mod code;
mod functions;
mod instructions;
mod layout;
mod lines;
mod probes;

use std::sync::Arc;

pub(crate) use catalog::{SampledProgram, SampledPrograms};
pub(crate) use code::{SampledCode, SourceMap};
pub(crate) use layout::CodeOffset;
pub(crate) use lines::LineTables;
pub(crate) use probes::{PlacedProbe, ProbeTable};

/// A function in the program, or one copy of a function that was inlined.
pub(crate) struct InlineFrame {
    pub name: Arc<[u8]>,
    /// The checksum of its control flow if it has pseudo-probes, and otherwise 0.
    pub checksum: u64,
    /// The call that it was inlined at. That call's frame comes earlier in the list.
    pub call: Option<SourcePoint>,
}

/// A place in the source of an [`InlineFrame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SourcePoint {
    /// The index of the frame in the list that comes with the point.
    pub frame: u32,
    /// The line's distance from the function's declaration, or the number of a pseudo-probe.
    pub offset: u32,
    /// The discriminator, still in the compiler's encoding.
    pub discriminator: u32,
}
