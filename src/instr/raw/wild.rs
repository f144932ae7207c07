//! Counters so large that they can only be damage, as when a program wrote over its own counters.

use super::counts::MAX_RAW_COUNT;
use super::dump::Dump;
use super::layout::Layout;
use crate::codec::vector::Word;
use crate::diagnostic::{Error, Printable, Remedy, Result, Warning, WarningKind};

/// Scripts match these words of LLVM's.
const FINDING: &str = "excessively large counter value suggests corrupted profile data";
/// How many functions a warning names.
const MAX_NAMED: usize = 5;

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

impl WildCounters {
    /// Applies the policy to a run, and returns the indices of the functions to drop.
    pub(super) fn apply(
        self,
        dump: &Dump<'_>,
        layout: &Layout,
        counters: &[Word],
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<usize>> {
        let range = |function: usize| layout.functions[function].counters.range();
        let name = |function: usize| layout.names.get(layout.functions[function].name);
        let wild_counter = |function| range(function).find(|&counter| counters[counter].get() > MAX_RAW_COUNT);
        let wild: Vec<_> = (0..layout.functions.len()).filter(|&function| wild_counter(function).is_some()).collect();
        let Some(first) = wild.first().copied().and_then(wild_counter) else { return Ok(wild) };

        let named = wild.iter().take(MAX_NAMED).map(|&function| Printable::name(name(function)).to_string());
        let mut finding = format!("{FINDING}: {} in {}", counters[first], named.collect::<Vec<_>>().join(", and in "));
        if wild.len() > MAX_NAMED {
            finding += &format!(", and in {} more functions", wild.len() - MAX_NAMED);
        }
        match self {
            Self::Refuse => {
                let offset = dump.counters.offset() + layout.bounds.counter_offset(first);
                Err(Error::malformed(finding).at_offset(offset).with_remedy(Remedy::DropWildFunctions))
            }
            Self::Keep => {
                warnings.push(Warning::new(WarningKind::Notice, finding));
                Ok(Vec::new())
            }
            Self::Drop => {
                let counts = wild.iter().flat_map(|&function| &counters[range(function)]).map(|count| count.get());
                let plausible: u128 = counts.filter(|&count| count <= MAX_RAW_COUNT).map(u128::from).sum();
                let dropped = wild.len();
                let all = layout.functions.len();
                let loss = format!("dropped {dropped} of {all} functions, whose other counters sum to {plausible}");
                warnings.push(Warning::new(WarningKind::DataDropped, format_args!("{loss}: {finding}")));
                Ok(wild)
            }
        }
    }
}
