//! Whether another process is still writing a file.

use std::fs::{File, TryLockError};

/// What the system tells of the processes that write a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writers {
    /// One holds a lock on it, or has it open or mapped for writing.
    Present,
    /// None has it open for writing.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux can tell"))]
    Absent,
    /// None holds a lock, but one may have it open.
    Unknown,
}

impl Writers {
    /// `file` is open for reading only.
    pub fn of(file: &File) -> Self {
        if has_record_lock(file) || has_file_lock(file) { Self::Present } else { lease::probe(file) }
    }
}

/// LLVM's profile runtime takes this kind of lock wherever there is one.
#[cfg(unix)]
fn has_record_lock(file: &File) -> bool {
    use rustix::process::{FlockType, fcntl_getlk};
    matches!(fcntl_getlk(file, &FlockType::ReadLock.into()), Ok(Some(_)))
}

#[cfg(not(unix))]
fn has_record_lock(_: &File) -> bool {
    false
}

fn has_file_lock(file: &File) -> bool {
    matches!(
        file.try_lock_shared().and_then(|()| file.unlock().map_err(TryLockError::Error)),
        Err(TryLockError::WouldBlock)
    )
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod lease {
    use std::ffi::c_int;
    use std::io;
    use std::os::fd::AsRawFd;

    use super::{File, Writers};

    /// The libc crate lacks it.
    const F_SETSIG: c_int = 10;

    /// NFS, CIFS and SMB2 refuse a lease unless their server has delegated the file.
    const REMOTE_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

    /// Linux grants a read lease, to the file's owner, only while nobody has it open for writing.
    pub fn probe(file: &File) -> Writers {
        // A writer that comes during the lease raises a signal; unlike SIGIO, this one is ignored.
        let leased = fcntl(file, F_SETSIG, libc::SIGURG)
            .and_then(|()| fcntl(file, libc::F_SETLEASE, libc::F_RDLCK))
            .and_then(|()| fcntl(file, libc::F_SETLEASE, libc::F_UNLCK));
        match leased {
            Ok(()) => Writers::Absent,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && is_local(file) => Writers::Present,
            Err(_) => Writers::Unknown,
        }
    }

    fn is_local(file: &File) -> bool {
        rustix::fs::fstatfs(file).is_ok_and(|system| !REMOTE_FILE_SYSTEMS.contains(&(system.f_type as u32)))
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
