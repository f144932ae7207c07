//! `profweld show`.

use std::process::ExitCode;

use crate::error::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args) -> Result<ExitCode> {
    Err(Error::unsupported("show is not built yet"))
}
