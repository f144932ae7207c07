//! Tiered compaction: deciding when the small files at the end of a sequence are joined into one.
//!
//! Each file stays more than twice as large as the next. So their number grows with the logarithm of the total, and
//! joining never reads much more than what is new.

/// A file below this size costs less to rewrite than to keep apart.
const SMALL_BYTES: u64 = 64 << 10;

/// The index of the first of the files with these sizes that is to be joined with a new one.
pub(super) fn first_to_join(sizes: impl DoubleEndedIterator<Item = u64> + ExactSizeIterator, new_size: u64) -> usize {
    let mut first = sizes.len();
    let mut joined = new_size;
    for size in sizes.rev() {
        if size > SMALL_BYTES.max(joined.saturating_mul(2)) {
            break;
        }
        first -= 1;
        joined = joined.saturating_add(size);
    }
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_stay_few_and_a_byte_is_rewritten_few_times() {
        const BATCHES: u64 = 10_000;
        let mut sizes = vec![1 << 40];
        let mut written = 0;
        for _ in 0..BATCHES {
            let joined = sizes.drain(first_to_join(sizes.iter().copied(), SMALL_BYTES)..).sum::<u64>() + SMALL_BYTES;
            sizes.push(joined);
            written += joined;
            assert!(sizes.len() <= 15 && sizes[0] == 1 << 40, "{sizes:?}");
        }
        assert!(written < 15 * BATCHES * SMALL_BYTES);
    }
}
