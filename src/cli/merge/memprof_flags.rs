//! The flags of `merge` for MemProf profiles.

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {}
