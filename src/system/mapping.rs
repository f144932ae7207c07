//! Mapped input files that may shrink.
//!
//! Touching a mapped page past the end of its file raises SIGBUS. While a map is alive, a handler
//! puts zero pages in place of the lost ones and marks the map, so the reader ends in an error
//! and the process lives. Faults at other addresses go to the handler that was there before.
#![allow(unsafe_code)]

use std::fs::{File, Metadata};

use memmap2::Mmap;

pub(super) struct InputMap {
    // Declared first: the range must be forgotten before it is unmapped.
    watch: guard::Watch,
    map: Mmap,
    file: File,
    opened_as: Metadata,
}

impl InputMap {
    /// Maps `file`, unless the system cannot; it is then to be read.
    pub fn new(file: &File, metadata: &Metadata) -> Option<Self> {
        let file = file.try_clone().ok()?;
        // SAFETY: another process can change these bytes, which no map of a shared file can rule
        // out. Readers check every index when they use it and keep no pointer from the bytes, so
        // a change gives wrong values at worst, and `changed` tells the caller to discard those.
        let map = unsafe { Mmap::map(&file) }.ok()?;
        Some(Self { watch: guard::Watch::new(&map)?, map, file, opened_as: metadata.clone() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub fn changed(&self) -> bool {
        let stamp = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
        self.watch.faulted() || self.file.metadata().is_ok_and(|now| stamp(&now) != stamp(&self.opened_as))
    }
}

/// If `bytes` are part of a mapped input, lets their pages go to the page cache. They come back when they are read again.
pub(crate) fn release_pages(bytes: &[u8]) {
    guard::release_pages(bytes);
}

#[cfg(unix)]
mod guard {
    use std::ffi::{c_int, c_void};
    use std::sync::OnceLock;
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicUsize};

    /// Touching a page can map its neighbours up to a multiple of this, and so bring back what was just released.
    const MAPPED_TOGETHER: usize = 2 << 20;

    /// A signal handler cannot lock or allocate, so maps are listed in a fixed table.
    static RANGES: [Range; 1024] = [const { Range::unused() }; 1024];
    static PREVIOUS: OnceLock<libc::sigaction> = OnceLock::new();

    struct Range {
        start: AtomicUsize,
        end: AtomicUsize,
        faulted: AtomicBool,
    }

    impl Range {
        const fn unused() -> Self {
            Self { start: AtomicUsize::new(0), end: AtomicUsize::new(0), faulted: AtomicBool::new(false) }
        }
    }

    pub struct Watch(&'static Range);

    impl Watch {
        pub fn new(map: &[u8]) -> Option<Self> {
            PREVIOUS.get_or_init(install);
            let start = map.as_ptr().addr();
            let range = RANGES.iter().find(|range| range.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok())?;
            range.faulted.store(false, SeqCst);
            range.end.store(start + map.len(), SeqCst);
            Some(Self(range))
        }

        pub fn faulted(&self) -> bool {
            self.0.faulted.load(SeqCst)
        }
    }

    impl Drop for Watch {
        fn drop(&mut self) {
            self.0.end.store(0, SeqCst);
            self.0.start.store(0, SeqCst);
        }
    }

    pub fn release_pages(bytes: &[u8]) {
        let start = bytes.as_ptr().addr();
        let end = bytes.as_ptr().addr() + bytes.len();
        let start_of_map = |range: &Range| {
            let first = range.start.load(SeqCst);
            // Reading `start` again rules out the halves of two maps that used the slot in turn.
            let holds =
                (1..=start).contains(&first) && end <= range.end.load(SeqCst) && range.start.load(SeqCst) == first;
            holds.then_some(first)
        };
        if !bytes.is_empty()
            && let Some(first) = RANGES.iter().find_map(start_of_map)
        {
            let before = (start % MAPPED_TOGETHER).min(start - first);
            let first_page = bytes.as_ptr().wrapping_sub(before);
            // SAFETY: the pages lie in a listed map, which starts on a page and which the borrow keeps alive. It is a
            // read-only view of a file, or zeros in place of one, so the advice changes no byte.
            unsafe { libc::madvise(first_page.cast_mut().cast(), before + bytes.len(), libc::MADV_DONTNEED) };
        }
    }

    fn install() -> libc::sigaction {
        // SAFETY: all zeros is a valid `sigaction`, both pointers are to live ones, and the
        // handler has the signature that SA_SIGINFO asks for.
        unsafe {
            let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
            action.sa_sigaction = on_bus_error as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &action, &mut previous);
            previous
        }
    }

    extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: the kernel passes a valid `siginfo_t`, which for SIGBUS holds an address.
        let address = unsafe { (*info).si_addr() }.addr();
        for range in &RANGES {
            let start = range.start.load(SeqCst);
            let end = range.end.load(SeqCst);
            // Reading `start` again rules out the halves of two maps that used the slot in turn.
            if start != 0 && (start..end).contains(&address) && range.start.load(SeqCst) == start {
                range.faulted.store(true, SeqCst);
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
                // SAFETY: the faulting thread borrows this map, so it is alive and the range is
                // ours alone. It stays readable, and its owner unmaps it as before.
                if unsafe { libc::mmap(start as *mut c_void, end - start, libc::PROT_READ, flags, -1, 0) }
                    != libc::MAP_FAILED
                {
                    return;
                }
            }
        }
        let Some(previous) = PREVIOUS.get() else { return };
        // SAFETY: `previous` came from the kernel. With SA_SIGINFO it holds a handler of this
        // very signature; otherwise it is put back, and the fault recurs under it on return.
        unsafe {
            if previous.sa_flags & libc::SA_SIGINFO != 0 && previous.sa_sigaction > libc::SIG_IGN {
                let handler: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) =
                    std::mem::transmute(previous.sa_sigaction);
                handler(signal, info, context);
            } else {
                libc::sigaction(signal, previous, std::ptr::null_mut());
            }
        }
    }
}

/// Windows does not let a mapped file shrink.
#[cfg(not(unix))]
mod guard {
    pub struct Watch;

    pub fn release_pages(_: &[u8]) {}

    impl Watch {
        pub fn new(_: &[u8]) -> Option<Self> {
            Some(Self)
        }

        pub fn faulted(&self) -> bool {
            false
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_walk_that_releases_its_parts_leaves_nothing_resident() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![7; 16 << 20]).unwrap();
        let map = InputMap::new(&file, &file.metadata().unwrap()).unwrap();
        for part in map.bytes().chunks(100_001) {
            assert!(part.iter().step_by(1000).all(|&byte| byte == 7));
            release_pages(part);
        }
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mut ours =
            maps.lines().skip_while(|line| !line.starts_with(&format!("{:x}-", map.bytes().as_ptr().addr())));
        let resident = ours.find_map(|line| line.strip_prefix("Rss:")).unwrap();
        assert_eq!(resident.trim(), "0 kB");
    }

    #[test]
    fn a_file_that_shrinks_reads_as_zeros_and_says_so() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![7; 1 << 20]).unwrap();
        let map = InputMap::new(&file, &file.metadata().unwrap()).unwrap();
        assert!(map.bytes()[0] == 7 && !map.changed());
        file.set_len(100).unwrap();
        assert_eq!(std::hint::black_box(map.bytes())[900_000], 0);
        assert!(map.changed());
    }
}
