//! The running result loses nothing of any kind of profile, and lossy flags touch only the output.

use std::fs;

use super::common::fixture;
use super::*;

fn heap_profile(line: u32) -> Vec<u8> {
    let frame = format!("{{ Function: allocate, LineOffset: {line}, Column: 2, IsInlineFrame: false }}");
    let site = format!("{{ Callstack: [{frame}], MemInfoBlock: {{ AllocCount: 1, MaxAccessCount: 9 }} }}");
    let call = format!("{{ Frames: [{frame}], CalleeGuids: [0x10] }}");
    format!("---\nHeapProfileRecords:\n  - GUID: allocate\n    AllocSites: [{site}]\n    CallSites: [{call}]\n").into()
}

fn raw(mode: &str) -> [Vec<u8>; 2] {
    ["1.profraw", "2.profraw"].map(|run| fs::read(fixture("instr").join(mode).join(run)).unwrap())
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
    assert_nothing_is_lost(&raw("coverage"), "-sparse --function=main --text", "");
    assert_nothing_is_lost(&raw("mcdc"), "--llvm-version=16", "");
    assert_nothing_is_lost(&raw("temporal"), "--llvm-version=13 --no-function=main", "");
}

#[test]
fn vtable_names() {
    assert_nothing_is_lost(&raw("vtables"), "--write-prev-version", "--keep-vtable-symbols --text");
}

#[test]
fn heap_profiles() {
    let inputs = [heap_profile(1), profile("f", 1).into(), heap_profile(2)];
    let lossy = "--memprof-version=2 --memprof-random-hotness --memprof-random-hotness-seed=1";
    assert_nothing_is_lost(&inputs, lossy, "--memprof-version=4 --memprof-full-schema");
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
        assert_eq!(site.read("out"), merged(&site, &format!("{} {flags}", inputs.join(" "))), "{area}");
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
