//! The rules of a merge, and where they differ from LLVM's on purpose.

use profweld::sample::{Format, Function, Layout, Line, MergeOptions, Merger, Name, Position};
use profweld::{ErrorKind, WarningKind};

use crate::common::Scratch;
use crate::{as_text, extensible, fixture, functions, merge, messages, refusal, try_write};

#[test]
fn counts_saturate_with_a_warning() {
    let profile = merge(&["f:18446744073709551615:1\n 1: 18446744073709551614\n", "f:1:1\n 1: 5\n"]);
    assert_eq!(as_text(&profile), "f:18446744073709551615:2\n 1: 18446744073709551615\n");
    assert_eq!(messages(profile.warnings()), ["1: f: Counter overflow"]);
}

#[test]
fn an_inlinee_that_loses_is_blamed_on_the_input_that_brought_it() {
    let inlining = |total, checksum| format!("f:9:0\n 1: g:{total}\n  !CFGChecksum: {checksum}\n !CFGChecksum: 1\n");
    let profile = merge(&["f:1:0\n !CFGChecksum: 1\n".into(), inlining(5, 2), inlining(3, 3), inlining(3, 3)]);
    assert_eq!(as_text(&profile), "f:28:0\n 1: g:6\n  !CFGChecksum: 3\n !CFGChecksum: 1\n");
    assert_eq!(
        messages(profile.warnings()),
        ["1: f: Function hash mismatch: kept 6 samples of the inlinee g with checksum 3, dropped 5 with checksum 2"]
    );
}

#[test]
fn the_checksum_with_the_most_counts_wins_unless_that_is_denied() {
    let inputs = ["f:5:1\n 1: 5\n !CFGChecksum: 1\n", "f:7:1\n 1: 7\n !CFGChecksum: 2\n"];
    let profile = merge(&inputs);
    assert_eq!(as_text(&profile), inputs[1]);
    assert_eq!(
        messages(profile.warnings()),
        ["0: f: Function hash mismatch: kept 7 samples with checksum 2, dropped 5 with checksum 1"]
    );
    let tied = [inputs[1], "f:7:0\n !CFGChecksum: 1\n"];
    assert_eq!(as_text(&merge(&tied)), tied[0]);

    let as_llvm = crate::try_merge_with(|rules| rules.exact = false, &inputs).unwrap();
    assert_eq!(as_text(&as_llvm), inputs[0]);
    assert_eq!(as_llvm.warnings()[0].file(), Some("1"));

    assert_eq!(
        crate::try_merge_with(|rules| rules.deny.hash_mismatch = true, &inputs).unwrap_err().kind(),
        ErrorKind::Denied
    );
}

#[test]
fn kinds_that_cannot_share_a_file_are_refused_with_both_names() {
    let [plain, contexts, probes] = ["monday.txt", "contexts.txt", "probes.txt"].map(fixture);
    assert!(
        refusal(&[&contexts, &plain])
            .starts_with("1: this profile has samples without calling contexts, but 0 has samples by")
    );
    let extensible_plain = extensible(&merge(&[&plain]));
    assert!(refusal(&[&probes, &extensible_plain]).contains("non-probe-based"));
}

#[test]
fn a_profile_without_functions_suits_any_kind() {
    let empty = extensible(&merge(&[""; 0]));
    assert!(merge(&[&empty, &fixture("contexts.txt"), &empty]).kind().context_sensitive);
}

#[test]
fn a_later_text_input_does_not_clear_the_flow_sensitive_flag() {
    assert!(merge(&[fixture("expected/flow.afdo"), fixture("tuesday.txt")]).kind().flow_sensitive);
}

#[test]
fn md5_names_stay_md5_names() {
    let hashed = merge(&[fixture("expected/md5.afdo")]);
    let again = merge(&[extensible(&hashed)]);
    assert!(matches!(functions(&again)[0].name, Name::Md5(_)));
    assert_eq!(functions(&again), functions(&hashed));
}

#[test]
fn remapping_keeps_contexts_and_metadata() {
    let scratch = Scratch::new();
    scratch.write("in", "[a:1 @ b]:5:1\n 1: 5 a:2\n !CFGChecksum: 9\n !Attributes: 1\n");
    scratch.write("renames", "a c\n");
    let renamed = scratch.profweld("merge --text -r renames in").assert().success();
    renamed.stdout("[c:1 @ b]:5:1\n 1: 5 c:2\n !CFGChecksum: 9\n !Attributes: 1\n");
}

#[test]
fn a_format_that_cannot_hold_something_says_so() {
    let dropped = |input: &str, format| {
        let warnings = try_write(&merge(&[fixture(input)]), |options| {
            options.format = Some(format);
            options.vtables = false;
        });
        warnings.unwrap().1.concat()
    };
    assert!(dropped("vtables.txt", Format::Binary).contains("vtable"));
    assert!(dropped("expected/partial.afdo", Format::Text).contains("Symbol list"));
    assert_eq!(dropped("monday.txt", Format::Binary), "");
}

#[test]
fn contexts_are_refused_where_they_would_be_unreadable() {
    let contexts = merge(&[fixture("contexts.txt")]);
    assert!(try_write(&contexts, |options| options.split = true).unwrap_err().to_string().contains("split"));
    let plain = try_write(&contexts, |options| options.format = Some(Format::Binary));
    assert_eq!(plain.unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_size_limit_warns_of_what_it_drops_and_fails_if_nothing_fits() {
    let profile = merge(&[fixture("monday.txt")]);
    let (bytes, warnings) = try_write(&profile, |options| options.size_limit = Some(520)).unwrap();
    assert!(bytes.len() <= 520 && warnings.concat().contains("coldest of 4 functions"), "{warnings:?}");
    assert_eq!(try_write(&profile, |options| options.size_limit = Some(9)).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn functions_are_built_and_walked() {
    let mut inner = Function::new("inner", 4, 0);
    inner.lines.push(Line::new(Position::new(1, 0), 4));
    let mut outer = Function::new("outer", 10, 1);
    outer.lines = vec![Line::new(Position::new(3, 2), 6), Line::new(Position::new(1, 0), 0)];
    outer.inlinees.push((Position::new(2, 0), inner));

    let mut merger = Merger::new(MergeOptions::default());
    merger.add_function(&outer, 2).unwrap();
    merger.add_symbol(b"idle").unwrap();
    assert_eq!(merger.add_function(&outer, 0).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(merger.add_function(&Function::new("", 1, 1), 1).unwrap_err().kind(), ErrorKind::Usage);
    let profile = merger.finish().unwrap();
    assert_eq!(as_text(&profile), "outer:20:2\n 1: 0\n 3.2: 12\n 2: inner:8\n  1: 8\n");
    assert_eq!(functions(&profile)[0].inlinees[0].1.lines[0].count, 8);
    assert_eq!(crate::symbols(&profile), [b"idle"]);
}

#[test]
fn bytes_after_the_end_are_reported() {
    let profile = merge(&[[fixture("expected/default.afdo"), b"more".to_vec()].concat()]);
    assert_eq!(profile.warnings()[0].kind(), WarningKind::DataDropped);
}

#[test]
fn md5_names_keep_the_mark_of_unique_suffixes() {
    let scratch = Scratch::new().with_copy_of("sample");
    let is_marked = |line: &str| {
        scratch.profweld(&format!("merge --extbinary {line} -o out")).assert().success();
        let sections = scratch.profweld("show --show-sec-info-only out").unwrap().stdout;
        String::from_utf8(sections).unwrap().contains("{fixlenmd5,uniq}")
    };
    assert!(is_marked("suffixed.txt expected/md5.afdo") && is_marked("out"));
    assert!(is_marked("--use-md5 suffixed.txt"));
    assert!(!is_marked("--exact=false --use-md5 suffixed.txt"));
    assert!(is_marked("--exact=false --use-md5 --llvm-version=16 suffixed.txt"));
}

#[test]
fn functions_that_remapping_unites_have_the_same_winner_in_every_run() {
    let scratch = Scratch::new();
    scratch.write("in", "f:9:1\n 1: a:1\n  !CFGChecksum: 1\n 1: b:8\n  !CFGChecksum: 2\n !CFGChecksum: 3\n");
    scratch.write("renames", "a c\nb c\n");
    let results: Vec<_> = (0..12).map(|_| scratch.profweld("merge --text -r renames in").unwrap().stdout).collect();
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn a_context_nests_under_the_md5_of_its_caller() {
    let hashed = try_write(&merge(&["[main]:10:1\n 1: 10\n"]), |options| options.md5_names = true).unwrap().0;
    let profile = merge(&[hashed, b"[main:2 @ f]:5:1\n 1: 5\n".to_vec()]);
    let nested = try_write(&profile, |options| options.layout = Some(Layout::Nested)).unwrap().0;
    assert_eq!(Vec::from_iter(merge(&[nested]).functions().map(|function| function.unwrap().total)), [15]);
}
