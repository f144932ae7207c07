//! The flags by which a job that merges in levels, such as the Spark job, gets the result of one merge.
//!
//! A profile holds one shape of each function, and does not say what its inputs were. So a lower level writes a profile
//! for each shape and a file of facts, and the job gives the last level what those facts add up to.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::diagnostic::Result;
use crate::fleet::{self, Inputs, Options, Profile, RealInputs, Report};
use crate::profile::Release;
use crate::system::Output;

#[derive(clap::Args)]
pub(super) struct PartialFlags {
    /// For a lower level: write the further shapes to OUT.1, OUT.2 and so on, and facts about the inputs to this file
    #[arg(long, hide = true, value_name = "FILE", requires_all = ["lossless", "output"])]
    #[arg(conflicts_with = "for_program")]
    partial_facts: Option<PathBuf>,
    /// For the last level: the oldest release that could have made the inputs of the first
    #[arg(long, hide = true, value_name = "N")]
    inputs_release: Option<Release>,
    /// For the last level: those inputs make that release the default
    #[arg(long, hide = true, requires = "inputs_release")]
    inputs_decide_release: bool,
    /// For the last level: how many of those inputs gave data
    #[arg(long, hide = true, value_name = "N", requires = "for_program")]
    inputs_merged: Option<u64>,
}

#[derive(Serialize)]
struct PartialFacts<'a> {
    /// How many profiles were written.
    shapes: usize,
    release: u32,
    decides_release: bool,
    /// The positions of the operands that gave raw profiles, and of those that gave indexed ones.
    raw: &'a [usize],
    indexed: &'a [usize],
}

impl PartialFlags {
    /// Tells `--for-program` at the last level what the inputs of the first level were.
    pub fn apply(&self, options: &mut Options) {
        if let Some(for_program) = &mut options.for_program {
            for_program.real_inputs = self.inputs_merged.map(|count| RealInputs { count, build_ids: Vec::new() });
        }
    }

    /// Merges as [`fleet::merge`] does. For a lower level it writes all but the first profile, which it returns.
    pub fn merge(&self, inputs: &Inputs, options: &Options, output: Option<&Path>) -> (Result<Profile>, Report) {
        let (Some(facts), Some(output)) = (&self.partial_facts, output) else { return fleet::merge(inputs, options) };
        let (by_shape, report) = fleet::merge_by_shape(inputs, options);
        (by_shape.and_then(|by_shape| write_others(by_shape, &report, output, facts)), report)
    }

    /// The oldest release that could have made the inputs, and the one that the output is for by default.
    pub fn releases(&self, profile: &Profile) -> (Release, Option<Release>) {
        match self.inputs_release {
            Some(release) => (release, self.inputs_decide_release.then_some(release)),
            None => (profile.oldest_release(), profile.default_release()),
        }
    }
}

fn write_others(mut by_shape: Vec<Profile>, report: &Report, output: &Path, facts_path: &Path) -> Result<Profile> {
    for (index, profile) in by_shape.iter().enumerate().skip(1) {
        let mut path = output.as_os_str().to_owned();
        path.push(format!(".{index}"));
        crate::cli::messages::warnings(&profile.write_lossless(Output::file(path).sync(true))?.warnings);
    }
    let facts = PartialFacts {
        shapes: by_shape.len(),
        release: by_shape.iter().map(|profile| profile.oldest_release().major()).max().unwrap_or_default(),
        decides_release: by_shape[0].default_release().is_some(),
        raw: &report.raw_operands,
        indexed: &report.indexed_operands,
    };
    Output::file(facts_path).produce(|out| Ok(serde_json::to_writer(out, &facts).map_err(std::io::Error::from)?))?;
    Ok(by_shape.swap_remove(0))
}
