//! Turning each context into an inlinee of its caller, as LLVM's `ProfileConverter::convertCSProfiles` does.
//!
//! The contexts are sorted in the order of a walk through their tree, so only the path to the current one is in memory.

use super::regroup::{Reshaper, TermBuffer};
use crate::diagnostic::Result;
use crate::profile::MergeRules;
use crate::profile::store::Cells;
use crate::sample::entry::{
    BodyEntry, DUPLICATED_INTO_BASE, EntryRole, FunctionBody, Position, check_depth, check_length,
};
use crate::sample::names::{NameId, NameLookup};
use crate::sample::node::{CallContext, FunctionTotals, TopFunction};
use crate::sample::options::Layout;
use crate::sample::overflow::OverflowFlag;
use crate::sample::packed::{LookupRate, NameReader, OrderedFunctions, PackedFunction, push_output_key};
use crate::sample::sum::{ChecksumRule, TermStore, TreeSum};
use crate::sample::tidy::Tidier;
use crate::system::GrowingWorkspace;

/// An entry on the path is held as it is, in its caller, in a sorted copy of that, and as a term.
const BYTES_PER_OPEN_ENTRY: usize = 5 * size_of::<BodyEntry>();
/// What a context on the path takes beside its entries, counted in entries.
const ENTRIES_PER_CONTEXT: usize = 3;
/// A packed function has at least so many bytes for each of all those entries.
const PACKED_BYTES_PER_ENTRY: usize = 12;
/// Finished functions go to the store when they have so many bytes.
const BUFFERED_BYTES: usize = 128 << 10;

/// A call on the way from a root to a context. LLVM visits siblings by the hash, and that order decides whose
/// attributes a merged function has.
#[derive(Clone, Copy, PartialEq, Eq)]
struct CallStep {
    hash: u64,
    call_site: Position,
}

fn steps_to(function: PackedFunction<'_>, names: &NameReader) -> impl Iterator<Item = CallStep> {
    let mut next_site = Position::default();
    function.frames().map(move |frame| {
        let call_site = std::mem::replace(&mut next_site, frame.position);
        let site = u64::from(call_site.discriminator) << 32 | u64::from(call_site.offset);
        CallStep { hash: names.md5(frame.name).wrapping_add(site.wrapping_mul(33)), call_site }
    })
}

/// Appends the bytes by which a context sorts after its caller, and among its siblings by their steps.
fn push_walk_key(function: PackedFunction<'_>, names: &NameReader, key: &mut Vec<u8>) {
    for CallStep { hash, call_site } in steps_to(function, names) {
        key.push(1);
        key.extend_from_slice(&hash.to_be_bytes());
        key.extend_from_slice(&call_site.offset.to_be_bytes());
        key.extend_from_slice(&call_site.discriminator.to_be_bytes());
    }
    key.push(0);
    push_output_key(function, key);
}

impl Reshaper<'_> {
    /// A context whose caller has no profile becomes top-level. With bases, so does a copy of every other.
    pub fn nest(&mut self, contexts: Cells, layout: Layout) -> Result<Cells> {
        let terms = self.term_store(&contexts);
        // All contexts may turn out to be one function.
        let most_bytes = (contexts.bytes() / PACKED_BYTES_PER_ENTRY).saturating_mul(BYTES_PER_OPEN_ENTRY);
        let workspace = GrowingWorkspace::new(contexts.budget(), "nesting the contexts of this result", most_bytes);
        let warnings = NameReader::with(self.names, LookupRate::Frequent, |names| {
            let ordered = OrderedFunctions::by_key(contexts, |function, key| push_walk_key(function, names, key))?;
            let mut nester = Nester {
                names,
                rules: self.rules,
                with_bases: layout == Layout::NestedWithBases,
                terms: &terms,
                buffer: TermBuffer::default(),
                path: Vec::new(),
                open_entries: 0,
                workspace,
            };
            let (slots, _slots) = ordered.cells().reserve_slots(2 * ordered.cells().workspace())?;
            let unpack = |unpacked: &mut Vec<_>, _, part: &[PackedFunction<'_>]| {
                for &function in part {
                    let node = function.to_node();
                    let depth = node.context.callers().len() + depth_of(node.body());
                    check_depth(depth).map_err(|error| error.context("cannot nest the contexts"))?;
                    unpacked.push((Vec::from_iter(steps_to(function, names)), node));
                }
                Ok(())
            };
            ordered.map_in_order(slots, unpack, |unpacked| {
                unpacked.drain(..).try_for_each(|(steps, function)| nester.visit(&steps, function))
            })?;
            nester.leave_until(0)?;
            terms.put(&mut nester.buffer.packer).map(|()| nester.buffer.warnings)
        })?;
        self.warnings.extend(warnings);
        self.add_up(terms, ChecksumRule::KeepApart, |_| {})
    }
}

fn depth_of(body: FunctionBody<'_>) -> usize {
    let mut deepest = 0;
    for (_, inner) in body.inlinees() {
        deepest = deepest.max(1 + depth_of(inner));
    }
    deepest
}

/// A context on the path from the root to the current one.
struct OpenContext {
    step: CallStep,
    /// Its own profiles. There are several only if their last frames have different positions.
    own: Vec<TopFunction>,
    /// The finished contexts that it calls, and from where.
    callees: Vec<(Position, TopFunction)>,
    /// How many entries the contexts below it have brought that are still held, with its own.
    entries: usize,
}

struct Nester<'a> {
    names: &'a NameReader,
    rules: &'a MergeRules,
    with_bases: bool,
    /// What goes to the top level, in the order that it is merged there.
    terms: &'a TermStore,
    buffer: TermBuffer,
    path: Vec<OpenContext>,
    open_entries: usize,
    workspace: GrowingWorkspace,
}

impl Nester<'_> {
    fn visit(&mut self, steps: &[CallStep], function: TopFunction) -> Result<()> {
        let shared = self.path.iter().zip(steps).take_while(|(open, step)| open.step == **step).count();
        self.leave_until(shared)?;
        let open = |&step| OpenContext { step, own: Vec::new(), callees: Vec::new(), entries: 0 };
        self.path.extend(steps[shared..].iter().map(open));

        let entries = function.entries.len() + ENTRIES_PER_CONTEXT;
        self.open_entries += entries;
        self.workspace.cover(self.open_entries * BYTES_PER_OPEN_ENTRY)?;
        if let Some(current) = self.path.last_mut() {
            current.own.push(function);
            current.entries += entries;
        }
        Ok(())
    }

    /// Finishes the contexts at the end of the path, until it has `length`.
    fn leave_until(&mut self, length: usize) -> Result<()> {
        while self.path.len() > length
            && let Some(left) = self.path.pop()
        {
            if left.own.is_empty() {
                continue;
            }
            let mut function = self.inline(left.own, &left.callees)?;
            let has_caller = self.path.last().is_some_and(|caller| !caller.own.is_empty());
            if self.with_bases || !has_caller {
                self.buffer.push(self.terms, &function.context, function.totals, function.body());
            }
            if self.buffer.packer.len() >= BUFFERED_BYTES {
                self.terms.put(&mut self.buffer.packer)?;
            }
            match self.path.last_mut().filter(|_| has_caller) {
                Some(caller) => {
                    if self.with_bases {
                        function.set_attributes(function.body().attributes() | DUPLICATED_INTO_BASE);
                    }
                    caller.callees.push((left.step.call_site, function));
                    caller.entries += left.entries;
                }
                None => self.open_entries -= left.entries,
            }
        }
        Ok(())
    }

    /// The profile of a context under its bare name, with its callees in it.
    fn inline(&mut self, mut own: Vec<TopFunction>, callees: &[(Position, TopFunction)]) -> Result<TopFunction> {
        let context = CallContext::named(own[0].context.name(), self.names);
        let mut tidier = Tidier::default();
        let mut caller = if own.len() == 1 {
            TopFunction { context, ..own.remove(0) }
        } else {
            self.add_by_shape(context, own.iter().map(|own| (own.totals, &own.entries[..])))
        };

        let own_level =
            caller.entries.iter().take_while(|entry| entry.is_metadata() || entry.is(EntryRole::Line)).count();
        let mut removed = vec![false; own_level];
        for (position, callee) in callees {
            tidier.overflow.add(&mut caller.totals.total, callee.totals.total);
            let calls = remove_call(&mut caller.entries[..own_level], &mut removed, *position, callee.context.name());
            caller.totals.total = caller.totals.total.saturating_sub(calls);
        }
        self.buffer.warnings.extend(tidier.overflow.take_warning(&caller.context, self.names));
        let mut removed = removed.into_iter();
        caller.entries.retain(|_| removed.next() != Some(true));
        if callees.is_empty() {
            return Ok(caller);
        }

        for (position, callee) in callees {
            let mut inlinee = BodyEntry::new(EntryRole::Inlinee, *position, callee.context.name(), callee.totals.total);
            inlinee.set_length(callee.entries.len());
            caller.entries.push(inlinee);
            caller.entries.extend_from_slice(&callee.entries);
        }
        check_length(caller.entries.len())?;
        let mut entries = caller.entries.clone();
        tidier.tidy_level(&mut entries, 0);
        if tidier.has_joined_inlinees {
            // The caller had inlined a callee already, perhaps in another shape.
            return Ok(self.add_by_shape(caller.context, [(caller.totals, &caller.entries[..])]));
        }
        Ok(TopFunction { entries, ..caller })
    }

    /// Adds up parts of one function, and keeps one shape of it and of each inlinee.
    fn add_by_shape<'p>(
        &mut self,
        context: CallContext,
        parts: impl IntoIterator<Item = (FunctionTotals, &'p [BodyEntry])>,
    ) -> TopFunction {
        let mut overflow = OverflowFlag::default();
        let mut tree = TreeSum::of_parts(parts, &mut overflow);
        let losses = tree.resolve(context.name(), self.rules, self.names);
        self.buffer.warnings.extend(losses.into_iter().map(|loss| loss.in_function(&context.text(self.names))));
        self.buffer.warnings.extend(overflow.take_warning(&context, self.names));
        let (totals, entries) = tree.into_rounded().into_iter().next().unwrap_or_default();
        TopFunction { context, totals, entries }
    }
}

/// Takes the calls of `callee` off the line at `position`, and returns how many samples that line lost.
/// A line that is left with none is marked as removed, and so are its other targets.
fn remove_call(lines: &mut [BodyEntry], removed: &mut [bool], position: Position, callee: NameId) -> u64 {
    let find = |name| {
        lines.binary_search_by_key(&BodyEntry::new(EntryRole::Line, position, name, 0).key(), BodyEntry::key).ok()
    };
    let Some(line) = find(NameId::NONE).filter(|&line| !removed[line]) else { return 0 };
    let calls = find(callee).map_or(0, |target| {
        removed[target] = true;
        lines[target].count.min(lines[line].count)
    });
    lines[line].count -= calls;
    if lines[line].count == 0 {
        let entries = lines[line..].iter().take_while(|entry| entry.position() == position).count();
        removed[line..line + entries].fill(true);
    }
    calls
}
