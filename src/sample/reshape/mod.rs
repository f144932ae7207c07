//! Giving a merged profile another layout: fewer contexts, nested contexts, or no nesting at all.
//!
//! Each is a merge of its own. The old functions give terms in output order, and the terms of each new function are
//! added up as those of inputs are, so shapes and attributes follow the same rules, and the result can be of any size.

mod cold;
mod flatten;
mod nest;
mod regroup;

pub(super) use regroup::{Reshaper, summary_by_name};
