//! The one profile that a report is about: a file or standard input, bare or packed.

use std::io::{self, Cursor};
use std::path::Path;

use crate::binary::Binaries;
use crate::error::{Error, Result};
use crate::fleet::driver::DEFAULT_MAX_INFLATED_SIZE;
use crate::instr::{self, Contents};
use crate::io::{Distrusted, FileBytes, Item, STDIN, Stream, Unpacker, is_packed};
use crate::warning::{Warning, WarningKind};

/// The bytes of a profile, and what messages call it.
#[derive(Clone, Copy)]
pub(crate) struct Named<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
}

/// Calls `work` with the profile at `path`. It fails if the file changes meanwhile.
pub(crate) fn with_profile<T>(path: &Path, work: impl FnOnce(Named<'_>) -> Result<T>) -> Result<T> {
    let name = &*path.to_string_lossy();
    let stream = if path == STDIN {
        Stream::new(io::stdin())
    } else {
        let bytes = FileBytes::open(path)?;
        if !is_packed(&bytes) {
            let result = work(Named { name, bytes: &bytes });
            return bytes.check_unchanged().and(result);
        }
        Stream::new(Cursor::new(bytes.to_vec()))
    };
    work(Named { name, bytes: &only_member(name, stream).map_err(|error| error.in_file(name))? })
}

fn only_member(name: &str, stream: Stream) -> Result<Vec<u8>> {
    let (distrusted, mut buffer, mut found) = (Distrusted::default(), Vec::new(), None);
    let mut unpacker = Unpacker::new(name.to_owned(), stream, DEFAULT_MAX_INFLATED_SIZE, &distrusted);
    while let Some((_, item)) = unpacker.next(&mut buffer) {
        match item {
            Item::Loaded => {}
            Item::Unread(stream) => stream.read_all(&mut buffer, DEFAULT_MAX_INFLATED_SIZE)?,
            Item::Skipped(_) => continue,
            Item::Rejected(error) | Item::Suspect(error) => return Err(error),
        }
        if found.replace(std::mem::take(&mut buffer)).is_some() {
            return Err(Error::usage("the archive holds several files; merge them first, or use check"));
        }
    }
    found.ok_or_else(|| Error::malformed("the archive holds no file"))
}

/// Takes the warnings about a profile.
///
/// They come before the report, because some callers read both as one stream and parse its end.
pub(crate) type Warn<'a> = &'a mut dyn FnMut(&[Warning]);

/// Unlike a merge, a report refuses an empty file, and takes a lightweight one without its program.
pub(super) fn read_instr(bytes: &[u8]) -> Result<Contents<'_>> {
    if bytes.is_empty() {
        return Err(Error::malformed("empty raw profile file"));
    }
    let mut contents = instr::read(bytes, &Binaries::optional())?;
    if contents.lightweight {
        let finding = "the profile holds only counters; merge it with its program to see its functions";
        contents.warnings.push(Warning::new(WarningKind::Notice, finding));
    }
    Ok(contents)
}
