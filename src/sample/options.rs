//! The options of a merge and of a write.

use std::num::NonZeroUsize;

use crate::profile::{FunctionFilter, Release, since};

/// The options that only a merge of sample profiles has. The default is that of `profweld merge`.
///
/// [`MergeRules`](crate::MergeRules) and [`Memory`](crate::Memory) have those of every kind.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MergeOptions {
    /// Leave out the symbol lists of the inputs.
    pub drop_symbol_lists: bool,
    /// Take text and plain binary inputs, which cannot say so, for flow-sensitive.
    pub assume_flow_sensitive: bool,
    /// The last pass whose discriminator bits a flow-sensitive input keeps.
    pub discriminator_pass: DiscriminatorPass,
}

/// A compiler pass that adds bits to flow-sensitive discriminators.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiscriminatorPass {
    /// The low 8 bits.
    Base,
    /// The low 14 bits.
    Pass1,
    /// The low 20 bits.
    Pass2,
    /// The low 26 bits.
    Pass3,
    /// All bits.
    #[default]
    Last,
}

impl DiscriminatorPass {
    pub(super) fn mask(self) -> u32 {
        u32::MAX >> (6 * (Self::Last as u32 - self as u32))
    }
}

/// An encoding of sample profiles that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The extensible binary format, which alone holds everything.
    Extensible,
    /// The plain binary format.
    Binary,
    /// The compact binary format, which LLVM 16 and older read.
    Compact,
    /// LLVM's text form.
    Text,
}

/// A version of the extensible format. The two differ only in their number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Version {
    /// For every LLVM release.
    #[default]
    V103 = 103,
    /// For LLVM 23 and later.
    V104 = 104,
}

impl Version {
    /// The version with this number, if there is one.
    pub fn new(number: u64) -> Option<Self> {
        [Self::V103, Self::V104].into_iter().find(|&version| version as u64 == number)
    }
}

/// A layout to convert a profile to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Each context becomes an inlinee of its caller. Other profiles stay as they are.
    Nested,
    /// The same, and each such inlinee is also added to the top-level function of its name.
    NestedWithBases,
    /// Contexts, or else inlinees, are added to the top-level function of their name.
    Flat,
}

/// What becomes of the contexts of a context-sensitive profile that have few samples.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ColdContexts {
    /// Merge them by this many frames, counted from the leaf.
    pub merge_by_frames: Option<NonZeroUsize>,
    /// Drop them; with merging, only those that stay cold. Without contexts, it drops cold functions.
    pub trim: bool,
    /// A total below this is cold. Without it, [`Self::cutoff`] gives the count.
    pub count: Option<u64>,
    /// The share of all samples, in millionths, whose smallest count is the first that is not cold.
    pub cutoff: u32,
}

impl Default for ColdContexts {
    fn default() -> Self {
        Self { merge_by_frames: None, trim: false, count: None, cutoff: 999_999 }
    }
}

/// How a [`Profile`](super::Profile) is written. The default is that of `llvm-profdata merge --sample`.
///
/// Cold contexts are handled first, then the layout, the filter and the size limit.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The encoding. The default is that of the release: extensible, or up to LLVM 16 plain binary if that
    /// loses nothing.
    pub format: Option<Format>,
    /// The LLVM release that must be able to read the output. The default is 22.
    pub release: Option<Release>,
    /// What becomes of cold contexts.
    pub cold_contexts: ColdContexts,
    /// The layout to convert to.
    pub layout: Option<Layout>,
    /// The top-level functions to keep, by name or by context without its brackets.
    pub filter: FunctionFilter,
    /// Drop the functions with the smallest totals until the output has at most this many bytes.
    pub size_limit: Option<u64>,
    /// Extensible format: store the MD5 of each name. An input that has only MD5s implies it.
    pub md5_names: bool,
    /// Extensible format: compress every section.
    pub compress: bool,
    /// Extensible format: tell the compiler that a function without samples need not be cold. A partial input
    /// implies it.
    pub partial: bool,
    /// Extensible format: announce vtable counts even if there are none. Only LLVM 22 and later read that.
    ///
    /// Without [`exact`](crate::MergeRules::exact), the counts are kept only with this.
    pub vtables: bool,
    /// Extensible format and text: set the functions without inlinees apart.
    pub split: bool,
    /// Extensible format: names to add to the symbol list.
    pub symbols: Vec<Vec<u8>>,
    /// Extensible format: store the symbol list as MD5s, which only LLVM 24 and later read.
    ///
    /// An input whose list has only MD5s implies it, unless an older release is named.
    pub md5_symbols: bool,
    /// Extensible format: the version to write.
    pub version: Version,
    /// Count each context on its own in the summary, where they are otherwise merged by name first.
    pub summarize_contexts: bool,
}

impl WriteOptions {
    /// The options that keep all that a profile holds, for a result that is merged again.
    pub fn lossless() -> Self {
        Self { vtables: true, ..Self::default() }
    }

    /// The oldest release that has all that these options ask for, and by default writes a format that holds it.
    pub(crate) fn first_release(&self) -> u32 {
        let is_extensible = self.md5_names || self.compress || self.partial || self.split || !self.symbols.is_empty();
        let needs = [
            (is_extensible && self.format.is_none(), since::EXTENSIBLE_BY_DEFAULT),
            (self.vtables, since::VTABLES_AND_FLAT_MARKS),
            (self.version == Version::V104, since::VERSION_104),
            (self.md5_symbols, since::MD5_SYMBOLS),
        ];
        needs.into_iter().filter_map(|(is_asked, first)| is_asked.then_some(first)).max().unwrap_or(0)
    }
}
