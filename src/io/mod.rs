//! Finding inputs, getting their bytes, and writing outputs so that the old ones survive.

mod load;
mod mapping;
mod memory;
mod output;
mod replace;

pub(crate) use load::{FileBytes, Loader};
pub(crate) use memory::large_vec;
pub use output::{Output, Written};
pub(crate) use output::{Pages, write_in_order};
pub(crate) use replace::sync_folder;
