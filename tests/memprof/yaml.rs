//! YAML as people save it, and their mistakes.

use profweld::Location;
use profweld::memprof::WriteOptions;

use crate::{merge, merge_by_default, merger, read_fixture, show, with_fixtures, written};

#[test]
fn editors_change_nothing() {
    let clean = String::from_utf8(read_fixture("garden.yaml")).unwrap();
    let utf16 = "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "  \r\n\r\n")).into_bytes(),
        format!("\n# A note\n{}", clean.trim_end_matches("...\n").trim_end()).into_bytes(),
        utf16,
    ] {
        let mut merger = merger();
        merger.add_bytes("saved", &saved, 1).unwrap();
        assert!(written(merger, WriteOptions::default()) == read_fixture("expected/garden-v4.profdata"));
    }
}

#[test]
fn mistakes_are_refused_with_their_line() {
    let clean = String::from_utf8(read_fixture("garden.yaml")).unwrap();
    for (right, wrong, cause) in [
        ("GUID: main", "GUID: 1234", "use a hexadecimal GUID"),
        ("GUID: main", "GUID: 0xfg", "invalid hex64 number"),
        ("MinSize: 80", "MinSise: 80", "MinSise"),
        ("CalleeGuids", "Callees", "Callees"),
        ("Column: 120", "Column: -1", "u32"),
        (", Column: 120", "", "Column"),
    ] {
        let error = merger().add_bytes("bad", clean.replace(right, wrong).as_bytes(), 1).unwrap_err();
        let line = clean.lines().position(|line| line.contains(right)).unwrap() as u64 + 1;
        assert_eq!(error.location(), Some(Location::Line(line)), "{error}");
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_profile_without_data_is_refused() {
    for yaml in ["---\n...\n", "---\nHeapProfileRecords: []\n"] {
        assert!(
            merger().add_bytes("empty", yaml.as_bytes(), 1).unwrap_err().message().contains("The profile is empty")
        );
    }
}

#[test]
fn deep_nesting_is_refused() {
    for start in ["HeapProfileRecords: ", "Unknown: "] {
        assert!(merger().add_bytes("deep", format!("---\n{start}{}", "[".repeat(100_000)).as_bytes(), 1).is_err());
    }
}

#[test]
fn the_records_of_a_repeated_function_are_united_unless_llvm_is_followed() {
    let folder = with_fixtures();
    folder.write("twice", "---\nHeapProfileRecords:\n  - GUID: 0x5\n  - GUID: 0x5\n    CallSites: [{ Frames: [] }]\n");
    assert!(merge(&folder, "twice").1.contains("twice: a repeated heap record is dropped: GUID 0x5"));
    assert!(!show(&folder, "out").contains("CallSites"));
    assert_eq!(merge_by_default(&folder, "twice").1, "");
    assert!(show(&folder, "out").contains("CallSites"));
}

#[test]
fn keys_may_come_in_any_order() {
    let folder = with_fixtures();
    let frames = "[{ Function: f, LineOffset: 1, Column: 2, IsInlineFrame: false }]";
    let sites = format!("AllocSites: [{{ Callstack: {frames}, MemInfoBlock: {{ AllocCount: 3 }} }}]");
    let calls = format!("CallSites: [{{ Frames: {frames} }}]");
    folder.write("usual", format!("---\nHeapProfileRecords:\n  - GUID: f\n    {sites}\n    {calls}\n  - GUID: g\n"));
    folder.write("sorted", format!("---\nHeapProfileRecords:\n  - {sites}\n    {calls}\n    GUID: f\n  - GUID: g\n"));
    assert_eq!(merge(&folder, "usual"), merge(&folder, "sorted"));
    assert!(show(&folder, "out").contains("AllocCount:      3"));
    folder.write("nameless", format!("---\nHeapProfileRecords:\n  - GUID: f\n  - {sites}\n"));
    assert!(folder.failure("merge nameless -o out").contains("GUID"));
}

#[test]
fn a_mistake_in_a_later_document_has_its_line_in_the_file() {
    let text = "---\nHeapProfileRecords:\n  - GUID: f\n...\n# Between\n---\n---\nHeapProfileRecords:\n  - GUID: 12\n";
    let error = merger().add_bytes("bad", text.as_bytes(), 1).unwrap_err();
    assert_eq!(error.location(), Some(Location::Line(9)), "{error}");
    assert!(!error.message().contains("line 3"), "{error}");
}

#[test]
fn a_value_that_its_field_cannot_hold_is_cut_with_a_warning() {
    let folder = with_fixtures();
    let clean = String::from_utf8(read_fixture("garden.yaml")).unwrap();
    folder.write("large", clean.replace("MinSize: 80", "MinSize: 5000000000"));
    folder.write("largest", clean.replace("MinSize: 80", "MinSize: 4294967295"));
    let cut = merge(&folder, "--memprof-full-schema large");
    let fitting = merge(&folder, "--memprof-full-schema largest");
    assert!(cut.1.contains("is cut from 5000000000 to 4294967295"), "{}", cut.1);
    assert!(cut.0 == fitting.0 && !fitting.1.contains("is cut"));
}

#[test]
fn documents_in_one_file_are_all_merged() {
    let folder = with_fixtures();
    folder.write("both", folder.read("garden.yaml").repeat(2));
    assert!(merge(&folder, "both").0 == merge(&folder, "garden.yaml garden.yaml").0);
}

#[test]
fn numbers_and_truth_values_may_be_in_quotes() {
    let quoted = "---\nHeapProfileRecords:\n  - GUID: f\n    AllocSites:\n      - Callstack: [{ Function: f, LineOffset: '0x10', \
                  Column: '010', IsInlineFrame: 'false' }]\n        MemInfoBlock: { AllocCount: '7' }\n\
                  DataAccessProfiles:\n  SampledRecords: [{ Hash: '12', AccessCount: '2' }]\n  KnownColdStrHashes: ['3']\n";
    let folder = crate::with_fixtures();
    folder.write("quoted", quoted);
    folder.write("plain", quoted.replace("'0x10'", "16").replace("'010'", "8").replace('\'', ""));
    let merged = |name| crate::merge(&folder, &format!("--memprof-version=4 {name}"));
    assert_eq!(merged("quoted"), merged("plain"));
}
