//! The functions of one program and their inlinees, while counts are put on their lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::counts::increase;
use crate::diagnostic::Result;
use crate::sample::{Function, Line, Name, Position, check_depth};

/// Every source file may have an initialiser with one of these names, so their counts would be mixed up. They run once.
const AMBIGUOUS_PREFIXES: [&[u8]; 2] = [b"__cxx_global_var_init", b"__tls_init"];

/// The index of a function or an inlinee in a [`ProfileBuilder`].
pub(super) type BodyIndex = usize;
/// A caller, and the position of a call in it.
type CallSite = (BodyIndex, Position);

#[derive(Default)]
pub(super) struct ProfileBuilder {
    /// An inlinee comes after its caller.
    bodies: Vec<GrowingBody>,
    indices: HashMap<(Option<CallSite>, Arc<[u8]>), BodyIndex>,
}

/// The counts of a function or an inlinee so far.
pub(super) struct GrowingBody {
    name: Arc<[u8]>,
    call: Option<CallSite>,
    depth: usize,
    checksum: u64,
    /// Its total without those of its inlinees.
    pub own_total: u64,
    pub head: u64,
    lines: BTreeMap<Position, Line>,
}

impl ProfileBuilder {
    /// Finds or adds the function with this name, or its inlinee at `call`.
    pub fn body(&mut self, call: Option<CallSite>, name: &Arc<[u8]>, checksum: u64) -> Result<BodyIndex> {
        let depth = call.map_or(0, |(caller, _)| self.bodies[caller].depth + 1);
        check_depth(depth)?;
        Ok(*self.indices.entry((call, name.clone())).or_insert_with(|| {
            let name = name.clone();
            self.bodies.push(GrowingBody {
                name,
                call,
                depth,
                checksum,
                own_total: 0,
                head: 0,
                lines: BTreeMap::new(),
            });
            self.bodies.len() - 1
        }))
    }

    pub fn get(&mut self, index: BodyIndex) -> &mut GrowingBody {
        &mut self.bodies[index]
    }

    pub fn is_empty(&self) -> bool {
        self.bodies.is_empty()
    }

    pub fn has_saturated_count(&self) -> bool {
        self.bodies.iter().any(|body| body.own_total == u64::MAX || body.head == u64::MAX)
    }

    /// Calls `visit` with each top-level function.
    pub fn finish(self, mut visit: impl FnMut(Function) -> Result<()>) -> Result<()> {
        let Self { mut bodies, indices } = self;
        drop(indices);
        // The inlinees of each caller that is yet to come, and the sum of their totals.
        let mut waiting: HashMap<BodyIndex, (Vec<(Position, Function)>, u64)> = HashMap::new();
        while let Some(body) = bodies.pop() {
            let (inlinees, inlined_total) = waiting.remove(&bodies.len()).unwrap_or_default();
            let is_ambiguous = AMBIGUOUS_PREFIXES.iter().any(|prefix| body.name.starts_with(prefix));
            let mut function = Function::new(Name::Text(body.name.to_vec()), body.own_total, 0);
            increase(&mut function.total, inlined_total);
            function.checksum = body.checksum;
            function.lines = body.lines.into_values().collect();
            function.inlinees = inlinees;
            if let Some((caller, position)) = body.call {
                let (siblings, total) = waiting.entry(caller).or_default();
                increase(total, function.total);
                if !is_ambiguous {
                    siblings.push((position, function));
                }
            } else if !is_ambiguous {
                function.head = body.head;
                function.lines.iter_mut().for_each(raise_to_calls);
                visit(function)?;
            }
        }
        Ok(())
    }
}

impl GrowingBody {
    pub fn line(&mut self, position: Position) -> &mut Line {
        self.lines.entry(position).or_insert_with(|| Line::new(position, 0))
    }
}

/// Raises the count of a line to the sum of its calls. It can be lower, because the range before the oldest branch of a
/// sample is unknown. As in LLVM's `FunctionSamples::updateCallsiteSamples`, this is done only for top-level functions.
fn raise_to_calls(line: &mut Line) {
    let calls = line.targets.iter().fold(0, |sum: u64, (_, count)| sum.saturating_add(*count));
    line.count = line.count.max(calls);
}
