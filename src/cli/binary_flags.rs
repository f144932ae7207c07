//! The flags that name profiled programs.

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {}
