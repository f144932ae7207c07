//! Properties of files and folders, and operations on them, that only some operating systems have. Each has a safe
//! fallback for the others.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::SystemTime;

pub(crate) use self::extended::{attribute, rename_if_free, set_attribute};
pub(crate) use self::unix::{has_other_names, is_named, is_plain_folder, last_change};

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::MetadataExt;
    use std::time::Duration;

    use super::{File, Metadata, Path, SystemTime};

    /// The status change time (`ctime`): when a file was last written or renamed, or had its dates set. No program can
    /// set it back.
    pub fn last_change(file: &Metadata) -> Option<SystemTime> {
        let since_epoch = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(since_epoch)
    }

    pub fn has_other_names(file: &Metadata) -> bool {
        file.nlink() > 1
    }

    /// Whether `path` still leads to the open file.
    pub fn is_named(file: &File, path: &Path) -> bool {
        let Ok(opened) = file.metadata() else { return true };
        path.metadata().is_ok_and(|named| named.ino() == opened.ino())
    }

    /// Whether `mkdir` with mode 0755, as LLVM's runtime calls it, would make this folder again with its owner and
    /// permissions.
    pub fn is_plain_folder(folder: &Metadata, parent: &Metadata) -> bool {
        const OTHERS_MAY_WRITE: u32 = 0o022;
        let permissions = folder.mode() & 0o777;
        let is_usual = permissions == 0o755 || permissions == parent.mode() & 0o777 & !OTHERS_MAY_WRITE;
        let can_be_made = [0, parent.uid()].contains(&folder.uid()) || parent.mode() & OTHERS_MAY_WRITE != 0;
        is_usual && can_be_made
    }
}

#[cfg(not(unix))]
mod unix {
    use super::{File, Metadata, Path, SystemTime};

    pub fn last_change(file: &Metadata) -> Option<SystemTime> {
        file.created().ok()
    }

    pub fn has_other_names(_: &Metadata) -> bool {
        false
    }

    pub fn is_named(_: &File, path: &Path) -> bool {
        path.exists()
    }

    /// A new folder inherits its permissions on Windows.
    pub fn is_plain_folder(_: &Metadata, _: &Metadata) -> bool {
        true
    }
}

#[cfg(any(target_os = "linux", target_vendor = "apple"))]
mod extended {
    use rustix::fs::{CWD, RenameFlags, XattrFlags, getxattr, renameat_with, setxattr};

    use super::{Path, io};

    /// Renames a file, and fails if the new name is taken.
    pub fn rename_if_free(from: &Path, to: &Path) -> io::Result<()> {
        Ok(renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)?)
    }

    /// A short extended attribute of a file.
    pub fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
        let mut value = [0; 64];
        let length = getxattr(path, name, &mut value[..]).ok()?;
        Some(value[..length].to_vec())
    }

    /// Sets an extended attribute, where the file system has them.
    pub fn set_attribute(path: &Path, name: &str, value: &[u8]) {
        _ = setxattr(path, name, value, XattrFlags::empty());
    }
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
mod extended {
    use super::{Path, io};

    /// This system has no such rename. Checking first and renaming second could replace a file that appeared in
    /// between.
    pub fn rename_if_free(_: &Path, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn attribute(_: &Path, _: &str) -> Option<Vec<u8>> {
        None
    }

    pub fn set_attribute(_: &Path, _: &str, _: &[u8]) {}
}
