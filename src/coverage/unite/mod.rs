//! Uniting the instances of functions into the model of a file.
//!
//! The unit of work is a *body*: the regions of one file id, which are the text of a function or that of a macro at
//! one use. Counts are worked out in each body of each instance, and only then added over the bodies that start at one
//! place. `llvm-cov` adds regions first, which goes wrong as soon as two instances have different ones.

mod layout;
mod variants;

mod line_plan;
mod routes;

mod lines;
mod segments;
mod sites;

mod agreement;
mod file;

pub(super) use agreement::make_lines_and_branches_agree;
pub(super) use file::{file_model, innermost_bodies};
pub(super) use lines::body_lines;
pub(super) use segments::{agreeing_with_lines, body_segments, file_segments};
pub(super) use sites::{branch_sites_of, decision_sites_of};
