//! Replacing a file in one step, so that its path always holds the old content or the new.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// A new file beside its target. Dropping it leaves nothing behind.
pub(super) struct Replacement {
    pub file: File,
    /// Absent while the file has no name, which lets even a killed process leave no trace.
    temporary: Option<TempPath>,
    target: PathBuf,
}

impl Replacement {
    pub fn new(path: &Path) -> io::Result<Self> {
        let target = follow_links(path)?;
        let (file, temporary) = match unnamed::create(folder(&target)) {
            Some(file) => (file, None),
            None => {
                let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
                let (file, path) = temporary_name().make_in(folder(&target), create)?.into_parts();
                (file, Some(path))
            }
        };
        if let Ok(old) = fs::metadata(&target) {
            // Some file systems have no permissions to set.
            _ = file.set_permissions(old.permissions());
        }
        Ok(Self { file, temporary, target })
    }

    /// Moves the file into place; with `sync`, so that it survives a loss of power.
    pub fn commit(self, sync: bool) -> io::Result<()> {
        let folder = folder(&self.target);
        if sync {
            self.file.sync_all()?;
        }
        let temporary = match self.temporary {
            Some(path) => path,
            None => temporary_name().make_in(folder, |path| unnamed::link(&self.file, path))?.into_temp_path(),
        };
        drop(self.file);
        temporary.persist(&self.target)?;
        if sync {
            sync_folder(folder)?;
        }
        Ok(())
    }
}

/// Makes the renames and deletions in a folder durable.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn temporary_name() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".profweld-").suffix(".tmp");
    builder
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The file that a write to `path` reaches, which need not exist yet.
pub(crate) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = folder(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, io};

    /// Nothing if the file system has no unnamed files, or `/proc` is not there to name one.
    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        Path::new(&proc_path(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, proc_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn proc_path(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
