//! `--for-program`, on the three releases of `fixtures/releases/app.c`.

use std::collections::BTreeMap;

use profweld::fleet::{ForProgram, Merger, Options, Profile};
use profweld::instr::ValueCount;
use profweld::memprof::guid;
use profweld::{Weight, instr};

use crate::common::counts::assert_says;
use crate::common::{Scratch, fixture};

fn folder() -> Scratch {
    Scratch::new().with_copy_of("releases")
}

fn symbol(name: &str, release: u32, instance: u32) -> String {
    format!("_ZN3app{}{name}17h00000000000000{release}{instance}E", name.len())
}

/// The output of a merge to text, and its messages. A merge that spills must give the same.
fn merge(folder: &Scratch, arguments: &str) -> (String, String) {
    let [held, spilled] = ["", "100"].map(|spill_after| {
        let mut command = folder.profweld(&format!("merge --text {arguments}"));
        let output = command.env("PROFWELD_SPILL_AFTER", spill_after).assert().success().get_output().clone();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    });
    assert_eq!(held, spilled);
    held
}

fn read(folder: &Scratch, name: &str) -> instr::Profile {
    let mut merger = instr::Merger::new(Default::default());
    merger.add_file(folder.path(name), 1).unwrap();
    merger.finish().unwrap()
}

fn totals(profile: &instr::Profile) -> BTreeMap<String, u128> {
    let records = profile.records().map(Result::unwrap);
    records.map(|record| (String::from_utf8(record.name.clone()).unwrap(), record.total())).collect()
}

#[test]
fn counters_of_two_releases_add_up_under_the_third_and_doubt_renames_nothing() {
    let folder = folder();
    let (_, messages) = merge(&folder, "1.profraw 2.profraw --for-program=3-counters.so");
    assert_says(&messages, "3.45% fitted as it was, 79.31% was renamed, and 17.24% is lost\n");
    folder.profweld("merge 1.profraw 2.profraw --for-program=3-counters.so -o out").assert().success();
    let profile = read(&folder, "out");

    let mut expected = BTreeMap::from([
        ("main".to_owned(), 2),
        ("release-3/app.c;helper".to_owned(), 10),
        (symbol("main", 3, 0), 22),
        (symbol("parse", 3, 0), 10),
        (symbol("sort", 3, 1), 2),
        (symbol("sort", 3, 2), 2),
    ]);
    for release in [1, 2] {
        let lost = [("closure", 1), ("closure", 2), ("pick", 1), ("pick", 2), ("edited", 0)];
        expected.extend(lost.map(|(name, instance)| (symbol(name, release, instance), 1)));
    }
    assert_eq!(totals(&profile), expected);
    assert_eq!(profile.lookup(symbol("sort", 3, 2)).unwrap()[0].counters.len(), 3);

    let mut targets = profile.lookup(symbol("main", 3, 0)).unwrap().remove(0).call_targets.remove(0);
    targets.retain(|&target| target != ValueCount::named("release-3/app.c;helper", 10));
    assert_eq!(targets, [ValueCount::named(symbol("parse", 3, 0), 10)]);
    let first_calls = instr::Trace::new(1, ["main".to_owned(), symbol("main", 3, 0), symbol("parse", 3, 0)]);
    assert!(profile.traces().iter().all(|trace| trace.functions.starts_with(&first_calls.functions)));
    assert_eq!(profile.traces().len(), 2);
}

#[test]
fn a_stored_sum_of_releases_fits_as_its_inputs_do() {
    let folder = folder();
    let (expected, _) = merge(&folder, "1.profraw 2.profraw --for-program=3-counters.so");
    folder.profweld("merge 1.profraw 2.profraw -o week").assert().success();
    assert_eq!(merge(&folder, "week --for-program=3-counters.so").0, expected);
    // Many runs of one release are still one build, in which two instances cannot become one.
    let (text, _) = merge(&folder, "1.profraw 1.profraw 1.profraw --for-program=3-counters.so");
    assert!(text.contains(&symbol("parse", 3, 0)) && !text.contains(&symbol("pick", 3, 1)), "{text}");
}

#[test]
fn the_hash_of_the_build_replaces_others() {
    let folder = folder();
    folder.write("other", ":ir\nmain\n7\n2\n900\n71\n");
    let (text, messages) = merge(&folder, "other 1.profraw --for-program=3-counters.so");
    assert!(!text.contains("\n900\n"), "{text}");
    assert_says(messages, "97.6% is lost");
}

#[test]
fn a_build_that_cannot_judge_the_profile_is_an_error() {
    let folder = folder();
    assert_says(folder.failure("merge 1.profraw --for-program=3-plain.so -o out"), "has no profile counters");
    assert_says(folder.failure("merge 1.profraw --for-program=missing -o out"), "missing");
    folder.write("front-end", ":fe\nmain\n7\n1\n1\n");
    assert_says(folder.failure("merge front-end --for-program=3-counters.so -o out"), "whose hashes differ");
    assert!(!folder.path("out").exists());
}

/// Samples in which `main` calls `parse` and has inlined `edited`.
fn samples(release: u32, count: u64) -> String {
    let [main, parse, edited] = ["main", "parse", "edited"].map(|name| symbol(name, release, 0));
    let twice = 2 * count;
    format!(
        "{main}:{twice}:0\n 1: {count} {parse}:{count}\n 2: {edited}:{count}\n  1: {count}\n{parse}:{count}:0\n 1: {count}\n"
    )
}

#[test]
fn samples_are_renamed_as_functions_targets_inlinees_and_contexts() {
    let folder = folder();
    for release in [1, 2, 3] {
        folder.write(&format!("hosts/{release}"), samples(release, 10));
        let [main, parse] = ["main", "parse"].map(|name| symbol(name, release, 0));
        folder.write(&format!("contexts/{release}"), format!("[{main}:1 @ {parse}]:5:1\n 1: 5\n"));
    }
    let (text, messages) = merge(&folder, "hosts --for-program=3-plain.so");
    assert_eq!(text, samples(3, 30));
    assert_says(messages, "33.33% fitted as it was, 66.67% was renamed, and 0% is lost");
    let expected = format!("[{}:1 @ {}]:15:3\n 1: 15\n", symbol("main", 3, 0), symbol("parse", 3, 0));
    assert_eq!(merge(&folder, "contexts --for-program=3-plain.so").0, expected);
}

#[test]
fn two_instances_that_one_function_calls_stay_apart_in_a_fleet() {
    let folder = folder();
    let [pick, pick_too] = [1, 2].map(|instance| symbol("pick", 1, instance));
    for host in 0..3 {
        let main = symbol("main", 1, 0);
        folder.write(&format!("hosts/{host}"), format!("{main}:9:0\n 1: 4 {pick}:4\n 2: {pick_too}:5\n  1: 5\n"));
    }
    let (text, _) = merge(&folder, "hosts --for-program=3-plain.so");
    assert_eq!(text, format!("{}:27:0\n 1: 12 {pick}:12\n 2: {pick_too}:15\n  1: 15\n", symbol("main", 3, 0)));
}

#[test]
fn checksums_choose_the_shape_and_the_instance() {
    let folder = folder();
    let checksums = String::from_utf8(folder.read("3-checksums.txt")).unwrap();
    let checksum = |name: &str| checksums.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned();
    let probed =
        |name: &str, count: u64, checksum: &str| format!("{name}:{count}:0\n 1: {count}\n !CFGChecksum: {checksum}\n");
    let sort_large = symbol("sort", 3, 2);
    folder.write("hosts/a", probed("main", 985, "111") + &probed(&symbol("sort", 1, 7), 10, &checksum(&sort_large)));
    folder.write("hosts/b", probed("main", 5, &checksum("main")));
    let (text, messages) = merge(&folder, "hosts --for-program=3-probes.so");
    assert_eq!(text, probed(&sort_large, 10, &checksum(&sort_large)) + &probed("main", 5, &checksum("main")));
    assert_says(messages, "0.5% fitted as it was, 1% was renamed, and 98.5% is lost");
}

#[test]
fn the_earlier_program_or_another_input_gives_the_name_of_an_md5() {
    let folder = folder();
    for (name, release, count) in [("old", 1, 10), ("new", 3, 10), ("both", 3, 20)] {
        folder.write(name, samples(release, count));
        folder.profweld(&format!("merge --extbinary --use-md5 {name} -o {name}.md5")).assert().success();
    }
    for (inputs, expected) in [("old.md5 --profiled-binary=1-plain.so", "new.md5"), ("old.md5 old", "both.md5")] {
        folder.profweld(&format!("merge {inputs} --for-program=3-plain.so -o out")).assert().success();
        assert_eq!(merge(&folder, "out").0, merge(&folder, expected).0, "{inputs}");
    }
    let unnamed = folder.profweld("merge old.md5 --for-program=3-plain.so -o out").assert().success();
    assert_says(&unnamed.get_output().stderr, "--profiled-binary");
    assert_says(&unnamed.get_output().stderr, "100% is lost");
}

#[test]
fn the_symbol_list_follows_the_build() {
    let folder = folder();
    folder.write("old", samples(1, 10));
    folder.write("symbols", symbol("pick", 1, 1) + "\ngone\n");
    folder.profweld("merge --extbinary --prof-sym-list=symbols old -o listed").assert().success();
    folder.profweld("merge listed --for-program=3-plain.so -o out").assert().success();
    let shown = folder.profweld("show --sample --show-prof-sym-list out").assert().success();
    assert_says(&shown.get_output().stdout, &format!("\n{}\ngone\n", symbol("pick", 3, 1)));
}

#[test]
fn heap_records_and_frames_are_renamed() {
    let folder = folder();
    let [main, parse] = ["main", "parse"].map(|name| symbol(name, 1, 0));
    let frame = |name| format!("{{ Function: {name}, LineOffset: 1, Column: 2, IsInlineFrame: false }}");
    let site = format!("{{ Callstack: [{}, {}], MemInfoBlock: {{ TotalSize: 64 }} }}", frame(&parse), frame(&main));
    folder.write("heap.yaml", format!("---\nHeapProfileRecords:\n  - GUID: {parse}\n    AllocSites: [{site}]\n"));
    let merged =
        folder.profweld("merge heap.yaml --profiled-binary=1-plain.so --for-program=3-plain.so -o out").assert();
    assert_says(&merged.success().get_output().stderr, "100% was renamed");

    let heap = read(&folder, "out").heap().unwrap().unwrap();
    let [main, parse] = ["main", "parse"].map(|name| guid(symbol(name, 3, 0).as_bytes()));
    let [record] = &heap.records[..] else { panic!("there is one record") };
    assert_eq!(record.function, parse);
    assert_eq!(Vec::from_iter(record.allocations[0].stack.iter().map(|frame| frame.function)), [parse, main]);
}

#[test]
fn a_collector_stores_the_old_names_and_fits_each_output_to_the_build_of_its_route() {
    let folder = folder();
    folder.write("spool/web/a", samples(1, 10));
    folder.write("spool/web/b", samples(2, 20));
    for release in [3, 1] {
        folder.write("builds/web", folder.read(&format!("{release}-plain.so")));
        let flags = "--state=state --settle=0 --route=directory --text --for-program=builds/{route} -o {route}.txt";
        folder.profweld(&format!("collect spool {flags}")).assert().success();
        assert_eq!(String::from_utf8(folder.read("web.txt")).unwrap(), samples(release, 30));
    }
}

#[test]
fn a_running_merger_fits_its_snapshots() {
    let mut options = Options::default();
    options.for_program = Some(ForProgram::new([fixture("releases/3-plain.so")]));
    let merger = Merger::new(&options).unwrap();
    for release in [1, 2] {
        merger.add_bytes("host", samples(release, 10).as_bytes(), Weight::ONE).unwrap();
        assert_eq!(merger.snapshot().unwrap().fitted().unwrap().renamed, 30 * u128::from(release));
    }
    let Profile::Sample(profile) = merger.finish().unwrap() else { panic!("the inputs are samples") };
    assert_eq!(profile.function(&*symbol("parse", 3, 0)).unwrap().unwrap().total, 20);
}
