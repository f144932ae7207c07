//! A sort that leaves equal keys in the order in which libstdc++'s `std::sort` does.
//!
//! When functions share an address, LLVM gives their calls to whichever its unstable sort puts
//! first. To name the same function, this partitions in the same way: around the median of three,
//! down to runs of 16, which then keep their order among equals.

const SHORT_RUN: usize = 16;

/// Sorts by the first of each pair.
pub(super) fn sort(pairs: &mut [(u64, u64)]) {
    split(pairs, 2 * pairs.len().max(1).ilog2());
    pairs.sort_by_key(|pair| pair.0);
}

/// Past `depth` the C++ library turns to a heap, which only contrived orders bring about.
fn split(pairs: &mut [(u64, u64)], depth: u32) {
    if pairs.len() > SHORT_RUN && depth > 0 {
        pairs.swap(0, median_of_three(pairs));
        let middle = partition(pairs);
        let (low, high) = pairs.split_at_mut(middle);
        split(low, depth - 1);
        split(high, depth - 1);
    }
}

fn median_of_three(pairs: &[(u64, u64)]) -> usize {
    let front = 1;
    let middle = pairs.len() / 2;
    let back = pairs.len() - 1;
    let less = |a: usize, b: usize| pairs[a].0 < pairs[b].0;
    match (less(front, middle), less(middle, back), less(front, back)) {
        (true, true, _) | (false, false, false) => middle,
        (true, false, true) | (false, true, false) => back,
        (true, false, false) | (false, _, true) => front,
    }
}

/// Hoare's partition around the first key. The other two of the three keep both scans in range.
fn partition(pairs: &mut [(u64, u64)]) -> usize {
    let pivot = pairs[0].0;
    let mut left = 1;
    let mut right = pairs.len() - 1;
    loop {
        left += pairs[left..].iter().take_while(|pair| pair.0 < pivot).count();
        right -= pairs[..=right].iter().rev().take_while(|pair| pair.0 > pivot).count();
        if left >= right {
            return left;
        }
        pairs.swap(left, right);
        left += 1;
        right -= 1;
    }
}
