//! A sample profile as the reports see it.

use rayon::prelude::*;

use super::NamedProfile;
use crate::codec::map_order::{context_key, map_order};
use crate::diagnostic::Result;
use crate::sample::{self, FunctionBody, LoadedSamples, NameLookup, SampleNames, Summary, TopFunction};

/// How a sample profile is read.
#[derive(Clone, Debug, Default)]
pub(crate) struct SampleReading {
    pub options: sample::MergeOptions,
    /// Whether a computed summary counts each calling context separately, without merging those of one function.
    pub summarize_contexts: bool,
}

pub(super) struct SampleFile {
    pub loaded: LoadedSamples,
    summarize_contexts: bool,
}

impl SampleFile {
    pub fn read(input: NamedProfile<'_>, reading: &SampleReading) -> Result<Self> {
        let loaded = LoadedSamples::read(input.name, input.bytes, &reading.options)?;
        Ok(Self { loaded, summarize_contexts: reading.summarize_contexts })
    }

    pub fn kind(&self) -> sample::Kind {
        self.loaded.kind
    }

    pub fn names(&self) -> &SampleNames {
        &self.loaded.names
    }

    /// The top-level functions or contexts, largest total first.
    pub fn functions(&self) -> &[TopFunction] {
        &self.loaded.functions
    }

    /// The summary in the file, or else the one that a merge would store.
    pub fn summary(&self) -> Result<Summary> {
        match &self.loaded.stored_summary {
            Some(stored) => Ok(stored.clone()),
            None => self.loaded.computed_summary(self.summarize_contexts),
        }
    }

    /// The functions in the order in which llvm-profdata visits them, which settles its ties.
    pub fn in_map_order(&self) -> Vec<&TopFunction> {
        let functions = self.loaded.in_file_order();
        let names = self.names();
        let key = |function: &&TopFunction| {
            let frames = function.context.frames().map(|frame| {
                let position = u64::from(frame.position.discriminator) << 32 | u64::from(frame.position.offset);
                names.md5(frame.name).wrapping_add(position.wrapping_mul(33))
            });
            if self.kind().context_sensitive {
                context_key(&Vec::from_iter(frames))
            } else {
                names.md5(function.context.name())
            }
        };
        let keys: Vec<_> = functions.par_iter().map(key).collect();
        map_order(&keys).into_iter().map(|index| functions[index]).collect()
    }
}

/// The lines of a function and of all its inlinees.
#[derive(Clone, Copy, Default)]
pub(super) struct LineTotals {
    pub sum: u64,
    pub max: u64,
    pub hot: u64,
}

impl LineTotals {
    pub fn of(body: FunctionBody<'_>, hot_threshold: u64) -> Self {
        let counts = body.all_line_counts();
        counts.fold(Self::default(), |Self { sum, max, hot }, count| Self {
            sum: sum.wrapping_add(count),
            max: max.max(count),
            hot: hot + u64::from(count >= hot_threshold),
        })
    }
}
