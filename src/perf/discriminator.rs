//! The numbers that LLVM packs into a DWARF discriminator, as its `DILocation` unpacks them.
//!
//! From the lowest bit up there are a base discriminator, a duplication factor and a copy number, each in one of three forms:
//!
//! ```text
//!                 1    the number 0
//!         0 xxxxx 0    up to 31
//! yyyyyyy 1 xxxxx 0    up to 4,095, with the high bits in y
//! ```

/// The lowest bits that mark a discriminator as that of a pseudo-probe. An ordinary one never has them, since they
/// would encode three zeros.
const PROBE_MARK: u32 = 0b111;
const PROBE_HAS_BASE: u32 = 1 << 28;

/// The part that tells apart the blocks of one line in the source, whatever the optimiser has copied.
pub(super) fn base(discriminator: u32) -> u32 {
    let is_of_probe = discriminator & PROBE_MARK == PROBE_MARK && discriminator != PROBE_MARK;
    if !is_of_probe {
        lowest_number(discriminator)
    } else if discriminator & PROBE_HAS_BASE != 0 {
        discriminator >> 16 & 0x7
    } else {
        discriminator >> 3 & 0xffff
    }
}

/// How many rounds of a loop one run of the instruction stands for, after unrolling or vectorising.
pub(super) fn duplication_factor(discriminator: u32) -> u32 {
    lowest_number(discriminator >> lowest_width(discriminator)).max(1)
}

fn lowest_width(bits: u32) -> u32 {
    if bits & 1 != 0 {
        1
    } else if bits & 0x40 == 0 {
        7
    } else {
        14
    }
}

fn lowest_number(bits: u32) -> u32 {
    let low_part = bits >> 1 & 0x1f;
    match lowest_width(bits) {
        1 => 0,
        7 => low_part,
        _ => (bits >> 7 & 0x7f) << 5 | low_part,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[allow(clippy::unusual_byte_groupings, reason = "the groups are the fields")]
    fn each_form_is_unpacked() {
        for (discriminator, expected) in [
            (0, (0, 1)),
            (0b110, (3, 1)),
            (0b1000_1, (0, 4)),
            (0b1000_0_00010_0, (2, 4)),
            (0b10000_0000011_1_00001_0, (97, 8)),
            (0b0000010_1_00000_0_1, (0, 64)),
        ] {
            assert_eq!((base(discriminator), duplication_factor(discriminator)), expected, "{discriminator:b}");
        }
        assert_eq!(base(12 << 3 | PROBE_MARK), 12);
        assert_eq!(base(PROBE_HAS_BASE | 5 << 16 | 12 << 3 | PROBE_MARK), 5);
    }
}
