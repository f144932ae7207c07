//! Reading and writing text: lines, numbers, demangled names and the shell of an HTML page.

mod demangle;
mod lines;
mod numbers;
pub(crate) mod page;

pub(crate) use demangle::demangle;
pub(crate) use lines::{decode, lines, reader};
pub(crate) use numbers::{any_base, decimal, leading_decimal, push_decimal};
