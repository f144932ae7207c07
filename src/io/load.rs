//! Getting the bytes of a file: small files are read into a reused buffer, large ones are mapped.

use std::fs::File;
use std::io::Read;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use super::mapping::InputMap;
use crate::error::{Error, ErrorKind, Result};

/// Below this size, a copy into a warm buffer costs no more than setting up page tables.
const MAP_FROM: u64 = 8 << 20;

/// Loads one file after another.
#[derive(Default)]
pub(crate) struct Loader {
    buffer: Vec<u8>,
}

impl Loader {
    /// Calls `work` with the content of `path`, which may be a pipe. Errors name the file.
    ///
    /// If a mapped file changes under `work`, its success becomes [`ErrorKind::Changed`].
    pub fn with_file<T>(&mut self, path: &Path, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let bytes = FileBytes::load(path, std::mem::take(&mut self.buffer))?;
        let result = work(&bytes).and_then(|value| bytes.check_unchanged().map(|()| value));
        self.buffer = bytes.buffer;
        result.map_err(|error| error.in_file(path.display()))
    }
}

/// The content of a file, for as long as it is needed.
pub(crate) struct FileBytes {
    buffer: Vec<u8>,
    map: Option<(InputMap, PathBuf)>,
}

impl FileBytes {
    pub fn open(path: &Path) -> Result<Self> {
        Self::load(path, Vec::new())
    }

    fn load(path: &Path, mut buffer: Vec<u8>) -> Result<Self> {
        let load = || {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            buffer.clear();
            if metadata.is_file()
                && metadata.len() >= MAP_FROM
                && let Some(map) = InputMap::new(&file, &metadata)
            {
                return Ok(Self { buffer, map: Some((map, path.to_owned())) });
            }
            // The spare byte lets the read that finds the end do so without growing the buffer.
            buffer.try_reserve(usize::try_from(metadata.len()).unwrap_or(usize::MAX).saturating_add(1))?;
            (&file).read_to_end(&mut buffer)?;
            Ok(Self { buffer, map: None })
        };
        load().map_err(|error| Error::io(path, error))
    }

    /// Fails if the bytes are mapped and the file has since been cut or rewritten.
    pub fn check_unchanged(&self) -> Result<()> {
        match &self.map {
            Some((map, path)) if map.changed() => {
                let cause = "the file changed while it was being read; run again once its writer has finished";
                Err(Error::new(ErrorKind::Changed, cause).in_file(path.display()))
            }
            _ => Ok(()),
        }
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.map.as_ref().map_or(&self.buffer, |(map, _)| map.bytes())
    }
}
