//! From the bytes of a raw, indexed or text profile to a checked view of its records. Nothing here adds anything up.

use self::contents::Contents;
use self::raw::context::ReadContext;
use self::raw::wild::WildCounters;
use crate::binary::Binaries;
use crate::diagnostic::Result;
use crate::profile::FileFormat;

pub(super) mod contents;
mod dumps;
pub(super) mod indexed;
pub(super) mod raw;
pub(super) mod room;
pub(super) mod stored;
mod text;

/// Reads one profile for a report. An impossibly large counter is only a warning here, so that the user can look at it.
pub(crate) fn read<'a>(bytes: &'a [u8], binaries: &Binaries) -> Result<Contents<'a>> {
    let context = ReadContext { binaries, recall: None, wild: WildCounters::Keep, room: None };
    read_with(bytes, FileFormat::of(bytes), context)
}

pub(super) fn read_with<'a>(bytes: &'a [u8], format: FileFormat, context: ReadContext<'_>) -> Result<Contents<'a>> {
    match format {
        FileFormat::IndexedInstr => indexed::read(bytes),
        FileFormat::RawInstr => raw::sequence::read(bytes, context),
        FileFormat::InstrText | FileFormat::SampleText | FileFormat::HeapYaml => text::read(bytes, context.room),
        _ => Err(format.not_a_profile()),
    }
}
