//! The general form of a function's sum: a tree whose nodes are found by hash.
//!
//! Adding to it takes time for the term alone, however large the sum is. It also keeps every shape of the function and
//! of each inlinee, where a sorted sum has a place for one.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::sorted::{SortedSum, SumTerm};
use crate::diagnostic::{Printable, Warning, WarningKind, counted};
use crate::profile::{MergeRules, Shape, Unrounded, Weight};
use crate::sample::entry::{BodyEntry, EntryRole, FunctionBody, Position};
use crate::sample::flat::{self, FlatEntry};
use crate::sample::names::{NameId, NameLookup};
use crate::sample::node::FunctionTotals;
use crate::sample::overflow::OverflowFlag;

/// The parent of the function's own shapes.
const ROOT: usize = 0;

/// How much of a term the tree still lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TermRemainder {
    Everything,
    /// A sweep has added what agrees with the first shapes.
    LaterShapes,
}

/// An overflow in a later shape matters only to a result that may keep that shape.
#[derive(Clone, Copy, Default)]
pub(super) struct TreeOverflows {
    pub in_first_shapes: OverflowFlag,
    pub in_later_shapes: OverflowFlag,
}

#[derive(Clone)]
pub(in crate::sample) struct TreeSum {
    /// A node comes after its parent, and after the shapes that appeared before it.
    nodes: Vec<TreeNode>,
    /// The first node with each parent and key.
    first_shapes: HashMap<(usize, [u64; 2]), usize>,
    /// The other shapes of a first one, by checksum.
    later_shapes: HashMap<(usize, u64), usize>,
    /// The head samples of each of the function's own shapes.
    heads: HashMap<usize, Unrounded>,
}

/// A line, a call target or a vtable count, or one shape of the function or of an inlinee.
#[derive(Clone)]
struct TreeNode {
    /// Its role, position and name.
    entry: BodyEntry,
    count: Unrounded,
    parent: usize,
    checksum: u64,
    attributes: u64,
    /// The order of the first input that had this checksum here.
    first_input: u64,
    /// Whether another shape was at its place before it.
    is_later_shape: bool,
    /// Whether it has lost to another shape, or lies inside one that has.
    is_dropped: bool,
}

/// What the shapes of one name have lost to another, at all the places where a function has them.
#[derive(Default)]
struct ShapeLoss {
    kept: u128,
    dropped: u128,
    first_input: u64,
}

/// The function or inlinee whose entries are being added.
#[derive(Clone, Copy)]
struct OpenNode {
    node: usize,
    /// The index at which its entries end.
    end: usize,
    /// Whether it, or one of its callers, is not the first shape.
    is_later: bool,
}

/// Which part of each count a layer gets. All but rounded layers also tell the first input of each shape.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LayerContent {
    Rounded,
    Wholes,
    Fractions,
}

/// A function or inlinee as one profile of the result has it.
struct ShapeLayer {
    /// It has its count and its length.
    entry: BodyEntry,
    body: Vec<BodyEntry>,
    head: u64,
}

impl TreeSum {
    fn empty() -> Self {
        Self {
            nodes: vec![TreeNode::new(function_entry(), ROOT, FunctionBody(&[]), 0)],
            first_shapes: HashMap::new(),
            later_shapes: HashMap::new(),
            heads: HashMap::new(),
        }
    }

    pub(super) fn new(sum: &SortedSum) -> Self {
        let mut tree = Self::empty();
        tree.add_counts(
            [sum.total, sum.head],
            &flat::nest(&sum.entries),
            |at| sum.count(at),
            0,
            TermRemainder::Everything,
        );
        tree
    }

    /// The sum of some bodies in which one inlinee may come several times, each time with any checksum.
    pub fn of_parts<'a>(
        parts: impl IntoIterator<Item = (FunctionTotals, &'a [BodyEntry])>,
        overflow: &mut OverflowFlag,
    ) -> Self {
        let mut tree = Self::empty();
        let whole = |count| Unrounded::new(count, 0);
        for (FunctionTotals { total, head }, entries) in parts {
            let count = |at: usize| whole(entries[at].count);
            let found = tree.add_counts([total, head].map(whole), entries, count, u64::MAX, TermRemainder::Everything);
            overflow.is_set |= found.in_first_shapes.is_set || found.in_later_shapes.is_set;
        }
        tree
    }

    pub(super) fn add(&mut self, term: SumTerm<'_>, lacking: TermRemainder) -> TreeOverflows {
        let totals = [term.totals.total, term.totals.head].map(|count| term.weigh(count));
        let entries = &flat::nest(term.body);
        self.add_counts(totals, entries, |at| term.weigh(entries[at].count), term.input, lacking)
    }

    fn add_counts(
        &mut self,
        [total, head]: [Unrounded; 2],
        entries: &[BodyEntry],
        count: impl Fn(usize) -> Unrounded,
        input: u64,
        lacking: TermRemainder,
    ) -> TreeOverflows {
        let mut overflows = TreeOverflows::default();
        let root = OpenNode { node: ROOT, end: entries.len(), is_later: false };
        let mut level = self.enter(root, function_entry(), FunctionBody(entries), input);
        let add = |overflows: &mut TreeOverflows, sum: &mut Unrounded, level: OpenNode, count| {
            if level.is_later {
                overflows.in_later_shapes.add_unrounded(sum, count);
            } else if lacking == TermRemainder::Everything {
                overflows.in_first_shapes.add_unrounded(sum, count);
            }
        };
        add(&mut overflows, &mut self.nodes[level.node].count, level, total);
        add(&mut overflows, self.heads.entry(level.node).or_default(), level, head);

        let mut callers = Vec::new();
        for (at, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.is_metadata()) {
            while at >= level.end
                && let Some(caller) = callers.pop()
            {
                level = caller;
            }
            let end = at + 1 + entry.length();
            let inner = OpenNode { end, ..self.enter(level, *entry, FunctionBody(&entries[at + 1..end]), input) };
            add(&mut overflows, &mut self.nodes[inner.node].count, inner, count(at));
            if entry.length() != 0 {
                callers.push(std::mem::replace(&mut level, inner));
            }
        }
        overflows
    }

    /// Finds or makes the child of `parent` for `entry` with the checksum of `body`.
    fn enter(&mut self, parent: OpenNode, entry: BodyEntry, body: FunctionBody<'_>, input: u64) -> OpenNode {
        let new = self.nodes.len();
        let checksum = body.checksum();
        let input = body.metadata(EntryRole::FirstInput).unwrap_or(input);
        let key = entry.key();
        let mut node = *self.first_shapes.entry((parent.node, [key as u64, (key >> 64) as u64])).or_insert(new);
        let mut is_later_shape = false;
        match self.nodes.get_mut(node) {
            Some(first) if first.checksum == 0 => {
                first.checksum = checksum;
                first.first_input = input;
            }
            Some(first) if first.checksum != checksum => {
                is_later_shape = true;
                node = *self.later_shapes.entry((node, checksum)).or_insert(new);
            }
            _ => {}
        }
        if node == new {
            self.nodes.push(TreeNode { is_later_shape, ..TreeNode::new(entry, parent.node, body, input) });
        }
        OpenNode { node, is_later: parent.is_later || is_later_shape, ..parent }
    }

    /// That of the function's first shape.
    pub fn checksum(&self) -> u64 {
        self.nodes.get(ROOT + 1).map_or(0, |function| function.checksum)
    }

    /// No sorted form of it has more entries.
    pub fn most_entries(&self) -> usize {
        4 * self.nodes.len()
    }

    pub fn held_bytes(&self) -> usize {
        let maps =
            [self.first_shapes.allocation_size(), self.later_shapes.allocation_size(), self.heads.allocation_size()];
        size_of::<Self>() + self.nodes.capacity() * size_of::<TreeNode>() + maps.iter().sum::<usize>()
    }

    /// Leaves one shape of `function` and of each inlinee, and returns a warning for each shape that has lost.
    ///
    /// The warnings have the order of the first input that had the shape, but no names yet.
    pub fn resolve(&mut self, function: NameId, rules: &MergeRules, names: &impl NameLookup) -> Vec<Warning> {
        let mut rivals: HashMap<usize, Vec<usize>> = HashMap::new();
        for (&(first, _), &later) in &self.later_shapes {
            rivals.entry(first).or_insert_with(|| vec![first]).push(later);
        }
        let mut losses: HashMap<(NameId, u64, u64), ShapeLoss> = HashMap::new();
        for node in 1..self.nodes.len() {
            let TreeNode { entry, parent, .. } = self.nodes[node];
            if self.nodes[parent].is_dropped {
                self.nodes[node].is_dropped = true;
                continue;
            }
            let Some(rivals) = rivals.get(&node) else { continue };
            let name = names.md5(if parent == ROOT { function } else { entry.name });
            let claim = |&rival: &usize| {
                let TreeNode { checksum, count, first_input, .. } = self.nodes[rival];
                let claim = rules.claim_of(Shape { name, layout: checksum }, count.round().into(), first_input);
                // A checksum of 0 says only that the shape is not known, and no compiler would take its counts.
                (checksum != 0, claim, Reverse(rival))
            };
            let winner = rivals.iter().copied().max_by_key(claim).unwrap_or(node);
            let kept = self.nodes[winner].clone();
            for &loser in rivals.iter().filter(|&&rival| rival != winner) {
                let dropped = &mut self.nodes[loser];
                dropped.is_dropped = true;
                let first_input = dropped.first_input;
                let loss = losses.entry((entry.name, kept.checksum, dropped.checksum));
                let loss = loss.or_insert(ShapeLoss { first_input, ..ShapeLoss::default() });
                loss.kept += u128::from(kept.count.round());
                loss.dropped += u128::from(dropped.count.round());
                loss.first_input = loss.first_input.min(first_input);
            }
        }
        losses
            .into_iter()
            .map(|((inlinee, kept, dropped), loss)| {
                let name = names.md5(if inlinee == NameId::NONE { function } else { inlinee });
                loss.warning(inlinee, [kept, dropped], names).about_dropped_shape(name, dropped)
            })
            .collect()
    }

    /// The totals of the function's own shapes that [`Self::resolve`] has dropped.
    pub fn dropped_total(&self) -> u128 {
        let dropped = self.nodes[1..].iter().filter(|node| node.parent == ROOT && node.is_dropped);
        dropped.map(|node| u128::from(node.count.round())).sum()
    }

    /// The function as each profile of the result has it. After [`Self::resolve`], there is only one.
    ///
    /// The later shape of an inlinee lies inside callers that have their checksums but no counts, so that the profiles
    /// add up to this tree again.
    pub fn into_rounded(self) -> Vec<(FunctionTotals, Vec<BodyEntry>)> {
        self.to_layers(LayerContent::Rounded)
    }

    /// Gives the terms from which this tree comes back exactly: the whole counts of its layers, and any fractions.
    pub(super) fn into_terms(self, mut take: impl FnMut(SumTerm<'_>)) {
        let mut body: Vec<FlatEntry> = Vec::new();
        let mut give = |content, weight| {
            for (totals, entries) in self.to_layers(content) {
                body.clear();
                flat::flatten(FunctionBody(&entries), &mut body);
                take(SumTerm { weight, ..SumTerm::of_result(totals, &body) });
            }
        };
        give(LayerContent::Wholes, None);
        let mut counts = self.nodes.iter().map(|node| node.count).chain(self.heads.values().copied());
        if counts.any(|count| count.fraction() != 0) {
            give(LayerContent::Fractions, Some(Weight::LAST_PLACE));
        }
    }

    fn to_layers(&self, content: LayerContent) -> Vec<(FunctionTotals, Vec<BodyEntry>)> {
        let mut by_parent: Vec<usize> = (1..self.nodes.len()).filter(|&node| !self.nodes[node].is_dropped).collect();
        by_parent.sort_by_cached_key(|&node| (self.nodes[node].parent, self.nodes[node].entry.key()));
        // Children come after their parents, so from the back each finds the layers of its children made.
        let mut bodies: HashMap<usize, Vec<Vec<BodyEntry>>> = HashMap::new();
        let mut layers = Vec::new();
        for children in by_parent.chunk_by(|&a, &b| self.nodes[a].parent == self.nodes[b].parent).rev() {
            let parent = self.nodes[children[0]].parent;
            let mut parent_bodies = Vec::new();
            for same_key in children.chunk_by(|&a, &b| self.nodes[a].entry.key() == self.nodes[b].entry.key()) {
                layers.clear();
                for &node in same_key {
                    layers.extend(self.layers_of(node, bodies.remove(&node), content));
                }
                if parent != ROOT {
                    parent_bodies.resize_with(parent_bodies.len().max(layers.len()), || self.metadata(parent, content));
                    for (body, layer) in parent_bodies.iter_mut().zip(&layers) {
                        body.push(layer.entry);
                        body.extend_from_slice(&layer.body);
                    }
                }
            }
            bodies.insert(parent, parent_bodies);
        }
        layers
            .into_iter()
            .map(|ShapeLayer { entry, body, head }| (FunctionTotals { total: entry.count, head }, body))
            .collect()
    }

    fn metadata(&self, node: usize, content: LayerContent) -> Vec<BodyEntry> {
        let TreeNode { checksum, attributes, first_input, is_later_shape, .. } = self.nodes[node];
        let mut metadata: Vec<_> = BodyEntry::metadata(checksum, attributes).collect();
        if content != LayerContent::Rounded && (checksum != 0 || is_later_shape) {
            let entry = BodyEntry::new(EntryRole::FirstInput, Position::default(), NameId::NONE, first_input);
            metadata.insert(usize::from(checksum != 0), entry);
        }
        metadata
    }

    /// The node around each of its bodies. Its own counts go to the first.
    fn layers_of(
        &self,
        node: usize,
        bodies: Option<Vec<Vec<BodyEntry>>>,
        content: LayerContent,
    ) -> impl Iterator<Item = ShapeLayer> + use<> {
        let take = match content {
            LayerContent::Rounded => Unrounded::round,
            LayerContent::Wholes => Unrounded::whole,
            LayerContent::Fractions => Unrounded::fraction,
        };
        let mut entry = self.nodes[node].entry;
        let mut count = take(self.nodes[node].count);
        let mut head = self.heads.get(&node).copied().map_or(0, take);
        bodies.unwrap_or_else(|| vec![self.metadata(node, content)]).into_iter().map(move |body| {
            entry.count = std::mem::take(&mut count);
            entry.set_length(body.len());
            ShapeLayer { entry, body, head: std::mem::take(&mut head) }
        })
    }
}

impl TreeNode {
    fn new(entry: BodyEntry, parent: usize, body: FunctionBody<'_>, first_input: u64) -> Self {
        Self {
            entry,
            count: Unrounded::default(),
            parent,
            checksum: body.checksum(),
            attributes: body.attributes(),
            first_input,
            is_later_shape: false,
            is_dropped: false,
        }
    }
}

impl ShapeLoss {
    /// `inlinee` is [`NameId::NONE`] for the function itself.
    fn warning(
        &self,
        inlinee: NameId,
        [kept_checksum, dropped_checksum]: [u64; 2],
        names: &impl NameLookup,
    ) -> Warning {
        let mut subject = String::new();
        if inlinee != NameId::NONE {
            let mut name = Vec::new();
            names.push_text(&mut name, inlinee);
            subject = format!(" of the inlinee {}", Printable::name(&name));
        }
        // Scripts match the first words, so they are LLVM's.
        let finding = format!(
            "Function hash mismatch: kept {}{subject} with checksum {kept_checksum}, dropped {} with checksum \
             {dropped_checksum}",
            counted(self.kept, "sample"),
            self.dropped,
        );
        Warning::new(WarningKind::HashMismatch, finding).at_order(self.first_input)
    }
}

/// Stands for the function itself, as if it were an inlinee of the root.
fn function_entry() -> BodyEntry {
    BodyEntry::new(EntryRole::Inlinee, Position::default(), NameId::NONE, 0)
}
