//! The lines that `perf script` prints with `--show-mmap-events` and `--show-task-events`.
//!
//! ```text
//! PERF_RECORD_MMAP 42/42: [0x400000(0x2000) @ 0]: x /srv/app
//! PERF_RECORD_MMAP2 42/42: [0x55d0c0a01000(0x2000) @ 0x1000 fe:00 1001 34]: r-xp /srv/app
//! PERF_RECORD_MMAP2 42/42: [0x55d0c0a01000(0x2000) @ 0x1000 <e05f4665c3636deb>]: r-xp /srv/app
//! PERF_RECORD_COMM exec: app:42/42
//! PERF_RECORD_FORK(43:43):(42:42)
//! ```

use std::ops::Range;

use bstr::ByteSlice;

use crate::diagnostic::{Error, Result};
use crate::perf::matching::MappedFile;
use crate::perf::processes::{Moment, ProcessLog};
use crate::perf::recording::PART_SIZE;
use crate::system::release_pages;
use crate::text::{any_base, decimal};

const MARK: &[u8] = b"PERF_RECORD_";

pub(super) fn is_sideband(line: &[u8]) -> bool {
    after_mark(line).is_some()
}

/// What follows [`MARK`] in the line, if that starts a word. Inside a word it is part of some symbol.
fn after_mark(line: &[u8]) -> Option<&[u8]> {
    let (before, after) = line.split_once_str(MARK)?;
    before.last().is_none_or(u8::is_ascii_whitespace).then_some(after)
}

/// Reads all such lines in a part of the text.
pub(super) fn read_all(text: &[u8], part: Range<usize>, log: &mut ProcessLog<'_>) -> Result<()> {
    let finder = memchr::memmem::Finder::new(MARK);
    let mut offset = part.start;
    while let Some(distance) = finder.find(&text[offset..part.end]) {
        let start = text[offset..offset + distance].rfind_byte(b'\n').map_or(offset, |newline| offset + newline + 1);
        let line = text[start..part.end].lines_with_terminator().next().unwrap_or_default();
        let moment = Moment { time: 0, position: start as u64 };
        if let Some(event) = after_mark(line).filter(|_| !line.starts_with(b"#"))
            && read_event(event.trim_ascii_end(), moment, log).is_none()
        {
            return Err(at_line_of(Error::malformed("this event is not as perf script prints it"), text, start));
        }
        offset = start + line.len();
    }
    Ok(())
}

/// Adds an event to `log`. Returns `None` if the line is damaged.
fn read_event(event: &[u8], moment: Moment, log: &mut ProcessLog<'_>) -> Option<()> {
    if let Some(mapping) = event.strip_prefix(b"MMAP2 ").or_else(|| event.strip_prefix(b"MMAP ")) {
        read_mapping(mapping, moment, log)?;
    } else if let Some(name_and_ids) = event.strip_prefix(b"COMM exec: ") {
        log.exec(moment, read_pid(name_and_ids.rsplit_once_str(":")?.1)?);
    } else if let Some(ids) = event.strip_prefix(b"FORK(") {
        let (child, parent) = ids.split_once_str("):(")?;
        let pid_of = |ids: &[u8]| read_pid(ids.split_once_str(":")?.0);
        log.fork(moment, pid_of(child)?, pid_of(parent)?);
    }
    Some(())
}

fn read_mapping(mapping: &[u8], moment: Moment, log: &mut ProcessLog<'_>) -> Option<()> {
    let (ids, rest) = mapping.split_once_str(": [")?;
    let (start, rest) = rest.split_once_str("(")?;
    let (length, rest) = rest.split_once_str(") @ ")?;
    let (place, rest) = rest.split_once_str("]: ")?;
    let (file_offset, identity) = place.split_once_str(" ").unwrap_or((place, b""));
    let (protection, path) = rest.split_once_str(" ").unwrap_or((rest, b""));
    let is_of_kernel = ids.starts_with(b"-1/");
    if is_of_kernel || !protection.contains(&b'x') {
        return Some(());
    }
    let mut build_id = None;
    if let [b'<', digits @ .., b'>'] = identity {
        build_id = Some(hex::decode(digits).ok()?).filter(|id| id.iter().any(|&byte| byte != 0));
    }
    let file = MappedFile::new(path, build_id);
    log.map(moment, read_pid(ids)?, any_base(start)?, any_base(length)?, any_base(file_offset)?, file);
    Some(())
}

/// Reads `PID` or `PID/TID`.
pub(super) fn read_pid(word: &[u8]) -> Option<u32> {
    let pid = word.split_once_str("/").map_or(word, |(pid, _)| pid);
    decimal(pid)?.try_into().ok()
}

/// Gives an error the number of the line that holds the byte at `offset`.
pub(super) fn at_line_of(error: Error, text: &[u8], offset: usize) -> Error {
    let mut line = 1;
    for part in text[..offset].chunks(PART_SIZE) {
        line += memchr::memchr_iter(b'\n', part).count();
        release_pages(part);
    }
    error.at_line(line)
}
