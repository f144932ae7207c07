//! Percentages and large numbers, as people read them.

use std::fmt::{self, Display};

use num_traits::AsPrimitive;

use super::append::{Piece, put};

/// A percentage and the number of its decimals, rounded as LLVM's tools print it with `printf`.
#[derive(Clone, Copy)]
pub(crate) struct Percent(pub f64, pub usize);

impl Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value, decimals) = *self;
        if value.is_nan() {
            // This is what C prints for 0/0 on x86.
            return f.write_str("-nan%");
        }
        write!(f, "{value:.decimals$}%")
    }
}

impl Piece for Percent {
    fn push_to(self, out: &mut Vec<u8>) {
        put!(out, format_args!("{self}"));
    }
}

/// A share from 0 to 1 as a percentage. A share that is neither nothing nor everything never prints as if it were.
pub(crate) fn percent(share: f64) -> String {
    let text = Percent(share * 100.0, 2).to_string();
    match text.as_str() {
        "0.00%" if share > 0.0 => "<0.01%".to_owned(),
        "100.00%" if share < 1.0 => ">99.99%".to_owned(),
        _ => text,
    }
}

/// A number that prints with commas between its thousands. [`counted`](crate::diagnostic::counted) adds a noun to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct GroupedNumber(u128);

pub(crate) fn grouped(number: impl AsPrimitive<u128>) -> GroupedNumber {
    GroupedNumber(number.as_())
}

impl From<u8> for GroupedNumber {
    fn from(number: u8) -> Self {
        grouped(number)
    }
}

impl Display for GroupedNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 / 1000 {
            0 => write!(f, "{}", self.0),
            thousands => write!(f, "{},{:03}", Self(thousands), self.0 % 1000),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::counted;

    #[test]
    fn shares_do_not_round_to_nothing_or_everything() {
        let printed = [0.0, 1e-9, 0.391, 1.0 - 1e-9, 1.0].map(percent);
        assert_eq!(printed, ["0.00%", "<0.01%", "39.10%", ">99.99%", "100.00%"]);
    }

    #[test]
    fn percentages_print_as_in_c() {
        assert_eq!(Percent(0.125, 2).to_string(), "0.12%");
        assert_eq!(Percent(f64::NAN, 3).to_string(), "-nan%");
    }

    #[test]
    fn thousands_are_set_apart() {
        let printed = [0u64, 1, 999, 1_034_007].map(|number| counted(grouped(number), "run"));
        assert_eq!(printed, ["0 runs", "1 run", "999 runs", "1,034,007 runs"]);
    }
}
