//! Ordering names mostly by their first bytes, as numbers. A call to memcmp for each pair takes several times as long.

/// The first 16 bytes of a name as a number. If two prefixes differ, they compare as their names do.
#[inline(always)]
pub(crate) fn prefix(name: &[u8]) -> u128 {
    u128::from_be_bytes(name.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..name.len()].copy_from_slice(name);
        padded
    }))
}

/// Sorted names that split all possible names into ranges, as the splitters of a sample sort do.
#[derive(Default)]
pub(crate) struct Dividers {
    names: Vec<Vec<u8>>,
    prefixes: Vec<u128>,
}

impl Dividers {
    pub fn new(ascending: Vec<Vec<u8>>) -> Self {
        Self { prefixes: ascending.iter().map(|name| prefix(name)).collect(), names: ascending }
    }

    pub fn names(&self) -> &[Vec<u8>] {
        &self.names
    }

    /// The index of the range that holds `name`, which is the number of dividers that sort before it or equal it.
    #[inline]
    pub fn range_of(&self, name: &[u8]) -> usize {
        let own = prefix(name);
        let below = self.prefixes.partition_point(|&other| other < own);
        if self.prefixes.get(below) != Some(&own) {
            return below;
        }
        let alike = self.prefixes[below..].partition_point(|&other| other == own);
        below + self.names[below..][..alike].partition_point(|other| &other[..] <= name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_those_of_plain_comparison() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut name = || (0..random.usize(..22)).map(|_| u8::from(random.u8(..8) == 0)).collect::<Vec<_>>();
        let mut names: Vec<_> = (0..200).map(|_| name()).collect();
        names.sort();
        let dividers = Dividers::new(names.clone());
        for probe in (0..2000).map(|_| name()) {
            assert_eq!(dividers.range_of(&probe), names.iter().filter(|&name| *name <= probe).count());
        }
    }
}
