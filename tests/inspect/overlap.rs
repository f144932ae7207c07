//! What `overlap` does beyond printing LLVM's text.

use profweld::ErrorKind;
use profweld::inspect::{Overlap, OverlapOptions, overlap_bytes, overlap_files};
use serde_json::json;

use crate::common::fixture;
use crate::{assert_has, many_functions, printed, printed_json, scratch, warnings, with_closed_pipe};

const BASE: &str = "same\n1\n2\n30\n10\nchanged\n1\n1\n40\n";
const TEST: &str = "same\n1\n2\n20\n20\nchanged\n2\n1\n20\nadded\n1\n1\n20\n";

#[test]
fn json_holds_the_program_and_the_chosen_functions() {
    let scratch = scratch();
    scratch.write("base", BASE);
    scratch.write("test", TEST);
    let edges = |overlap, lost, sum| json!({"overlap": overlap, "mismatched": lost, "test_only": lost, "base_sum": sum, "test_sum": sum});
    let none = edges(0.0, 0.0, 0.0);
    let expected = json!({
        "kind": "instr",
        "base": "base",
        "test": "test",
        "score": 0.375,
        "program": {
            "matched_functions": 1,
            "mismatched_functions": 1,
            "test_only_functions": 1,
            "edges": edges(0.375, 0.25, 80.0),
            "call_targets": none,
            "memop_sizes": none,
            "vtables": none,
        },
        "functions": [{
            "name": "same",
            "hash": "0x0000000000000001",
            "counters": 2,
            "edges": edges(0.75, 0.0, 40.0),
            "call_targets": none,
            "memop_sizes": none,
            "vtables": none,
        }],
    });
    assert_eq!(printed_json(&scratch, "overlap --json --function=same base test"), expected);
    assert_eq!(printed_json(&scratch, "overlap --show-format=json --value-cutoff=20 base test"), expected);
}

#[test]
fn a_minimum_fails_a_stale_profile() {
    let scratch = scratch();
    scratch.write("base", BASE);
    scratch.write("test", TEST);
    assert_has(&printed(&scratch, "overlap --min-overlap=37.5% base test"), "Edge profile overlap: 37.500%");
    let stale = "overlap --min-overlap 37.6 base test";
    assert_has(&scratch.failure(&format!("{stale} -o report")), "37.500% is below the minimum of 37.6%");
    assert_eq!(scratch.read("report"), printed(&scratch, "overlap base test").as_bytes());
    assert_eq!(with_closed_pipe(&scratch, stale).0, Some(1));
    assert_has(&scratch.failure("overlap --min-overlap=101 base test"), "from 0 to 100");
}

#[test]
fn equal_profiles_reach_100_whatever_the_rounding() {
    let scratch = scratch();
    scratch.write("many", many_functions(7));
    assert_has(&printed(&scratch, "overlap --min-overlap=100 many many"), "Edge profile overlap: 100.000%");
}

#[test]
fn a_profile_without_counts_overlaps_nothing() {
    let scratch = scratch();
    scratch.write("idle", ":ir\nmain\n11\n3\n0\n0\n0\n");
    assert_has(&warnings(&scratch, "overlap old.profdata idle"), "Sum of edge counts for profile idle is 0.");
    scratch.failure("overlap --min-overlap=0.001 idle old.profdata");
}

#[test]
fn threads_do_not_change_the_figures() {
    let scratch = scratch();
    scratch.write("base", many_functions(7));
    scratch.write("test", many_functions(11));
    let run = |threads| printed(&scratch, &format!("overlap -j {threads} --json --value-cutoff=1000 base test"));
    assert_has(&run(1), "\"matched_functions\":7000");
    assert_eq!(run(1), run(4));
}

#[test]
fn the_library_gives_the_figures_as_values() {
    let old = fixture("inspect/old.profdata");
    let new = fixture("inspect/new.proftext");
    let Overlap::Instr(found) = overlap_files(old, new, &OverlapOptions::default()).unwrap() else { panic!() };
    assert_eq!([found.matched_functions, found.mismatched_functions, found.test_only_functions], [4, 2, 1]);
    assert_eq!(found.program.vtables.overlap, 0.95);
    assert_eq!(found.functions, []);
}

#[test]
fn the_bad_one_of_two_profiles_is_named() {
    let error = overlap_bytes(BASE.as_bytes(), b"main\n1\n2\n5\n", &OverlapOptions::default()).unwrap_err();
    assert_eq!((error.kind(), error.file()), (ErrorKind::Malformed, Some("test profile")));
    assert_has(&scratch().failure("overlap old.profdata absent"), "absent: No such file");
    assert_has(&scratch().failure("overlap old.profdata new.proftext -o new.proftext"), "cannot be the same");
}
