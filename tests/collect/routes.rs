//! `--route`: a result for each folder or program.

use super::*;

const BY_DIRECTORY: &str = "--route=directory -o out/{route}.profdata";
const BY_BUILD_ID: &str = "--route=build-id -o out/{route}";
const SAMPLES: &str = "main:1:1\n 1: 1\n";

fn expected(mode: &str) -> Vec<u8> {
    fs::read(common::fixture(&format!("instr/{mode}/expected.profdata"))).unwrap()
}

/// The content of each output, sorted.
fn outputs(site: &Scratch) -> Vec<Vec<u8>> {
    let mut outputs: Vec<_> = listing(site.path("out")).iter().map(|name| site.read(&format!("out/{name}"))).collect();
    outputs.sort();
    outputs
}

#[test]
fn each_folder_has_a_result_and_a_kind_of_its_own() {
    let site = site();
    for round in 1..=2 {
        site.write(&format!("spool/web/host{round}/run"), raw("ir", round));
        site.write("spool/db/run", SAMPLES);
        site.write("spool/homeless", profile("f", 1));
        collect(&site, &format!("{BY_DIRECTORY} --llvm-version=22"));
    }
    assert_eq!(site.read("out/web.profdata"), expected("ir"));
    assert_eq!(merged(&site, "out/db.profdata --text"), b"main:2:2\n 1: 2\n");
    assert_says(reason(&site, "homeless"), "fits no route");
}

#[test]
fn each_program_has_a_result_also_from_an_archive_of_several() {
    let site = site();
    deliver(&site, "one.tar", archive(&[("a", &raw("ir", 1))]));
    deliver(&site, "plain", raw("coverage", 1));
    deliver(&site, "started", "");
    let members =
        [("a", &raw("ir", 2)[..]), ("b", &raw("coverage", 2)), ("no-id", SAMPLES.as_bytes()), ("c", NOT_A_PROFILE)];
    deliver(&site, "several.tar", archive(&members));
    collect(&site, &format!("{BY_BUILD_ID} --llvm-version=22"));
    let mut both = [expected("ir"), expected("coverage")];
    both.sort();
    assert_eq!(outputs(&site), both);
    assert!(site.path("out").join(hex::encode(&raw("ir", 1)[136..156])).exists());
    assert_says(reason(&site, "several.tar"), "several.tar:no-id: it has no build id");
    assert_eq!(
        status(&site)["inputs"],
        serde_json::json!({"total": 7, "merged": 4, "empty": 1, "rejected": 2, "duplicate": 0})
    );
}

#[test]
fn routes_past_the_limit_are_rejected_until_it_is_raised() {
    let site = site();
    site.write("spool/0-junk/run", NOT_A_PROFILE);
    ["a", "b", "c", "d"].iter().for_each(|route| _ = site.write(&format!("spool/{route}/{route}"), profile("f", 1)));
    collect(&site, &format!("{BY_DIRECTORY} --max-routes=2"));
    assert_eq!(listing(site.path("out")), ["a.profdata", "b.profdata"]);
    assert_says(reason(&site, "c"), "--max-routes");
    collect(&site, &format!("{BY_DIRECTORY} --retry-rejected"));
    assert_eq!(outputs(&site).len(), 4);
}

#[cfg(unix)]
#[test]
fn a_hundred_routes_need_few_descriptors() {
    let site = site();
    (0..100).for_each(|route| _ = site.write(&format!("spool/{route}/deep/run"), profile("f", route)));
    site.shell(&format!("ulimit -n 24 && $PROFWELD {COLLECT} {BY_DIRECTORY} -j 2")).assert().success();
    assert_eq!((outputs(&site).len(), counts(&site, "out/42.profdata")), (100, "f=42".into()));
}

#[cfg(unix)]
#[test]
fn no_name_of_a_route_reaches_beyond_the_outputs() {
    let site = site();
    for route in ["a b\n", "-rf", "a\\..\\b", "spool", "state", "fine"] {
        site.write(&format!("spool/{route}/run"), profile("f", 1));
    }
    let messages = refusal(&site, "--route=directory -o {route}/manifest.json");
    assert!(messages.contains("would be collected") && messages.contains("belongs to the state"), "{messages}");
    assert_eq!(listing(site.root()), ["%2Drf", "a%20b%0A", "a%5C..%5Cb", "fine", "spool", "state"]);
    assert_eq!(status(&site)["inputs"]["merged"], 6);
}

#[test]
fn the_output_and_the_routing_must_agree() {
    let site = site();
    assert_says(refusal(&site, "--route=directory"), "must hold {route}");
    assert_says(refusal(&site, "-o {route}"), "--route=directory");
    assert_says(refusal(&site, "--route=directory -o spool/{route}"), "would be collected");
}

#[test]
fn another_routing_is_refused_with_a_way_forward_that_loses_nothing() {
    let site = site();
    (0..2).for_each(|age| deliver_aged(&site, &age.to_string(), profile("f", 10u64.pow(age)), age));
    collect(&site, &format!("{PERIOD} -o all"));
    assert_says(refusal(&site, BY_DIRECTORY), "copy this one's result-*.profdata files");
    fs::create_dir(site.path("spool/web")).unwrap();
    for (segment, name) in segments(&site).iter().zip(["a", "b"]) {
        fs::hard_link(segment, site.path("spool/web").join(name)).unwrap();
    }
    for (window, count) in [("100d", "f=1"), ("200d", "f=11")] {
        collect(&site, &format!("{BY_DIRECTORY} --state new {PERIOD} --window={window}"));
        assert_eq!(counts(&site, "out/web.profdata"), count);
    }
}

#[test]
fn one_route_starts_over_and_the_others_stay() {
    let site = site();
    site.write("spool/web/stray", SAMPLES);
    site.write("spool/db/run", profile("f", 2));
    collect(&site, BY_DIRECTORY);
    site.write("spool/web/run", profile("f", 1));
    collect(&site, BY_DIRECTORY);
    assert_says(site.failure("collect --state state --start-over"), "name the one");
    assert_says(site.failure("collect --state state --start-over=www"), "no route named 'www'");
    collect(&site, &format!("{BY_DIRECTORY} --start-over=web --retry-rejected"));
    assert_eq!([counts(&site, "out/web.profdata"), counts(&site, "out/db.profdata")], ["f=1", "f=2"]);
}

#[test]
fn unrelated_programs_without_routes_are_pointed_out_once() {
    let site = site();
    // These are builds of one program with different flags, and so with different build ids.
    deliver(&site, "a", raw("coverage", 1));
    deliver(&site, "b", raw("plain-names", 1));
    assert_eq!(collect(&site, ""), "");
    deliver(&site, "c", raw("rust-coverage", 1));
    assert_says(collect(&site, ""), "unrelated programs; --route");
    deliver(&site, "d", raw("mcdc", 1));
    assert!(!collect(&site, "").contains("unrelated"));
}

#[test]
fn unrelated_programs_are_noticed_within_a_batch_and_without_build_ids() {
    let site = site();
    for program in ["db", "web"] {
        deliver(&site, program, (0..9).map(|n| format!("{program}_{n}:1:1\n 1: 1\n")).collect::<String>() + SAMPLES);
    }
    assert_says(collect(&site, ""), "unrelated programs");
}

#[test]
fn a_route_may_be_several_folders_deep_and_then_stays_so() {
    let site = site();
    for (place, count) in [("web/x86/host/a", 1), ("web/x86/b", 2), ("web/a rm/a", 20), ("web/shallow", 300)] {
        site.write(&format!("spool/{place}"), profile("f", count));
    }
    collect(&site, &format!("{BY_DIRECTORY} --route-depth=2"));
    assert_eq!(counts(&site, "out/web/x86.profdata"), "f=3");
    assert_eq!(counts(&site, "out/web/a%20rm.profdata"), "f=20");
    assert_says(reason(&site, "shallow"), "at least 2 folders deep");
    assert_says(refusal(&site, BY_DIRECTORY), "by directory, 2 deep, and cannot go on");
    assert_says(refusal(&site, &format!("{BY_DIRECTORY} --route-depth=0")), "at least one folder");
    assert_says(refusal(&site, &format!("{BY_BUILD_ID} --route-depth=2")), "only routes by directory");
}

#[test]
fn the_line_that_sums_up_the_routes_past_the_limit_says_what_happened() {
    let site = site();
    (0..14).for_each(|route| _ = site.write(&format!("spool/r{route}/run"), profile("f", 1)));
    let messages = collect(&site, &format!("{BY_DIRECTORY} --max-routes=2"));
    assert_says(messages, "and 2 more like: the state has reached its limit of routes");
}

#[test]
fn routes_that_are_merged_side_by_side_and_go_to_disk_keep_their_own_counts() {
    let site = site();
    for route in 0..6 {
        for run in 0..2 {
            let functions: String = (0..600).map(|n| format!("f_{}\n1\n1\n{route}\n", n + run * 200)).collect();
            site.write(&format!("all/{route}/{run}"), &functions);
            site.write(&format!("spool/{route}/{run}"), &functions);
        }
    }
    let mut collector = site.profweld(&format!("{COLLECT} {BY_DIRECTORY} -j 4 --max-memory=512M"));
    collector.env("PROFWELD_SPILL_AFTER", "20000").assert().success();
    for route in 0..6 {
        assert_eq!(site.read(&format!("out/{route}.profdata")), merged(&site, &format!("all/{route}")));
    }
}
