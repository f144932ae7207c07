//! A merger for profiles of either kind, which learns the kind from its inputs.

use std::sync::Mutex;

use super::merge::Options;
use crate::error::{Error, ErrorKind, Result};
use crate::input::{Fold, Input, Prepared};
use crate::instr;
use crate::io::{Output, Written};
use crate::sample;
use crate::sync::lock;
use crate::warning::Warning;

/// The kinds of profile that cannot share a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Counts from an instrumented program, and heap profiles.
    Instr,
    /// Samples of a running program.
    Sample,
}

impl Kind {
    fn of(bytes: &[u8]) -> Self {
        if sample::detect(bytes) { Self::Sample } else { Self::Instr }
    }
}

/// A merged profile of either kind.
#[derive(Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a merge makes one")]
pub enum Profile {
    /// The result of instrumentation and heap profiles, or of no data at all.
    Instr(instr::Profile),
    /// The result of sample profiles.
    Sample(sample::Profile),
}

impl Profile {
    /// Which of the variants it is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Instr(_) => Kind::Instr,
            Self::Sample(_) => Kind::Sample,
        }
    }

    /// What the merge survived: conflicts, overflows and the like, in input order.
    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Instr(profile) => profile.warnings(),
            Self::Sample(profile) => profile.warnings(),
        }
    }

    /// Writes all that the profile holds, for a later merge to build on.
    pub(crate) fn write_lossless(&self, output: Output<'_>) -> Result<Written> {
        match self {
            Self::Instr(profile) => profile.write(output, &instr::WriteOptions::lossless()),
            Self::Sample(profile) => profile.write(output, &sample::WriteOptions::lossless()),
        }
    }
}

/// Sends each input to the merger of its kind. Streams cannot be looked at ahead of the merge,
/// and a bad first file must not settle the kind for the sound ones.
pub(crate) struct AnyMerger {
    instr: instr::Merger,
    sample: sample::Merger,
    /// With a fixed kind, an input of the other is simply a bad one.
    fixed: Option<Kind>,
    /// The first committed input that holds data, and its kind.
    first: Option<(Kind, String)>,
    /// Whether any input looked like a sample profile, which settles the kind where none holds data.
    met_sample: Mutex<bool>,
}

pub(crate) struct Pending {
    part: Part,
    /// The input's name, if it holds data and may be the first of its kind.
    name: Option<String>,
}

enum Part {
    Instr(<instr::Merger as Fold>::Pending),
    Sample(<sample::Merger as Fold>::Pending),
}

impl AnyMerger {
    pub fn new(options: &Options) -> Self {
        Self {
            instr: instr::Merger::new(options.instr.clone()),
            sample: sample::Merger::new(options.sample.clone()),
            fixed: options.kind,
            first: None,
            met_sample: Mutex::new(false),
        }
    }

    /// The kind that was asked for, or else that of the inputs so far.
    pub fn kind(&self) -> Option<Kind> {
        let seen = self.first.as_ref().map(|&(kind, _)| kind);
        self.fixed.or(seen).or(lock(&self.met_sample).then_some(Kind::Sample))
    }

    /// Starts from an earlier result, whose kind all later inputs must have.
    pub fn resume(&mut self, kind: Kind, earlier: &Input<'_>) -> Result<()> {
        self.fixed = Some(kind);
        match kind {
            Kind::Instr => self.instr.resume(earlier),
            Kind::Sample => self.sample.resume(earlier),
        }
    }

    /// From now on, rejects inputs of another kind than those that have given data.
    pub fn fix_kind(&mut self) {
        self.fixed = self.fixed.or(self.first.as_ref().map(|&(kind, _)| kind));
    }

    pub fn finish(self) -> Result<Profile> {
        match self.kind() {
            Some(Kind::Sample) => self.sample.finish().map(Profile::Sample),
            Some(Kind::Instr) | None => self.instr.finish().map(Profile::Instr),
        }
    }

    fn note(&mut self, kind: Kind, name: String) -> Result<()> {
        let (first_kind, first_name) = self.first.get_or_insert_with(|| (kind, name.clone()));
        let cause = match (kind, *first_kind) {
            (Kind::Sample, Kind::Instr) => "a sample profile cannot be merged with the instrumentation profile",
            (Kind::Instr, Kind::Sample) => "an instrumentation profile cannot be merged with the sample profile",
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Incompatible, format_args!("{cause} {first_name}")).in_file(name))
    }

    fn wrap<P>(&self, kind: Kind, input: &Input<'_>, prepared: Prepared<P>, part: fn(P) -> Part) -> Prepared<Pending> {
        let Prepared { pending, held_bytes, empty, build_ids } = prepared;
        let is_news = !empty && self.first.as_ref().is_none_or(|&(first, _)| first != kind);
        let pending = Pending { part: part(pending), name: is_news.then(|| input.name.to_owned()) };
        Prepared { pending, held_bytes, empty, build_ids }
    }
}

impl Fold for AnyMerger {
    type Pending = Pending;

    fn prepare(&self, input: &Input<'_>) -> Result<Prepared<Pending>> {
        match self.fixed.unwrap_or_else(|| Kind::of(input.bytes)) {
            Kind::Instr => {
                let prepared = self.instr.prepare(input).map_err(|error| match Kind::of(input.bytes) {
                    Kind::Sample => error.context("a sample profile, where an instrumentation profile was expected"),
                    Kind::Instr => error,
                })?;
                Ok(self.wrap(Kind::Instr, input, prepared, Part::Instr))
            }
            Kind::Sample => {
                *lock(&self.met_sample) = true;
                Ok(self.wrap(Kind::Sample, input, self.sample.prepare(input)?, Part::Sample))
            }
        }
    }

    fn commit(&mut self, pending: Vec<Pending>) -> Result<()> {
        let (mut instr, mut sample) = (Vec::new(), Vec::new());
        for Pending { part, name } in pending {
            if let Some(name) = name {
                self.note(if matches!(part, Part::Instr(_)) { Kind::Instr } else { Kind::Sample }, name)?;
            }
            match part {
                Part::Instr(part) => instr.push(part),
                Part::Sample(part) => sample.push(part),
            }
        }
        self.instr.commit(instr)?;
        self.sample.commit(sample)
    }
}
