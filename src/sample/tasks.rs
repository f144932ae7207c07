//! Parallel work whose outcome does not depend on timing.

use rayon::prelude::*;

use crate::diagnostic::Result;

/// The results of parallel tasks, or the error that comes first in their order and not in time.
pub(super) fn first_error<T: Send>(results: impl IndexedParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}
