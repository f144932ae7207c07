//! The flags that say how a profile is encoded.

use super::headings::{ANY_KIND, EDITING, INSTR};
use crate::cli::flags;
use crate::diagnostic::{Error, Result};
use crate::profile::FunctionFilter;
use crate::{instr, memprof, sample};

#[derive(clap::Args)]
#[command(next_help_heading = ANY_KIND)]
pub(super) struct OutputFlags {
    /// Write text
    #[arg(long, group = "format")]
    pub text: bool,
    /// Write the indexed format, or for samples the plain binary one
    #[arg(long, group = "format", hide_short_help = true)]
    binary: bool,
    /// Write the indexed format, or for samples the extensible one [default]
    #[arg(long, group = "format")]
    extbinary: bool,
    /// Write the compact binary sample format of LLVM 16 and older
    #[arg(long, group = "format", hide_short_help = true)]
    compbinary: bool,
    /// GCC's sample format can be read but not written, so this is an error
    #[arg(long, group = "format", hide_short_help = true)]
    gcc: bool,
    /// Write all that the result holds, for a later merge, whatever --llvm-version is
    #[arg(long, group = "format", hide_short_help = true)]
    pub lossless: bool,

    /// Keep only the functions that match
    #[arg(long, value_name = "REGEX")]
    function: Option<String>,
    /// Drop the functions that match
    #[arg(long, value_name = "REGEX")]
    no_function: Option<String>,
    /// Drop the coldest functions until the output fits
    #[arg(long, value_name = "SIZE", value_parser = size_limit, help_heading = EDITING)]
    output_size_limit: Option<u64>,

    /// Drop the functions that never ran; for coverage, not for PGO
    #[arg(long, help_heading = INSTR)]
    sparse: bool,
    /// Keep the names of vtables in an indexed profile
    #[arg(long, help_heading = INSTR, hide_short_help = true)]
    keep_vtable_symbols: bool,
    /// Write indexed version 11, which LLVM 18 and later read
    #[arg(long, hide_short_help = true, help_heading = INSTR)]
    write_prev_version: bool,
}

/// LLVM takes a number in any base.
fn size_limit(word: &str) -> Result<u64> {
    flags::number(word).or_else(|_| flags::size(word))
}

impl OutputFlags {
    pub fn check(&self) -> Result<()> {
        if self.gcc {
            Err(Error::unsupported("--gcc: writing GCC's format is unsupported; choose another"))
        } else {
            Ok(())
        }
    }

    pub fn filter(&self) -> Result<FunctionFilter> {
        FunctionFilter::new(self.function.as_deref(), self.no_function.as_deref())
    }

    /// To LLVM, 0 means no limit.
    pub fn size_limit(&self) -> Option<u64> {
        self.output_size_limit.filter(|&limit| limit != 0)
    }

    /// `None` if the format exists only for samples.
    pub fn for_instr(&self, filter: FunctionFilter, memprof: memprof::WriteOptions) -> Option<instr::WriteOptions> {
        (!self.compbinary).then(|| instr::WriteOptions {
            format: if self.text { instr::Format::Text } else { instr::Format::Indexed },
            previous_version: self.write_prev_version,
            sparse: self.sparse,
            keep_vtable_names: self.keep_vtable_symbols || self.lossless,
            filter,
            memprof: if self.lossless { memprof::WriteOptions::lossless() } else { memprof },
            is_lossless: self.lossless,
            release: None,
        })
    }

    pub fn for_samples(&self, filter: FunctionFilter, options: sample::WriteOptions) -> sample::WriteOptions {
        let formats = [
            (self.text, sample::Format::Text),
            (self.binary, sample::Format::Binary),
            (self.extbinary, sample::Format::Extensible),
            (self.compbinary, sample::Format::Compact),
        ];
        let format = formats.into_iter().find_map(|(chosen, format)| chosen.then_some(format));
        let vtables = options.vtables || self.lossless;
        sample::WriteOptions { format, filter, size_limit: self.size_limit(), vtables, ..options }
    }
}
