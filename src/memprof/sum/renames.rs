//! New names for functions, which heap data knows only by their GUIDs.

use hashbrown::HashMap;

use crate::memprof::stacks::guid;
use crate::profile::Remapping;

/// The new GUID for each old one. Renames do not chain.
#[derive(Default)]
pub(crate) struct FunctionRenames(HashMap<u64, u64>);

impl FunctionRenames {
    pub(super) fn of_rules(remapping: &Remapping) -> Self {
        remapping.rules().map(|(old, new)| (guid(old), guid(new))).collect()
    }

    #[inline]
    pub(super) fn apply(&self, function: u64) -> u64 {
        self.0.get(&function).copied().unwrap_or(function)
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.allocation_size()
    }
}

/// Takes pairs of an old and a new GUID. The first pair for an old one wins.
impl FromIterator<(u64, u64)> for FunctionRenames {
    fn from_iter<I: IntoIterator<Item = (u64, u64)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        let mut renames = HashMap::with_capacity(pairs.size_hint().0);
        for (old, new) in pairs {
            renames.entry(old).or_insert(new);
        }
        Self(renames)
    }
}
