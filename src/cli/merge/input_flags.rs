//! The flags that say how inputs are read and added up.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::headings::{ANY_KIND, EDITING, HEAP, INSTR};
use crate::cli::flags::{self, ExactFlag, ReleaseChoice};
use crate::diagnostic::{Deny, Error, Result};
use crate::fleet::{self, Kind, Normalize};
use crate::profile::{Release, Remapping};
use crate::system::Memory;

/// This variable makes even small profiles spill to disk, so that tests can reach that code.
const SPILL_VARIABLE: &str = "PROFWELD_SPILL_AFTER";

/// What is done to each input, and must not be done again to a result that is merged once more.
#[derive(clap::Args)]
pub(super) struct ReadingFlags {
    /// Rename functions by the OLD NEW lines of a file
    #[arg(short, long, value_name = "FILE", help_heading = ANY_KIND)]
    remapping_file: Option<PathBuf>,
    /// Replace a leading OLD in the file part of static names
    #[arg(long, value_name = "OLD=NEW", help_heading = EDITING)]
    map_path: Vec<OsString>,
    /// Write static names as the target release does: file;name or file:name
    #[arg(long, help_heading = INSTR, hide_short_help = true)]
    translate_static_names: bool,
    /// Leave out a function that has an impossible counter, and keep the rest of its file
    #[arg(long, help_heading = INSTR, hide_short_help = true)]
    drop_wild_functions: bool,
    /// Scale each file, or each operand as a whole, to one total
    #[arg(long, value_name = "file|operand", hide_possible_values = true, help_heading = EDITING)]
    normalize: Option<Scope>,
    /// The total for --normalize [default: 1000000000]
    #[arg(long, value_name = "N", value_parser = total, requires = "normalize", help_heading = EDITING, hide_short_help = true)]
    normalize_total: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scope {
    File,
    Operand,
}

fn total(word: &str) -> Result<u64> {
    let total = word.parse::<crate::Weight>().ok().and_then(crate::Weight::as_whole);
    total.ok_or_else(|| Error::usage("expected a positive whole number, such as 1000000 or 1e9"))
}

impl ReadingFlags {
    pub fn normalize_total(&self) -> u64 {
        self.normalize_total.unwrap_or(Normalize::DEFAULT_TOTAL)
    }

    /// Applies these flags to `options`, which includes reading the remapping file.
    pub fn apply(&self, options: &mut fleet::Options, release: ReleaseChoice) -> Result<()> {
        options.normalize = self.normalize.map(|scope| match scope {
            Scope::File => Normalize::Files(self.normalize_total()),
            Scope::Operand => Normalize::Operands(self.normalize_total()),
        });
        options.instr.drop_wild_functions = self.drop_wild_functions;
        options.rules.remapping = self.remapping(release, &options.memory)?;
        Ok(())
    }

    fn remapping(&self, release: ReleaseChoice, memory: &Memory) -> Result<Option<Remapping>> {
        // A merge counts the rules against its limit, but a file that is far too large must not even be read.
        let file_size = self.remapping_file.as_ref().and_then(|path| path.metadata().ok()).map_or(0, |file| file.len());
        memory.budget().reserve("holding the remapping rules", usize::try_from(file_size).unwrap_or(usize::MAX))?;
        let mut remapping = self.remapping_file.as_ref().map(Remapping::from_file).transpose()?;
        for entry in &self.map_path {
            let (old, new) = entry.as_encoded_bytes().split_once_str("=").ok_or_else(|| {
                Error::usage(format_args!("--map-path: expected OLD=NEW but found '{}'", entry.display()))
            })?;
            remapping.get_or_insert_default().map_path(old, new);
        }
        if self.translate_static_names {
            if release == ReleaseChoice::Auto {
                return Err(Error::usage("--translate-static-names needs a number for --llvm-version, not auto"));
            }
            remapping.get_or_insert_default().translate_static_names(release.named().unwrap_or(Release::DEFAULT));
        }
        Ok(remapping)
    }
}

/// How inputs add up, which is the same for the results of earlier merges.
#[derive(clap::Args)]
pub(super) struct AddingFlags {
    /// Expect instrumentation profiles [default: what the inputs are]
    #[arg(long, group = "kind", help_heading = ANY_KIND)]
    instr: bool,
    /// Expect sample profiles
    #[arg(long, group = "kind", help_heading = ANY_KIND)]
    sample: bool,
    /// Fail on any of hash-mismatch,count-mismatch,overflow
    #[arg(long, value_name = "LIST", value_delimiter = ',', hide_possible_values = true, help_heading = ANY_KIND)]
    deny: Vec<Finding>,
    #[command(flatten, next_help_heading = ANY_KIND)]
    exact: ExactFlag,
    /// The most memory to use [default: 3/4 of what the system allows]
    #[arg(long, value_name = "SIZE", value_parser = flags::size, help_heading = ANY_KIND)]
    max_memory: Option<u64>,
    /// Where a result goes that is past that limit [default: the output's folder]
    #[arg(long, value_name = "DIR", help_heading = ANY_KIND, hide_short_help = true)]
    temp_dir: Option<PathBuf>,

    /// Merge kinds that do not go together, such as front-end and IR
    #[arg(long, help_heading = INSTR, hide_short_help = true)]
    allow_mixed_kinds: bool,
    /// How many temporal traces to keep [default: 100]
    #[arg(long, value_name = "N", value_parser = flags::number::<usize>, hide_short_help = true, help_heading = INSTR)]
    temporal_profile_trace_reservoir_size: Option<usize>,
    /// How many functions of a temporal trace to keep [default: 10000]
    #[arg(long, value_name = "N", value_parser = flags::number::<usize>, hide_short_help = true, help_heading = INSTR)]
    temporal_profile_max_trace_length: Option<usize>,
    /// Seed for the sample of temporal traces and for --memprof-random-hotness
    #[arg(long, value_name = "N", value_parser = flags::number::<u32>, hide_short_help = true, help_heading = INSTR)]
    pub random_seed: Option<u32>,
    /// Make one allocation site of all those with one call stack, as collect always does
    #[arg(long, help_heading = HEAP)]
    memprof_sum_contexts: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Finding {
    HashMismatch,
    CountMismatch,
    Overflow,
}

impl AddingFlags {
    pub fn apply(&self, options: &mut fleet::Options, output: Option<&Path>) -> Result<()> {
        let fleet::Options { kind, rules, instr, memory, .. } = options;
        *memory = self.memory(output)?;
        *kind = self.instr.then_some(Kind::Instr).or(self.sample.then_some(Kind::Sample));
        rules.exact = self.exact.is_on()?;
        rules.allow_mixed_kinds = self.allow_mixed_kinds;
        rules.deny = Deny {
            hash_mismatch: self.deny.contains(&Finding::HashMismatch),
            count_mismatch: self.deny.contains(&Finding::CountMismatch),
            overflow: self.deny.contains(&Finding::Overflow),
        };
        instr.random_seed = self.random_seed.map_or(0, u64::from);
        instr.sum_heap_contexts = self.memprof_sum_contexts;
        instr.trace_reservoir_size = self.temporal_profile_trace_reservoir_size.unwrap_or(instr.trace_reservoir_size);
        instr.max_trace_length = self.temporal_profile_max_trace_length.unwrap_or(instr.max_trace_length);
        Ok(())
    }

    pub fn memory(&self, output: Option<&Path>) -> Result<Memory> {
        if let Some(folder) = self.temp_dir.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Error::usage("--temp-dir: no such directory").in_file(folder.display()));
        }
        let mut memory = Memory::default();
        memory.max_bytes = self.max_memory;
        memory.temp_dir = self.temp_dir.clone().or_else(|| folder_of(output?));
        if let Some(bytes) = std::env::var(SPILL_VARIABLE).ok().filter(|bytes| !bytes.is_empty()) {
            memory.spill_after = Some(flags::size(&bytes).map_err(|error| error.context(SPILL_VARIABLE))?);
        }
        // A process has one limit, however many merges it holds, such as those of the sum and of what is subtracted.
        Ok(memory.shared())
    }
}

/// The folder that an output file is made in. A device or a pipe has none that could take temporary files.
fn folder_of(output: &Path) -> Option<PathBuf> {
    let path = output.canonicalize().or_else(|_| std::path::absolute(output)).ok()?;
    let is_special = output.metadata().is_ok_and(|output| !output.is_file());
    path.parent().filter(|folder| !is_special && folder.is_dir()).map(Path::to_owned)
}
