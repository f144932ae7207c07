//! The flags that name inputs.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::flags;
use crate::diagnostic::{Error, Result};
use crate::fleet::Options;
use crate::ingest::{FileFilter, Inputs, STDIN, is_packed};

/// With more paths than this, threads are worth starting whatever the sizes of the files are.
const FEW_PATHS: usize = 16;

/// About as much as can be merged in the time that it takes to start a thread.
const BYTES_FOR_A_THREAD: u64 = 64 << 10;

/// This many bytes tell whether a file is compressed or an archive. The longest header is that of tar.
const HEAD_BYTES: u64 = 512;

#[derive(clap::Args)]
pub(super) struct InputFlags {
    /// Profiles, directories, compressed files, tar archives, or - for standard input
    #[arg(value_name = "INPUT")]
    pub paths: Vec<OsString>,

    /// An input whose counts are multiplied by a weight
    #[arg(long, value_name = "WEIGHT,INPUT")]
    weighted_input: Vec<OsString>,

    /// A file of inputs, one on each line; - for standard input
    #[arg(short = 'f', long, value_name = "LIST")]
    input_files: Vec<PathBuf>,

    /// Take only the matching files from directories and archives
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,

    /// Leave the matching files out of directories and archives
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// The largest profile to take from a packed file or a pipe [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = flags::size, hide_short_help = true)]
    max_inflated_size: Option<u64>,
}

impl InputFlags {
    /// The paths in LLVM's order: operands, weighted inputs, then lists.
    pub fn inputs(&self) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        self.paths.iter().try_for_each(|path| inputs.add(path, 1))?;
        self.weighted_input.iter().try_for_each(|entry| inputs.add_weighted(entry.as_encoded_bytes()))?;
        self.input_files.iter().try_for_each(|list| inputs.add_list(list))?;
        if inputs.len() == 0 {
            return Err(Error::usage("no input files specified. See --help"));
        }
        Ok(inputs)
    }

    /// Returns `options` with these flags applied.
    pub fn options(&self, options: Options) -> Result<Options> {
        let max_inflated_size = self.max_inflated_size.unwrap_or(options.max_inflated_size);
        Ok(Options { max_inflated_size, files: FileFilter::new(&self.include, &self.exclude)?, ..options })
    }
}

/// How many threads `inputs` can keep busy, where a quick look tells.
pub(super) fn useful_threads(inputs: &Inputs) -> usize {
    if inputs.len() > FEW_PATHS {
        return usize::MAX;
    }
    let mut bytes = 0u64;
    for (path, _) in inputs.iter() {
        match size_of_bare_file(&path) {
            Some(size) => bytes = bytes.saturating_add(size),
            None => return usize::MAX,
        }
    }
    usize::try_from(bytes.div_ceil(BYTES_FOR_A_THREAD)).unwrap_or(usize::MAX)
}

/// The size of a regular, uncompressed file. That of any other input does not show how much work it is.
fn size_of_bare_file(path: &Path) -> Option<u64> {
    let metadata = path.metadata().ok().filter(|file| file.is_file() && path.as_os_str() != STDIN)?;
    let mut head = Vec::new();
    File::open(path).ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    (!is_packed(&head)).then_some(metadata.len())
}
