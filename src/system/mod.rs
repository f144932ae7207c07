//! Files, mappings, the output, the memory limit, threads and locks.

mod allowance;
mod budget;
mod entries;
#[cfg(target_os = "linux")]
mod file_system;
mod in_order;
mod interrupt;
mod load;
mod mapped_files;
mod mapping;
mod memory;
mod output;
mod parallel;
mod paths;
mod positioned;
mod progress;
mod read_ahead;
mod replace;
mod sized;
mod sync;
mod temporary;
mod writers;

pub(crate) use allowance::return_freed_memory;
pub(crate) use budget::{Budget, GrowingWorkspace, Priority, Reservation, Spill};
pub(crate) use entries::{
    attribute, has_other_names, is_named, is_plain_folder, last_change, rename_if_free, set_attribute,
};
pub(crate) use in_order::{map_in_order, try_write_in_order, write_in_order};
pub(crate) use interrupt::clean_up_on_interrupt;
pub(crate) use load::{FileBytes, Loader, MAP_FROM, is_link_cycle, open};
pub(crate) use mapped_files::{Mapped, MappedFiles};
pub(crate) use mapping::{MAPPED_TOGETHER, release_pages};
pub use memory::Memory;
pub use output::{Output, Written};
pub(crate) use parallel::{Resources, share_out};
pub(crate) use paths::{create_folders, follow_links, refuse_url, with_suffix};
pub(crate) use positioned::read_at;
pub use progress::Progress;
pub(crate) use read_ahead::{ask_for_file, blocks_read};
pub(crate) use replace::sync_folder;
pub(crate) use sized::{Region, WINDOW_BYTES};
pub(crate) use sync::{Locked, SharedMutex, SharedRwLock, into_inner, lock, time_shared_locks};
pub(crate) use temporary::TemporaryFile;
pub(crate) use writers::Writers;
