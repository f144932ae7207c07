//! Which inputs are compatible, and so can be merged into one profile. This is the only place that decides it.

use crate::diagnostic::{Error, ErrorKind, Remedy, Result};

/// A property of one input that may clash with a property of another.
///
/// The numbers are the bits of a [`Variant`], which `collect` stores, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Property {
    Instrumented = 0,
    Sampled = 1,
    Contexts = 2,
    NoContexts = 3,
    Probes = 4,
    Lines = 5,
    FrontEnd = 16,
    /// Text that says `:fe`, which even LLVM does not merge with IR.
    StatedFrontEnd = 17,
    Ir = 18,
    Bytes = 19,
    Counts = 20,
    EntryFirst = 21,
    DefaultLayout = 22,
    EntryOnly = 23,
    LoopEntries = 24,
}

/// Two properties that cannot share a profile.
struct Clash {
    sides: [Property; 2],
    /// Whether LLVM merges them silently, into counts that mean nothing, so that users may ask for the same.
    is_allowed_on_request: bool,
    /// What follows our message: a hint, and LLVM's words for the scripts that match them.
    ending: &'static str,
}

const CLASHES: [Clash; 9] = {
    use Property::*;
    const FRONT_END_AND_IR: &str = " (front-end is usually for coverage, and IR for PGO) \
                                    [Merge IR generated profile with Clang generated profile]";
    const fn never(sides: [Property; 2], ending: &'static str) -> Clash {
        Clash { sides, is_allowed_on_request: false, ending }
    }
    const fn on_request(sides: [Property; 2], ending: &'static str) -> Clash {
        Clash { sides, is_allowed_on_request: true, ending }
    }
    [
        never([Instrumented, Sampled], ""),
        never([Probes, Lines], " [cannot merge probe-based profile with non-probe-based profile]"),
        never([Contexts, NoContexts], " [cannot merge CS profile with non-CS profile]"),
        never([StatedFrontEnd, Ir], FRONT_END_AND_IR),
        never([EntryOnly, EntryFirst], ""),
        never([EntryOnly, LoopEntries], ""),
        on_request([FrontEnd, Ir], FRONT_END_AND_IR),
        on_request([Bytes, Counts], ""),
        on_request([EntryFirst, DefaultLayout], ""),
    ]
};

impl Property {
    fn describe(self) -> &'static str {
        match self {
            Self::Instrumented => "instrumentation counts",
            Self::Sampled => "samples",
            Self::Contexts => "samples by calling context",
            Self::NoContexts => "samples without calling contexts",
            Self::Probes => "probe-based samples",
            Self::Lines => "samples by line",
            Self::FrontEnd | Self::StatedFrontEnd => "front-end instrumentation",
            Self::Ir => "IR instrumentation",
            Self::Bytes => "single-byte coverage",
            Self::Counts => "full counts",
            Self::EntryFirst => "the entry-first counter layout",
            Self::DefaultLayout => "the default counter layout",
            Self::EntryOnly => "function entry coverage",
            Self::LoopEntries => "loop entry counters",
        }
    }
}

/// The kind of some inputs and how they were made, with a bit for each [`Property`] that one of them has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Variant(pub u64);

impl Variant {
    pub fn has(self, property: Property) -> bool {
        self.0 >> property as u32 & 1 != 0
    }

    pub fn with(self, property: Property) -> Self {
        Self(self.0 | 1 << property as u32)
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Refuses a `later` variant that clashes with this one. `describe` words the clash, given the property of this
    /// one and that of the later.
    pub fn check_against(
        self,
        later: Self,
        allow_mixed: bool,
        describe: impl FnOnce(Property, [&str; 2]) -> String,
    ) -> Result<()> {
        for clash in CLASHES.iter().filter(|clash| !(allow_mixed && clash.is_allowed_on_request)) {
            let [one, other] = clash.sides;
            for (ours, theirs) in [(one, other), (other, one)] {
                if self.has(ours) && later.has(theirs) {
                    let cause = describe(ours, [ours.describe(), theirs.describe()]);
                    let error = Error::new(ErrorKind::Incompatible, cause).followed_by(clash.ending);
                    let remedy = Remedy::AllowMixedKinds;
                    return Err(if clash.is_allowed_on_request { error.with_remedy(remedy) } else { error });
                }
            }
        }
        Ok(())
    }

    /// Refuses to take the counts of a profile of the `other` variant from those of this one.
    pub fn check_subtraction(self, other: Self) -> Result<()> {
        let describe = |_, [ours, theirs]: [&str; 2]| {
            format!("the profile to subtract has {theirs}, but the sum has {ours}, so it cannot be subtracted")
        };
        self.check_against(other, false, describe).map_err(Error::without_remedy)
    }
}

/// The variants of the inputs that a merge has accepted so far.
#[derive(Clone, Debug)]
pub(crate) struct Admitted {
    allow_mixed: bool,
    all: Variant,
    /// Each input that was the first with some property, in order.
    firsts: Vec<(Variant, String)>,
}

impl Admitted {
    pub(super) fn new(allow_mixed: bool) -> Self {
        Self { allow_mixed, all: Variant::default(), firsts: Vec::new() }
    }

    pub(super) fn variant(&self) -> Option<Variant> {
        Some(self.all).filter(|all| all.0 != 0)
    }

    /// Fails if an input is incompatible with those so far. Otherwise it returns whether the input has a new property.
    pub(super) fn judge(&self, variant: Variant, name: &str) -> Result<bool> {
        if self.all.union(variant) == self.all {
            return Ok(false);
        }
        let describe = |property, [earlier, new]: [&str; 2]| {
            let first = self.firsts.iter().find(|(variant, _)| variant.has(property)).map_or("", |(_, name)| name);
            format!("this profile has {new}, but {first} has {earlier}, so they cannot be merged")
        };
        self.all.check_against(variant, self.allow_mixed, describe).map_err(|error| error.in_file(name))?;
        Ok(true)
    }

    /// Notes the next input, or refuses it.
    pub fn admit(&mut self, variant: Variant, name: &str) -> Result<()> {
        if self.judge(variant, name)? {
            self.all = self.all.union(variant);
            self.firsts.push((variant, name.to_owned()));
        }
        Ok(())
    }

    pub fn absorb(&mut self, later: &Self) -> Result<()> {
        later.firsts.iter().try_for_each(|(variant, name)| self.admit(*variant, name))
    }
}
