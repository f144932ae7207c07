//! Raw profiles, as the profile runtime writes them: one dump for each module of a process.
//!
//! ```text
//! header      magic, version with flags, the size of each section, and the addresses that pointers count from
//! binary ids
//! data        a record for each function: name hash, structural hash, pointers, numbers of counters and value sites
//! counters
//! bitmap      for MC/DC
//! names       chunks of joined names, each plain or deflated
//! vtables     their records, and then their names
//! values      a block for each function that has value sites
//! ```
//!
//! LLVM's class is `RawInstrProfReader`. All but the counters, the bitmap and the values is the same in every run of a
//! program, so a caller may offer layouts that were checked before, through [`context::Recall`].

mod bounds;
pub(in crate::instr) mod context;
pub(in crate::instr) mod counts;
mod dump;
mod functions;
mod introsort;
pub(in crate::instr) mod known;
pub(in crate::instr) mod layout;
mod names;
mod orphans;
pub(in crate::instr) mod run;
pub(in crate::instr) mod sequence;
mod streamed;
mod targets;
pub(in crate::instr) mod unit;
pub(in crate::instr) mod wild;
