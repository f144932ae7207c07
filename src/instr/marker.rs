//! The two largest values of a first counter are no counts, but mark a function as hot or warm.
//!
//! LLVM calls them pseudo counts, in `InstrProfRecord::CountPseudoKind`.

/// A first counter that marks a function as hot without giving counts.
pub(crate) const PSEUDO_HOT: u64 = u64::MAX;
/// A first counter that marks a function as warm without giving counts.
pub(crate) const PSEUDO_WARM: u64 = u64::MAX - 1;
/// Where merged counters saturate, so that none looks like a marker.
pub(super) const MAX_COUNT: u64 = u64::MAX - 2;

/// What stands in place of a function's counts where only its heat is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Marker {
    /// The compiler is to take the function as hot.
    Hot,
    /// The compiler is to take the function as neither hot nor cold.
    Warm,
}
