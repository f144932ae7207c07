//! The defaults that are right where LLVM's are not, and that `--exact=false` turns off.

use profweld::sample::{Format, Layout, MergeOptions, Merger};
use profweld::{Release, Remapping};

use crate::common::Scratch;
use crate::{as_text, extensible, fixture, functions, merge, messages, refusal, symbols, try_merge_with, try_write};

const OLD: &str = "f:5:1\n 1: 5\n !CFGChecksum: 1\n";
const NEW: &str = "f:70:1\n 2: 70\n !CFGChecksum: 2\n";
const LOSS: &str = "Function hash mismatch: kept 70 samples with checksum 2, dropped 5 with checksum 1";

fn as_llvm(inputs: &[impl AsRef<[u8]>]) -> profweld::sample::Profile {
    try_merge_with(|rules| rules.exact = false, inputs).unwrap()
}

#[test]
fn the_partial_mark_of_any_input_is_kept() {
    let inputs = [fixture("monday.txt"), fixture("expected/partial.afdo")];
    assert!(merge(&[extensible(&merge(&inputs))]).kind().partial);
    assert!(!merge(&[extensible(&as_llvm(&inputs))]).kind().partial);
    let (_, warnings) = try_write(&merge(&inputs), |options| options.format = Some(Format::Text)).unwrap();
    assert!(warnings.concat().contains("dropped the mark of a partial profile"), "{warnings:?}");
}

#[test]
fn a_result_without_counts_replaces_only_another_such() {
    let scratch = Scratch::new();
    scratch.write("idle", "f:0:0\n 1: 0\n");
    scratch.write("busy", "f:0:0\n 1: 3\n");
    for line in ["merge idle -o out", "merge idle -o out", "merge busy -o out"] {
        scratch.profweld(line).assert().success();
    }
    let old = scratch.read("out");
    assert!(scratch.failure("merge idle -o out").contains("no input holds any counts"));
    assert_eq!(scratch.read("out"), old);
    scratch.profweld("merge busy --no-function=f -o out").assert().success();
    scratch.write("out", old);
    scratch.profweld("merge idle --exact=false -o out").assert().success();
}

#[test]
fn vtable_counts_are_kept_for_a_release_that_reads_them() {
    let rewritten = |profile, release: u32| {
        let written = try_write(profile, |options| {
            options.vtables = false;
            options.release = Some(Release::new(release).unwrap());
        });
        let (bytes, warnings) = written.unwrap();
        (functions(&merge(&[bytes])), warnings.len())
    };
    let profile = merge(&[fixture("vtables.txt")]);
    assert_eq!(rewritten(&profile, 22), (functions(&profile), 0));
    let without = rewritten(&profile, 21);
    assert_eq!(without.1, 1);
    assert_eq!(rewritten(&as_llvm(&[fixture("vtables.txt")]), 22), without);
}

#[test]
fn the_default_format_of_an_old_release_loses_nothing() {
    let for_llvm_16 = |profile: &profweld::sample::Profile| {
        let written = try_write(profile, |options| {
            options.vtables = false;
            options.release = Some(Release::new(16).unwrap());
        });
        merge(&[written.unwrap().0])
    };
    let listed = [fixture("expected/partial.afdo")];
    assert_eq!(symbols(&for_llvm_16(&merge(&listed))), symbols(&merge(&listed)));
    assert!(symbols(&for_llvm_16(&as_llvm(&listed))).is_empty());
    assert_eq!(as_text(&for_llvm_16(&merge(&[NEW]))), NEW);
}

#[test]
fn text_spells_an_md5_as_another_input_does() {
    let named = "f:9:1\n 1: 4 g:4\n 2: g:5\n  1: 5\n";
    let hashed = try_write(&merge(&[named]), |options| options.md5_names = true).unwrap().0;
    let inputs = [hashed, named.into()];
    let written = try_write(&merge(&inputs), |options| options.format = Some(Format::Text)).unwrap();
    assert_eq!(written, (b"f:18:2\n 1: 8 g:8\n 2: g:10\n  1: 10\n".to_vec(), Vec::new()));
    assert!(as_text(&as_llvm(&inputs)).starts_with(|first: char| first.is_ascii_digit()));
}

#[test]
fn two_profiles_in_one_file_are_refused() {
    let twice = [fixture("expected/default.afdo").repeat(2)];
    assert!(refusal(&twice).contains("another profile follows this one"));
    assert_eq!(as_llvm(&twice).warnings().len(), 1);
}

#[test]
fn two_shapes_in_one_text_are_not_mixed() {
    let profile = merge(&[[OLD, NEW].concat()]);
    assert_eq!((as_text(&profile), messages(profile.warnings())), (NEW.into(), vec![format!("0: f: {LOSS}")]));
}

#[test]
fn inlinees_that_remapping_unites_keep_the_shape_with_the_most_counts() {
    for [a, b] in [["a", "b"], ["b", "a"]] {
        let input = format!("f:9:1\n 1: {a}:1\n  !CFGChecksum: 1\n 1: {b}:8\n  !CFGChecksum: 2\n !CFGChecksum: 3\n");
        let mut remapping = Remapping::default();
        remapping.add("a", "c");
        remapping.add("b", "c");
        let profile = try_merge_with(|rules| rules.remapping = Some(remapping), &[input]).unwrap();
        assert_eq!(as_text(&profile), "f:9:1\n 1: c:8\n  !CFGChecksum: 2\n !CFGChecksum: 3\n");
        assert!(profile.warnings()[0].message().ends_with("dropped 1 with checksum 1"));
    }
}

#[test]
fn a_change_of_layout_keeps_the_shape_with_the_most_counts() {
    let context =
        |caller, total, checksum| format!("[{caller}:1 @ f]:{total}:0\n 1: {total}\n !CFGChecksum: {checksum}\n");
    let contexts = [context("a", 50, 1), context("b", 40, 2), context("c", 30, 2)].concat();
    let inlinee = |offset, total, checksum| format!(" {offset}: f:{total}\n  1: {total}\n  !CFGChecksum: {checksum}\n");
    let inlinees = format!("g:0:0\n{}{}{} !CFGChecksum: 9\n", inlinee(1, 50, 1), inlinee(2, 40, 2), inlinee(3, 30, 2));
    for (input, layout) in [(&contexts, Layout::Flat), (&contexts, Layout::Nested), (&inlinees, Layout::Flat)] {
        let (bytes, warnings) = try_write(&merge(&[input]), |options| options.layout = Some(layout)).unwrap();
        let f = merge(&[bytes]).function("f").unwrap().unwrap();
        assert_eq!((f.total, f.checksum), (70, 2));
        assert_eq!(
            warnings,
            ["f: Function hash mismatch: kept 70 samples with checksum 2, dropped 50 with checksum 1"]
        );
    }
}

#[test]
fn absorbing_a_merger_decides_no_shape_too_early() {
    let merger_of = |inputs: &[&str]| {
        let mut merger = Merger::new(MergeOptions::default());
        inputs.iter().for_each(|input| merger.add_bytes("input", input.as_bytes(), 1).unwrap());
        merger
    };
    let mut merger = merger_of(&[OLD; 14]);
    merger.absorb(merger_of(&[NEW, OLD])).unwrap();
    assert_eq!(as_text(&merger.finish().unwrap()), "f:75:15\n 1: 75\n !CFGChecksum: 1\n");
}
