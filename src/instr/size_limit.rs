//! Shrinking an instrumentation profile to a size. The writer of sample profiles does so itself, in LLVM's steps.

use crate::diagnostic::Result;
use crate::edit::{self, Change};
use crate::instr::{Profile, WriteOptions};

impl Profile {
    /// Drops the coldest functions until a write with `options` has at most `limit` bytes. Ties go by name.
    ///
    /// It returns `None` if the profile fits as it is, and fails if not even its hottest function does.
    ///
    /// ```
    /// use profweld::instr::{MergeOptions, Merger, Record, WriteOptions};
    ///
    /// let mut merger = Merger::new(MergeOptions::default());
    /// merger.add_record(&Record::new("hot", 7, [1000]), 1)?;
    /// merger.add_record(&Record::new("cold", 7, [1; 500]), 1)?;
    /// let mut profile = merger.finish()?;
    ///
    /// profile.shrink_to(1024, &WriteOptions::default())?;
    /// assert_eq!(profile.records().collect::<Result<Vec<_>, _>>()?, [Record::new("hot", 7, [1000])]);
    /// # Ok::<(), profweld::Error>(())
    /// ```
    pub fn shrink_to(&mut self, limit: u64, options: &WriteOptions) -> Result<Option<Change>> {
        if self.written_size(options, |_| true)? <= limit {
            return Ok(None);
        }
        edit::limit_size(self, limit, |profile, cutoff| {
            profile.written_size(options, |function| cutoff.keeps(function))
        })
        .map(Some)
    }
}
