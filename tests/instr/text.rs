//! Text profiles as people and tools save them.

use profweld::instr::{Format, MergeOptions, Merger, Record, Trace, ValueCount, WriteOptions};
use profweld::{Location, Output};

use crate::{as_text, fixture, indexed, merge, merge_records, records, try_merge, write};

#[test]
fn line_endings_marks_and_stray_space_change_nothing() {
    for mode in ["ir", "mcdc", "temporal"] {
        let clean = String::from_utf8(fixture(&format!("{mode}/expected.proftext"))).unwrap();
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let saved = [
            format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
            clean.replace('\n', " \t\n  \n").into_bytes(),
            clean.trim_end().into(),
            utf16,
        ];
        saved.iter().for_each(|text| assert_eq!(as_text(&merge(&[text])), clean, "{mode}"));
    }
}

#[test]
fn the_bare_form_and_hashes_in_any_base() {
    let expected = [Record::new("a", 16, [1, 2]), Record::new("b", 8, [10])];
    assert_eq!(records(&merge(&["a\n0x10\n2\n1\n2\nb\n010\n1\n010"])), expected);
}

#[test]
fn what_llvm_misreads_reads_back() {
    let mut wide = Record::new("$s3App4loadyyF", 1, [1]);
    wide.bitmap = vec![0xab; 300];
    let inputs = [wide, Record::new("$s3App4saveyyF", 1, [2]), Record::new("größe", 1, [3])].map(|record| (record, 1));
    assert_eq!(records(&merge(&[as_text(&merge_records(&inputs))])), inputs.map(|(record, _)| record));
}

#[test]
fn a_fault_has_its_line_and_cause() {
    for (text, line, cause) in [
        (":ir\n:sideways\n", 2, "unknown kind \"sideways\""),
        ("# note\n\nf\nhash\n", 4, "function hash is not a valid integer: \"hash\""),
        ("f\n1\n0\n", 3, "number of counters is zero"),
        ("f\n1\n3\n1\n2\n", 5, "count is missing"),
        ("f\n1\n1\n1\n7\n", 5, "one counter too many"),
        ("f\n1\n1\n18446744073709551616\n", 4, "count is not a valid integer"),
        ("f\n1\n1\n1\n1\n0\n1\n1\ng\n", 9, "the count after a value's last colon"),
        ("function\n1\n1\n1\n\0\0\0\0g\n1\n1\n1\n", 5, "zero byte"),
    ] {
        let error = try_merge(MergeOptions::default(), &[text]).unwrap_err();
        assert!(error.location() == Some(Location::Line(line)) && error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_large_file_reads_the_same_wherever_its_blank_lines_are() {
    let record = |number| format!("{}{number}\n1\n1\n{number}\n1\n0\n1\n1\n<gap>f0:2\n\n", "f".repeat(400));
    let text: String = (0..3000).map(record).collect();
    let profile = merge(&[text.replace("<gap>", "")]);
    assert_eq!(profile.records().map(Result::unwrap).map(|record| record.counters[0]).sum::<u64>(), 2999 * 1500);
    assert!(indexed(&profile) == indexed(&merge(&[text.replace("\n\n", "\n").replace("<gap>", "\n")])));
    let error = try_merge(MergeOptions::default(), &[text.replace("<gap>", "") + "cut\n"]).unwrap_err();
    assert_eq!(error.location(), Some(Location::Line(30_001)));
}

#[test]
fn a_name_that_text_cannot_hold_is_refused() {
    let mut options = WriteOptions::default();
    options.format = Format::Text;
    let error = merge_records(&[(Record::new("two\nlines", 1, [1]), 1)])
        .write(Output::stream(Vec::new()), &options)
        .unwrap_err();
    assert_eq!(error.to_string(), "the function name \"two\\nlines\" cannot be written as text");
}

/// How a name is used beside being that of a function.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    FirstInFile,
    AfterAnother,
    CallTarget,
    Vtable,
    Traced,
}

/// Whether text takes the name. If it does, it must give the same profile back.
fn survives_text(name: &[u8], used: Use) -> bool {
    let mut merger = Merger::new(MergeOptions::default());
    // Records are written in order of their names, so this one nearly always comes first.
    let mut earlier = Record::new("\ta", 1, [1]);
    match used {
        Use::CallTarget => earlier.call_targets = vec![vec![ValueCount::named(name, 2)]],
        Use::Vtable => earlier.vtables = vec![vec![ValueCount::named(name, 2)]],
        Use::Traced => merger.add_traces(vec![Trace::new(1, [name])], 1),
        Use::FirstInFile | Use::AfterAnother => {}
    }
    if used != Use::FirstInFile {
        merger.add_record(&earlier, 1).unwrap();
    }
    match used {
        Use::Vtable => merger.add_vtable_name(name).unwrap(),
        _ => merger.add_record(&Record::new(name, 2, [3]), 1).unwrap(),
    }
    let profile = merger.finish().unwrap();
    let mut text = Vec::new();
    let mut options = WriteOptions::lossless();
    options.format = Format::Text;
    if let Err(error) = profile.write(Output::stream(&mut text), &options) {
        assert!(error.message().ends_with("cannot be written as text"), "{error}");
        return false;
    }
    let reread =
        try_merge(MergeOptions::default(), &[text]).unwrap_or_else(|error| panic!("{name:?} {used:?}: {error}"));
    assert!(indexed(&reread) == indexed(&profile), "{name:?} {used:?}");
    true
}

#[test]
fn a_name_is_refused_only_where_it_would_be_misread() {
    for (name, used, survives) in [
        (&b"a "[..], Use::AfterAnother, false),
        (b"a ", Use::Vtable, true),
        (b":ir", Use::FirstInFile, false),
        (b"12", Use::AfterAnother, false),
        (b"12", Use::Vtable, true),
        (b"$12", Use::AfterAnother, false),
        (b"$1x", Use::AfterAnother, true),
        (b"caf\xe9.c;f", Use::FirstInFile, false),
        (b"caf\xe9.c;f", Use::AfterAnother, true),
        (b"-[View draw:in:]", Use::CallTarget, true),
        (b"** External Symbol **", Use::CallTarget, false),
        (b"#table", Use::Vtable, false),
        (b"pair<a, b>", Use::CallTarget, true),
        (b"pair<a, b>", Use::Traced, false),
    ] {
        assert_eq!(survives_text(name, used), survives, "{} {used:?}", name.escape_ascii());
    }
}

#[test]
fn any_name_is_refused_or_read_back() {
    let pieces =
        ["a", "7", "0x", "$", "#", ":", ",", " ", "\t", "\r", "\n", "\0", "\u{2}", "\u{c}", "\u{feff}", "---", "ir"];
    let mut random = fastrand::Rng::with_seed(2);
    let mut survivors = 0;
    for _ in 0..150 {
        let name: String = (0..random.usize(1..4)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        for used in [Use::FirstInFile, Use::AfterAnother, Use::CallTarget, Use::Vtable, Use::Traced] {
            survivors += usize::from(survives_text(name.as_bytes(), used));
        }
    }
    assert!((100..650).contains(&survivors), "{survivors}");
}

#[test]
fn a_target_that_text_cannot_name_is_reported() {
    let mut caller = Record::new("caller", 1, [1]);
    caller.call_targets = vec![vec![ValueCount::named("elsewhere", 3), ValueCount { value: 0, count: 2 }]];
    let (_, warnings) = write(&merge_records(&[(caller, 1)]), |options| options.format = Format::Text);
    assert_eq!(warnings, ["dropped the identity of 1 targets and traced functions, whose names the output lacks"]);
}
