//! Counters so large that they can only be damage, as when a program wrote over its own counters.

use super::bounds::SectionBounds;
use super::counts::MAX_RAW_COUNT;
use super::dump::Dump;
use super::layout::DumpLayout;
use crate::codec::vector::Word;
use crate::diagnostic::{Error, Printable, Remedy, Result, Warning, WarningKind};

/// The wording is LLVM's, because scripts search for it.
const FINDING: &str = "excessively large counter value suggests corrupted profile data";
/// How many functions a warning names.
pub(super) const MAX_NAMED: usize = 5;

/// What a reader does with a function that has a wild counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::instr) enum WildCounters {
    /// The whole input is bad.
    Refuse,
    /// The function is read as it is, with a warning. This is for reports, which help to find the damage.
    Keep,
    /// The function is left out of this run, with a warning.
    Drop,
}

/// The functions of one run that have a wild counter.
#[derive(Default)]
pub(super) struct WildFunctions {
    count: usize,
    /// The index and the value of the first wild counter.
    first: Option<(usize, u64)>,
    /// The sum of their other counters.
    plausible: u128,
}

impl WildFunctions {
    /// Returns whether a function is wild, given its counters and the index of the first.
    pub fn note(&mut self, counters: &[Word], start: usize) -> bool {
        let counts = counters.iter().map(|count| count.get());
        let Some((index, count)) = (start..).zip(counts.clone()).find(|&(_, count)| count > MAX_RAW_COUNT) else {
            return false;
        };
        self.count += 1;
        self.first.get_or_insert((index, count));
        self.plausible += counts.filter(|&count| count <= MAX_RAW_COUNT).map(u128::from).sum::<u128>();
        true
    }
}

impl WildCounters {
    /// Applies the policy to a run, and returns the indices of the functions to drop.
    pub(super) fn apply(
        self,
        dump: &Dump<'_>,
        layout: &DumpLayout,
        counters: &[Word],
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<usize>> {
        let mut found = WildFunctions::default();
        let mut indices = Vec::new();
        for (index, function) in layout.functions.iter().enumerate() {
            if found.note(&counters[function.counters.range()], function.counters.range().start) {
                indices.push(index);
            }
        }
        let name_of = |&index: &usize| layout.names.get(layout.functions[index].name).to_vec();
        let names: Vec<_> = indices.iter().take(MAX_NAMED).map(name_of).collect();
        self.judge(&found, &names, dump, &layout.bounds, layout.functions.len(), warnings)?;
        Ok(if self == Self::Drop { indices } else { Vec::new() })
    }

    /// Refuses a run of `all` functions, or warns of it. `names` are those of the first few that were `found`.
    pub(super) fn judge(
        self,
        found: &WildFunctions,
        names: &[Vec<u8>],
        dump: &Dump<'_>,
        bounds: &SectionBounds,
        all: usize,
        warnings: &mut Vec<Warning>,
    ) -> Result<()> {
        let WildFunctions { count, first: Some((index, value)), plausible } = *found else { return Ok(()) };
        let names: Vec<_> = names.iter().map(|name| Printable::name(name).to_string()).collect();
        let mut finding = format!("{FINDING}: {value} in {}", names.join(", and in "));
        if count > MAX_NAMED {
            finding += &format!(", and in {} more functions", count - MAX_NAMED);
        }
        match self {
            Self::Refuse => {
                let offset = dump.counters.offset() + bounds.counter_offset(index);
                return Err(Error::malformed(finding).at_offset(offset).with_remedy(Remedy::DropWildFunctions));
            }
            Self::Keep => warnings.push(Warning::new(WarningKind::Notice, finding)),
            Self::Drop => {
                let loss = format!("dropped {count} of {all} functions, whose other counters sum to {plausible}");
                warnings.push(Warning::new(WarningKind::DataDropped, format_args!("{loss}: {finding}")));
            }
        }
        Ok(())
    }
}
