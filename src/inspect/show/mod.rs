//! `show`: what one profile holds.

mod debug_info;
mod heap;
mod instr;
mod sample;
mod summary;

use std::io::Write;

pub(crate) use self::debug_info::show_debug_info;
use super::{HotRule, NamedProfile, SampleReading};
use crate::binary::Binaries;
use crate::diagnostic::{Error, Result};
use crate::inspect::report::{ReportSubject, Spelling, Warn};
use crate::inspect::source::RecordingConverter;
use crate::instr::IndexedHeader;
use crate::profile::FileFormat;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ShowFormat {
    #[default]
    Text,
    Json,
    Yaml,
}

/// What to print. The flags of `show` describe each field.
#[derive(Debug, Default)]
pub(crate) struct ShowOptions {
    /// The kind of profile to show, or `None` to detect it.
    pub subject: Option<ReportSubject>,
    pub format: ShowFormat,
    pub spelling: Spelling,
    pub all_functions: bool,
    pub function: Vec<u8>,
    pub detailed_summary: bool,
    pub top: usize,
    pub hot_functions: bool,
    pub hot: HotRule,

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

impl ShowOptions {
    fn ranks_functions(&self) -> bool {
        self.top != 0 || self.hot_functions
    }
}

pub(crate) fn show(input: NamedProfile<'_>, options: &ShowOptions, out: &mut dyn Write, warn: Warn<'_>) -> Result<()> {
    if let Some(recorded) = RecordingConverter::new(&options.binaries).convert(input)? {
        let (bytes, warnings) = recorded.into_one()?;
        warn(&warnings);
        return show(NamedProfile { bytes: &bytes, ..input }, options, out, warn);
    }
    let bytes = input.bytes;
    match options.subject.unwrap_or_else(|| ReportSubject::of(bytes)) {
        ReportSubject::Instr => instr::show(input, options, out, warn),
        ReportSubject::Sample => sample::show(input, options, out, warn),
        ReportSubject::Memory => show_memory(bytes, options, out),
    }
}

fn show_memory(bytes: &[u8], options: &ShowOptions, out: &mut dyn Write) -> Result<()> {
    if options.format == ShowFormat::Json {
        Err(Error::usage("JSON output is not supported for MemProf"))
    } else if FileFormat::of(bytes).is_heap() {
        heap::show_raw(bytes, &options.binaries, out)
    } else {
        heap::show_section(bytes, IndexedHeader::read(bytes)?.memprof_offset(), out)
    }
}
