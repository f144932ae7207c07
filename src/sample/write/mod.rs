//! Writing a merged profile. A write changes its layout, puts its functions in order, surveys them, and encodes them.

mod spelling;
mod symbols;

mod plan;
mod survey;

mod binary;
mod losses;
mod text;

mod profile;
mod sized;
