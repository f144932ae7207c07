//! What each kind of profile is given to fit itself to a new build.

use std::sync::Arc;

use hashbrown::HashMap;

use super::ProgramFunctions;
use super::matcher::NameMatcher;
use super::table::FunctionTable;

/// A new build, and what is known about the builds that a profile came from.
pub(crate) struct Fitting {
    pub build: Arc<ProgramFunctions>,
    /// The functions of the earlier programs, which give the names behind MD5s.
    pub earlier: FunctionTable,
    /// How many inputs the profile is the sum of.
    pub inputs: usize,
    /// Whether those inputs reached the last merge as partial sums, which do not show where each name came from.
    pub is_sum_of_sums: bool,
}

/// The new names of a sample profile's functions, in a form that a running sum can keep.
pub(crate) struct NewNames {
    build: Arc<ProgramFunctions>,
    md5s: HashMap<u64, u64>,
}

impl Fitting {
    /// A matcher for a sample or heap profile. It has seen the earlier programs' functions, even those that never ran.
    pub fn code_matcher(&self) -> NameMatcher<'_> {
        let mut matcher = NameMatcher::new(&self.build.code.table);
        for (md5, name) in self.earlier.own_names() {
            matcher.add(md5, Some(name), None);
        }
        matcher
    }

    /// `md5s` leads from names of the profile to those of the build's code.
    pub fn new_names(&self, md5s: HashMap<u64, u64>) -> NewNames {
        NewNames { build: Arc::clone(&self.build), md5s }
    }
}

impl NewNames {
    /// The new MD5 and name of a function, unless it keeps its own.
    pub fn get(&self, md5: u64) -> Option<(u64, &[u8])> {
        let &new = self.md5s.get(&md5)?;
        Some((new, self.build.code.table.name(new)?))
    }
}
