//! `diff`.

use crate::{assert_has, counters, printed, printed_json, rows, scratch, warnings};

#[test]
fn an_edit_and_a_rename_are_named() {
    let expected = "\
Old: old.profraw (101 counts)
New: new.profraw (102 counts)

Functions     Old     New  Status
        2  30.69%  30.39%  changed
        1   9.90%  10.78%  reshaped
        1   0.00%  58.82%  new
        1  59.41%   0.00%  gone

Change     Old     New  Status  Function, by change of share
-59.41  59.41%       -    gone  shop::wrap(int)
+58.82       -  58.82%     new  shop::pack(int)

Change    Old     New    Status  Also reshaped, new or gone
 +0.88  9.90%  10.78%  reshaped  shop::price(int)

   Old     New  Probably renamed
59.41%  58.82%  shop::wrap(int) -> shop::pack(int)
";
    assert_eq!(printed(&scratch(), "diff -n 2 old.profraw new.profraw"), expected);
}

#[test]
fn json_lists_all_that_differs_by_change_of_share() {
    let scratch = scratch();
    scratch.write("old", counters(&[("up", 1, &[10]), ("down", 1, &[65]), ("same", 1, &[20]), ("hash", 1, &[5])]));
    let new: [(_, _, &[_]); 5] =
        [("up", 1, &[500]), ("down", 1, &[240]), ("same", 1, &[200]), ("hash", 2, &[60]), ("idle", 1, &[0])];
    scratch.write("new", counters(&new));
    let report = printed_json(&scratch, "diff --json old new");
    assert_eq!(
        rows(&report["functions"], &["name", "status", "base_share", "test_share"]),
        ["down changed 0.65 0.24", "up changed 0.1 0.5", "hash reshaped 0.05 0.06", "idle new 0.0 0.0"]
    );
    assert_eq!(report["changed"]["functions"], 2);
    assert_has(&printed(&scratch, "diff old old"), "No function differs");
    assert_has(&warnings(&scratch, "diff old new --function=same"), "no function that differs matches 'same'");
}

#[test]
fn a_rename_needs_the_same_hash_and_like_counts() {
    let scratch = scratch();
    let old: [(_, _, &[_]); 5] =
        [("a", 1, &[100]), ("b", 1, &[90]), ("rehashed", 2, &[500]), ("shrunk", 3, &[500]), ("idle", 4, &[0])];
    let new: [(_, _, &[_]); 5] =
        [("b2", 1, &[90]), ("a2", 1, &[110]), ("rehashed2", 5, &[990]), ("shrunk2", 3, &[10]), ("idle2", 4, &[0])];
    scratch.write("old", counters(&old));
    scratch.write("new", counters(&new));
    printed(&scratch, "merge --weighted-input=20,new -o longer");
    for new in ["new", "longer"] {
        let renames = printed_json(&scratch, &format!("diff --json old {new}"))["renames"].take();
        let names = renames.as_array().unwrap().iter().map(|rename| [&rename["from"]["name"], &rename["to"]["name"]]);
        assert_eq!(Vec::from_iter(names), [["a", "a2"], ["b", "b2"]], "{new}");
    }
}

#[test]
fn a_name_that_the_compiler_made_up_anew_is_neither_gone_nor_new() {
    let scratch = scratch();
    for (release, hash, edited) in [("old", 10, 7), ("new", 20, 8)] {
        let [by_number, by_name, parse] = &[("sort", hash), ("sort", hash + 1), ("read", hash)]
            .map(|(name, hash)| format!("_ZN3app4{name}17h{hash:016x}E"));
        let [helper, idle, twin, other_twin] =
            &["a.c;helper", "a.c;idle", "x/b.c;f", "y/b.c;f"].map(|name| format!("/ci/{release}/{name}"));
        let functions: [(&str, _, &[_]); 7] = [
            (by_number, 1, &[40]),
            (by_name, 2, &[30]),
            (parse, edited, &[15]),
            (helper, 1, &[10]),
            (idle, 1, &[0]),
            (twin, edited, &[3]),
            (other_twin, edited + 2, &[2]),
        ];
        scratch.write(release, counters(&functions));
    }
    let listed = rows(&printed_json(&scratch, "diff --json old new")["functions"], &["name", "status"]);
    let in_doubt = ["/ci/new/x/b.c;f new", "/ci/old/x/b.c;f gone", "/ci/new/y/b.c;f new", "/ci/old/y/b.c;f gone"];
    assert_eq!(listed, [&in_doubt[..], &["app::read reshaped"]].concat());
}

#[test]
fn samples_are_reshaped_by_their_checksum_and_matched_by_md5() {
    let scratch = scratch();
    let profile = |checksum, other| {
        format!("f:10:1\n 1: 10\n !CFGChecksum: {checksum}\n{other}:10:1\n 1: 10\n !CFGChecksum: 9\n")
    };
    scratch.write("old", profile(1, "g"));
    scratch.write("new", profile(2, "h"));
    printed(&scratch, "merge --sample --extbinary --use-md5 old -o hashed");
    let listed = |line| rows(&printed_json(&scratch, line)["functions"], &["name", "status"]);
    assert_eq!(listed("diff --json old new"), ["g gone", "h new", "f reshaped"]);
    assert_eq!(listed("diff --json new hashed")[2], "f reshaped");
    assert!(listed("diff --json old hashed").is_empty());
}

#[test]
fn inlining_is_no_change_without_inlinees() {
    let scratch = scratch();
    scratch.write("flat", "parse:400:1\n 1: 400\nlex:450:1\n 1: 450\npeek:400:1\n 1: 400\n");
    assert_has(&printed(&scratch, "diff inlined flat"), "new  peek");
    assert_has(&printed(&scratch, "diff --without-inlinees inlined flat"), "No function differs");
}

#[test]
fn kinds_must_agree() {
    let scratch = scratch();
    let refusal = "cannot compare the instrumentation profile old.profraw with the sample profile inlined";
    assert_has(&scratch.failure("diff old.profraw inlined"), refusal);
    scratch.write("ir", counters(&[("main", 1, &[1])]));
    assert_has(&warnings(&scratch, "diff old.profraw ir"), "instrumented in different ways");
    assert_has(&scratch.failure("diff old.profraw absent"), "absent");
    assert_has(&scratch.failure("diff old.profraw ir -o ir"), "cannot be the same");
}
