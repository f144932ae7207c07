//! From objects and a profile to instances with counts.
//!
//! ```text
//! objects -> scan -> catalog of distinct records -> sources, names, mappings -> match with the profile
//! ```

mod discovery;
mod options;
mod sections;

mod scan;

mod catalog;
mod objects;

mod file_lists;
mod names;
mod records;

mod profile_record;

mod per_program;

mod counts;

mod outdated;
mod presence;

mod assign;
mod matching;
mod reading;

pub use counts::Counts;
pub(super) use matching::OldestBuild;
pub use objects::Object;
pub use options::LoadOptions;
pub(super) use profile_record::ProfileRecord;
pub(super) use reading::read_records;
pub(super) use records::{DecodedRecord, Records};
