//! Learning whether reads go to the disk, and asking the kernel for a file before it is read. Only Linux has both.

use std::path::Path;

/// How many blocks this thread has had read from storage.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn blocks_read() -> libc::c_long {
    // SAFETY: all zeros is a valid `rusage`, and the call writes only to this live one.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_inblock
    }
}

/// Starts to read a file into the page cache. It is only advice, so a failure is left for the real read to meet.
#[cfg(target_os = "linux")]
pub(crate) fn ask_for_file(path: &Path) {
    /// Past this much of a file, the kernel reads ahead well by itself.
    const BYTES: u64 = 4 << 20;
    // Opening a pipe would wake its writer.
    if path.is_file()
        && let Ok(file) = std::fs::File::open(path)
    {
        _ = rustix::fs::fadvise(file, 0, std::num::NonZeroU64::new(BYTES), rustix::fs::Advice::WillNeed);
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn blocks_read() -> u64 {
    0
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn ask_for_file(_: &Path) {}
