//! How much memory the machine, and on Linux the control group, allows this process.

/// Nothing if the system does not tell.
pub(crate) fn allowed_memory() -> Option<u64> {
    let groups = cfg!(target_os = "linux").then(|| std::fs::read_to_string("/proc/self/cgroup").ok()).flatten();
    let of_group = groups.and_then(|groups| group_limit(&groups, "/sys/fs/cgroup".as_ref()));
    physical_memory().into_iter().chain(of_group).min()
}

/// The lowest limit of the groups that `/proc/self/cgroup` lists, and of the groups above them.
///
/// A container may see only its own group, mounted at the root, which is why folders that are missing do no harm.
fn group_limit(groups: &str, mount: &std::path::Path) -> Option<u64> {
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, files) = match controllers {
            "" => (mount.to_owned(), &["memory.max", "memory.high"][..]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), &["memory.limit_in_bytes"][..])
            }
            _ => return None,
        };
        let folders = std::path::Path::new(group.trim_start_matches('/')).ancestors().map(|above| root.join(above));
        let paths = folders.flat_map(|folder| files.iter().map(move |file| folder.join(file)));
        // No limit is spelled `max`.
        paths.filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse::<u64>().ok()).min()
    });
    limits.min()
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
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, limit).unwrap();
        }
        assert_eq!(group_limit("0::/a/b\n", mount.path()), Some(700));
        assert_eq!(group_limit("0::/a/b/c\n", mount.path()), Some(600));
        assert_eq!(group_limit("5:cpu:/a\n4:blkio,memory:/docker/unseen\n", mount.path()), Some(500));
        assert_eq!(group_limit("0::/elsewhere\n", mount.path()), None);
    }
}
