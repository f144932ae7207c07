//! A merged profile of either kind.

use crate::diagnostic::{Error, ErrorKind, Result, Warning};
use crate::edit::{Amount, Callee, Editable, Fitted, Function};
use crate::profile::{Property, Release, Shape, ShapeInputs, Variant, Weight};
use crate::system::{Output, Written};
use crate::{instr, sample};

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
    pub(crate) fn of(variant: Variant) -> Self {
        if variant.has(Property::Sampled) { Self::Sample } else { Self::Instr }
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

/// Evaluates one expression on the profile, whichever kind it is.
macro_rules! of_either_kind {
    ($either:expr, $profile:ident => $expression:expr) => {
        match $either {
            Profile::Instr($profile) => $expression,
            Profile::Sample($profile) => $expression,
        }
    };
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
        of_either_kind!(self, profile => profile.warnings())
    }

    pub(super) fn warn(&mut self, warning: Warning) {
        of_either_kind!(self, profile => profile.warnings.push(warning));
    }

    /// What the build of [`Options::for_program`](super::Options::for_program) can do with the counts, if there is one.
    pub fn fitted(&self) -> Option<Fitted> {
        of_either_kind!(self, profile => profile.fitted)
    }

    /// The oldest LLVM release that could have made every input, and that can hold the result.
    pub fn oldest_release(&self) -> Release {
        of_either_kind!(self, profile => profile.oldest_release())
    }

    /// The release that an indexed output is for by default, if the inputs decide that.
    pub(crate) fn default_release(&self) -> Option<Release> {
        match self {
            Self::Instr(profile) => profile.default_release(),
            Self::Sample(_) => None,
        }
    }

    /// Calls `visit` with the shape of every function that could conflict, and with how many inputs had it.
    ///
    /// The calls come in no fixed order. Over all the profiles of one merge, each shape comes once.
    pub(crate) fn for_each_shape(&self, visit: impl FnMut(Shape, ShapeInputs)) -> Result<()> {
        of_either_kind!(self, profile => profile.for_each_shape(visit))
    }

    /// Writes all that the profile holds, for a later merge to build on.
    pub(crate) fn write_lossless(&self, output: Output<'_>) -> Result<Written> {
        match self {
            Self::Instr(profile) => profile.write(output, &instr::WriteOptions::lossless()),
            Self::Sample(profile) => profile.write(output, &sample::WriteOptions::lossless()),
        }
    }
}

impl Editable for Profile {
    fn visit(&self, visit: impl FnMut(Function<'_>)) -> Result<()> {
        of_either_kind!(self, profile => profile.visit(visit))
    }

    fn retain(&mut self, keep: impl Fn(Function<'_>) -> bool + Sync) -> Result<Amount> {
        of_either_kind!(self, profile => profile.retain(keep))
    }

    fn retain_callees(&mut self, keep: impl Fn(Callee, Function<'_>) -> bool + Sync) -> Result<Amount> {
        of_either_kind!(self, profile => profile.retain_callees(keep))
    }

    fn subtract(&mut self, other: &Self) -> Result<Amount> {
        let cause = match (&mut *self, other) {
            (Self::Instr(profile), Self::Instr(other)) => return profile.subtract(other),
            (Self::Sample(profile), Self::Sample(other)) => return profile.subtract(other),
            (Self::Instr(_), _) => "a sample profile cannot be subtracted from an instrumentation profile",
            (Self::Sample(_), _) => "an instrumentation profile cannot be subtracted from a sample profile",
        };
        // A profile without functions has no real kind, so it is compatible with either.
        if self.amount()?.functions == 0 || other.amount()?.functions == 0 {
            return Ok(Amount::default());
        }
        Err(Error::new(ErrorKind::Incompatible, cause))
    }

    fn scale(&mut self, weight: Weight) -> Result<Vec<Warning>> {
        of_either_kind!(self, profile => profile.scale(weight))
    }
}
