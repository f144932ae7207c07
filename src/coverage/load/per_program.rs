//! Reading raw profiles a second time, to get the counts of a few functions separately for each program.
//!
//! A merge adds up all the records with one name and hash. That is wrong for `main`, which is a different function in
//! each program, and for a function that two programs build with different macros. Each dump in a raw profile has the
//! build id of its program, which keeps them apart. Few projects have such functions, so only those pay for the second
//! pass.

use hashbrown::{HashMap, HashSet};

use super::profile_record::ProfileRecord;
use crate::diagnostic::Result;
use crate::fleet::{self, Inputs};
use crate::ingest::Verdict;
use crate::instr::{Checker, Contents};

/// The hashes of a function's name and of its structure, by which a profile knows the function.
pub(super) type ProfileKey = (u64, u64);

/// The counts of one function in each program, by build id. `None` stands for the inputs without exactly one build id.
pub(super) type ProgramCounts = HashMap<Option<Vec<u8>>, ProfileRecord>;

/// The inputs of a finished merge, kept so that they can be read again.
pub(super) struct RawInputs {
    inputs: Inputs,
    options: fleet::Options,
    /// The names of the inputs that the merge left out.
    rejected: HashSet<String>,
}

/// A wanted record, as one dump has it.
struct DumpedRecord {
    build_id: Option<Vec<u8>>,
    name_hash: u64,
    record: ProfileRecord,
}

impl RawInputs {
    pub fn new(inputs: Inputs, options: &fleet::Options, report: &fleet::Report) -> Self {
        let rejected = report.rejected.iter().map(|rejection| rejection.input.clone()).collect();
        Self { inputs, options: options.clone(), rejected }
    }

    /// The counts of the `wanted` functions. Of a name in `first_only`, only the first record in each dump is taken.
    pub fn read(
        &self,
        wanted: &HashSet<ProfileKey>,
        first_only: &HashSet<u64>,
    ) -> Result<HashMap<ProfileKey, ProgramCounts>> {
        let checker = Checker::new();
        let mut counts = HashMap::<ProfileKey, ProgramCounts>::new();
        self.options.ingest().run(
            &self.inputs,
            |input| {
                let mut found = Vec::new();
                if self.was_rejected(input.name) {
                    return Ok(found);
                }
                let whole = checker.read(input.bytes, &self.options.instr.binaries)?;
                if whole.dumps.len() <= 1 {
                    collect_records(&whole, wanted, first_only, &mut found);
                    return Ok(found);
                }
                // A process and its shared libraries write one dump each, and may write them to one file.
                let ends = whole.dumps.iter().skip(1).map(|dump| dump.offset).chain([input.bytes.len()]);
                for (dump, end) in whole.dumps.iter().zip(ends) {
                    let contents = checker.read(&input.bytes[dump.offset..end], &self.options.instr.binaries)?;
                    collect_records(&contents, wanted, first_only, &mut found);
                }
                Ok(found)
            },
            |outcome| {
                let found = match outcome.verdict {
                    Verdict::Done(found) => found,
                    Verdict::Failed(error) if !self.was_rejected(&outcome.name) => return Err(error),
                    _ => Vec::new(),
                };
                for DumpedRecord { build_id, name_hash, record } in found {
                    let programs = counts.entry((name_hash, record.hash)).or_default();
                    programs.entry(build_id).and_modify(|sum| sum.add(&record)).or_insert(record);
                }
                Ok(())
            },
        )?;
        Ok(counts)
    }

    /// Whether the input, or the archive that it is in, was left out. A member is named `archive:member`.
    fn was_rejected(&self, name: &str) -> bool {
        let archives = name.match_indices(':').map(|(end, _)| &name[..end]);
        archives.chain([name]).any(|name| self.rejected.contains(name))
    }
}

fn collect_records(
    contents: &Contents<'_>,
    wanted: &HashSet<ProfileKey>,
    first_only: &HashSet<u64>,
    found: &mut Vec<DumpedRecord>,
) {
    // An indexed profile with one build id is of one program too.
    let build_id = match &contents.binary_ids[..] {
        [only] => Some(only),
        _ => None,
    };
    let mut taken = HashSet::new();
    for part in 0..contents.parts() {
        contents.visit(part, |records| {
            for record in records.iter().filter(|record| wanted.contains(&(record.name_hash, record.hash))) {
                if !first_only.contains(&record.name_hash) || taken.insert(record.name_hash) {
                    let build_id = build_id.cloned();
                    found.push(DumpedRecord {
                        build_id,
                        name_hash: record.name_hash,
                        record: ProfileRecord::of(record),
                    });
                }
            }
        });
    }
}
