//! Bad input is rejected whole, and limits are met without a crash.

use profweld::ErrorKind;
use profweld::sample::{Format, Layout, MergeOptions, Merger};

use crate::common::Scratch;
use crate::{as_text, extensible, fixture, merge, refusal, try_merge, try_write};

const BINARY: [&str; 6] = [
    "expected/default.afdo",
    "expected/binary.afdo",
    "expected/llvm16-compact.afdo",
    "expected/compressed.same-content",
    "expected/contexts.same-content",
    "gcc.afdo",
];
/// Where the section table starts in an extensible file, and the size of each entry: type, flags, offset and size.
const SECTION_TABLE: usize = 18;
const SECTION_ENTRY: usize = 32;

#[test]
fn every_cut_of_a_binary_file_is_refused_with_an_offset() {
    for input in BINARY {
        let bytes = fixture(input);
        for length in 10..bytes.len() {
            let error = try_merge(MergeOptions::default(), &[&bytes[..length]]).unwrap_err();
            assert!(error.location().is_some() && error.file() == Some("0"), "{input} at {length}: {error}");
        }
    }
}

#[test]
fn a_changed_byte_is_either_refused_whole_or_read() {
    for input in BINARY {
        let bytes = fixture(input);
        let mut refused = 0;
        let mut merger = Merger::new(MergeOptions::default());
        for index in (0..bytes.len()).step_by(3) {
            let mut damaged = bytes.clone();
            damaged[index] ^= 0x95;
            if try_merge(MergeOptions::default(), &[&damaged]).is_err() {
                merger.add_bytes("damaged", &damaged, 1).unwrap_err();
                refused += 1;
            }
        }
        assert!(refused > 10 && merger.finish().unwrap().functions().len() == 0, "{input}");
    }
}

#[test]
fn a_newer_version_or_an_unknown_flag_is_refused_by_name() {
    let changed = |offset: usize, bits: u8| {
        let mut bytes = fixture("expected/default.afdo");
        bytes[offset] ^= bits;
        refusal(&[bytes])
    };
    assert!(changed(9, 103 ^ 105).contains("105: it is a composite profile"));
    let name_table_flags = SECTION_TABLE + SECTION_ENTRY + 8;
    assert!(changed(name_table_flags + 4, 1 << 3).contains("NameTableSection"));
}

#[test]
fn an_unknown_section_is_skipped() {
    let mut bytes = fixture("expected/partial.afdo");
    let symbol_list = SECTION_TABLE + 5 * SECTION_ENTRY;
    bytes[symbol_list] = 29;
    let profile = merge(&[bytes]);
    assert_eq!((profile.symbols().count(), profile.functions().len()), (0, 4));
}

#[test]
fn a_wrong_offset_table_is_damage() {
    let mut bytes = fixture("expected/default.afdo");
    *bytes.last_mut().unwrap() ^= 1;
    assert!(refusal(&[bytes]).contains("offset table"));
}

fn inlined(depth: usize) -> String {
    let levels = (1..=depth).map(|level| format!("{}1: f:1\n", " ".repeat(level)));
    ["f:1:1\n".to_owned()].into_iter().chain(levels).collect()
}

#[test]
fn inlining_up_to_the_limit_works_and_beyond_it_is_refused() {
    let deepest = merge(&[inlined(1000), inlined(1000)]);
    assert_eq!(as_text(&merge(&[extensible(&deepest)])), as_text(&deepest));
    try_write(&deepest, |options| options.layout = Some(Layout::Flat)).unwrap();
    assert_eq!(try_merge(MergeOptions::default(), &[inlined(1001)]).unwrap_err().kind(), ErrorKind::Limit);

    // A record ends with its count of inlinees, so more levels can be spliced in there.
    let mut binary = try_write(&merge(&[inlined(0)]), |options| options.format = Some(Format::Binary)).unwrap().0;
    binary.pop();
    binary.extend([1, 1, 0, 0, 1, 0].repeat(1_000_000));
    assert_eq!(try_merge(MergeOptions::default(), &[binary]).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_context_too_long_to_nest_is_refused() {
    let contexts: String = (0..1100).map(|depth| format!("[{}f]:1:1\n", "f:1 @ ".repeat(depth))).collect();
    let nested = try_write(&merge(&[contexts]), |options| options.layout = Some(Layout::Nested));
    assert_eq!(nested.unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_section_that_claims_to_be_huge_is_refused_without_inflating() {
    let mut bytes = fixture("expected/compressed.same-content");
    let summary = SECTION_TABLE + 7 * SECTION_ENTRY;
    bytes[summary..][..7].copy_from_slice(&[0x80, 0x80, 0x80, 0x80, 0x80, 0x01, 0x05]);
    assert_eq!(try_merge(MergeOptions::default(), &[bytes]).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn bad_text_obeys_the_failure_mode() {
    let scratch = Scratch::new();
    scratch.write("good", "f:1:1\n");
    scratch.write("bad", "f:5:5\n 1: 5\n oops\n");
    assert!(scratch.failure("merge --sample good bad -o out").contains("bad:3: "));
    scratch.profweld("merge --sample --text --failure-mode=all good bad").assert().success().stdout("f:1:1\n");
}
