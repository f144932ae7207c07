//! Replacing a file in one step, so that its path always holds the old content or the new.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempPath;

use super::interrupt::DeleteOnInterrupt;
use super::paths::{folder_of, follow_links, is_planted};
use crate::diagnostic::{Error, Result};

/// Flushing more than this takes so long that the process may well be killed meanwhile.
const SLOW_TO_FLUSH: u64 = 1 << 20;
/// How long a finished output waits for other programs to close the old one, where the system requires that.
const WAIT_FOR_READERS: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(20);

/// A new file beside its target. Dropping it leaves nothing behind.
pub(super) struct Replacement {
    pub file: File,
    /// The file's temporary name. There is none while the file is unnamed, so that even a killed process leaves no
    /// trace.
    temporary: Option<TemporaryName>,
    target: PathBuf,
}

impl Replacement {
    pub fn new(path: &Path) -> Result<Self> {
        let target = follow_links(path)?;
        let old = fs::metadata(&target).ok();
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            // A rename ignores the permissions of the old file, so opening it for writing checks them.
            File::options().write(true).open(&target)?;
        }
        let (file, temporary) = match unnamed::create(folder_of(&target)) {
            Some(file) => (file, None),
            None => {
                let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
                let (file, temporary) = TemporaryName::make(folder_of(&target), create)?;
                (file, Some(temporary))
            }
        };
        // A file that another user has planted passes on nothing. Otherwise that user would become the owner of the
        // output.
        if let Some(old) = old.filter(|old| !is_planted(&target, old)) {
            inherit_access(&file, &old);
        }
        Ok(Self { file, temporary, target })
    }

    /// Moves the file into place; with `sync`, so that it survives a loss of power.
    pub fn commit(self, sync: bool) -> Result<()> {
        let folder = folder_of(&self.target);
        // The long wait for the data is spent without a name, so that a kill during it leaves nothing behind.
        if sync && self.temporary.is_none() && self.file.metadata()?.len() > SLOW_TO_FLUSH {
            self.file.sync_data()?;
        }
        let temporary = match self.temporary {
            Some(temporary) => temporary,
            None => TemporaryName::make(folder, |path| unnamed::link(&self.file, path))?.1,
        };
        // The flush that counts comes after the link. btrfs skips the flush of a file that has no name, and a loss of
        // power then leaves an empty file in place of the old one.
        if sync {
            self.file.sync_all()?;
        }
        close(self.file)?;
        temporary.rename(&self.target)?;
        if sync {
            sync_folder(folder)?;
        }
        Ok(())
    }
}

/// A name that is deleted on a drop or an interrupt.
struct TemporaryName {
    path: TempPath,
    _on_interrupt: Option<DeleteOnInterrupt>,
}

impl TemporaryName {
    fn make<T>(folder: &Path, create: impl Fn(&Path) -> io::Result<T>) -> Result<(T, Self)> {
        let create = |path: &Path| {
            let on_interrupt = DeleteOnInterrupt::new(path);
            Ok((create(path)?, on_interrupt))
        };
        let made = tempfile::Builder::new().prefix(".profweld-").suffix(".tmp").make_in(folder, create);
        let made = made.map_err(|error| Error::from(error).context("cannot create a file in its folder"))?;
        let ((value, on_interrupt), path) = made.into_parts();
        Ok((value, Self { path, _on_interrupt: on_interrupt }))
    }

    fn rename(mut self, target: &Path) -> Result<()> {
        let deadline = Instant::now() + WAIT_FOR_READERS;
        while let Err(error) = fs::rename(&self.path, target) {
            if !may_be_in_use(&error) {
                return Err(Error::from(error).context("cannot rename the new file to this name"));
            }
            if Instant::now() >= deadline {
                return Err(Error::from(error).context("cannot replace the file; does another program have it open?"));
            }
            std::thread::sleep(RETRY_AFTER);
        }
        self.path.disable_cleanup(true);
        Ok(())
    }
}

/// Windows refuses a rename while a compiler, an indexer or a virus scanner has either file open.
fn may_be_in_use(error: &io::Error) -> bool {
    const ERROR_ACCESS_DENIED: i32 = 5;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    cfg!(windows) && matches!(error.raw_os_error(), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
}

/// Gives a file the owner and permissions of the old one where possible. Only root may give a file away, and some file
/// systems have no permissions.
fn inherit_access(file: &File, old: &fs::Metadata) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    }
    _ = file.set_permissions(old.permissions());
}

/// Closes a file and reports errors. NFS and others report a failed write only now, and dropping a `File` would lose
/// that.
#[cfg(unix)]
#[allow(unsafe_code)]
fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor has just left its only owner, and is not used again.
    match unsafe { libc::close(std::os::fd::IntoRawFd::into_raw_fd(file)) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(not(unix))]
fn close(_: File) -> io::Result<()> {
    Ok(())
}

/// Makes the renames and deletions in a folder durable, where its file system has a way to ask for that.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { unless_unsupported(File::open(folder)?.sync_all()) } else { Ok(()) }
}

fn unless_unsupported(synced: io::Result<()>) -> io::Result<()> {
    match synced {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => Ok(()),
        synced => synced,
    }
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, io};

    /// Makes an unnamed file. Returns `None` if the file system has none, or if `/proc` is not there to link it later.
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

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_folder_that_cannot_be_synced_is_no_failure() {
        assert_eq!(File::open("/proc").unwrap().sync_all().unwrap_err().raw_os_error(), Some(libc::EINVAL));
        sync_folder("/proc".as_ref()).unwrap();
        assert!(unless_unsupported(Err(io::Error::from_raw_os_error(libc::EIO))).is_err());
    }

    /// The test runs a copy of itself, which is the one that dies.
    #[test]
    fn an_interrupt_deletes_the_named_temporary_files() {
        const FOLDER: &str = "PROFWELD_TEST_INTERRUPTED_FOLDER";
        if let Some(folder) = std::env::var_os(FOLDER) {
            crate::system::clean_up_on_interrupt();
            let (_, temporary) = TemporaryName::make(folder.as_ref(), |path| File::create(path)).unwrap();
            let (_, another) = TemporaryName::make(folder.as_ref(), |path| File::create(path)).unwrap();
            assert!(temporary.path.exists() && another.path.exists());
            rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::TERM).unwrap();
            loop {
                std::thread::park();
            }
        }
        let folder = tempfile::tempdir().unwrap();
        let mut copy = Command::new(std::env::current_exe().unwrap());
        let ending = copy.arg("an_interrupt_deletes").env(FOLDER, folder.path()).output().unwrap().status;
        assert_eq!(ending.signal(), Some(libc::SIGTERM));
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
