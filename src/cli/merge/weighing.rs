//! What `merge` says about the weights of its inputs.

use crate::cli::messages;
use crate::diagnostic::Printable;
use crate::edit::PercentInWords;
use crate::fleet::{Inputs, Options, Shares};
use crate::profile::Weight;

/// Operands are compared only if they are this many. Among 100 or more, one with under 1% is to be expected.
const COMPARED_OPERANDS: std::ops::Range<usize> = 2..100;
const SMALL_SHARE: f64 = 0.01;

/// Which warnings about weights apply to a merge.
pub(super) struct Weighing {
    /// What rescales the counts, if more than whole weights do.
    rescaled_by: Option<&'static str>,
    compares_operands: bool,
}

impl Weighing {
    /// `weight_flags` of the inputs were given with `--weighted-input`.
    pub fn of(inputs: &Inputs, options: &Options, weight_flags: usize) -> Self {
        let has_fractions = || inputs.weights().any(|weight| weight.as_whole().is_none());
        // A stray weight among plain inputs is no attempt to balance them.
        let is_weighed = || {
            weight_flags > 1 || 2 * inputs.iter().filter(|&(_, weight)| weight != Weight::ONE).count() >= inputs.len()
        };
        Self {
            rescaled_by: options.normalize.map(|_| "--normalize").or_else(|| has_fractions().then_some("the weights")),
            compares_operands: COMPARED_OPERANDS.contains(&inputs.len()) && is_weighed(),
        }
    }

    pub fn needs_shares(&self) -> bool {
        self.rescaled_by.is_some() || self.compares_operands
    }

    pub fn print(&self, inputs: &Inputs, shares: &Shares) {
        let before = shares.all.total();
        let after = shares.all.weighted();
        if let Some(cause) = self.rescaled_by {
            messages::note(format_args!("{cause} scaled the total from {before} to {after:.0}"));
        }
        let compared = shares.operands.iter().filter(|_| self.compares_operands && after > 0.0);
        for small in compared.filter(|operand| shares.share_of(operand.gave) < SMALL_SHARE) {
            let path = inputs.get(small.position).0;
            let share = PercentInWords::of(small.gave.weighted(), after);
            let advice = match self.rescaled_by {
                Some("--normalize") => "",
                _ => "; with --normalize=operand the weights alone decide the shares",
            };
            let path = path.to_string_lossy();
            messages::warning(format_args!(
                "{}: gives under 1% of the total ({share}){advice}",
                Printable::new(&*path)
            ));
        }
    }
}
