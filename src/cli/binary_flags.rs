//! The flags that name profiled programs.

use crate::binary::Binaries;
use crate::error::Result;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {}

impl Args {
    pub fn open(&self) -> Result<Binaries> {
        Ok(Binaries::default())
    }
}
