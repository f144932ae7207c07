//! What `show` does beyond printing LLVM's text.

use serde_json::json;

use crate::common::fixture;
use crate::{assert_has, gzip, many_functions, printed, printed_json, scratch, tar, warnings, with_closed_pipe};

#[test]
fn json_holds_all_of_a_function() {
    let shown = printed_json(&scratch(), "show --show-format=json --function=route old.proftext");
    let route = json!({
        "name": "route",
        "hash": "0x000000000000000c",
        "counters": [400, 250, 150],
        "call_targets": [[{"name": "by_zip", "count": 300}, {"name": "by_name", "count": 100}], []],
        "memop_sizes": [[{"size": 8, "count": 350}, {"size": 64, "count": 50}]],
        "vtables": [[{"name": "_ZTV6Letter", "count": 380}, {"name": "_ZTV6Parcel", "count": 20}]],
    });
    assert_eq!(shown["functions"], json!([route]));
    assert_eq!(shown["flags"], json!(["ir", "context-sensitive"]));
}

#[test]
fn json_holds_the_summary_and_the_rankings() {
    let flags = "--topn=1 --hot-func-list --profile-summary-hot-count=301 --value-cutoff=21";
    let shown =
        printed_json(&scratch(), &format!("show --json {flags} --detailed-summary-cutoffs=500000 old.proftext"));
    let ranked = |name| json!({"name": name, "max_count": 400});
    let expected = json!({
        "kind": "instr",
        "format": "text",
        "version": null,
        "flags": ["ir", "context-sensitive"],
        "build_ids": [],
        "summary": {
            "functions": 6,
            "blocks": 13,
            "total_count": 1933,
            "max_function_count": 400,
            "max_internal_block_count": 400,
            "cutoffs": [{"cutoff": 500_000, "min_count": 300, "blocks": 4}],
        },
        "functions_below_cutoff": 2,
        "top_functions": [ranked("main")],
        "hot_count_threshold": 301,
        "hot_functions": [ranked("main"), ranked("route")],
        "functions": [],
    });
    assert_eq!(shown, expected);
}

#[test]
fn json_holds_markers_bitmaps_traces_and_any_name() {
    let scratch = scratch();
    let header = b":temporal_prof_traces\n1\n5\n2\nmain,\n\n";
    scratch.write("odd", [&header[..], b"main\n1\n1\n1\n$2\n0x5\n0xff\n\na\"\\\t\xff\n1\n1\n1\n"].concat());
    let shown = printed_json(&scratch, "show --json --all-functions --temporal-profile-traces odd");
    assert_eq!(shown["temporal_traces"], json!({"seen": 5, "traces": [{"weight": 2, "functions": ["main"]}]}));
    assert_eq!(shown["functions"][0]["bitmap"], json!([5, 255]));
    assert_eq!(shown["functions"][1]["name"], "a\"\\\t\u{fffd}");
    let marked = printed_json(&scratch, "show --json --all-functions marked.proftext");
    assert_eq!([1, 2].map(|index| marked["functions"][index]["pseudo"].as_str()), [Some("warm"), Some("hot")]);
}

#[test]
fn demangled_names_are_printed_and_can_be_searched() {
    let scratch = scratch();
    let text = printed(&scratch, "show --demangle --function=mail::weigh --topn=5 old.profdata");
    assert_has(&text, "Counters:\n  mail::weigh(int):\n");
    assert_has(&text, "  mail::weigh(int), max count = 20\n");
    let function = &printed_json(&scratch, "show --demangle --json --function=_ZN4 old.profdata")["functions"][0];
    assert_eq!([&function["name"], &function["mangled_name"]], ["mail::weigh(int)", "_ZN4mail5weighEi"]);
    assert_has(&scratch.failure("show --demangle --text old.profdata"), "--demangle cannot be used with --text");
}

#[test]
fn the_stored_summary_answers_without_the_records() {
    let scratch = scratch();
    let mut bytes = scratch.read("old.profdata");
    let name = bytes.windows(7).position(|window| window == b"by_name").unwrap();
    // The length of the name, which only a pass over the records meets.
    bytes[name - 16..name - 8].fill(0xff);
    scratch.write("damaged", bytes);
    let summary = |file| printed(&scratch, &format!("show --detailed-summary --binary-ids {file}"));
    assert_eq!(summary("damaged"), summary("old.profdata"));
    assert_has(&scratch.failure("show --all-functions damaged"), "damaged: offset ");
}

#[test]
fn threads_do_not_change_the_output() {
    let scratch = scratch();
    scratch.write("many", many_functions(7));
    for flags in ["--all-functions --counts --topn=50 --hot-func-list --detailed-summary", "--json --function=f69"] {
        let [one, four] = [1, 4].map(|threads| printed(&scratch, &format!("show -j {threads} {flags} many")));
        assert_has(&one, "f6999");
        assert_eq!(one, four);
    }
    assert_eq!(printed_json(&scratch, "show --json --all-functions many")["functions"].as_array().unwrap().len(), 7000);
}

#[test]
fn packed_files_and_standard_input_are_shown_like_the_bare_file() {
    let scratch = scratch();
    let bytes = scratch.read("old.profdata");
    let expected = printed(&scratch, "show --covered old.profdata");
    scratch.write("one.gz", gzip(&bytes));
    scratch.write("one.tar", tar(&[("a", &bytes)]));
    scratch.write("two.tar", tar(&[("a", &bytes), ("b", &bytes)]));
    assert_eq!(printed(&scratch, "show --covered one.gz"), expected);
    assert_eq!(printed(&scratch, "show --covered one.tar"), expected);
    scratch.profweld("show --covered -").write_stdin(bytes).assert().success().stdout(expected);
    assert_has(&scratch.failure("show two.tar"), "two.tar: the archive holds several files");
}

#[test]
fn an_output_file_is_replaced_only_by_a_whole_report() {
    let scratch = scratch();
    assert_eq!(printed(&scratch, "show old.profdata -o report"), "");
    scratch.write("cut", &scratch.read("old.profdata")[..900]);
    scratch.failure("show --all-functions cut -o report");
    assert_eq!(scratch.read("report"), printed(&scratch, "show old.profdata").as_bytes());
    assert_has(&scratch.failure("show old.profdata -o ./old.profdata"), "cannot be the same as the output file");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = scratch();
    scratch.write("many", many_functions(7));
    assert_eq!(with_closed_pipe(&scratch, "show --all-functions many"), (Some(0), String::new()));
}

#[test]
fn warnings_come_before_the_build_ids() {
    let scratch = scratch();
    scratch.write("light", std::fs::read(fixture("correlate/binary/1.profraw")).unwrap());
    let both = std::fs::File::create(scratch.path("both")).unwrap();
    let mut command = std::process::Command::new(crate::common::program());
    command.args(["show", "--binary-ids"]).arg(scratch.path("light")).stdout(both.try_clone().unwrap()).stderr(both);
    assert!(command.status().unwrap().success());
    let both = String::from_utf8(scratch.read("both")).unwrap();
    let (before, ids) = both.split_once("Binary IDs: \n").unwrap();
    assert_has(before, "the profile holds only counters");
    assert_eq!(hex::decode(ids.trim_end()).unwrap().len(), 20);
}

#[test]
fn a_raw_heap_profile_is_known_by_its_content() {
    let scratch = scratch().with_copy_of("memprof");
    let shown = printed(&scratch, "show --memory --profiled-binary=histogram.debug histogram.memprofraw");
    assert_has(&shown, "    NumMibInfo: 4\n");
    assert_eq!(printed(&scratch, "show --profiled-binary=histogram.debug histogram.memprofraw"), shown);
}

#[test]
fn what_cannot_be_shown_is_named() {
    let scratch = scratch();
    scratch.write("empty", "");
    for (line, message) in [
        ("show", "'<profdata-file>' is required unless '--debug-info' is provided"),
        ("show absent", "absent: No such file"),
        ("show empty", "empty: empty raw profile file"),
        ("show --show-format=yaml old.profdata", "YAML output is not supported for instr profiles"),
        ("show --memory old.profdata", "no heap data"),
        ("show --memory --json old.profdata", "JSON output is not supported for MemProf"),
        ("show --debug-info=program --json", "JSON output is not supported for debug info"),
    ] {
        assert_has(&scratch.failure(line), message);
    }
    assert_has(&warnings(&scratch, "show --all-functions --function=x old.profdata"), "-function argument ignored");
}

#[test]
fn a_name_that_matches_nothing_gets_a_warning() {
    let scratch = scratch();
    for (profile, name) in [("old.profdata", "mail::weigh"), ("old.afdo", "mail::reject()")] {
        let warned = |line: &str| crate::warnings(&scratch, &line.replace('%', profile).replace("NAME", name));
        assert_has(&warned("show --function=NAME %"), "it would match a demangled name, so add --demangle");
        assert_has(&warned("overlap --function=NAME % %"), "it would match a demangled name");
        assert!(warned("overlap --function=absent % %").ends_with("no function matches 'absent'\n"));
        assert_eq!(warned("overlap --function=mail % %"), "");
    }
}

#[test]
fn the_limit_on_packed_profiles_can_be_set_by_the_flag_that_its_error_names() {
    let scratch = scratch();
    scratch.write("packed", crate::gzip(crate::many_functions(1).as_bytes()));
    for command in ["show", "order", "overlap packed", "top"] {
        let refusal = scratch.failure(&format!("{command} --max-inflated-size=1K packed"));
        assert_has(&refusal, "--max-inflated-size raises it");
        printed(&scratch, &format!("{command} --max-inflated-size=1M packed"));
    }
}
