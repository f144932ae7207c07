//! How a program was instrumented.

use std::ops::BitOr;

use crate::diagnostic::{Error, Result};
use crate::profile::{Property, Variant};

/// How a program was instrumented: a set of flags, joined with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kind(u64);

impl Kind {
    /// No flag: clang's `-fprofile-instr-generate`, or rustc's `-Cinstrument-coverage`.
    pub const FRONT_END: Self = Self(0);
    /// Loop entries have counters of their own.
    pub const LOOP_ENTRIES: Self = Self(1 << 55);
    /// Counters were placed in LLVM IR, as by `-fprofile-generate`.
    pub const IR: Self = Self(1 << 56);
    /// Some functions were instrumented again after inlining.
    pub const CONTEXT_SENSITIVE: Self = Self(1 << 57);
    /// The first counter of a function counts its entries.
    pub const ENTRY_FIRST: Self = Self(1 << 58);
    /// A run records only whether a block ran.
    pub const BYTE_COVERAGE: Self = Self(1 << 60);
    /// Only function entries are instrumented.
    pub const ENTRY_ONLY: Self = Self(1 << 61);
    pub(crate) const MEMPROF: Self = Self(1 << 62);
    pub(crate) const TEMPORAL: Self = Self(1 << 63);

    /// Set in raw profiles whose records are in debug information; it never reaches an output.
    const CORRELATED: u64 = 1 << 59;
    const UNKNOWN: u64 = (1 << 55) - (1 << 32);

    /// Whether every flag of `other` is set.
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether the compiler's front end put the counters in, as it does for coverage.
    ///
    /// Every kind [`contains`](Self::contains) [`Self::FRONT_END`], which is the lack of a flag, so ask this way.
    ///
    /// ```
    /// use profweld::instr::Kind;
    ///
    /// assert!(Kind::BYTE_COVERAGE.is_front_end() && !Kind::IR.is_front_end());
    /// ```
    pub fn is_front_end(self) -> bool {
        !self.contains(Self::IR)
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Splits the version word of a raw or indexed profile.
    pub(crate) fn split_version_word(word: u64) -> Result<(u32, Self)> {
        if word & Self::UNKNOWN != 0 {
            let cause = format!(
                "unsupported instrumentation profile format version: unknown flags {:#x}",
                word & Self::UNKNOWN
            );
            return Err(Error::unsupported(cause));
        }
        Ok((word as u32, Self(word >> 32 << 32 & !Self::CORRELATED)))
    }

    /// The variant with which other inputs must be compatible. A flag that a text does not state is unknown, and
    /// clashes with nothing.
    pub(super) fn variant(self, stated: Stated) -> Variant {
        let lacks = |flag| stated != Stated::Partly && !self.contains(flag);
        let properties = [
            (Property::Instrumented, true),
            (Property::FrontEnd, lacks(Self::IR)),
            (Property::StatedFrontEnd, stated == Stated::FrontEnd),
            (Property::Ir, self.contains(Self::IR)),
            (Property::Bytes, self.contains(Self::BYTE_COVERAGE)),
            (Property::Counts, lacks(Self::BYTE_COVERAGE)),
            (Property::EntryFirst, self.contains(Self::ENTRY_FIRST)),
            (Property::DefaultLayout, lacks(Self::ENTRY_FIRST)),
            (Property::EntryOnly, self.contains(Self::ENTRY_ONLY)),
            (Property::LoopEntries, self.contains(Self::LOOP_ENTRIES)),
        ];
        let held = properties.into_iter().filter_map(|(property, holds)| holds.then_some(property));
        held.fold(Variant::default(), Variant::with)
    }

    pub(super) fn version_word(self, version: u32) -> u64 {
        self.0 | u64::from(version)
    }
}

impl BitOr for Kind {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// How much a profile says about its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stated {
    /// A binary header, or text that says `:ir`: an absent flag is off.
    Fully,
    /// Text that says `:fe`.
    FrontEnd,
    /// Text without a kind line: an absent flag is unknown.
    Partly,
}
