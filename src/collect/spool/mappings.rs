//! The files that processes have mapped for writing, as a program in continuous mode has its profile.
//!
//! Such a program closes its file and goes on counting in the mapping. A lease usually tells of that too. But on
//! overlayfs the mapping holds only the file below the overlay, so there the processes themselves must be asked.

use std::path::Path;

pub(super) use self::system::{Mappings, hides_mappings};

/// What the mappings tell of one file.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux can tell"))]
pub(in crate::collect) enum Mapped {
    Yes,
    No,
    /// It is a raw profile, and its owner runs a process that we may not look into.
    Perhaps,
    /// The same, and that process started while the file was being written, as one in continuous mode does.
    Likely,
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::fs::{self, File};
    use std::io::{ErrorKind, Read};
    use std::os::unix::fs::MetadataExt;
    use std::time::{Duration, SystemTime};

    use bstr::ByteSlice;

    use super::{Mapped, Path};
    use crate::text;

    const OVERLAYFS: u32 = 0x794c_7630;
    /// How long a program may take from its start to opening its profile, and how far the two clocks may differ.
    const START_UP: Duration = Duration::from_secs(5);
    const CLOCK_ERROR: Duration = Duration::from_millis(100);

    pub(in crate::collect) fn hides_mappings(folder: &Path) -> bool {
        rustix::fs::statfs(folder).is_ok_and(|system| system.f_type as u32 == OVERLAYFS)
    }

    #[derive(Default)]
    pub(in crate::collect) struct Mappings {
        /// By the last part of the path. Kernels differ in the device that they give for a file of an overlay.
        by_name: HashMap<Vec<u8>, Vec<Mapping>>,
        /// When the processes of other users started, which we may not look into.
        closed_users: HashMap<u32, Vec<Option<SystemTime>>>,
        saw_a_process: bool,
    }

    struct Mapping {
        inode: u64,
        path: Vec<u8>,
    }

    impl Mappings {
        pub fn read() -> Self {
            let mut mappings = Self::default();
            let us = rustix::process::geteuid().as_raw();
            let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
            for process in entries.filter(|entry| text::decimal(entry.file_name().as_encoded_bytes()).is_some()) {
                match fs::read(process.path().join("maps")) {
                    Ok(lines) => {
                        mappings.saw_a_process = true;
                        lines.lines().for_each(|line| _ = mappings.note(line));
                    }
                    Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                        if let Some(user) = process.metadata().ok().map(|it| it.uid()).filter(|&user| user != us) {
                            mappings.closed_users.entry(user).or_default().push(start_of(&process.path()));
                        }
                    }
                    // The process has ended.
                    Err(_) => {}
                }
            }
            mappings
        }

        /// A line has an address range, permissions, an offset, a device, an inode and a path.
        fn note(&mut self, line: &[u8]) -> Option<()> {
            let mut fields = line.splitn_str(6, " ");
            let [_, b'w', _, b's'] = fields.nth(1)? else { return None };
            let inode = text::decimal(fields.nth(2)?)?;
            let path = fields.next()?.trim_ascii_start().replace("\\012", "\n");
            let name = path.rsplit_str("/").next()?.to_vec();
            self.by_name.entry(name).or_default().push(Mapping { inode, path });
            Some(())
        }

        pub fn of(&self, path: &Path) -> Mapped {
            let namesakes = self.by_name.get(path.file_name().unwrap_or_default().as_encoded_bytes());
            if namesakes.is_none() && self.saw_a_process && self.closed_users.is_empty() {
                return Mapped::No;
            }
            let Ok(metadata) = path.metadata() else { return Mapped::No };
            let is_it =
                |known: &Mapping| known.inode == metadata.ino() || known.path == path.as_os_str().as_encoded_bytes();
            let starts = self.closed_users.get(&metadata.uid());
            if namesakes.is_some_and(|namesakes| namesakes.iter().any(is_it)) {
                Mapped::Yes
            } else if (!self.saw_a_process || starts.is_some()) && is_raw_profile(path) {
                let is_likely = starts.into_iter().flatten().flatten().any(|&start| may_have_opened(start, &metadata));
                if is_likely { Mapped::Likely } else { Mapped::Perhaps }
            } else {
                Mapped::No
            }
        }
    }

    /// Anyone may read this. It is the twentieth field after the command's name, in clock ticks since the boot.
    fn start_of(process: &Path) -> Option<SystemTime> {
        let stat = fs::read(process.join("stat")).ok()?;
        let ticks = text::decimal(stat.rsplit_once_str(") ")?.1.split_str(" ").nth(19)?)?;
        let uptime: f64 = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
        let age = uptime - ticks as f64 / rustix::param::clock_ticks_per_second() as f64;
        SystemTime::now().checked_sub(Duration::try_from_secs_f64(age).unwrap_or_default())
    }

    /// In continuous mode, a program makes its file, or writes to it, as it starts.
    fn may_have_opened(start: SystemTime, file: &fs::Metadata) -> bool {
        let is_before = |earlier: SystemTime, later: SystemTime, slack| {
            earlier.duration_since(later).ok().is_none_or(|excess| excess <= slack)
        };
        file.created().ok().is_none_or(|made| is_before(made, start, START_UP))
            && file.modified().ok().is_none_or(|written| is_before(start, written, CLOCK_ERROR))
    }

    /// The magic number spells `lprofr` or `lprofR`, in either byte order.
    fn is_raw_profile(path: &Path) -> bool {
        let mut magic = [0; 8];
        File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && [b"lprofr", b"rforpl"].iter().any(|word| magic[1..7].eq_ignore_ascii_case(*word))
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::{Mapped, Path};

    pub(in crate::collect) fn hides_mappings(_: &Path) -> bool {
        false
    }

    pub(in crate::collect) struct Mappings;

    impl Mappings {
        pub fn read() -> Self {
            Self
        }

        pub fn of(&self, _: &Path) -> Mapped {
            Mapped::No
        }
    }
}
