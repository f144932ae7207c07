//! The flags of `merge` for sample profiles.

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {}
