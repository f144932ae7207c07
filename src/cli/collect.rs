//! `profweld collect`.

use std::process::ExitCode;

use crate::error::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(_: Args, _: Option<crate::Release>) -> Result<ExitCode> {
    Err(Error::unsupported("collect is not built yet"))
}
