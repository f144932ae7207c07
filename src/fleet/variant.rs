//! All that decides whether inputs can share a profile, as one small value that can be stored.

use super::profile::Kind;
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::{instr, sample};

/// The kind of some inputs, and how they were made. Each bit says that one of them has a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Variant(pub u64);

const INSTR: u64 = 1;
const SAMPLE: u64 = 1 << 1;
const CONTEXTS: u64 = 1 << 2;
const NO_CONTEXTS: u64 = 1 << 3;
const PROBES: u64 = 1 << 4;
const LINES: u64 = 1 << 5;
const TRAITS_SHIFT: u32 = 16;

const OPPOSITES: [[(u64, &str); 2]; 3] = [
    [(INSTR, "instrumentation counts"), (SAMPLE, "samples")],
    [(CONTEXTS, "samples by calling context"), (NO_CONTEXTS, "samples without calling contexts")],
    [(PROBES, "probe-based samples"), (LINES, "samples by line")],
];

impl Variant {
    pub(super) fn of_instr(traits: instr::Traits) -> Self {
        Self(INSTR | u64::from(traits.0) << TRAITS_SHIFT)
    }

    /// A profile without functions has no sample kind, and suits any.
    pub(super) fn of_sample(kind: Option<sample::Kind>) -> Self {
        let properties = kind.map_or(0, |kind| {
            (if kind.context_sensitive { CONTEXTS } else { NO_CONTEXTS })
                | if kind.probe_based { PROBES } else { LINES }
        });
        Self(SAMPLE | properties)
    }

    pub fn kind(self) -> Kind {
        if self.0 & SAMPLE == 0 { Kind::Instr } else { Kind::Sample }
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Refuses a `later` input that cannot be merged with inputs of this variant.
    pub fn admit(self, later: Self, allow_mixed: bool) -> Result<()> {
        let mut pairs = OPPOSITES.into_iter().flat_map(|[one, other]| [[one, other], [other, one]]);
        let clash =
            pairs.find(|[old, new]| self.0 & old.0 != 0 && later.0 & new.0 != 0).map(|pair| pair.map(|side| side.1));
        let Some([old, new]) = clash.or_else(|| self.traits().clash(later.traits(), allow_mixed)) else {
            return Ok(());
        };
        let cause =
            format_args!("this profile has {new}, but those before it have {old}, and the two cannot be merged");
        Err(Error::new(ErrorKind::Incompatible, cause))
    }

    fn traits(self) -> instr::Traits {
        instr::Traits((self.0 >> TRAITS_SHIFT) as u16)
    }
}
