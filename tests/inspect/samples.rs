//! What the reports do with sample profiles beyond printing LLVM's text.

use profweld::inspect::{Overlap, OverlapOptions, overlap_bytes};
use serde_json::json;

use crate::{assert_has, printed, printed_json, scratch, warnings};

#[test]
fn the_kind_is_detected_unless_it_is_given() {
    let scratch = scratch();
    for line in ["show old.afdo", "show old.samples", "overlap old.afdo new.samples"] {
        assert_eq!(printed(&scratch, line), printed(&scratch, &format!("{line} --sample")));
        scratch.failure(&format!("{line} --instr"));
    }
    assert_has(&scratch.failure("show --sample old.profdata"), "Unrecognized sample profile encoding format");
}

#[test]
fn a_context_is_chosen_in_brackets() {
    let scratch = scratch();
    let run = scratch.profweld("show contexts.afdo").arg("--function=[main:2 @ visit]").assert().success();
    assert!(run.get_output().stdout.starts_with(b"Function: main:2 @ visit: CFG checksum 77\n900, 100, 2 sampled"));
    assert_has(&warnings(&scratch, "show --function=visit contexts.afdo"), "give a context as [");
}

#[test]
fn demangled_names_are_printed_and_can_be_chosen() {
    let scratch = scratch();
    assert_has(&printed(&scratch, "show --demangle old.afdo"), "inlined callee: mail::weigh(int): 5000");
    assert_has(&printed(&scratch, "show --demangle --function=mail::reject() old.afdo"), "mail::reject(): 3, 1,");
    assert_eq!(printed_json(&scratch, "show --demangle --json old.afdo")[3]["name"], "mail::reject()");
}

#[test]
fn a_missing_symbol_list_is_an_empty_one() {
    let shown = printed(&scratch(), "show --show-prof-sym-list old.afdo");
    assert!(shown.ends_with("function\n======== Dump profile symbol list ========\n"), "{shown}");
}

#[test]
fn large_and_deep_profiles_are_the_same_on_any_number_of_threads() {
    let scratch = scratch();
    let wide = (0..3000).map(|index| format!("f{index}:{}:1\n 1: {index} g:1\n 2: 5\n", index % 7));
    let deep = (1..=1000).map(|depth| format!("{}1: inner:9\n", " ".repeat(depth)));
    scratch.write("large", String::from_iter(wide.chain(["deep:9:0\n".into()]).chain(deep)));
    for line in ["show --hot-func-list large", "show --json large", "overlap --value-cutoff=0 large large"] {
        let [one, four] = [1, 4].map(|threads| printed(&scratch, &format!("{line} -j {threads}")));
        assert_has(&one, "f2999");
        assert!(one == four, "{line}");
    }
    assert_has(&printed(&scratch, "check large"), "ok: sample, text");
}

#[test]
fn overlap_as_json_holds_the_program_and_the_chosen_functions() {
    let scratch = scratch();
    scratch.write("base", "f:8:0\n 1: 4\n 2: 4\ng:8:0\n 1: 8\n");
    scratch.write("test", "f:8:0\n 1: 4\n 3: 4\nh:8:0\n 1: 8\n");
    let set =
        |overlap, common, only| json!({"overlap": overlap, "common": common, "base_only": only, "test_only": only});
    let samples = |sum, only, union: u32| {
        let overlap = 4.0 / f64::from(union);
        json!({"overlap": overlap, "base": sum, "test": sum, "base_only": only, "test_only": only, "common": 4, "union": union})
    };
    let expected = json!({
        "kind": "sample",
        "base": "base",
        "test": "test",
        "score": 0.25,
        "program": {
            "samples": samples(16, 12, 28),
            "functions": set(1.0 / 3.0, 1, 1),
            "hot_functions": set(1.0 / 3.0, 1, 1),
            "hot_blocks": set(0.2, 1, 2),
        },
        "functions": [{"name": "f", "similarity": 0.5, "samples": samples(8, 4, 12)}],
    });
    let found = printed_json(&scratch, "overlap --json --similarity-cutoff=500001 base test");
    assert_eq!(
        found.to_string(),
        serde_json::from_str::<serde_json::Value>(&expected.to_string()).unwrap().to_string()
    );
    assert_has(&scratch.failure("overlap --min-overlap=26 base test"), "25.000% is below");
}

#[test]
fn names_match_their_md5s() {
    let scratch = scratch();
    let found = overlap_bytes(&scratch.read("old.samples"), &scratch.read("old-md5.afdo"), &OverlapOptions::default());
    let Overlap::Sample(found) = found.unwrap() else { panic!() };
    assert_eq!((found.similarity, found.samples.overlap(), found.all_functions.common), (1.0, 1.0, 5));
}

#[test]
fn a_profile_without_samples_overlaps_nothing() {
    let scratch = scratch();
    scratch.write("idle", "route:0:0\n");
    assert_eq!(printed(&scratch, "overlap old.afdo idle"), "Sum of sample counts for profile idle is 0.\n");
    scratch.failure("overlap --min-overlap=1 old.afdo idle");
}

#[test]
fn what_cannot_be_done_is_named() {
    let scratch = scratch();
    scratch.write("contexts", "[main]:1:1\n 1: 1\n");
    scratch.write("cut", &scratch.read("old.afdo")[..200]);
    for (line, message) in [
        ("show --show-format=yaml old.afdo", "YAML output is not supported for sample profiles"),
        ("show --json --function=route old.afdo", "only when all functions are to be printed"),
        ("show cut", "cut: offset "),
        ("overlap old.afdo contexts", "cannot compare CS profile with non-CS profile"),
        ("overlap old.contexts contexts", "cannot compare probe-based profile with non-probe-based profile"),
        ("overlap old.profdata old.afdo", "old.afdo: a sample profile cannot be compared with the instrumentation"),
        ("check cut", "1 of 1 inputs are bad"),
    ] {
        assert_has(&scratch.failure(line), message);
    }
    assert_has(
        &warnings(&scratch, "show --show-sec-info-only old.afdo"),
        "only supported for sample profile in extbinary",
    );
}

#[test]
fn check_tells_which_releases_read_each_format() {
    let scratch = scratch();
    for (source, description) in [
        ("new.samples --text", "text, read by LLVM 13 to 23"),
        ("old.samples --text", "text, read by LLVM 22 to 23"),
        ("new.samples --text --split-layout", "text, read by LLVM 22 to 23"),
        ("new.samples --binary", "binary version 103, read by LLVM 13 to 23"),
        ("new.samples --compbinary", "compbinary version 103 (md5), read by LLVM 13 to 16"),
        ("new.samples --gen-partial-profile --use-md5", "extbinary version 103 (partial md5), read by LLVM 13 to 23"),
        ("old.samples --extbinary-write-vtable-type-prof", "extbinary version 103, read by LLVM 22 to 23"),
        ("old.contexts", "extbinary version 103 (context-sensitive probe-based), read by LLVM 14 to 23"),
        (
            "old.contexts --extbinary --llvm-version=13",
            "extbinary version 103 (context-sensitive probe-based), read by LLVM 13",
        ),
    ] {
        printed(&scratch, &format!("merge --sample {source} -o profile"));
        assert_eq!(printed(&scratch, "check profile"), format!("profile: ok: sample, {description}\n"));
    }
}
