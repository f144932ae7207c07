//! The kinds of sample profile, and which of them can share a file.

use crate::diagnostic::{Error, ErrorKind, Result};

/// What the functions and positions of a sample profile stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Kind {
    /// A function has a profile for each calling context (CSSPGO).
    pub context_sensitive: bool,
    /// Positions are pseudo probes, and functions have checksums.
    pub probe_based: bool,
    /// Attributes carry the decisions of the pre-inliner.
    pub pre_inlined: bool,
    /// Discriminators have bits from late compiler passes (FS-AutoFDO).
    pub flow_sensitive: bool,
    /// Names that are known only by MD5 had unique suffixes, which the compiler must then leave on its own.
    pub(super) hashed_suffixes: bool,
}

impl Kind {
    pub(super) fn union(self, other: Self) -> Self {
        Self {
            context_sensitive: self.context_sensitive | other.context_sensitive,
            probe_based: self.probe_based | other.probe_based,
            pre_inlined: self.pre_inlined | other.pre_inlined,
            flow_sensitive: self.flow_sensitive | other.flow_sensitive,
            hashed_suffixes: self.hashed_suffixes | other.hashed_suffixes,
        }
    }

    /// Whether an extensible binary file of this kind has attributes.
    pub(super) fn has_attributes(self) -> bool {
        self.context_sensitive || self.pre_inlined
    }
}

/// The kind of all inputs so far. One without functions suits any kind.
#[derive(Clone, Default)]
pub(super) struct Kinds {
    merged: Kind,
    /// The first input that has functions.
    first: Option<String>,
}

impl Kinds {
    /// Takes an input without functions.
    pub fn admit_empty(&mut self, kind: Kind) {
        if self.first.is_none() {
            self.merged = self.merged.union(kind);
        }
    }

    /// Takes an input with functions, unless its kind cannot share a profile with the others.
    pub fn admit(&mut self, kind: Kind, input: &str) -> Result<()> {
        let Some(first) = &self.first else {
            *self = Self { merged: kind, first: Some(input.to_owned()) };
            return Ok(());
        };
        let clash = |what| {
            let cause = format_args!("cannot merge {what} profile with non-{what} profile: it differs from {first}");
            Err(Error::new(ErrorKind::Incompatible, cause).in_file(input))
        };
        if kind.probe_based != self.merged.probe_based {
            return clash("probe-based");
        }
        if kind.context_sensitive != self.merged.context_sensitive {
            return clash("CS").map_err(|error| error.followed_by(", as only one of them has calling contexts"));
        }
        self.merged = self.merged.union(kind);
        Ok(())
    }

    pub fn merged(&self) -> Kind {
        self.merged
    }

    pub fn first(&self) -> Option<&str> {
        self.first.as_deref()
    }
}
