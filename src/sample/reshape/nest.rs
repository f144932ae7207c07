//! Turning each context into an inlinee of its caller.

use rayon::prelude::*;

use super::{Contribution, Reshaper, merge};
use crate::diagnostic::Result;
use crate::sample::entry::{Body, DUPLICATED_INTO_BASE, Entry, Position, Role, check_depth};
use crate::sample::findings::Findings;
use crate::sample::names::{Lookup, NameId, Names};
use crate::sample::node::{Context, Node};
use crate::sample::options::Layout;
use crate::sample::tidy::{Rule, Tidier};

/// A call on the way from a root to a context. LLVM visits siblings by the hash, and that order
/// decides whose attributes a merged function has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Step {
    hash: u64,
    call_site: Position,
}

struct Path<'a> {
    steps: Vec<Step>,
    function: &'a Node,
}

impl<'a> Path<'a> {
    fn new(function: &'a Node, names: &Names) -> Self {
        let mut next_site = Position::default();
        let steps = function.context.frames().map(|frame| {
            let call_site = std::mem::replace(&mut next_site, frame.position);
            let site = u64::from(call_site.discriminator) << 32 | u64::from(call_site.offset);
            Step { hash: names.md5(frame.name).wrapping_add(site.wrapping_mul(33)), call_site }
        });
        Self { steps: steps.collect(), function }
    }
}

impl Reshaper<'_> {
    /// A context whose caller has no profile becomes top-level. With bases, so does a copy of every other.
    pub fn nest(&mut self, functions: &[Node], layout: Layout) -> Result<Vec<Node>> {
        let with_bases = layout == Layout::NestedWithBases;
        let deepest =
            functions.par_iter().map(|function| function.context.callers().len() + depth(function.body())).max();
        check_depth(deepest.unwrap_or(0)).map_err(|error| error.context("cannot nest the contexts"))?;
        let mut paths: Vec<_> = functions.par_iter().map(|function| Path::new(function, self.names)).collect();
        paths.par_sort_by(|a, b| a.steps.cmp(&b.steps));
        let roots = paths.par_chunk_by(|a, b| a.steps[0] == b.steps[0]).map(|paths| {
            let mut nester = Nester { names: self.names, with_bases, promoted: Vec::new(), findings: Vec::new() };
            let root = nester.subtree(paths, 0);
            nester.promoted.extend(root);
            nester
        });
        let mut roots: Vec<Nester<'_>> = roots.collect();
        for (context, findings) in roots.iter_mut().flat_map(|root| &mut root.findings) {
            findings.report(context, self.names, &mut self.warnings);
        }
        let promoted = roots.iter().flat_map(|root| &root.promoted);
        Ok(self
            .regroup(promoted.map(|function| Contribution::new(function.context.clone(), function)).collect(), merge))
    }
}

fn depth(body: Body<'_>) -> usize {
    let mut deepest = 0;
    for (_, inner) in body.inlinees() {
        deepest = deepest.max(1 + depth(inner));
    }
    deepest
}

struct Nester<'a> {
    names: &'a Names,
    with_bases: bool,
    /// What goes to the top level, in the order that it is merged there.
    promoted: Vec<Node>,
    findings: Vec<(Context, Findings)>,
}

impl Nester<'_> {
    /// The profile, if there is one, of the context that `paths` share up to the step `level`, with its callees in it.
    fn subtree(&mut self, paths: &[Path<'_>], level: usize) -> Option<Node> {
        let (own, below) = paths.split_at(paths.partition_point(|path| path.steps.len() == level + 1));
        let mut callees = Vec::new();
        for paths in below.chunk_by(|a, b| a.steps[level + 1] == b.steps[level + 1]) {
            let Some(mut callee) = self.subtree(paths, level + 1) else { continue };
            if own.is_empty() {
                self.promoted.push(callee);
                continue;
            }
            if self.with_bases {
                self.promoted.push(callee.clone());
                callee.set_attributes(callee.body().attributes() | DUPLICATED_INTO_BASE);
            }
            callees.push((paths[0].steps[level + 1].call_site, callee));
        }
        (!own.is_empty()).then(|| self.inline(own, &callees))
    }

    /// More than one context leads to a caller only if their leaves have different positions.
    fn inline(&mut self, own: &[Path<'_>], callees: &[(Position, Node)]) -> Node {
        let context = Context::named(own[0].function.context.name(), self.names);
        let (mut caller, findings) =
            merge(&own.iter().map(|path| Contribution::new(context.clone(), path.function)).collect::<Vec<_>>());
        let mut tidier = Tidier::new(Rule::OtherInputs);
        tidier.findings = findings;

        let own_level = caller.entries.iter().take_while(|entry| entry.is_metadata() || entry.is(Role::Line)).count();
        let mut removed = vec![false; own_level];
        for (position, callee) in callees {
            tidier.findings.add(&mut caller.totals.total, callee.totals.total);
            let calls = remove_call(&mut caller.entries[..own_level], &mut removed, *position, callee.context.name());
            caller.totals.total = caller.totals.total.saturating_sub(calls);
        }
        let mut removed = removed.into_iter();
        caller.entries.retain(|_| removed.next() != Some(true));
        for (position, callee) in callees {
            let mut inlinee = Entry::new(Role::Inlinee, *position, callee.context.name(), callee.totals.total);
            inlinee.set_length(callee.entries.len());
            caller.entries.push(inlinee);
            caller.entries.extend_from_slice(&callee.entries);
        }
        tidier.level(&mut caller.entries, 0);
        self.findings.extend((tidier.findings != Findings::default()).then_some((context, tidier.findings)));
        caller
    }
}

/// Takes the calls of `callee` off the line at `position`, and returns how many samples that line lost.
/// A line that is left with none is marked as removed, and so are its other targets.
fn remove_call(lines: &mut [Entry], removed: &mut [bool], position: Position, callee: NameId) -> u64 {
    let find = |name| lines.binary_search_by_key(&Entry::new(Role::Line, position, name, 0).key(), Entry::key).ok();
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
