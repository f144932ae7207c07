//! The flags that say how profiles are merged and written, which `collect` shares with `merge`.

use std::path::Path;

use clap::Arg;

use super::edit_flags::EditFlags;
use super::headings::{HEAP, INSTR, SAMPLE};
use super::input_flags::{AddingFlags, ReadingFlags};
use super::output_flags::OutputFlags;
use super::typed::{TypedFlags, flags_of};
use super::writer::{IdleFlags, Writer};
use super::{memprof_flags, sample_flags};
use crate::cli::binary_flags;
use crate::cli::flags::{DiscriminatorFlags, ReleaseChoice};
use crate::diagnostic::Result;
use crate::fleet::{self, Kind, Normalize};
use crate::system::Budget;

/// Together these make a partial result keep everything, whichever kind it turns out to be.
const FOR_PARTIAL_RESULTS: [&str; 4] =
    ["keep_vtable_symbols", "memprof_version", "memprof_full_schema", "extbinary_write_vtable_type_prof"];
/// The flags that find the programs of perf recordings, as well as those of instrumentation profiles.
const FOR_RECORDINGS_TOO: [&str; 3] = ["profiled_binary", "debug_file_directory", "debuginfod"];

#[derive(clap::Args)]
pub(in crate::cli) struct ProfileFlags {
    #[command(flatten)]
    typed: TypedFlags,
    #[command(flatten)]
    pub(super) output: OutputFlags,
    #[command(flatten)]
    adding: AddingFlags,
    #[command(flatten)]
    pub(super) reading: ReadingFlags,
    #[command(flatten)]
    edits: EditFlags,
    #[command(flatten, next_help_heading = SAMPLE)]
    sample: sample_flags::SampleFlags,
    #[command(flatten, next_help_heading = "Profiled programs")]
    binary: binary_flags::BinaryFlags,
    #[command(flatten)]
    memprof: memprof_flags::MemprofFlags,
}

impl ProfileFlags {
    /// The memory limit, which is needed before the threads start.
    pub fn budget(&self) -> Result<Budget> {
        Ok(self.adding.memory(None)?.budget())
    }

    /// The options for reading and merging into `output`. The files that the flags name are read here.
    pub fn options(&self, release: ReleaseChoice, output: Option<&Path>) -> Result<fleet::Options> {
        let mut options = fleet::Options { sample: self.sample.merge_options(), ..fleet::Options::default() };
        self.adding.apply(&mut options, output)?;
        self.reading.apply(&mut options, release)?;
        options.instr.binaries = self.binary.open()?;
        options.for_program = self.edits.for_program();
        options.rules.is_partial = self.output.lossless;
        Ok(options)
    }

    /// Makes the writer of a merge with `options`. The files that the flags name are read here, on the thread pool.
    pub fn writer_for(&self, options: &fleet::Options, release: ReleaseChoice) -> Result<Writer> {
        self.output.check()?;
        let filter = self.output.filter()?;
        let mut sample = self.output.for_samples(filter.clone(), self.sample.write_options()?);
        sample.release = release.named().filter(|_| !self.output.lossless);
        if options.kind == Some(Kind::Sample) {
            sample.check()?;
        }
        Ok(Writer {
            edits: self.edits.edits(options, &filter)?,
            supplement: self.sample.supplement()?,
            instr: self.output.for_instr(filter, self.memprof.options(self.adding.random_seed)),
            sample,
            release,
            is_lossless: self.output.lossless,
            idle_flags: self.idle_flags(),
        })
    }

    /// The same for `collect`, to which the spool is one operand: its sum is normalised each time that it is written.
    pub fn writer_for_spool(&self, options: &fleet::Options, release: ReleaseChoice) -> Result<Writer> {
        let mut writer = self.writer_for(options, release)?;
        if let Some(Normalize::Operands(total)) = options.normalize {
            writer.edits.normalize_to = Some(total);
        }
        Ok(writer)
    }

    /// The typed flags that serve only one kind of profile, going by the heading that they have in the help.
    fn idle_flags(&self) -> IdleFlags {
        let mut idle = IdleFlags::default();
        if self.typed.iter().next().is_none() {
            return idle;
        }
        let is_among = |flag: &Arg, flags: Vec<Arg>| flags.iter().any(|other| other.get_id() == flag.get_id());
        let is_partial_result = FOR_PARTIAL_RESULTS.iter().all(|id| self.typed.contains(id));
        let has_supplement = self.typed.contains("supplement_instr_with_sample");
        for flag in flags_of::<Self>().iter().filter(|flag| self.typed.contains(flag.get_id().as_str())) {
            let name = format!("--{}", flag.get_long().unwrap_or_default());
            match flag.get_help_heading() {
                _ if is_partial_result && FOR_PARTIAL_RESULTS.contains(&flag.get_id().as_str()) => {}
                _ if has_supplement && is_among(flag, flags_of::<DiscriminatorFlags>()) => {}
                _ if FOR_RECORDINGS_TOO.contains(&flag.get_id().as_str()) => {}
                Some(SAMPLE) => idle.for_instr.push(name),
                Some(INSTR | HEAP) => idle.for_samples.push(name),
                _ if is_among(flag, flags_of::<binary_flags::BinaryFlags>()) => idle.for_samples.push(name),
                _ => {}
            }
        }
        idle
    }
}
