//! What all kinds of profile share: their file formats, weights, shapes and LLVM releases, the steps that add an input
//! to a sum, and the store that holds a result of any size.

mod accumulator;
mod filter;
mod format;
mod input;
mod recording_format;
mod release;
mod remapping;
mod rules;
mod running;
mod shape;
pub(crate) mod since;
mod stable_name;
pub(crate) mod store;
mod variant;
mod weight;

pub(crate) use accumulator::{Accumulator, CheckedInput, OrderedPart};
pub use filter::FunctionFilter;
pub(crate) use filter::Pattern;
pub(crate) use format::{FileFormat, could_be_profile, refuse_to_erase};
pub(crate) use input::{DIRECT_INPUT, Input};
pub(crate) use recording_format::{RecordingFormat, SCRIPT_ADDRESS_WIDTH};
pub use release::Release;
pub use remapping::Remapping;
pub(crate) use remapping::{Naming, StaticName};
pub use rules::MergeRules;
pub(crate) use running::{Pending, RunningMerge};
pub(crate) use shape::{Shape, ShapeInputs, ShapeRanks};
pub(crate) use stable_name::{
    PROMOTED_SUFFIX, UNIQUE_SUFFIX, is_named_by_its_file, is_rust_main, older_rust_symbol_length, stable_key,
    without_codegen_unit,
};
pub(crate) use variant::{Admitted, Property, Variant};
pub(crate) use weight::Unrounded;
pub use weight::Weight;
