//! Older versions, and mappings at the edges of what the format can say.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::forge::{
    self, BRANCH, CONDITION, DECISION, Function, ZERO, counter, expansion, lcov, object, object_of_version, region, sum,
};
use crate::{cov, cov_as_llvm, fields, json_of};

fn plain() -> Function {
    Function::new("f", 1, [region(&[counter(0)], 1)])
}

fn two_functions() -> [Function; 2] {
    [plain(), Function::new("second", 2, [region(&[counter(0)], 4), region(&[counter(1)], 1)])]
}

const TWO_PROFILES: &str = "f 1 1 3  second 2 2 5 0";

#[test]
fn every_version_is_read_and_paths_are_relative_to_the_first_from_version_6() {
    for version in 1..=7 {
        let lcov = lcov(&[object_of_version(version, &two_functions())], TWO_PROFILES, "").out;
        assert_eq!(fields(&lcov, "SF:"), [if version < 6 { "a.c" } else { "/src/a.c" }]);
        assert_eq!(fields(&lcov, "FNDA:"), ["3,f", "5,second"]);
        assert_eq!(fields(&lcov, "DA:"), ["1,3", "4,5", "5,0"]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn llvm_cov_reads_the_old_versions_alike() {
    for version in 1..=4 {
        let scratch = Scratch::new();
        let flags = forge::write(&scratch, &[object_of_version(version, &two_functions())], TWO_PROFILES);
        scratch.profweld("merge profile -o profile.profdata").assert().success();
        let line = format!("export {}", flags.replace("=profile", "=profile.profdata"));
        assert_eq!(cov_as_llvm(&scratch, &line).out, scratch.run("llvm-cov-22", &line), "{version}");
    }
}

#[test]
fn a_newer_version_is_refused() {
    let scratch = Scratch::new();
    let flags = forge::write(&scratch, &[object_of_version(8, &[plain()])], "f 1 1 3");
    assert_says(scratch.failure(&format!("cov report {flags}")), "version 8; 1 to 7 can be read");
}

#[test]
fn a_static_name_loses_its_own_path() {
    let functions =
        [("/src/a.c:f", 1), ("a.c:g", 2)].map(|(name, line)| Function::new(name, 1, [region(&[counter(0)], line)]));
    assert_eq!(fields(&lcov(&[object(&functions)], "/src/a.c:f 1 1 3", "").out, "FNDA:"), ["3,f", "0,a.c:g"]);
}

#[test]
fn expressions_may_be_very_deep_and_share_their_operands() {
    let mut deep = Function::new("f", 1, [region(&[sum(0)], 1)]);
    deep.expressions = (1..100_000).map(|next| [sum(next), counter(0)]).chain([[ZERO, counter(0)]]).collect();
    let mut doubling = Function::new("g", 1, [region(&[sum(0)], 2)]);
    doubling.expressions = (1..60).map(|next| [sum(next); 2]).chain([[counter(0); 2]]).collect();
    let printed = lcov(&[object(&[deep, doubling])], "f 1 1 2  g 1 1 1", "");
    assert_eq!(fields(&printed.out, "DA:"), ["1,200000", &format!("2,{}", 1u64 << 60)]);
}

fn json(function: Function, profile: &str) -> serde_json::Value {
    let scratch = Scratch::new();
    let flags = forge::write(&scratch, &[object(&[function])], profile);
    json_of(&cov(&scratch, &format!("export {flags}")))
}

#[test]
fn a_branch_that_is_folded_both_ways_is_none() {
    let export = json(Function::new("f", 1, [region(&[counter(0)], 1), region(&[BRANCH, ZERO, ZERO], 0)]), "f 1 1 1");
    assert_eq!(export["totals"]["branches"]["count"], 0);
    assert_eq!(export["functions"][0]["branches"].to_string(), "[]");
}

#[test]
fn json_grows_with_the_uses_of_macros_and_not_with_their_square() {
    let size = |uses: u64| {
        let body = std::iter::once(region(&[counter(0)], 1)).chain((1..=uses).map(|id| region(&[expansion(id)], 1)));
        let macros = (0..uses).map(|_| vec![region(&[counter(0)], 9000)]);
        let files = std::iter::once(body.collect()).chain(macros).collect();
        json(Function { files, ..plain() }, "f 1 1 1").to_string().len()
    };
    assert!(size(400) < 5 * size(100));
}

/// A decision whose conditions lead to those with these ids, plus one, if true and if false.
pub fn decision(bitmap_index: u64, links: &[[u64; 2]]) -> Function {
    let condition = |(id, &[if_true, if_false]): (u64, &[u64; 2])| {
        region(&[CONDITION, counter(0), counter(0), id, if_true, if_false], 0)
    };
    let start = [region(&[counter(0)], 1), region(&[DECISION, bitmap_index, links.len() as u64], 0)];
    Function::new("f", 1, start.into_iter().chain((1..).zip(links).map(condition)))
}

/// The links of `(a || b) && (c || d) && ...`, whose number of paths doubles with each pair.
pub fn pairs(count: u64) -> Vec<[u64; 2]> {
    let next_pair = |pair| if pair + 1 == count { 0 } else { 2 * pair + 3 };
    (0..count).flat_map(|pair| [[next_pair(pair), 2 * pair + 2], [next_pair(pair), 0]]).collect()
}

#[test]
fn the_bitmaps_of_clang_18_have_a_bit_for_each_set_of_true_conditions() {
    // `a && b` ran with both true, and with `a` false.
    let vectors = |index, bitmap| {
        let export = json(decision(index, &[[2, 0], [0, 0]]), &format!("f 1 1 2 $1 {bitmap}"));
        export["functions"][0]["mcdc_records"][0].to_string()
    };
    assert_says(vectors(0, 0b1001), r#"[true,false],[{"conditions":[false,null],"#);
    assert_eq!(vectors(0, 0b1001), vectors(3, 0b101));
}

#[test]
fn the_work_follows_the_paths_that_ran() {
    let export = json(decision((1 << 30) - 1, &pairs(29)), "f 1 1 2 $1 3");
    assert_eq!(export["functions"][0]["mcdc_records"][0][10].as_array().unwrap().len(), 2);
}
