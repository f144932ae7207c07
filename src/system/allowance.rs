//! How much memory the machine, the control group and `ulimit` allow this process.

use std::path::Path;

/// Nothing if the system does not tell.
pub(super) fn allowed_memory() -> Option<u64> {
    let groups = if cfg!(target_os = "linux") { std::fs::read_to_string("/proc/self/cgroup").ok() } else { None };
    let of_group = groups.and_then(|groups| group_limit(&groups, "/sys/fs/cgroup".as_ref()));
    [physical_memory(), of_group, process_limit()].into_iter().flatten().min()
}

/// The resident memory of this process, with its mapped files, if the system tells.
pub(super) fn resident_memory() -> Option<usize> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
    kibibytes.trim().parse::<usize>().ok()?.checked_mul(1024)
}

/// Asks the allocator to hand its free pages back to the system, since they count as resident until it does.
#[allow(unsafe_code)]
pub(crate) fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes no pointer, and may run beside any other call of the allocator.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Keeps the allocator from holding on to more than `bytes` for each thread once they have been freed.
///
/// By default glibc raises its thresholds as large blocks come and go, until the heap of every thread keeps 64 MiB that
/// no other thread can use and that `malloc_trim` does not release. This is a setting of the whole process.
#[allow(unsafe_code)]
pub(super) fn bound_idle_memory(bytes: usize) {
    const GLIBC_MOST_IDLE_BYTES: usize = 64 << 20;
    if bytes >= GLIBC_MOST_IDLE_BYTES {
        return;
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls take no pointer, and they lock the allocator's state.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, bytes as libc::c_int);
        libc::mallopt(libc::M_MMAP_THRESHOLD, (bytes / 2) as libc::c_int);
    }
}

/// The lower of `ulimit -d` and `ulimit -v`. Mapped files and the allocator's reserves take address space too, so only
/// half of that counts.
#[cfg(unix)]
fn process_limit() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};
    let address_space = getrlimit(Resource::As).current.map(|bytes| bytes / 2);
    getrlimit(Resource::Data).current.into_iter().chain(address_space).min()
}

#[cfg(not(unix))]
fn process_limit() -> Option<u64> {
    None
}

/// The lowest limit of the groups that `/proc/self/cgroup` lists, and of the groups above them.
///
/// A container may see only its own group, mounted at the root, which is why folders that are missing do no harm.
fn group_limit(groups: &str, mount: &Path) -> Option<u64> {
    let mut limits = Vec::new();
    for (controllers, group) in groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')) {
        let (root, files) = match controllers {
            "" => (mount.to_owned(), ["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), ["memory.limit_in_bytes", "memory.stat"])
            }
            _ => continue,
        };
        for folder in Path::new(group.trim_start_matches('/')).ancestors() {
            limits.extend(files.iter().filter_map(|file| limit_in(&root.join(folder).join(file))));
        }
    }
    limits.into_iter().min()
}

/// The limit in one file of a group. Version 2 spells no limit as `max`. In version 1, only a line of `memory.stat`
/// tells the limit of a parent that the container cannot see.
fn limit_in(file: &Path) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    let of_parents = text.lines().find_map(|line| line.strip_prefix("hierarchical_memory_limit "));
    of_parents.unwrap_or(&text).trim().parse().ok()
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` takes no pointer, and answers -1 to a name that it does not know.
    let pages = u64::try_from(unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }).ok()?;
    pages.checked_mul(rustix::param::page_size() as u64)
}

#[cfg(windows)]
#[allow(unsafe_code)]
fn physical_memory() -> Option<u64> {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the pointer is to a live structure that states its own size, as the call requires.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status.ullTotalPhys)
}

#[cfg(not(any(unix, windows)))]
fn physical_memory() -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_a_group_counts_in_either_hierarchy() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/b/memory.max", "max\n"),
            ("a/memory.max", "700\n"),
            ("a/b/c/memory.high", "600\n"),
            ("memory/memory.limit_in_bytes", "500\n"),
            ("memory/task/memory.stat", "cache 0\nhierarchical_memory_limit 400\nrss 0\n"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, limit).unwrap();
        }
        assert_eq!(group_limit("0::/a/b\n", mount.path()), Some(700));
        assert_eq!(group_limit("0::/a/b/c\n", mount.path()), Some(600));
        assert_eq!(group_limit("5:cpu:/a\n4:blkio,memory:/docker/unseen\n", mount.path()), Some(500));
        assert_eq!(group_limit("4:memory:/task\n", mount.path()), Some(400));
        assert_eq!(group_limit("0::/elsewhere\n", mount.path()), None);
    }
}
