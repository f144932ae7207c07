//! Weights that need not be whole, and the arithmetic that keeps their sums independent of order.
//!
//! A weighted count keeps 64 binary places, rounded up. Such counts are integers in disguise, so they add up alike in
//! any order, and their sum is rounded once. Rounding up keeps a count from vanishing, and a tie from falling short.

use std::fmt;
use std::str::FromStr;

use num_bigint::BigUint;

use crate::diagnostic::{Error, Result};

const FRACTION_BITS: u32 = u128::BITS;
/// The most digits that a weight may have, which is more than its precision can tell apart.
const MOST_DIGITS: u32 = 100;

/// A positive factor for counts, below 2^64. It parses from a decimal number, such as `3`, `0.25` or `1e-3`.
///
/// ```
/// use profweld::Weight;
///
/// assert_eq!("0.25".parse::<Weight>()?, Weight::ratio(1, 4)?);
/// assert_eq!("3.0".parse::<Weight>()?.as_whole(), Some(3));
/// # Ok::<(), profweld::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Weight {
    whole: u64,
    /// The part below 1, in units of 2^-128, rounded up.
    fraction: u128,
}

impl Weight {
    /// The weight that changes nothing.
    pub const ONE: Self = Self { whole: 1, fraction: 0 };

    /// The weight that turns a count into the same number in the places of [`Unrounded::fraction`].
    pub(crate) const LAST_PLACE: Self = Self { whole: 0, fraction: 1 << 64 };

    /// The weight as a record in a store holds it.
    pub(crate) fn to_words(self) -> [u64; 3] {
        [self.whole, (self.fraction >> 64) as u64, self.fraction as u64]
    }

    pub(crate) fn of_words([whole, high, low]: [u64; 3]) -> Self {
        Self { whole, fraction: u128::from(high) << 64 | u128::from(low) }
    }

    /// A whole weight, which is at least 1.
    pub fn whole(whole: u64) -> Result<Self> {
        if whole == 0 { Err(not_a_weight()) } else { Ok(Self { whole, fraction: 0 }) }
    }

    /// `numerator / denominator`.
    pub fn ratio(numerator: u128, denominator: u128) -> Result<Self> {
        Self::quotient(numerator.into(), &denominator.into())
    }

    /// The weight nearest above `value`.
    pub(crate) fn from_f64(value: f64) -> Result<Self> {
        let (mantissa, exponent, _) = num_traits::Float::integer_decode(value);
        let power = |exponent: i16| BigUint::from(1u8) << exponent.max(0);
        if value > 0.0 { Self::quotient(power(exponent) * mantissa, &power(-exponent)) } else { Err(not_a_weight()) }
    }

    /// The product of two weights. It fails from 2^64 on.
    pub fn times(self, other: Self) -> Result<Self> {
        Self::quotient(self.units() * other.units(), &(BigUint::from(1u8) << (2 * FRACTION_BITS)))
    }

    /// The weight as an integer, if it is one.
    pub fn as_whole(self) -> Option<u64> {
        (self.fraction == 0).then_some(self.whole)
    }

    /// The smallest weight above this one that is not whole. Such a weight leaves markers and byte coverage alone, as 1
    /// itself does.
    pub(crate) fn as_fraction(self) -> Self {
        if self == Self::ONE { self } else { Self { fraction: self.fraction.max(1), ..self } }
    }

    /// The weight, as near as a float can give it.
    pub(crate) fn to_f64(self) -> f64 {
        self.whole as f64 + self.fraction as f64 / 2f64.powi(FRACTION_BITS as i32)
    }

    /// `count` times this weight, not yet rounded.
    #[inline]
    pub(crate) fn scale(self, count: u64) -> Unrounded {
        let count = u128::from(count);
        let below_last_place = (count * u128::from(self.fraction as u64)).div_ceil(1 << 64);
        let of_fraction = Unrounded(count * (self.fraction >> 64) + below_last_place);
        of_fraction.saturating_add(Unrounded((count * u128::from(self.whole)).saturating_mul(1 << 64)))
    }

    fn units(self) -> BigUint {
        BigUint::from(self.whole) << FRACTION_BITS | BigUint::from(self.fraction)
    }

    fn quotient(numerator: BigUint, denominator: &BigUint) -> Result<Self> {
        if numerator == BigUint::ZERO || *denominator == BigUint::ZERO {
            return Err(not_a_weight());
        }
        let units = ((numerator << FRACTION_BITS) + denominator - 1u8) / denominator;
        let parts = u64::try_from(&units >> FRACTION_BITS).ok().zip((units & BigUint::from(u128::MAX)).try_into().ok());
        parts.map(|(whole, fraction)| Self { whole, fraction }).ok_or_else(not_a_weight)
    }
}

impl Default for Weight {
    fn default() -> Self {
        Self::ONE
    }
}

impl FromStr for Weight {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let (number, exponent) = word.split_once(['e', 'E']).unwrap_or((word, "0"));
        let (whole, places) = number.split_once('.').unwrap_or((number, ""));
        let digits = [whole, places].concat();
        let is_plain = digits.bytes().all(|digit| digit.is_ascii_digit());
        if is_plain && digits.len() > MOST_DIGITS as usize {
            return Err(Error::usage(format_args!("input weight has over {MOST_DIGITS} digits")));
        }
        let exponent = exponent.parse::<i32>().ok().filter(|exponent| exponent.unsigned_abs() <= MOST_DIGITS);
        let (Some(digits), Some(exponent)) = (is_plain.then(|| digits.parse::<BigUint>().ok()).flatten(), exponent)
        else {
            return Err(not_a_weight());
        };
        let power = |exponent: i32| BigUint::from(10u8).pow(exponent.max(0) as u32);
        let exponent = exponent - places.len() as i32;
        Self::quotient(digits * power(exponent), &power(-exponent))
    }
}

impl fmt::Display for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_whole() {
            Some(whole) => whole.fmt(f),
            None => self.to_f64().fmt(f),
        }
    }
}

fn not_a_weight() -> Error {
    Error::usage("input weight must be a positive integer or decimal number below 2^64, such as 3 or 0.25")
}

/// A count with 64 binary places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Unrounded(u128);

impl Unrounded {
    #[inline]
    pub fn new(whole: u64, fraction: u64) -> Self {
        Self(u128::from(whole) << 64 | u128::from(fraction))
    }

    #[inline]
    pub fn whole(self) -> u64 {
        (self.0 >> 64) as u64
    }

    /// The part below 1, in units of 2^-64.
    #[inline]
    pub fn fraction(self) -> u64 {
        self.0 as u64
    }

    #[inline]
    pub fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// Whether it is past what 64 bits can count.
    #[inline]
    pub fn is_saturated(self) -> bool {
        self.0 == u128::MAX
    }

    /// The nearest count, a half going up. What is not 0 stays at least 1.
    #[inline]
    pub fn round(self) -> u64 {
        self.whole().saturating_add(self.fraction() >> 63).max(u64::from(self.0 != 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_rounded_once_and_never_to_nothing() {
        let tenth: Weight = "0.1".parse().unwrap();
        let sum = |times| (0..times).fold(Unrounded::default(), |sum, _| sum.saturating_add(tenth.scale(1))).round();
        assert_eq!([0, 1, 14, 15, 24, 25].map(sum), [0, 1, 1, 2, 2, 3]);
        assert_eq!("1e-100".parse::<Weight>().unwrap().scale(1).round(), 1);
        assert_eq!(tenth.scale(u64::MAX - 5).round(), u64::MAX / 10);
        assert!("1.5".parse::<Weight>().unwrap().scale(u64::MAX).is_saturated());
    }

    #[test]
    fn only_positive_decimal_numbers_are_weights() {
        for word in ["", ".", "0", "0.0", "-1", "+1", "nan", "inf", "1e999", "1e20", "0,5", "0x10", "1_0", "1e"] {
            assert!(word.parse::<Weight>().is_err(), "{word}");
        }
        let too_long = format!("0.{}", "1".repeat(100)).parse::<Weight>().unwrap_err();
        assert_eq!(too_long.message(), "input weight has over 100 digits");
        assert_eq!("18446744073709551615".parse::<Weight>().unwrap().as_whole(), Some(u64::MAX));
        assert_eq!(
            ".5e1".parse::<Weight>().unwrap(),
            Weight::from_f64(2.5).unwrap().times(Weight::whole(2).unwrap()).unwrap()
        );
    }
}
