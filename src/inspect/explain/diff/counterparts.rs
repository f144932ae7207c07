//! Pairing the functions of two profiles whose names differ only in compiler-generated parts.

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::inspect::explain::Breakdown;
use crate::inspect::explain::breakdown::{FunctionShape, ProfiledFunction};

/// The functions that both profiles have under different names. Each is keyed by the MD5 of its name in the other.
#[derive(Default)]
pub(super) struct Counterparts<'a> {
    pub in_base: HashMap<u64, &'a ProfiledFunction>,
    pub in_test: HashMap<u64, &'a ProfiledFunction>,
}

impl<'a> Counterparts<'a> {
    /// Two functions are paired if no other has their stable name and shape, or else if no other has their stable name.
    pub fn find(base: &'a Breakdown, test: &'a Breakdown) -> Self {
        let mut found = Self::default();
        let gone = only_in(base, test);
        let new = only_in(test, base);
        if gone.iter().chain(&new).any(|function| function.stable_key != function.md5) {
            found.pair_by(&gone, &new, ProfiledFunction::only_shape);
            found.pair_by(&gone, &new, |_| None);
        }
        found
    }

    fn pair_by(
        &mut self,
        gone: &[&'a ProfiledFunction],
        new: &[&'a ProfiledFunction],
        shape_of: fn(&ProfiledFunction) -> Option<FunctionShape>,
    ) {
        // A key that several functions share is ambiguous, and maps to `None`.
        let by_key = |functions: &[&'a ProfiledFunction], paired: &HashMap<u64, _>| {
            let mut by_key = HashMap::new();
            for &function in functions.iter().filter(|function| !paired.contains_key(&function.md5)) {
                let key = (function.stable_key, shape_of(function));
                by_key.entry(key).and_modify(|only| *only = None).or_insert(Some(function));
            }
            by_key
        };
        let gone = by_key(gone, &self.in_test);
        let new = by_key(new, &self.in_base);
        for (key, base) in gone {
            if let (Some(base), Some(&Some(test))) = (base, new.get(&key)) {
                self.in_base.insert(test.md5, base);
                self.in_test.insert(base.md5, test);
            }
        }
    }
}

/// The functions of `profile` whose names `other` lacks.
fn only_in<'a>(profile: &'a Breakdown, other: &Breakdown) -> Vec<&'a ProfiledFunction> {
    profile.functions.par_iter().filter(|function| other.find(function.md5).is_none()).collect()
}
