//! Unnamed temporary files, which even a killed process leaves no trace of.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::positioned::{read_at, write_at};
use crate::diagnostic::{Error, Remedy, Result};

pub(crate) struct TemporaryFile {
    file: File,
    folder: PathBuf,
}

impl TemporaryFile {
    pub fn new(folder: PathBuf) -> Result<Self> {
        let file = super::refuse_url(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        let file = file.map_err(|error| failure("make", &folder, error))?;
        Ok(Self { file, folder })
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        write_at(&self.file, bytes, offset).map_err(|error| failure("write", &self.folder, error))
    }

    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        read_at(&self.file, buffer, offset).map_err(|error| failure("read", &self.folder, error))
    }

    /// Passes on its first `size` bytes.
    pub(super) fn copy_to(&self, out: &mut dyn Write, size: u64) -> Result<()> {
        const BUFFER_BYTES: usize = 256 << 10;
        let mut buffer = Vec::new();
        for offset in (0..size).step_by(BUFFER_BYTES) {
            buffer.resize((size - offset).min(BUFFER_BYTES as u64) as usize, 0);
            self.read_at(&mut buffer, offset)?;
            out.write_all(&buffer)?;
        }
        Ok(())
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }
}

fn failure(action: &str, folder: &Path, error: std::io::Error) -> Error {
    let what = format_args!("cannot {action} a temporary file for what does not fit in memory");
    Error::io(folder, error).context(what).with_remedy(Remedy::ChooseTempDir)
}
