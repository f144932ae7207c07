//! Whether another process is still writing a file.

use std::fs::{File, TryLockError};
use std::io;
use std::time::{Duration, Instant};

/// What the system tells of the processes that write a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writers {
    /// A process holds a lock on the file, or has it open or mapped for writing.
    Present,
    /// No process on this machine has the file open for writing. On overlayfs, one may still have it mapped.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux can tell"))]
    Absent,
    /// No process holds a lock, but one may have the file open.
    Unknown,
}

impl Writers {
    /// Asks about `file`, which is open for reading only. It may be left with a shared lock and a lease, so close it
    /// soon.
    pub fn of(file: &File) -> Self {
        if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            return Self::Present;
        }
        match lease::probe(file) {
            // Only a process that has the file open for writing can hold a write lock, so the lock matters only if the
            // lease told nothing.
            Self::Unknown if has_record_lock(file) => Self::Present,
            writers => writers,
        }
    }

    /// Whether an attempt to open, rename or delete a file failed because Windows reserves it for another process.
    pub fn caused(error: &io::Error) -> bool {
        const ERROR_SHARING_VIOLATION: i32 = 32;
        const ERROR_LOCK_VIOLATION: i32 = 33;
        cfg!(windows) && matches!(error.raw_os_error(), Some(ERROR_SHARING_VIOLATION | ERROR_LOCK_VIOLATION))
    }

    /// Waits for the lock of LLVM's profile runtime, which lasts until `file` is closed. Says whether it came in time.
    ///
    /// It polls, since a stopped process may hold the lock for ever.
    pub fn lock_out(file: &File, patience: Duration) -> bool {
        let start = Instant::now();
        while is_refused_runtime_lock(file) {
            if start.elapsed() > patience {
                return false;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        true
    }
}

/// Whether a process holds a POSIX record lock, which LLVM's profile runtime takes wherever the system has them.
#[cfg(unix)]
fn has_record_lock(file: &File) -> bool {
    use rustix::process::{FlockType, fcntl_getlk};
    matches!(fcntl_getlk(file, &FlockType::ReadLock.into()), Ok(Some(_)))
}

#[cfg(not(unix))]
fn has_record_lock(_: &File) -> bool {
    false
}

/// A shared lock keeps writers out as well, and needs no permission to write.
#[cfg(unix)]
fn is_refused_runtime_lock(file: &File) -> bool {
    use rustix::fs::{FlockOperation, fcntl_lock};
    use rustix::io::Errno;
    matches!(fcntl_lock(file, FlockOperation::NonBlockingLockShared), Err(Errno::AGAIN | Errno::ACCESS))
}

#[cfg(not(unix))]
fn is_refused_runtime_lock(file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod lease {
    use std::ffi::c_int;
    use std::io;
    use std::os::fd::AsRawFd;

    use super::{File, Writers};
    use crate::system::file_system::FileSystem;

    /// The libc crate lacks this constant.
    const F_SETSIG: c_int = 10;

    /// Linux grants a read lease, to the file's owner, only while nobody has it open for writing.
    pub fn probe(file: &File) -> Writers {
        // A writer that comes during the lease raises a signal; unlike SIGIO, this one is ignored.
        let leased = fcntl(file, F_SETSIG, libc::SIGURG).and_then(|()| fcntl(file, libc::F_SETLEASE, libc::F_RDLCK));
        match leased {
            Ok(()) => Writers::Absent,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && !is_delegating(file) => Writers::Present,
            Err(_) => Writers::Unknown,
        }
    }

    /// Whether the file is on NFS or SMB, which may refuse a lease even if nobody writes the file.
    fn is_delegating(file: &File) -> bool {
        rustix::fs::fstatfs(file).map_or(true, |found| FileSystem::of(&found) == FileSystem::Delegating)
    }

    fn fcntl(file: &File, command: c_int, argument: c_int) -> io::Result<()> {
        // SAFETY: the descriptor is open, and the commands of this module take an integer, not a pointer.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod lease {
    use super::{File, Writers};

    pub fn probe(_: &File) -> Writers {
        Writers::Unknown
    }
}
