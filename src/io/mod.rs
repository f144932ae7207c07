//! Finding inputs, getting their bytes, and writing outputs so that the old ones survive.

mod inputs;
mod interrupt;
mod load;
mod mapping;
mod output;
mod packing;
mod replace;
mod unpack;
mod walk;
mod writers;

pub use inputs::Inputs;
pub(crate) use inputs::STDIN;
pub(crate) use interrupt::clean_up_on_interrupt;
pub(crate) use load::{FileBytes, Loader, open};
pub(crate) use mapping::release_pages;
pub use output::{Output, Written};
pub(crate) use output::{Pages, write_in_order};
pub(crate) use packing::{Stream, is_empty_archive, is_packed};
pub(crate) use replace::{follow_links, sync_folder};
pub(crate) use unpack::{Distrusted, Item, Unpacker};
pub(crate) use walk::walk;
pub(crate) use writers::Writers;
