//! Deleting a temporary file when a signal or Ctrl-C ends the process.
//!
//! Linux can write a file that has no name yet. This is for other systems and for file systems such as NFS.
#![allow(unsafe_code)]

pub(super) use system::DeleteOnInterrupt;
pub(crate) use system::clean_up_on_interrupt;

#[cfg(unix)]
mod system {
    use std::ffi::{CString, c_char};
    use std::path::Path;
    use std::ptr::null_mut;
    use std::sync::atomic::AtomicPtr;
    use std::sync::atomic::Ordering::SeqCst;

    /// A signal handler cannot lock or allocate, so the paths are listed in a fixed table. Whoever takes a string out
    /// of its slot owns it. Each thread may be writing a file, as they do for the pages of a coverage report.
    static TO_DELETE: [AtomicPtr<c_char>; 256] = [const { AtomicPtr::new(null_mut()) }; 256];

    /// While it lives, an interrupt deletes a file.
    pub struct DeleteOnInterrupt {
        slot: &'static AtomicPtr<c_char>,
        path: *mut c_char,
    }

    impl DeleteOnInterrupt {
        pub fn new(path: &Path) -> Option<Self> {
            let path = CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
            let path = path.into_raw();
            for slot in &TO_DELETE {
                if slot.compare_exchange(null_mut(), path, SeqCst, SeqCst).is_ok() {
                    return Some(Self { slot, path });
                }
            }
            // SAFETY: the pointer is from `into_raw`, and no slot has taken it.
            drop(unsafe { CString::from_raw(path) });
            None
        }
    }

    impl Drop for DeleteOnInterrupt {
        fn drop(&mut self) {
            if self.slot.compare_exchange(self.path, null_mut(), SeqCst, SeqCst).is_ok() {
                // SAFETY: the pointer is from `into_raw`, and the handler can no longer reach it.
                drop(unsafe { CString::from_raw(self.path) });
            }
        }
    }

    /// Takes over SIGINT, SIGTERM and SIGHUP where they would end the process anyway. They still do.
    pub fn clean_up_on_interrupt() {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            // SAFETY: all zeros is a valid `sigaction`, each pointer is null or to a live one, and
            // the handler has the signature that is due without SA_SIGINFO.
            unsafe {
                let mut action: libc::sigaction = std::mem::zeroed();
                if libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL {
                    action.sa_sigaction = on_interrupt as *const () as usize;
                    action.sa_flags = libc::SA_RESETHAND;
                    libc::sigaction(signal, &action, null_mut());
                }
            }
        }
    }

    extern "C" fn on_interrupt(signal: libc::c_int) {
        for slot in &TO_DELETE {
            let path = slot.swap(null_mut(), SeqCst);
            if !path.is_null() {
                // SAFETY: the call is allowed in a handler, and a string that was taken here is never freed.
                unsafe { libc::unlink(path) };
            }
        }
        // SAFETY: the call is allowed in a handler. The default action is back, so the signal ends the process.
        unsafe { libc::raise(signal) };
    }
}

#[cfg(windows)]
mod system {
    use std::path::{Path, PathBuf};
    use std::sync::{Mutex, MutexGuard, PoisonError};

    use windows_sys::Win32::Foundation::{FALSE, TRUE};
    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
    use windows_sys::core::BOOL;

    /// Windows runs the handler on a thread of its own, so it may take a lock.
    fn to_delete() -> MutexGuard<'static, Vec<PathBuf>> {
        static TO_DELETE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
        TO_DELETE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// While it lives, an interrupt deletes a file.
    pub struct DeleteOnInterrupt(PathBuf);

    impl DeleteOnInterrupt {
        pub fn new(path: &Path) -> Option<Self> {
            to_delete().push(path.to_owned());
            Some(Self(path.to_owned()))
        }
    }

    impl Drop for DeleteOnInterrupt {
        fn drop(&mut self) {
            to_delete().retain(|path| *path != self.0);
        }
    }

    /// Takes note of Ctrl-C, Ctrl-Break and the closing of the console. They still end the process.
    pub fn clean_up_on_interrupt() {
        // SAFETY: the handler has the signature that is due, and lives as long as the process.
        unsafe { SetConsoleCtrlHandler(Some(on_interrupt), TRUE) };
    }

    extern "system" fn on_interrupt(_event: u32) -> BOOL {
        let paths = to_delete();
        // The standard library opens files so that they may be deleted while they are open.
        for path in paths.iter() {
            _ = std::fs::remove_file(path);
        }
        // The other threads run on for a moment, and the lock keeps them from starting another file.
        std::mem::forget(paths);
        // This passes the event to the system's handler, which ends the process.
        FALSE
    }
}

#[cfg(not(any(unix, windows)))]
mod system {
    pub struct DeleteOnInterrupt;

    impl DeleteOnInterrupt {
        pub fn new(_: &std::path::Path) -> Option<Self> {
            None
        }
    }

    pub fn clean_up_on_interrupt() {}
}
