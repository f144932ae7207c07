//! Driving many inputs.

pub(crate) mod collect;
