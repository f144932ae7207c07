//! The running result loses nothing of any kind of profile, and lossy flags touch only the output.

use super::*;

fn heap_profile(line: u32) -> Vec<u8> {
    let frame = format!("{{ Function: allocate, LineOffset: {line}, Column: 2, IsInlineFrame: false }}");
    let site = format!("{{ Callstack: [{frame}], MemInfoBlock: {{ AllocCount: 1, MaxAccessCount: 9 }} }}");
    let call = format!("{{ Frames: [{frame}], CalleeGuids: [0x10] }}");
    format!("---\nHeapProfileRecords:\n  - GUID: allocate\n    AllocSites: [{site}]\n    CallSites: [{call}]\n").into()
}

fn runs(mode: &str) -> [Vec<u8>; 2] {
    [1, 2].map(|run| raw(mode, run))
}

/// Collects each input in a run of its own with `lossy` flags, then writes the output with `last`.
pub fn assert_nothing_is_lost(inputs: &[Vec<u8>], lossy: &str, last: &str) {
    let site = site();
    for (index, input) in inputs.iter().enumerate() {
        site.write(&format!("all/{index}"), input);
        deliver(&site, "input", input);
        collect(&site, lossy);
    }
    assert_eq!(site.read("out"), merged(&site, &format!("all {lossy}")), "{lossy}");
    collect(&site, last);
    assert_eq!(site.read("out"), merged(&site, &format!("all {last}")), "{last}");
}

#[test]
fn counters_bitmaps_and_traces() {
    assert_nothing_is_lost(&runs("coverage"), "-sparse --function=main --text", "");
    assert_nothing_is_lost(&runs("mcdc"), "--llvm-version=16", "");
    assert_nothing_is_lost(&runs("temporal"), "--llvm-version=13 --no-function=main", "");
}

#[test]
fn vtable_names() {
    assert_nothing_is_lost(&runs("vtables"), "--write-prev-version", "--keep-vtable-symbols --text");
}

#[test]
fn heap_profiles() {
    let inputs = [heap_profile(1), profile("f", 1).into(), heap_profile(2)];
    let lossy = "--memprof-version=2 --memprof-random-hotness --memprof-random-hotness-seed=1";
    assert_nothing_is_lost(&inputs, lossy, "--memprof-version=4 --memprof-full-schema");
}

#[test]
fn the_state_of_heap_profiles_follows_the_program_and_not_the_inputs() {
    let site = site().with_copy_of("memprof");
    let state_size = || segments(&site).iter().map(|file| file.metadata().unwrap().len()).sum::<u64>();
    let mut sizes = Vec::new();
    for round in 0..8 {
        for copy in 0..10 {
            deliver(&site, &format!("{round}-{copy}"), site.read("run2.memprofraw"));
        }
        collect(&site, "--profiled-binary=orchard.debug");
        sizes.push(state_size());
    }
    assert!(sizes.iter().all(|&size| size <= 2 * sizes[0]), "{sizes:?}");
    let weighted = "--weighted-input=80,run2.memprofraw --profiled-binary=orchard.debug";
    let shown = |file: &str| site.profweld(&format!("show --memory {file}")).unwrap().stdout;
    site.write("weighted", merged(&site, weighted));
    assert_eq!(shown("out"), shown("weighted"));
}

#[test]
fn raw_profiles_that_need_their_program() {
    for (area, inputs, flags) in [
        ("correlate/debug-info", ["1.profraw", "2.profraw"], "--debug-info=program"),
        ("correlate/binary", ["1.profraw", "2.profraw"], "--binary-file=program"),
        ("memprof", ["run1.memprofraw", "run2.memprofraw"], "--profiled-binary=orchard.debug"),
    ] {
        let site = site().with_copy_of(area);
        for input in inputs {
            deliver(&site, "input", site.read(input));
            collect(&site, flags);
        }
        assert_eq!(site.read("out"), merged(&site, &format!("{} {flags} --memprof-sum-contexts", inputs.join(" "))));
    }
}

#[test]
fn a_flag_cannot_change_the_kind_of_a_state() {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    collect(&site, "");
    deliver(&site, "b", profile("f", 1));
    assert!(refusal(&site, "--sample").contains("another kind"));
    assert_eq!(listing(site.path("spool")), ["b"]);
}

#[test]
fn a_value_site_that_is_too_wide_for_a_segment_says_so() {
    let site = site();
    let sizes = |first: u64| (first..first + 200).map(|size| format!("{size}:1\n")).collect::<String>();
    for (first, is_cut) in [(0, false), (1000, true)] {
        deliver(&site, "a", format!("{}1\n1\n1\n200\n{}", profile("f", 1), sizes(first)));
        assert_eq!(collect(&site, "").contains("255 most frequent values"), is_cut);
    }
}

#[test]
fn edits_of_inputs_apply_once_and_edits_of_the_result_spare_the_state() {
    let site = site();
    site.write("renames", "f g\ng h\n");
    site.write("base", profile("f", 30));
    for count in [1, 50] {
        deliver(&site, "a", profile("f", count));
        collect(&site, "-r renames --normalize=file --normalize-total=100 --subtract=base");
    }
    assert_eq!(counts(&site, "out"), "g=170");
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "g=200");
}

#[test]
fn the_release_that_made_the_inputs_outlives_them() {
    let site = site();
    site.write("input", raw("ir-llvm16", 1));
    deliver(&site, "a", site.read("input"));
    collect(&site, "");
    for flags in ["", "--llvm-version=auto", "--llvm-version=22"] {
        collect(&site, flags);
        assert_eq!(site.read("out"), merged(&site, &format!("input {flags}")), "{flags}");
    }
    assert_ne!(site.read("out"), merged(&site, "input"));
}

#[test]
fn a_result_that_goes_to_disk_is_the_same() {
    let site = site();
    for run in 0..3 {
        let functions: String = (0..2000).map(|n| format!("function_{}\n1\n1\n{n}\n", n + run * 700)).collect();
        site.write(&format!("all/{run}"), &functions);
        deliver(&site, "a", &functions);
        let mut command = site.profweld(&format!("{COLLECT} --max-memory=64M --temp-dir=all"));
        command.env("PROFWELD_SPILL_AFTER", "20000").assert().success();
    }
    assert_eq!(merged(&site, "out --text"), merged(&site, "all --text"));
}
