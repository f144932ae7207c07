//! `show`: what one profile holds.

mod instr;
mod sample;

use std::io::Write;

use super::{Hot, Named, SampleReading, Spelling, Subject, Warn};
use crate::binary::Binaries;
use crate::diagnostic::{Error, Result};
use crate::instr::IndexedHeader;
use crate::memprof;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

/// What to print. The flags of `show` describe each field.
#[derive(Debug, Default)]
pub(crate) struct Options {
    /// Detected, if absent.
    pub subject: Option<Subject>,
    pub format: Format,
    pub spelling: Spelling,
    pub all_functions: bool,
    pub function: Vec<u8>,
    pub detailed_summary: bool,
    pub top: usize,
    pub hot_functions: bool,
    pub hot: Hot,

    pub counts: bool,
    pub call_targets: bool,
    pub memop_sizes: bool,
    pub vtables: bool,
    pub context_sensitive: bool,
    pub covered: bool,
    pub as_text_profile: bool,
    pub value_cutoff: u64,
    pub list_below_cutoff: bool,
    pub cutoffs: Vec<u64>,
    pub binary_ids: bool,
    pub version: bool,
    pub traces: bool,

    pub symbol_list: bool,
    pub sections_only: bool,
    pub sample_reading: SampleReading,

    pub binaries: Binaries,
}

impl Options {
    fn ranks_functions(&self) -> bool {
        self.top != 0 || self.hot_functions
    }
}

pub(crate) fn show(input: Named<'_>, options: &Options, out: &mut dyn Write, warn: Warn<'_>) -> Result<()> {
    let bytes = input.bytes;
    match options.subject.unwrap_or_else(|| Subject::of(bytes)) {
        Subject::Instr => instr::show(input, options, out, warn),
        Subject::Sample => sample::show(input, options, out, warn),
        Subject::Memory => show_memory(bytes, options, out),
    }
}

fn show_memory(bytes: &[u8], options: &Options, out: &mut dyn Write) -> Result<()> {
    if options.format == Format::Json {
        Err(Error::usage("JSON output is not supported for MemProf"))
    } else if memprof::detect(bytes) {
        memprof::show(bytes, &options.binaries, out)
    } else {
        memprof::show_section(bytes, IndexedHeader::read(bytes)?.memprof_offset(), out)
    }
}
