//! `profweld merge`.

mod memprof_flags;
mod sample_flags;

use std::process::ExitCode;

use super::binary_flags;
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten, next_help_heading = "Sample profiles")]
    sample: sample_flags::Args,
    #[command(flatten, next_help_heading = "Correlation")]
    binary: binary_flags::Args,
    #[command(flatten, next_help_heading = "MemProf")]
    memprof: memprof_flags::Args,
}

pub(super) fn run(_: Args, _: Option<crate::Release>) -> Result<ExitCode> {
    Err(Error::unsupported("merge is not built yet"))
}
