//! Seeded raw profiles of any size, for the program `orchard.debug`.

use crate::read_fixture;

/// The id of a stack and its measurements.
const BLOCK_SIZE: usize = 8 + 144;

pub fn word(bytes: &[u8], offset: usize) -> usize {
    u64::from_le_bytes(bytes[offset..offset + 8].try_into().unwrap()) as usize
}

/// One run with these contexts. A context has the same stack in every run, made of addresses that a real run had.
pub fn raw_run(seed: u64, contexts: std::ops::Range<u64>) -> Vec<u8> {
    let real = read_fixture("run2.memprofraw");
    let blocks_offset = word(&real, 32);
    let mut addresses = Vec::new();
    let mut at = word(&real, 40) + 8;
    for _ in 0..word(&real, word(&real, 40)) {
        let depth = word(&real, at + 8);
        addresses.extend(real[at + 16..][..8 * depth].chunks(8));
        at += 16 + 8 * depth;
    }
    addresses.sort_unstable();
    addresses.dedup();

    let mut random = fastrand::Rng::with_seed(seed);
    let mut blocks = (contexts.end - contexts.start).to_le_bytes().to_vec();
    let mut stacks = blocks.clone();
    for context in contexts {
        let mut block = real[blocks_offset + 8..][..BLOCK_SIZE].to_vec();
        block[..8].copy_from_slice(&context.to_le_bytes());
        // These are the low bytes of AllocCount, TotalSize, TotalLifetime and AllocCpuId.
        for offset in [0, 28, 52, 68] {
            block[8 + offset] = random.u8(1..);
        }
        blocks.extend(block);
        let mut of_context = fastrand::Rng::with_seed(context);
        let depth = of_context.u64(1..16);
        stacks.extend([context, depth].map(u64::to_le_bytes).as_flattened());
        (0..depth).for_each(|_| stacks.extend(addresses[of_context.usize(..addresses.len())]));
    }
    let mut raw = [&real[..blocks_offset], &blocks, &stacks].concat();
    for (offset, value) in [(16, raw.len()), (40, blocks_offset + blocks.len())] {
        raw[offset..offset + 8].copy_from_slice(&(value as u64).to_le_bytes());
    }
    raw
}
