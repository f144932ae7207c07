//! The result of a merge.

use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;

use super::contents::{Batch, Chunk, Contents, Dictionary, Encoding};
use super::entry::Body;
use super::flat;
use super::function::{Function, Name};
use super::kind::Kind;
use super::names::{Lookup, NameId, NameRef, Names};
use super::node::Node;
use super::options::Format;
use super::reshape::Reshaper;
use super::summary::Summary;
use crate::diagnostic::{Result, Warning};
use crate::profile::{Release, Shape, ShapeInputs, since};

/// A merged sample profile, from [`Merger::finish`](super::Merger::finish).
///
/// [`Editable`](crate::edit::Editable) scales, subtracts and trims it.
#[derive(Clone)]
pub struct Profile {
    pub(super) names: Arc<Names>,
    /// In output order.
    pub(super) functions: Vec<Node>,
    pub(super) kind: Kind,
    pub(super) origin: Origin,
    pub(super) symbols: Vec<NameId>,
    pub(super) warnings: Vec<Warning>,
    /// How many inputs had each shape.
    pub(super) shapes: Arc<HashMap<Shape, ShapeInputs>>,
    /// The places of the functions, by the MD5 of their name. It is made for the first look-up.
    pub(super) by_name: OnceLock<Vec<usize>>,
}

/// What the encodings of the inputs say about the tools that wrote them.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    /// The oldest LLVM release that could have written all of them, where they show any.
    pub first_release: u32,
    pub has_extensible: bool,
}

impl Origin {
    pub fn of(contents: &Contents<'_>) -> Self {
        Self { first_release: contents.first_release, has_extensible: contents.encoding == Encoding::Extensible }
    }

    pub fn include(&mut self, other: Self) {
        self.first_release = self.first_release.max(other.first_release);
        self.has_extensible |= other.has_extensible;
    }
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

    /// A copy of every top-level function, largest total first.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Function> {
        self.functions.iter().map(|node| Function::of_node(node, &self.names))
    }

    /// A copy of the top-level function of this name that has no callers. A name also finds its MD5, and the reverse.
    ///
    /// ```
    /// # use profweld::sample::{MergeOptions, Merger};
    /// let mut merger = Merger::new(MergeOptions::default());
    /// merger.add_bytes("host", b"[parse]:5:1\n 1: 5\n[main:2 @ parse]:70:1\n 1: 70\n", 1)?;
    /// let profile = merger.finish()?;
    ///
    /// assert_eq!(profile.function("parse").map(|parse| parse.total), Some(5));
    /// assert_eq!(Vec::from_iter(profile.contexts("parse").map(|parse| parse.total)), [70, 5]);
    /// assert_eq!(profile.function("main"), None);
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn function(&self, name: impl Into<Name>) -> Option<Function> {
        let node = self.nodes_named(name.into().md5()).find(|node| node.context.callers().is_empty())?;
        Some(Function::of_node(node, &self.names))
    }

    /// A copy of every top-level function of this name, whatever its callers, largest total first.
    pub fn contexts<N: Into<Name>>(&self, name: N) -> impl Iterator<Item = Function> + use<'_, N> {
        self.nodes_named(name.into().md5()).map(|node| Function::of_node(node, &self.names))
    }

    fn nodes_named(&self, md5: u64) -> impl Iterator<Item = &Node> {
        let md5_at = |&place: &usize| self.names.md5(self.functions[place].context.name());
        let places = self.by_name.get_or_init(|| {
            let mut places: Vec<_> = (0..self.functions.len()).collect();
            places.sort_by_cached_key(md5_at);
            places
        });
        let from_first = &places[places.partition_point(|place| md5_at(place) < md5)..];
        from_first.iter().take_while(move |place| md5_at(place) == md5).map(|&place| &self.functions[place])
    }

    /// The names of the symbol list, sorted.
    pub fn symbols(&self) -> impl Iterator<Item = &[u8]> {
        self.symbols.iter().filter_map(|&id| self.names.get(id).spelling())
    }

    /// The symbols of which the inputs gave only the MD5, as LLVM 24 can. They are sorted too.
    pub fn md5_symbols(&self) -> impl Iterator<Item = u64> {
        let bare = self.symbols.iter().filter(|&&id| matches!(self.names.get(id), NameRef::Md5(_)));
        bare.map(|&id| self.names.md5(id))
    }

    /// The summary that a write would store.
    pub fn summary(&self) -> Summary {
        if self.kind.context_sensitive {
            Reshaper::new(&self.names).summary_by_name(&self.functions)
        } else {
            Summary::of(&self.functions)
        }
    }

    /// The oldest LLVM release that could have made every input, or a later one whose output that release reads too.
    ///
    /// From LLVM 14 to 21 the extensible format stays the same, so a result that needs it gives 17, the first to write
    /// it by default. LLVM 13 and older have a layout of their own; see [`Self::oldest_format`].
    pub fn oldest_release(&self) -> Release {
        let Origin { first_release, has_extensible } = self.origin;
        let is_old_layout = has_extensible && first_release < since::CONTEXT_TABLE;
        let by_default =
            if self.oldest_format().is_some() && !is_old_layout { since::EXTENSIBLE_BY_DEFAULT } else { 0 };
        Release::at_least(first_release.max(by_default))
    }

    /// The format to name with [`Self::oldest_release`], where plain binary would lose what the inputs had.
    pub fn oldest_format(&self) -> Option<Format> {
        let is_plain = self.kind == Kind::default() && self.symbols.is_empty() && !self.origin.has_extensible;
        (!is_plain).then_some(Format::Extensible)
    }

    /// Calls `visit` once with each name and checksum that an input had, and with how many inputs had it anywhere.
    ///
    /// One shape can be in several of the profiles of a merge by shape, so the first of them tells of all shapes.
    pub(crate) fn for_each_shape(&self, mut visit: impl FnMut(Shape, ShapeInputs)) -> Result<()> {
        self.shapes.iter().for_each(|(&shape, &inputs)| visit(shape, inputs));
        Ok(())
    }

    /// The top-level functions, in output order.
    pub(crate) fn nodes(&self) -> &[Node] {
        &self.functions
    }

    pub(crate) fn names(&self) -> &Names {
        &self.names
    }

    /// The profile as an input of another merge.
    pub(super) fn to_contents(&self) -> Result<Contents<'static>> {
        let encoding = if self.origin.has_extensible { Encoding::Extensible } else { Encoding::Text };
        let mut contents = Contents { first_release: self.origin.first_release, ..Contents::new(encoding, self.kind) };
        for &id in &self.symbols {
            contents.symbols.push(self.names.get(id))?;
        }
        let mut dictionary = Dictionary::of_names(self.names.list.clone());
        let mut batch = Batch::with_entries(self.functions.iter().map(|function| function.entries.len()).sum())?;
        for Node { context, totals, entries } in &self.functions {
            if let Some(subject) = dictionary.push_context(&context.frames().collect::<Vec<_>>())? {
                flat::flatten(Body(entries), &mut batch.entries);
                batch.close_record(subject, Some(*totals))?;
            }
        }
        contents.chunks.push(Chunk { dictionary, batches: vec![batch] });
        Ok(contents)
    }
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Profile").field("kind", &self.kind).field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
