//! Matching the names in a profile with those of another build of its program.
//!
//! A name that the build lacks becomes the build's one name that differs from it only in what the compiler made up.
//! Giving a function the counts of another is worse than losing them, so doubt on either side renames nothing:
//!
//! - If the build has several such names, exactly one of them must have the function's shape.
//! - If several names of the profile lead to one name of the build, those of another shape drop out. Of the rest, there
//!   may be one for each build that the profile came from. A name that fits as it is counts among them.
//! - Names that one function of an earlier build calls are different functions, however many builds there were.
//!
//! The second rule needs to see all names first, so matching takes two passes:
//!
//! ```ignore
//! let build = CodeFunctions::read(programs)?; // `CountedFunctions` for an instrumentation profile
//! let mut matcher = NameMatcher::new(&build.table);
//! for function in profile {
//!     matcher.add(function.md5, function.name, function.shape);
//! }
//! let matches = matcher.finish(NameSources { inputs: 1, always_has_main: false });
//! for function in profile {
//!     match matches.fit(function.md5, function.shape) { ... }
//! }
//! ```
//!
//! Neither pass keeps a name of the profile. They hold a few words for each name that leads to a function of the build,
//! and their result does not depend on the order of the names.

use hashbrown::{HashMap, HashSet};

use super::table::{Candidates, FunctionTable};
use crate::profile::{is_rust_main, stable_key};

/// So many functions must agree on a number of builds, since a few generics may each have lost an instance.
const CONVINCING_FUNCTIONS: usize = 3;

/// What bounds the number of builds that the names of a profile came from.
#[derive(Clone, Copy)]
pub(crate) struct NameSources {
    /// How many inputs may each have come from another build. An input that is itself a sum can hold more.
    pub inputs: usize,
    /// Whether every run leaves a record of `main`, as it does in an instrumented build.
    pub always_has_main: bool,
}

/// What a build can do with the counts that a profile has under one name and shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    AsItIs,
    /// They belong to the function with this MD5, whose name [`FunctionTable::name`] gives.
    Renamed(u64),
    /// They are lost, because the function now has another shape.
    Reshaped,
    /// They are lost, because the build has no such function, or because it is not clear which one it is.
    Gone,
}

/// What shapes say about a renaming. A later variant overrides an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ShapeEvidence {
    None,
    Differs,
    Agrees,
}

/// The function of the build that a name of the profile leads to.
#[derive(Clone, Copy)]
struct NameClaim {
    /// Its MD5, or `None` if different shapes of the name lead to different functions.
    target: Option<u64>,
    evidence: ShapeEvidence,
}

/// How many names of the profile lead to one function of the build.
#[derive(Clone, Copy, Default)]
struct Rivals {
    all: usize,
    not_ruled_out: usize,
}

/// The first pass, which sees every name of a profile.
pub(crate) struct NameMatcher<'a> {
    build: &'a FunctionTable,
    /// The MD5s that both the profile and the build have.
    unchanged: HashSet<u64>,
    claims: HashMap<u64, NameClaim>,
    /// The names that have a rival in their own build.
    namesakes: HashSet<u64>,
}

impl<'a> NameMatcher<'a> {
    pub fn new(build: &'a FunctionTable) -> Self {
        Self { build, unchanged: HashSet::new(), claims: HashMap::new(), namesakes: HashSet::new() }
    }

    /// Notes a function, inlinee, call target or frame of the profile. Repeats do no harm.
    ///
    /// Add the functions that never ran too, since they are rivals of those that did. Without a `name`, only an MD5
    /// that the build has can fit. Give a `shape` only if it is of the kind that the build has: the hashes from before
    /// and after inlining of a context-sensitive IR profile, for example, say nothing about each other.
    pub fn add(&mut self, md5: u64, name: Option<&[u8]>, shape: Option<u64>) {
        if self.build.has(md5) {
            self.unchanged.insert(md5);
            return;
        }
        let Some(name) = name else { return };
        if shape.is_none() && self.claims.contains_key(&md5) {
            return;
        }
        let Candidates::One(target) = self.build.candidates(stable_key(name, md5), shape) else { return };
        let evidence = match shape.and_then(|shape| self.build.has_shape(target, shape)) {
            None => ShapeEvidence::None,
            Some(false) => ShapeEvidence::Differs,
            Some(true) => ShapeEvidence::Agrees,
        };
        let claim = self.claims.entry(md5).or_insert(NameClaim { target: Some(target), evidence });
        claim.evidence = claim.evidence.max(evidence);
        if claim.target != Some(target) {
            claim.target = None;
        }
    }

    /// Whether several names lead to one function of the build, so that [`Self::add_callees`] may have a say.
    pub fn has_rivals(&self) -> bool {
        self.rivals().values().any(|rivals| rivals.not_ruled_out > 1)
    }

    /// Notes the functions that `caller` calls, once all names have been added.
    ///
    /// A caller whose name the new build has may hold the calls of several builds, and so shows nothing.
    pub fn add_callees(&mut self, caller: u64, callees: &[u64]) {
        if self.build.has(caller) {
            return;
        }
        let target_of = |md5: u64| match self.claims.get(&md5) {
            Some(claim) => claim.target.filter(|_| claim.evidence != ShapeEvidence::Differs),
            None => self.unchanged.contains(&md5).then_some(md5),
        };
        let mut pairs: Vec<_> = callees.iter().filter_map(|&md5| Some((target_of(md5)?, md5))).collect();
        pairs.sort_unstable();
        pairs.dedup();
        for rivals in pairs.chunk_by(|a, b| a.0 == b.0).filter(|rivals| rivals.len() > 1) {
            self.namesakes.extend(rivals.iter().map(|&(_, md5)| md5));
        }
    }

    /// Decides which names change.
    pub fn finish(self, sources: NameSources) -> NameMatches<'a> {
        let rivals = self.rivals();
        let builds = self.builds(&rivals, sources);
        let mut renamed = HashMap::new();
        for (md5, claim) in self.claims {
            let Some(target) = claim.target else { continue };
            let Rivals { all, not_ruled_out } = rivals[&target];
            let contenders = if claim.evidence == ShapeEvidence::Differs { all } else { not_ruled_out };
            if contenders <= builds && !self.namesakes.contains(&md5) {
                renamed.insert(md5, target);
            }
        }
        NameMatches { build: self.build, renamed }
    }

    /// How many builds the names may have come from. Two names from one build are two functions, while two names from
    /// two builds may be one.
    ///
    /// Each build of a Rust program has one `main` of its own. Failing that, it shows that most functions have so many
    /// names.
    fn builds(&self, rivals: &HashMap<u64, Rivals>, sources: NameSources) -> usize {
        let mains = rivals.iter().filter(|&(&target, _)| self.build.name(target).is_some_and(is_rust_main));
        let by_main = mains.map(|(_, rivals)| rivals.all).max();
        if let Some(builds) = by_main.filter(|_| sources.always_has_main) {
            return builds;
        }
        let mut names: Vec<_> = rivals.values().map(|rivals| rivals.all).collect();
        names.sort_unstable_by(|a, b| b.cmp(a));
        let by_majority = names.get((names.len() / 2).max(CONVINCING_FUNCTIONS - 1)).copied();
        by_main.max(by_majority).unwrap_or(1).max(sources.inputs)
    }

    /// For each function of the build that a changed name leads to, how many names do.
    fn rivals(&self) -> HashMap<u64, Rivals> {
        let mut rivals = HashMap::<u64, Rivals>::new();
        for claim in self.claims.values() {
            let Some(target) = claim.target else { continue };
            let rivals = rivals.entry(target).or_insert_with(|| {
                let unchanged = usize::from(self.unchanged.contains(&target));
                Rivals { all: unchanged, not_ruled_out: unchanged }
            });
            rivals.all += 1;
            rivals.not_ruled_out += usize::from(claim.evidence != ShapeEvidence::Differs);
        }
        rivals
    }
}

/// The second pass, which says what becomes of each name. Threads can share it.
pub(crate) struct NameMatches<'a> {
    build: &'a FunctionTable,
    /// From the MD5 in the profile to that in the build.
    renamed: HashMap<u64, u64>,
}

impl<'a> NameMatches<'a> {
    /// Matches every name as it is.
    pub fn without_renaming(build: &'a FunctionTable) -> Self {
        Self { build, renamed: HashMap::new() }
    }

    /// The MD5 under which the build knows a function of the profile, whatever its shape, or else `md5` itself.
    pub fn current_md5(&self, md5: u64) -> u64 {
        self.renamed.get(&md5).copied().unwrap_or(md5)
    }

    /// From the MD5 of each name that changes to that of its new name.
    pub fn into_renames(self) -> HashMap<u64, u64> {
        self.renamed
    }

    /// What becomes of the counts under this name and shape. A call target or a trace has no shape.
    pub fn fit(&self, md5: u64, shape: Option<u64>) -> Fit {
        let current = self.current_md5(md5);
        if !self.build.has(current) {
            Fit::Gone
        } else if shape.and_then(|shape| self.build.has_shape(current, shape)) == Some(false) {
            Fit::Reshaped
        } else if current == md5 {
            Fit::AsItIs
        } else {
            Fit::Renamed(current)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::binary::functions::table::NameUse;
    use crate::codec::name_hash;

    type NamesAndShapes<'a> = &'a [(&'a str, Option<u64>)];

    /// A symbol of Rust's older mangling, in which instances of a generic differ only in their hash.
    fn symbol(name: &str, hash: u64) -> String {
        format!("_ZN3app{}{name}17h{hash:016x}E", name.len())
    }

    /// What becomes of each function of `profile`: its new name, or a word. The order of names must not matter.
    fn fits(profile: NamesAndShapes<'_>, build: NamesAndShapes<'_>, builds: usize) -> Vec<String> {
        let md5 = |name: &str| name_hash(name.as_bytes());
        let mut table = FunctionTable::default();
        for &(name, shape) in build {
            table.add_name(name.as_bytes(), md5(name), NameUse::Own);
            if let Some(shape) = shape {
                table.add_shape(md5(name), shape);
            }
        }
        let [forwards, backwards] = [profile.to_vec(), profile.iter().rev().copied().collect()].map(|order| {
            let mut matcher = NameMatcher::new(&table);
            for (name, shape) in order {
                matcher.add(md5(name), Some(name.as_bytes()), shape);
            }
            let matches = matcher.finish(NameSources { inputs: builds, always_has_main: false });
            let describe = |&(name, shape): &(&str, Option<u64>)| match matches.fit(md5(name), shape) {
                Fit::Renamed(new) => String::from_utf8_lossy(table.name(new).unwrap()).into_owned(),
                other => format!("{other:?}"),
            };
            Vec::from_iter(profile.iter().map(describe))
        });
        assert_eq!(forwards, backwards);
        forwards
    }

    #[test]
    fn a_name_becomes_its_one_counterpart() {
        let profile = [("main", Some(1)), ("old/a.c;f", Some(2)), ("g.__uniq.1", None), ("h.llvm.7", None)];
        let build = [("main", Some(1)), ("new/a.c;f", Some(2)), ("g.__uniq.2", None), ("h", None)];
        assert_eq!(fits(&profile, &build, 1), ["AsItIs", "new/a.c;f", "g.__uniq.2", "h"]);
        let others = [("old/b.c;f", Some(2)), ("f", Some(2)), ("main", Some(9))];
        assert_eq!(fits(&others, &build, 1), ["Gone", "Gone", "Reshaped"]);
    }

    #[test]
    fn an_edited_function_loses_its_counts_but_stays_a_call_target() {
        let profile = [("old/a.c;f", Some(1)), ("old/a.c;f", None)];
        assert_eq!(fits(&profile, &[("new/a.c;f", Some(2))], 1), ["Reshaped", "new/a.c;f"]);
    }

    #[test]
    fn shapes_decide_between_closures_and_instances_that_demangle_alike() {
        for name in ["sort", "_$u7b$$u7b$closure$u7d$$u7d$"] {
            let [old_a, old_b, old_c, new_a, new_b, new_c] = &[1, 2, 3, 4, 5, 6].map(|hash| symbol(name, hash));
            let profile = [(&**old_a, Some(10)), (old_a, None), (old_b, Some(20)), (old_c, None)];
            let build = [(&**new_b, Some(20)), (new_a, Some(10)), (new_c, Some(20))];
            assert_eq!(fits(&profile, &build, 1), [new_a, new_a, "Gone", "Gone"]);
            // An instance whose shape is not known could be the right one.
            assert_eq!(fits(&profile[..1], &[(new_a, Some(10)), (new_b, None)], 1), ["Gone"]);
            // The shapes of one name must not lead to two functions.
            let two_shapes = [(&**old_a, Some(10)), (old_a, Some(20))];
            assert_eq!(fits(&two_shapes, &build[..2], 2), ["Gone", "Gone"]);
        }
    }

    #[test]
    fn the_newer_mangling_tells_instances_apart_by_type_and_crate() {
        let profile = [("_RINvCs1_3lib4sortmEB2_", None), ("_RINvCs1_3lib4sortmECs2_3app", None)];
        let build = ["_RINvCs3_3lib4sortyEB2_", "_RINvCs3_3lib4sortmECs4_3app", "_RINvCs3_3lib4sortmEB2_"];
        assert_eq!(fits(&profile, &build.map(|name| (name, None)), 1), [build[2], build[1]]);
    }

    #[test]
    fn two_versions_of_a_crate_are_told_apart_only_by_shape() {
        let [old_1, old_2, new_1, new_2] = &[1, 2, 3, 4].map(|hash| format!("_RNvCs{hash}_4rand4next"));
        let shaped = [(&**new_1, Some(1)), (new_2, Some(2))];
        assert_eq!(fits(&[(old_2, Some(2)), (old_1, Some(1))], &shaped, 1), [&**new_2, new_1]);
        assert_eq!(fits(&[(old_1, None)], &shaped, 1), ["Gone"]);
        assert_eq!(fits(&[(old_1, Some(1))], &[(new_1, Some(1)), (new_2, Some(1))], 1), ["Gone"]);
    }

    #[test]
    fn two_names_of_one_build_do_not_land_on_one_name() {
        let [first, second, new] = &[1, 2, 3].map(|hash| symbol("sort", hash));
        let build = [(&**new, Some(1))];
        assert_eq!(fits(&[(first, Some(1)), (second, Some(1))], &build, 1), ["Gone", "Gone"]);
        assert_eq!(fits(&[(first, Some(1)), (second, None)], &build, 1), ["Gone", "Gone"]);
        assert_eq!(fits(&[(first, Some(1)), (new, Some(2))], &build, 1), ["Gone", "Reshaped"]);
        assert_eq!(fits(&[(first, Some(2)), (first, None), (second, Some(1))], &build, 1), ["Gone", "Gone", new]);
    }

    #[test]
    fn the_names_of_several_builds_add_up() {
        let [first, second, new] = &[1, 2, 3].map(|hash| symbol("parse", hash));
        let profile = [(&**first, None), (second, None), (new, None)];
        assert_eq!(fits(&profile, &[(new, None)], 3), [new, new, "AsItIs"]);
        assert_eq!(fits(&profile, &[(new, None)], 2), ["Gone", "Gone", "AsItIs"]);
    }

    #[test]
    fn one_input_shows_that_it_is_a_sum_of_builds_by_main_or_by_most_of_its_functions() {
        for (functions, is_renamed) in [(&["main", "lex"][..], true), (&["a", "b", "c"], true), (&["a", "b"], false)] {
            let [first, second, new] =
                [1, 2, 3].map(|hash| Vec::from_iter(functions.iter().map(|function| symbol(function, hash))));
            let profile = Vec::from_iter(first.iter().chain(&second).map(|name| (&**name, None)));
            let build = Vec::from_iter(new.iter().map(|name| (&**name, None)));
            assert_eq!(fits(&profile, &build, 1)[0] == new[0], is_renamed, "{functions:?}");
        }
    }
}
