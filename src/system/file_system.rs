//! The kinds of Linux file system, by whether a file lease on them reveals the processes that write a file.

use rustix::fs::StatFs;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileSystem {
    /// The kernel knows every writer.
    Local,
    /// A mapping holds only the file below the overlay, so a lease on the file above does not notice it.
    Overlay,
    /// A FUSE file system. It may be a container's overlay, or be shared with other machines.
    Fuse,
    /// NFS and SMB grant a lease only while their server promises that no other machine writes the file.
    Delegating,
    /// Other machines write it, and a lease knows nothing of them.
    Shared,
}

impl FileSystem {
    /// The numbers are those of statfs(2), and of the file systems that live outside the kernel's tree.
    pub fn of(found: &StatFs) -> Self {
        const OVERLAYFS: u32 = 0x794c_7630;
        const FUSE: u32 = 0x6573_5546;
        const NFS: u32 = 0x6969;
        const CIFS: u32 = 0xff53_4d42;
        const SMB2: u32 = 0xfe53_4d42;
        const CEPH: u32 = 0x00c3_6400;
        const PLAN_9: u32 = 0x0102_1997;
        const AFS: u32 = 0x5346_414f;
        const KAFS: u32 = 0x6b41_4653;
        const GFS2: u32 = 0x0116_1970;
        const OCFS2: u32 = 0x7461_636f;
        const LUSTRE: u32 = 0x0bd0_0bd0;
        const GPFS: u32 = 0x4750_4653;
        const BEEGFS: u32 = 0x1983_0326;
        match found.f_type as u32 {
            OVERLAYFS => Self::Overlay,
            FUSE => Self::Fuse,
            NFS | CIFS | SMB2 => Self::Delegating,
            CEPH | PLAN_9 | AFS | KAFS | GFS2 | OCFS2 | LUSTRE | GPFS | BEEGFS => Self::Shared,
            _ => Self::Local,
        }
    }
}
