//! The flags of `merge` for sample profiles.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::cli::flags::{self, DiscriminatorFlags};
use crate::diagnostic::{Error, Result};
use crate::inspect::ProfileLoader;
use crate::instr::SupplementOptions;
use crate::sample::{self, ColdContexts, Layout, MergeOptions, Version, WriteOptions};
use crate::system::Loader;
use crate::text;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct SampleFlags {
    /// Store the MD5 of each name
    #[arg(long)]
    use_md5: bool,
    /// Compress every section
    #[arg(long)]
    compress_all_sections: bool,
    /// Mark the profile as partial: no samples need not mean cold
    #[arg(long)]
    gen_partial_profile: bool,
    /// Add the names in a file to the symbol list
    #[arg(long, value_name = "FILE")]
    prof_sym_list: Option<PathBuf>,
    /// Leave out the symbol lists of the inputs
    #[arg(long)]
    drop_profile_symbol_list: bool,
    /// Set the functions without inlinees apart
    #[arg(long, hide_short_help = true)]
    split_layout: bool,
    /// Keep vtable counts, which LLVM 22 and later read
    #[arg(long, hide_short_help = true)]
    extbinary_write_vtable_type_prof: bool,
    /// Version of the extensible format: 103, or 104 for LLVM 23 and later
    #[arg(long, value_name = "N", value_parser = version, default_value = "103", hide_short_help = true)]
    sample_profile_format_version: Version,
    /// Store the symbol list as MD5s, which LLVM 24 and later read
    #[arg(long, hide_short_help = true)]
    md5_prof_sym_list: bool,
    /// Refused: the layout of LLVM 24's indexed tables is not known yet
    #[arg(long, hide = true)]
    md5_indexed_tables: bool,
    /// Refused: the layout of LLVM 24's composite profiles is not known yet
    #[arg(long, hide = true)]
    extbinary_composite_prof: bool,

    /// Nest contexts as inlinees (nest), or remove nesting (flat)
    #[arg(long, value_name = "LAYOUT", hide_possible_values = true)]
    convert_sample_profile_layout: Option<LayoutName>,
    /// The same as --convert-sample-profile-layout=nest
    #[arg(long, hide_short_help = true)]
    gen_cs_nested_profile: bool,
    /// When nesting, also add each context to its function's base profile
    #[arg(long, hide_short_help = true)]
    generate_merged_base_profiles: bool,

    /// Merge cold contexts by their last frames
    #[arg(long)]
    sample_merge_cold_context: bool,
    /// Drop cold contexts
    #[arg(long)]
    sample_trim_cold_context: bool,
    /// How many frames a merged cold context keeps
    #[arg(long, value_name = "N", value_parser = frames, default_value = "1", hide_short_help = true)]
    sample_frame_depth_for_cold_context: NonZeroUsize,
    /// A context with a total below this is cold
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>, hide_short_help = true)]
    profile_summary_cold_count: Option<u64>,
    /// Or else: one below the counts that make up this many millionths
    #[arg(long, value_name = "N", value_parser = flags::number::<u32>, hide_short_help = true)]
    #[arg(default_value_t = ColdContexts::default().cutoff)]
    profile_summary_cutoff_cold: u32,
    /// Has no effect on a merge, as in LLVM
    #[arg(long, value_name = "N", value_parser = flags::number::<u32>, hide = true)]
    profile_summary_cutoff_hot: Option<u32>,
    /// Has no effect on a merge, as in LLVM
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>, hide = true)]
    profile_summary_hot_count: Option<u64>,
    /// With =false, the summary counts each context on its own
    #[arg(long, value_name = "BOOL", value_parser = flags::boolean, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    profile_summary_contextless: Option<bool>,

    #[command(flatten)]
    discriminators: DiscriminatorFlags,

    /// Warm the instrumented functions that this sample profile finds hot
    #[arg(long, value_name = "FILE", help_heading = "Instrumentation profiles")]
    supplement_instr_with_sample: Option<PathBuf>,
    /// Supplement: mark, not scale, above this share of zero counters
    #[arg(long, value_name = "RATIO", hide_short_help = true, help_heading = "Instrumentation profiles")]
    #[arg(default_value_t = SupplementOptions::default().zero_counter_ratio)]
    zero_counter_threshold: f32,
    /// Supplement: leave functions with fewer counters alone
    #[arg(long, value_name = "N", value_parser = flags::number::<usize>, hide_short_help = true)]
    #[arg(default_value_t = SupplementOptions::default().min_counters, help_heading = "Instrumentation profiles")]
    suppl_min_size_threshold: usize,
    /// Supplement: the largest count of a cold function; 0 asks the summary
    #[arg(long, value_name = "N", value_parser = flags::number::<u64>, hide_short_help = true)]
    #[arg(default_value_t = 0, help_heading = "Instrumentation profiles")]
    instr_prof_cold_threshold: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LayoutName {
    Nest,
    Flat,
}

fn frames(word: &str) -> Result<NonZeroUsize> {
    NonZeroUsize::new(flags::number(word)?).ok_or_else(|| Error::usage("a context needs at least one frame"))
}

fn version(word: &str) -> Result<Version> {
    let refusal =
        || Error::usage("expected 103 or 104; the layout of 105, LLVM 24's composite profiles, is not known yet");
    Version::new(flags::number(word)?).ok_or_else(refusal)
}

/// The sample profile that supplements an instrumentation profile, and how.
pub(super) type Supplement = (sample::Profile, SupplementOptions);

impl SampleFlags {
    pub fn merge_options(&self) -> MergeOptions {
        MergeOptions { drop_symbol_lists: self.drop_profile_symbol_list, ..self.discriminators.options() }
    }

    /// The options for writing, with the symbol list read from its file.
    pub fn write_options(&self) -> Result<WriteOptions> {
        let unknown = [
            ("md5-indexed-tables", self.md5_indexed_tables),
            ("extbinary-composite-prof", self.extbinary_composite_prof),
        ];
        if let Some((flag, _)) = unknown.into_iter().find(|&(_, is_given)| is_given) {
            let cause = format_args!(
                "--{flag} is not supported, as that layout of LLVM 24 is not known yet; LLVM 24 also reads what is written without it"
            );
            return Err(Error::unsupported(cause));
        }
        let layout = self.convert_sample_profile_layout.or(self.gen_cs_nested_profile.then_some(LayoutName::Nest));
        Ok(WriteOptions {
            cold_contexts: ColdContexts {
                merge_by_frames: self.sample_merge_cold_context.then_some(self.sample_frame_depth_for_cold_context),
                trim: self.sample_trim_cold_context,
                count: self.profile_summary_cold_count,
                cutoff: self.profile_summary_cutoff_cold,
            },
            layout: layout.map(|shape| match shape {
                LayoutName::Nest if self.generate_merged_base_profiles => Layout::NestedWithBases,
                LayoutName::Nest => Layout::Nested,
                LayoutName::Flat => Layout::Flat,
            }),
            md5_names: self.use_md5,
            compress: self.compress_all_sections,
            partial: self.gen_partial_profile,
            vtables: self.extbinary_write_vtable_type_prof,
            split: self.split_layout,
            md5_symbols: self.md5_prof_sym_list,
            version: self.sample_profile_format_version,
            symbols: self.symbols()?,
            summarize_contexts: self.profile_summary_contextless == Some(false),
            ..WriteOptions::default()
        })
    }

    fn symbols(&self) -> Result<Vec<Vec<u8>>> {
        let Some(path) = &self.prof_sym_list else { return Ok(Vec::new()) };
        Loader::default().with_file(path, |bytes| {
            Ok(text::lines(&text::decode(bytes)?).map(|(_, line)| line.trim_ascii().to_vec()).collect())
        })
    }

    /// Reads the sample profile of `--supplement-instr-with-sample`, if that is given.
    pub fn supplement(&self) -> Result<Option<Supplement>> {
        let Some(path) = &self.supplement_instr_with_sample else { return Ok(None) };
        let mut merger = sample::Merger::new(self.discriminators.options());
        ProfileLoader::default().with_profile(path, |samples| merger.add_bytes(samples.name, samples.bytes, 1))?;
        let options = SupplementOptions {
            zero_counter_ratio: self.zero_counter_threshold,
            min_counters: self.suppl_min_size_threshold,
            cold_count: Some(self.instr_prof_cold_threshold).filter(|&count| count != 0),
        };
        Ok(Some((merger.finish()?, options)))
    }
}
