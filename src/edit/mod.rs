//! Scaling, subtracting and trimming finished profiles, written once for every kind.
//!
//! [`Editable`] has the single steps, and every kind of profile implements it.
//!
//! ```
//! use profweld::Weight;
//! use profweld::edit::Editable;
//! use profweld::instr::{MergeOptions, Merger, Profile, Record};
//!
//! # fn profile(records: &[Record]) -> profweld::Result<Profile> {
//! #     let mut merger = Merger::new(MergeOptions::default());
//! #     records.iter().try_for_each(|record| merger.add_record(record, 1))?;
//! #     merger.finish()
//! # }
//! let mut run = profile(&[Record::new("serve", 7, [90, 10]), Record::new("load", 7, [50])])?;
//! let start_up = profile(&[Record::new("serve", 7, [10, 20]), Record::new("load", 7, [50])])?;
//!
//! run.subtract(&start_up)?;
//! run.scale(Weight::ratio(1, 4)?)?;
//! let dropped = run.retain(|function| function.total > 0)?;
//!
//! assert_eq!(dropped.functions, 1);
//! assert_eq!(run.records().collect::<Result<Vec<_>, _>>()?, [Record::new("serve", 7, [20, 0])]);
//! # Ok::<(), profweld::Error>(())
//! ```
//!
//! [`Edits`] has those of the command, applies them in its order and accounts for each.
//!
//! ```
//! use profweld::edit::{Edits, NameList};
//! use profweld::sample::{MergeOptions, Merger};
//!
//! let mut merger = Merger::new(MergeOptions::default());
//! merger.add_bytes("host", b"idle:900:0\n 1: 900\nlex:20:0\n 1: 20\nparse:80:0\n 1: 80\n", 1)?;
//! let mut profile = merger.finish()?;
//!
//! let mut edits = Edits::default();
//! edits.drop_functions = Some(NameList::from_iter(["idle"]));
//! edits.keep_hottest = Some("75%".parse()?);
//! let changes = edits.apply(&mut profile)?;
//!
//! assert_eq!(changes[1].to_string(), "dropped 1 of 2 functions, with 20 of 100 counts (20%)");
//! # Ok::<(), profweld::Error>(())
//! ```

mod change;
mod editable;
mod edits;
mod fitted;
mod hottest;
mod names;
mod programs;
mod unmatched;

pub(crate) use change::PercentInWords;
pub use change::{Change, Step};
pub use editable::{Amount, Callee, Editable, Function};
pub use edits::Edits;
pub(crate) use edits::limit_size;
pub use fitted::Fitted;
pub use hottest::Hottest;
pub use names::NameList;
pub use programs::Programs;
pub(crate) use unmatched::of_pattern as check_pattern;
