//! How a program was instrumented, and which ways cannot share a profile.

use std::ops::BitOr;

use crate::diagnostic::{Error, ErrorKind, Fault, Remedy, Result};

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

/// A property of one profile that may clash with a property of another.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trait {
    FrontEnd,
    StatedFrontEnd,
    Ir,
    Bytes,
    Counts,
    EntryFirst,
    DefaultLayout,
    EntryOnly,
    LoopEntries,
}

impl Trait {
    const COUNT: usize = Self::LoopEntries as usize + 1;

    /// LLVM refuses these too.
    const NEVER: [(Self, Self); 3] =
        [(Self::StatedFrontEnd, Self::Ir), (Self::EntryOnly, Self::EntryFirst), (Self::EntryOnly, Self::LoopEntries)];
    /// LLVM merges these silently, into counts that mean nothing.
    const ON_REQUEST: [(Self, Self); 3] =
        [(Self::FrontEnd, Self::Ir), (Self::Bytes, Self::Counts), (Self::EntryFirst, Self::DefaultLayout)];

    fn of(kind: Kind, stated: Stated) -> impl Iterator<Item = Self> + Clone {
        let lacks = |flag| stated != Stated::Partly && !kind.contains(flag);
        let traits = [
            (Self::FrontEnd, lacks(Kind::IR)),
            (Self::StatedFrontEnd, stated == Stated::FrontEnd),
            (Self::Ir, kind.contains(Kind::IR)),
            (Self::Bytes, kind.contains(Kind::BYTE_COVERAGE)),
            (Self::Counts, lacks(Kind::BYTE_COVERAGE)),
            (Self::EntryFirst, kind.contains(Kind::ENTRY_FIRST)),
            (Self::DefaultLayout, lacks(Kind::ENTRY_FIRST)),
            (Self::EntryOnly, kind.contains(Kind::ENTRY_ONLY)),
            (Self::LoopEntries, kind.contains(Kind::LOOP_ENTRIES)),
        ];
        traits.into_iter().filter_map(|(name, holds)| holds.then_some(name))
    }

    /// The first clash whose two traits both hold, as an error. `describe` says where they were met.
    fn check_clashes(
        holds: impl Fn(Self) -> bool,
        allow_mixed: bool,
        describe: impl FnOnce(Self, Self) -> Error,
    ) -> Result<()> {
        let find = |clashes: [(Self, Self); 3]| clashes.into_iter().find(|&(one, other)| holds(one) && holds(other));
        let never = find(Self::NEVER);
        let Some((one, other)) = never.or_else(|| find(Self::ON_REQUEST).filter(|_| !allow_mixed)) else {
            return Ok(());
        };
        let mut error = describe(one, other);
        if other == Self::Ir {
            error = error.followed_by(" (front-end is usually for coverage, and IR for PGO)");
            error = error.in_llvm_words("Merge IR generated profile with Clang generated profile");
        }
        Err(if never.is_some() { error } else { error.with_remedy(Remedy::AllowMixedKinds) })
    }

    fn describe(self) -> &'static str {
        match self {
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

/// Refuses a file whose own dumps have kinds that clash. It is bad whatever the other inputs are.
pub(super) fn check_dumps(kinds: &[Kind], allow_mixed: bool) -> Result<()> {
    if kinds.len() < 2 {
        return Ok(());
    }
    let holds = |wanted| kinds.iter().any(|&kind| Trait::of(kind, Stated::Fully).any(|found| found == wanted));
    Trait::check_clashes(holds, allow_mixed, |one, other| {
        let one = one.describe();
        let other = other.describe();
        let cause = format_args!(
            "one dump in this file has {one}, and another has {other}; %m in LLVM_PROFILE_FILE gives each module its own file"
        );
        Error::new(ErrorKind::Incompatible, cause).with_fault(Fault::BadInput)
    })
}

/// The kinds that a merge has met.
#[derive(Clone, Default)]
pub(super) struct Kinds {
    /// Order and name of the first input that has each trait.
    witnesses: [Option<(u64, String)>; Trait::COUNT],
    of_records: Kind,
    of_empty_inputs: Kind,
}

impl Kinds {
    /// Notes an input whose dumps have these kinds, or refuses it and stays as it was.
    pub fn admit(
        &mut self,
        kinds: &[Kind],
        stated: Stated,
        (order, name): (u64, &str),
        allow_mixed: bool,
    ) -> Result<()> {
        check_dumps(kinds, allow_mixed).map_err(|error| error.in_file(name))?;
        let traits = kinds.iter().flat_map(|&kind| Trait::of(kind, stated));
        let mut news =
            traits.filter(|&new| self.witnesses[new as usize].as_ref().is_none_or(|known| order < known.0)).peekable();
        let mut added = Self { of_records: kinds.first().copied().unwrap_or_default(), ..Self::default() };
        if news.peek().is_none() {
            self.of_records = self.of_records | added.of_records;
            return Ok(());
        }
        news.for_each(|new| added.witnesses[new as usize] = Some((order, name.to_owned())));
        self.absorb(added, 0, allow_mixed)
    }

    /// Notes flags that clash with nothing: those of an input without records, for one.
    pub fn note(&mut self, kind: Kind) {
        self.of_empty_inputs = self.of_empty_inputs | kind;
    }

    /// Adds what `other` has met, its inputs `shift` places later, or refuses and stays as it was.
    pub fn absorb(&mut self, other: Self, shift: u64, allow_mixed: bool) -> Result<()> {
        let mut both = self.clone();
        for (ours, theirs) in both.witnesses.iter_mut().zip(other.witnesses) {
            *ours = ours.take().into_iter().chain(theirs.map(|(order, name)| (order + shift, name))).min();
        }
        both.check(allow_mixed)?;
        both.of_records = both.of_records | other.of_records;
        both.note(other.of_empty_inputs);
        *self = both;
        Ok(())
    }

    fn check(&self, allow_mixed: bool) -> Result<()> {
        let witness = |name: Trait| self.witnesses[name as usize].as_ref();
        let file = |name: Trait| witness(name).map_or("", |(_, file)| file);
        Trait::check_clashes(
            |name| witness(name).is_some(),
            allow_mixed,
            |one, other| {
                let (old, new) = if witness(one) <= witness(other) { (one, other) } else { (other, one) };
                let ours = new.describe();
                let theirs = old.describe();
                let cause =
                    format_args!("this profile has {ours}, but {} has {theirs}, so they cannot be merged", file(old));
                Error::new(ErrorKind::Incompatible, cause).in_file(file(new))
            },
        )
    }

    /// The flags of the output. An empty input cannot change what the counts of others mean.
    pub fn merged(&self) -> Kind {
        let settled = [
            (Trait::FrontEnd, Kind::IR | Kind::CONTEXT_SENSITIVE | Kind::LOOP_ENTRIES),
            (Trait::Counts, Kind::BYTE_COVERAGE | Kind::ENTRY_ONLY),
            (Trait::DefaultLayout, Kind::ENTRY_FIRST),
        ];
        let settled = settled.into_iter().filter(|&(name, _)| self.witnesses[name as usize].is_some());
        self.of_records | settled.fold(self.of_empty_inputs, |kind, (_, flags)| kind.without(flags))
    }
}

/// A set of traits, with a bit for each in the order of [`Trait`]. `collect` stores it, so new traits go last.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traits(pub u16);

impl Traits {
    pub(super) fn of(kinds: &[Kind], stated: Stated) -> Self {
        Self(kinds.iter().flat_map(|&kind| Trait::of(kind, stated)).fold(0, |bits, found| bits | 1 << found as u16))
    }

    /// One of these traits and one of `later` that cannot share a profile, in words.
    pub fn clash(self, later: Self, allow_mixed: bool) -> Option<[&'static str; 2]> {
        let clashes = Trait::NEVER.into_iter().chain(Trait::ON_REQUEST.into_iter().filter(|_| !allow_mixed));
        let mut pairs = clashes.flat_map(|(one, other)| [[one, other], [other, one]]);
        let clash = pairs.find(|&[old, new]| self.0 >> old as u16 & later.0 >> new as u16 & 1 != 0);
        clash.map(|pair| pair.map(Trait::describe))
    }
}
