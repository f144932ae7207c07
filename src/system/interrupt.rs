//! Deleting a temporary file when a signal or Ctrl-C ends the process.
//!
//! Linux can write a file that has no name yet. This is for other systems and for file systems such as NFS.
#![allow(unsafe_code)]

pub(super) use system::Doomed;
pub(crate) use system::clean_up_on_interrupt;

#[cfg(unix)]
mod system {
    use std::ffi::{CString, c_char};
    use std::path::Path;
    use std::ptr::null_mut;
    use std::sync::atomic::AtomicPtr;
    use std::sync::atomic::Ordering::SeqCst;

    /// The command writes one file at a time. Whoever takes the string out of here owns it.
    static DOOMED: AtomicPtr<c_char> = AtomicPtr::new(null_mut());

    /// While it lives, an interrupt deletes a file.
    pub struct Doomed(*mut c_char);

    impl Doomed {
        pub fn new(path: &Path) -> Option<Self> {
            let path = CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
            DOOMED.compare_exchange(null_mut(), path.as_ptr().cast_mut(), SeqCst, SeqCst).ok()?;
            Some(Self(path.into_raw()))
        }
    }

    impl Drop for Doomed {
        fn drop(&mut self) {
            if DOOMED.compare_exchange(self.0, null_mut(), SeqCst, SeqCst).is_ok() {
                // SAFETY: the pointer is from `into_raw`, and the handler can no longer reach it.
                drop(unsafe { CString::from_raw(self.0) });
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
        let path = DOOMED.swap(null_mut(), SeqCst);
        // SAFETY: both calls are allowed in a handler, and a string that was taken here is never freed.
        unsafe {
            if !path.is_null() {
                libc::unlink(path);
            }
            libc::raise(signal);
        }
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
    fn doomed() -> MutexGuard<'static, Vec<PathBuf>> {
        static DOOMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
        DOOMED.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// While it lives, an interrupt deletes a file.
    pub struct Doomed(PathBuf);

    impl Doomed {
        pub fn new(path: &Path) -> Option<Self> {
            doomed().push(path.to_owned());
            Some(Self(path.to_owned()))
        }
    }

    impl Drop for Doomed {
        fn drop(&mut self) {
            doomed().retain(|path| *path != self.0);
        }
    }

    /// Takes note of Ctrl-C, Ctrl-Break and the closing of the console. They still end the process.
    pub fn clean_up_on_interrupt() {
        // SAFETY: the handler has the signature that is due, and lives as long as the process.
        unsafe { SetConsoleCtrlHandler(Some(on_interrupt), TRUE) };
    }

    extern "system" fn on_interrupt(_event: u32) -> BOOL {
        let paths = doomed();
        // The standard library opens files so that they may be deleted while they are open.
        paths.iter().for_each(|path| _ = std::fs::remove_file(path));
        // The other threads run on for a moment, and the lock keeps them from starting another file.
        std::mem::forget(paths);
        // This passes the event to the system's handler, which ends the process.
        FALSE
    }
}

#[cfg(not(any(unix, windows)))]
mod system {
    pub struct Doomed;

    impl Doomed {
        pub fn new(_: &std::path::Path) -> Option<Self> {
            None
        }
    }

    pub fn clean_up_on_interrupt() {}
}
