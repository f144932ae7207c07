//! The result of a merge.

use std::sync::{Arc, OnceLock};

use super::kind::Kind;
use super::options::Format;
use super::packed::{NameTable, functions_in};
use crate::diagnostic::{Result, Warning};
use crate::edit::Fitted;
use crate::profile::store::Cells;
use crate::profile::{MergeRules, Release, Shape, ShapeInputs, since};

/// A merged sample profile, from [`Merger::finish`](super::Merger::finish).
///
/// [`Editable`](crate::edit::Editable) scales, subtracts and trims it. What does not fit within the memory limit is in
/// temporary files, so whatever reads it can fail.
#[derive(Clone)]
pub struct Profile {
    /// The functions, dealt into cells by their keys and sorted by key within each cell.
    pub(super) functions: Cells,
    pub(super) names: Arc<NameTable>,
    /// Whether the symbols among the names are its own. The profiles of a merge by shape share their names.
    pub(super) lists_symbols: bool,
    pub(super) kind: Kind,
    pub(super) origin: EncodingOrigin,
    /// The rules of its merge. They also choose between shapes when a write adds functions up.
    pub(super) rules: MergeRules,
    /// Whether its merge found any count that is not 0, whatever edits have left of them.
    pub(super) has_counts: bool,
    /// The totals of the functions that its merge dropped for another shape.
    pub(super) displaced_samples: u128,
    /// What `--for-program` did, if the profile has been fitted to a build.
    pub(crate) fitted: Option<Fitted>,
    pub(crate) warnings: Vec<Warning>,
    /// The name and the layout of each shape, how many inputs had it, and the order of the first.
    pub(super) shapes: Option<Cells>,
    /// Its contexts in cells by the MD5 of their name. They are dealt for the first look-up that needs them.
    pub(super) by_name: OnceLock<Cells>,
}

/// What the encodings of the inputs say about the tools that wrote them.
#[derive(Clone, Copy, Default)]
pub(super) struct EncodingOrigin {
    /// The oldest LLVM release that could have written all of them, where they show any.
    pub first_release: u32,
    pub has_extensible: bool,
}

impl Profile {
    /// What the merge survived: conflicts, overflows and the like, in input order.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The same profile, with these warnings before its own.
    pub(crate) fn with_warnings(mut self, warnings: Vec<Warning>) -> Self {
        self.warnings.splice(..0, warnings);
        self
    }

    /// What its functions and positions stand for.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The oldest LLVM release that could have made every input, or a later one whose output that release reads too.
    ///
    /// From LLVM 14 to 21 the extensible format stays the same, so a result that needs it gives 17, the first to write
    /// it by default. LLVM 13 and older have a layout of their own; see [`Self::oldest_format`].
    pub fn oldest_release(&self) -> Release {
        let EncodingOrigin { first_release, has_extensible } = self.origin;
        let is_old_layout = has_extensible && first_release < since::CONTEXT_TABLE;
        let by_default =
            if self.oldest_format().is_some() && !is_old_layout { since::EXTENSIBLE_BY_DEFAULT } else { 0 };
        Release::at_least(first_release.max(by_default))
    }

    /// The format to name with [`Self::oldest_release`], where plain binary would lose what the inputs had.
    pub fn oldest_format(&self) -> Option<Format> {
        let is_plain = self.kind == Kind::default() && !self.has_symbols() && !self.origin.has_extensible;
        (!is_plain).then_some(Format::Extensible)
    }

    /// Calls `visit` once with each name and checksum that an input had, and with how many inputs had it anywhere.
    ///
    /// One shape can be in several of the profiles of a merge by shape, so the first of them tells of all shapes.
    pub(crate) fn for_each_shape(&self, mut visit: impl FnMut(Shape, ShapeInputs)) -> Result<()> {
        let Some(shapes) = &self.shapes else { return Ok(()) };
        shapes.for_each(|rows| {
            for [name, layout, count, first] in rows.values::<[u64; 4]>() {
                visit(Shape { name, layout }, ShapeInputs { count, first });
            }
            Ok(())
        })
    }

    /// Whether any input gave a name only as its MD5.
    pub(crate) fn has_bare_md5s(&self) -> bool {
        self.names.counts.bare != 0
    }

    pub(super) fn has_symbols(&self) -> bool {
        self.lists_symbols && self.names.has_symbols()
    }

    /// The sum of its functions' totals.
    pub(super) fn total(&self) -> Result<u128> {
        let totals = self.functions.scan(u128::default, |total, loaded| {
            *total += functions_in(loaded).map(|function| u128::from(function.totals().total)).sum::<u128>();
            Ok(())
        })?;
        Ok(totals.into_iter().sum())
    }
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profile").field("kind", &self.kind).field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
