//! What all kinds of profile share: weights, shapes, LLVM releases, renaming, and the steps that add an input.

mod input;
mod release;
mod select;
mod shape;
mod stable_name;
mod weight;

pub(crate) use input::{Accumulator, CheckedInput, DIRECT_INPUT, Form, Input, OrderedPart};
pub use release::Release;
pub use select::{FunctionFilter, Remapping};
pub(crate) use select::{Naming, Pattern, SEMICOLON_NAMES, StaticName};
pub use shape::ShapeRule;
pub(crate) use shape::{EarlierShapes, Shape};
pub(crate) use stable_name::{
    PROMOTED_SUFFIX, UNIQUE_SUFFIX, is_named_by_its_file, older_rust_symbol_length, stable_key, without_codegen_unit,
};
pub(crate) use weight::Unrounded;
pub use weight::Weight;
