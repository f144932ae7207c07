//! Mapped files that may fail under us: inputs that shrink, and outputs on a disk that fills up.
//!
//! Touching a mapped page that the system cannot provide raises SIGBUS. While a map is alive, a handler puts
//! anonymous pages in place of the map and marks it, so the work ends in an error and the process lives. Faults at
//! other addresses go to the handler that was there before.
#![allow(unsafe_code)]

use std::fs::{File, Metadata};
use std::io;

use memmap2::{Mmap, MmapMut};

pub(super) struct InputMap {
    // This field must be declared first, so that the handler forgets the range before it is unmapped.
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

    /// Whether the file has been cut or rewritten since it was opened.
    pub fn changed(&self) -> bool {
        has_changed(&self.file, &self.opened_as)
    }

    /// Whether a page could not be read, and zeros took its place.
    pub fn has_faulted(&self) -> bool {
        self.watch.faulted()
    }
}

pub(super) fn has_changed(file: &File, opened_as: &Metadata) -> bool {
    let stamp = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
    file.metadata().is_ok_and(|now| stamp(&now) != stamp(opened_as))
}

pub(super) struct OutputMap {
    // This field must be declared first, so that the handler forgets the range before it is unmapped.
    watch: guard::Watch,
    map: MmapMut,
}

impl OutputMap {
    /// Maps a file whose blocks are reserved, unless the system cannot.
    pub fn new(file: &File, wants_huge_pages: bool) -> Option<Self> {
        // SAFETY: the file is a new one that has no name or a random one, so no other process changes it. A fault
        // does not end the process, since the range is watched before any byte is touched.
        let map = unsafe { MmapMut::map_mut(file) }.ok()?;
        // Both are only advice, which a system without huge pages refuses. Without it, a fault would read far ahead.
        #[cfg(target_os = "linux")]
        let _ = map.advise(if wants_huge_pages { memmap2::Advice::HugePage } else { memmap2::Advice::Random });
        #[cfg(not(target_os = "linux"))]
        let _ = wants_huge_pages;
        Some(Self { watch: guard::Watch::new(&map)?, map })
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map
    }

    /// Whether a store failed, so that some bytes never reached the file.
    pub fn has_faulted(&self) -> bool {
        self.watch.faulted()
    }
}

/// Reserves the blocks of a new file, so that a full disk shows now. Returns false if the file system cannot do that.
#[cfg(any(target_os = "linux", target_vendor = "apple"))]
pub(super) fn reserve_blocks(file: &File, size: u64) -> io::Result<bool> {
    use rustix::io::Errno;
    match rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, size) {
        Ok(()) => Ok(true),
        Err(error) if [Errno::OPNOTSUPP, Errno::NOTSUP, Errno::NOSYS, Errno::INVAL].contains(&error) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Windows raises an exception where a store into a mapping fails, and Rust cannot catch one.
#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
pub(super) fn reserve_blocks(_: &File, _: u64) -> io::Result<bool> {
    Ok(false)
}

/// If `window` is part of a mapped output, makes all its pages writable in one call, which is cheaper than a fault each.
pub(super) fn prepare_pages(window: &mut [u8]) {
    #[cfg(target_os = "linux")]
    guard::advise(window, rustix::param::page_size(), libc::MADV_POPULATE_WRITE);
    #[cfg(not(target_os = "linux"))]
    let _ = window;
}

/// Touching a page can map its neighbours up to a multiple of this, and so bring back what was just released.
pub(crate) const MAPPED_TOGETHER: usize = 2 << 20;

/// If `bytes` are part of a mapped file, leaves their pages to the page cache. They come back when they are touched.
pub(crate) fn release_pages(bytes: &[u8]) {
    #[cfg(unix)]
    guard::advise(bytes, MAPPED_TOGETHER, libc::MADV_DONTNEED);
    #[cfg(not(unix))]
    let _ = bytes;
}

#[cfg(unix)]
mod guard {
    use std::ffi::{c_int, c_void};
    use std::sync::OnceLock;
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicUsize};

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

    /// Gives `advice` for `bytes`, and for what lies before them back to a multiple of `alignment`, if they are mapped.
    pub fn advise(bytes: &[u8], alignment: usize, advice: c_int) {
        let start = bytes.as_ptr().addr();
        let end = bytes.as_ptr().addr() + bytes.len();
        let start_of_map = |range: &Range| {
            let first = range.start.load(SeqCst);
            // `start` is read again, in case another map took the slot between the reads of `start` and `end`.
            let holds =
                (1..=start).contains(&first) && end <= range.end.load(SeqCst) && range.start.load(SeqCst) == first;
            holds.then_some(first)
        };
        if !bytes.is_empty()
            && let Some(first) = RANGES.iter().find_map(start_of_map)
        {
            let before = (start % alignment).min(start - first);
            let first_page = bytes.as_ptr().wrapping_sub(before);
            // SAFETY: the pages lie in a listed map, which starts on a page and which the borrow keeps alive. It is a
            // shared view of a file, so neither populating nor dropping its pages changes a byte. After a fault it is
            // anonymous and dropping zeroes it, but its owner then discards all that was read or written.
            unsafe { libc::madvise(first_page.cast_mut().cast(), before + bytes.len(), advice) };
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
            // `start` is read again, in case another map took the slot between the reads of `start` and `end`.
            if start != 0 && (start..end).contains(&address) && range.start.load(SeqCst) == start {
                range.faulted.store(true, SeqCst);
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED | libc::MAP_NORESERVE;
                let access = libc::PROT_READ | libc::PROT_WRITE;
                // SAFETY: the faulting thread borrows this map, so it is alive and the range is
                // ours alone. It stays accessible, and its owner unmaps it as before.
                if unsafe { libc::mmap(start as *mut c_void, end - start, access, flags, -1, 0) } != libc::MAP_FAILED {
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
        assert!(map.changed() && map.has_faulted());
    }
}
