//! The one profile in a file or on standard input, bare or packed.

use std::io::{self, Cursor};
use std::path::Path;

use super::buffer::StreamBuffer;
use super::inputs::STDIN;
use super::packing::{Stream, is_packed};
use super::settings::Ingest;
use super::unpack::{Item, Unpacker};
use crate::diagnostic::{Error, Result};
use crate::system::FileBytes;

/// Calls `work` with the profile at `path`. It fails if the file changes meanwhile.
pub(crate) fn with_only_profile<T>(ingest: &Ingest, path: &Path, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let stream = if path == Path::new(STDIN) {
        Stream::new(io::stdin())
    } else if path.is_dir() {
        return Err(
            Error::usage("this is a directory, and one profile is needed; merge it first").in_file(path.display())
        );
    } else {
        let bytes = FileBytes::open(path)?;
        if !is_packed(&bytes) {
            let result = work(&bytes);
            return bytes.check_unchanged().and(result);
        }
        Stream::new(Cursor::new(bytes))
    };
    let name = (ingest.name)(path);
    let mut unpacker = Unpacker::new(name.clone(), stream, ingest);
    let mut buffer = StreamBuffer::default();
    let mut found = None;
    while let Some((_, item)) = unpacker.next(&mut buffer) {
        match item.load(ingest, &mut buffer) {
            Item::Loaded(profile) if found.is_none() => found = Some(profile),
            Item::Skipped(_) => {}
            Item::Failed(error) | Item::Suspect(error) => return Err(error.in_file(name)),
            _ => {
                return Err(
                    Error::usage("the archive holds several files; merge them first, or use check").in_file(name)
                );
            }
        }
    }
    work(found.ok_or_else(|| Error::malformed("the archive holds no file").in_file(name))?.bytes(&buffer))
}
