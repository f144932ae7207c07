//! Writing a finished profile, indexed or as text.

pub(super) mod indexed;
mod losses;
pub(super) mod selection;
pub(super) mod text;
