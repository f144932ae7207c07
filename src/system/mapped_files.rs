//! Whether a process has a file mapped for writing, as a program in continuous mode has its profile.
//!
//! Such a program closes its file and goes on counting in the mapping. A lease usually tells of that too. Where none is
//! granted, or the file system does not honour it, the processes themselves must be asked, and some cannot be.

pub(crate) use self::system::MappedFiles;

/// Whether a file is mapped for writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has all the answers"))]
pub(crate) enum Mapped {
    Yes,
    No,
    /// It cannot be known, for this reason.
    Unknown(&'static str),
}

#[cfg(target_os = "linux")]
mod system {
    use std::cell::OnceCell;
    use std::collections::{HashMap, HashSet};
    use std::fs;
    use std::io::ErrorKind;
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;

    use bstr::ByteSlice;

    use super::Mapped;
    use crate::system::file_system::FileSystem;
    use crate::system::writers::Writers;

    /// Answers for the files below one folder. It reads the processes once, when it first needs them.
    pub(crate) struct MappedFiles {
        file_system: FileSystem,
        /// Whether the folder is in a container's own file system, which only the container's processes can reach.
        is_private: bool,
        processes: OnceCell<ProcessMaps>,
    }

    impl MappedFiles {
        pub fn below(folder: &Path) -> Self {
            let file_system = rustix::fs::statfs(folder).map_or(FileSystem::Local, |found| FileSystem::of(&found));
            let device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
            let is_root = device(folder) == device(Path::new("/"));
            let is_private = is_root && matches!(file_system, FileSystem::Overlay | FileSystem::Fuse);
            Self { file_system, is_private, processes: OnceCell::new() }
        }

        /// `writers` is what the system has just said of the file at `path`.
        pub fn is_mapped(&self, path: &Path, writers: Writers) -> Mapped {
            let honours_leases = matches!(self.file_system, FileSystem::Local | FileSystem::Delegating);
            if writers == Writers::Absent && honours_leases {
                return Mapped::No;
            }
            let Ok(file) = path.metadata() else { return Mapped::No };
            let processes = self.processes.get_or_init(ProcessMaps::read);
            let is_local = matches!(self.file_system, FileSystem::Local | FileSystem::Overlay);
            if processes.has_mapped(path, file.ino()) {
                Mapped::Yes
            } else if !is_local && !self.is_private {
                Mapped::Unknown("other machines can write this file system")
            } else if !processes.are_all && !self.is_private {
                Mapped::Unknown("the collector cannot see all processes of this machine")
            } else if processes.unreadable_users.contains(&file.uid()) {
                Mapped::Unknown("the collector may not look into the processes of its owner")
            } else {
                Mapped::No
            }
        }
    }

    /// What `/proc` tells of shared, writable mappings.
    #[derive(Default)]
    struct ProcessMaps {
        /// By the last part of the path. Kernels differ in the device that they give for a file of an overlay.
        by_name: HashMap<Vec<u8>, Vec<MappedFile>>,
        /// The other users that run a process whose mappings we may not read.
        unreadable_users: HashSet<u32>,
        /// Whether no process is hidden, by a PID namespace or by the mount option `hidepid`.
        are_all: bool,
    }

    struct MappedFile {
        inode: u64,
        path: Vec<u8>,
    }

    impl ProcessMaps {
        fn read() -> Self {
            // Either way of hiding processes also hides the kernel's first thread.
            let are_all = fs::read("/proc/2/comm").is_ok_and(|name| name == b"kthreadd\n");
            let mut maps = Self { are_all, ..Self::default() };
            let our_user = rustix::process::geteuid().as_raw();
            for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
                if !process.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit) {
                    continue;
                }
                match fs::read(process.path().join("maps")) {
                    Ok(lines) => {
                        for file in lines.lines().filter_map(MappedFile::parse) {
                            let name = file.path.rsplit_str("/").next().unwrap_or_default().to_vec();
                            maps.by_name.entry(name).or_default().push(file);
                        }
                    }
                    // A process of our own user that we may not inspect is one that guards secrets, such as ssh-agent,
                    // so it is ignored.
                    Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                        let user = process.metadata().ok().map(|metadata| metadata.uid());
                        maps.unreadable_users.extend(user.filter(|&user| user != our_user));
                    }
                    // The process has ended.
                    Err(_) => {}
                }
            }
            maps
        }

        fn has_mapped(&self, path: &Path, inode: u64) -> bool {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            let is_it = |file: &MappedFile| file.inode == inode || file.path == path.as_os_str().as_encoded_bytes();
            self.by_name.get(name).is_some_and(|namesakes| namesakes.iter().any(is_it))
        }
    }

    impl MappedFile {
        /// Reads a line of `/proc/PID/maps`, unless the mapping is private or read-only.
        ///
        /// ```text
        /// 7f3c4c200000-7f3c4c201000 rw-s 00000000 fe:00 1310763      /var/spool/profweld/7.profraw
        /// addresses                 mode offset   device inode       path
        /// ```
        fn parse(line: &[u8]) -> Option<Self> {
            let mut fields = line.splitn_str(6, " ");
            let [_, b'w', _, b's'] = fields.nth(1)? else { return None };
            let inode = fields.nth(2)?.to_str().ok()?.parse().ok()?;
            let path = fields.next()?.trim_ascii_start().replace("\\012", "\n");
            Some(Self { inode, path })
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::Path;

    use super::Mapped;
    use crate::system::writers::Writers;

    pub(crate) struct MappedFiles;

    impl MappedFiles {
        pub fn below(_: &Path) -> Self {
            Self
        }

        /// Windows needs no answer, since it refuses to move a file that is mapped.
        pub fn is_mapped(&self, _: &Path, _: Writers) -> Mapped {
            if cfg!(windows) { Mapped::No } else { Mapped::Unknown("this system does not tell who has a file open") }
        }
    }
}
