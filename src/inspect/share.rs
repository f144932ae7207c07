//! Parts of a total.

/// `part` divided by `whole`, or 0 if `whole` is 0.
#[inline]
pub(super) fn share(part: impl Into<u128>, whole: impl Into<u128>) -> f64 {
    // Conversions from 128 bits are slow, and nearly never needed.
    let float = |number: u128| u64::try_from(number).map_or_else(|_| number as f64, |number| number as f64);
    match whole.into() {
        0 => 0.0,
        whole => float(part.into()) / float(whole),
    }
}
