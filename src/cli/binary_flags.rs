//! The flags that name profiled programs.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::flags;
use crate::binary::{Binaries, Correlate, Sources};
use crate::diagnostic::{Error, Result};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Profiled programs (repeatable; matched by build id)")]
pub(super) struct BinaryFlags {
    /// Program that perf recordings or raw heap profiles came from
    #[arg(long, value_name = "FILE")]
    profiled_binary: Vec<PathBuf>,

    /// Correlate lightweight profiles with this debug info
    #[arg(long, value_name = "FILE")]
    debug_info: Vec<PathBuf>,

    /// Correlate lightweight profiles with this unstripped program
    #[arg(long, value_name = "FILE")]
    binary_file: Vec<PathBuf>,

    /// Correlate by debug-info or binary, finding programs by build id
    #[arg(long, value_name = "KIND", value_parser = correlation_kind(), hide_possible_values = true)]
    correlate: Option<Correlate>,

    /// Look for programs in DIR/.build-id
    #[arg(long, value_name = "DIR")]
    debug_file_directory: Vec<PathBuf>,

    /// Ask the servers in DEBUGINFOD_URLS for programs
    #[arg(long)]
    debuginfod: bool,

    /// Most warnings about one program's metadata; 0 for all
    #[arg(long, value_name = "N", value_parser = flags::number::<u32>, hide_short_help = true)]
    #[arg(default_value_t = Sources::default().max_warnings)]
    max_debug_info_correlation_warnings: u32,
}

pub(super) fn correlation_kind() -> impl TypedValueParser<Value = Correlate> {
    PossibleValuesParser::new(["debug-info", "binary"])
        .map(|kind| if kind == "binary" { Correlate::Binary } else { Correlate::DebugInfo })
}

impl BinaryFlags {
    pub fn open(&self) -> Result<Binaries> {
        let searches = self.debuginfod || !self.debug_file_directory.is_empty();
        if self.correlate.is_some() && !searches {
            return Err(Error::usage("Expected --debuginfod or --debug-file-directory when --correlate is provided"));
        }
        let (correlate, files) = match (&self.debug_info[..], &self.binary_file[..], searches) {
            ([], [], _) => (self.correlate, &[][..]),
            (files, [], false) => (Some(Correlate::DebugInfo), files),
            ([], files, false) => (Some(Correlate::Binary), files),
            _ => {
                let cause = "Expected only one of -debug-info, -binary-file, -debuginfod or -debug-file-directory";
                return Err(Error::usage(cause));
            }
        };
        Binaries::open(&Sources {
            profiled_binaries: self.profiled_binary.clone(),
            correlate,
            correlated_binaries: files.to_vec(),
            debug_directories: self.debug_file_directory.clone(),
            debuginfod: self.debuginfod,
            max_warnings: self.max_debug_info_correlation_warnings,
        })
    }
}
