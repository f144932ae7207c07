//! The stand-in for the folder `debuginfod` in a build without that feature.

use std::path::PathBuf;

use crate::diagnostic::{Error, Result};

/// An uninhabited type: no client can exist in this build.
pub(super) enum DebuginfodClient {}

impl DebuginfodClient {
    pub fn from_environment() -> Result<Self> {
        Err(Error::unsupported("this build of profweld lacks the debuginfod feature"))
    }

    pub fn fetch(&self, _build_id: &[u8]) -> Result<Result<PathBuf, String>> {
        match *self {}
    }

    pub fn forget_outages(&self) {}
}
