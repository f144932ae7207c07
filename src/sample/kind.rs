//! The kinds of sample profile.

use crate::profile::{Property, Variant};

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
    /// The samples cover only a part of what ran, so a function without any need not be cold.
    pub partial: bool,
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
            partial: self.partial | other.partial,
            hashed_suffixes: self.hashed_suffixes | other.hashed_suffixes,
        }
    }

    /// The variant with which other inputs must be compatible, if this one has functions.
    pub(super) fn variant(self) -> Variant {
        let contexts = if self.context_sensitive { Property::Contexts } else { Property::NoContexts };
        let positions = if self.probe_based { Property::Probes } else { Property::Lines };
        Variant::default().with(Property::Sampled).with(contexts).with(positions)
    }

    /// Whether an extensible binary file of this kind has attributes.
    pub(super) fn has_attributes(self) -> bool {
        self.context_sensitive || self.pre_inlined
    }
}

/// The kind of all inputs so far. One without functions suits any kind.
#[derive(Clone, Default)]
pub(super) struct MergedKind {
    merged: Kind,
    has_functions: bool,
}

impl MergedKind {
    pub fn note(&mut self, kind: Kind, has_functions: bool) {
        if has_functions == self.has_functions {
            self.merged = self.merged.union(kind);
        } else if has_functions {
            *self = Self { merged: kind, has_functions };
        }
    }

    pub fn get(&self) -> Kind {
        self.merged
    }
}
