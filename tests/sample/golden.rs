//! Every flag against what `llvm-profdata` made with it; see `scripts/fixtures/sample.sh`.

use crate::common::Scratch;
use crate::{fixture, functions, merge, symbols};

#[test]
fn each_listed_merge_gives_the_result_of_llvm() {
    let scratch = Scratch::new().with_copy_of("sample");
    let merges = String::from_utf8(fixture("merges.txt")).unwrap();
    for (name, arguments) in
        merges.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
    {
        scratch.profweld(&format!("merge --exact=false {arguments} -o ours")).assert().success();
        let ours = scratch.read("ours");
        let theirs = fixture(&format!("expected/{name}"));
        if name.ends_with(".same-content") {
            let [ours, theirs] = [ours, theirs].map(|bytes| merge(&[bytes]));
            assert_eq!((ours.kind(), functions(&ours)), (theirs.kind(), functions(&theirs)), "{name}");
            assert_eq!(symbols(&ours), symbols(&theirs), "{name}");
            let summary = |file| scratch.profweld(&format!("show --sample --detailed-summary {file}")).unwrap().stdout;
            assert_eq!(summary("ours"), summary(&format!("expected/{name}")), "{name}");
        } else {
            assert!(ours == theirs, "{name}: {}", String::from_utf8_lossy(&ours));
        }
    }
}

#[test]
fn compression_shrinks_the_sections_that_llvm_would_compress() {
    let scratch = Scratch::new().with_copy_of("sample");
    scratch.profweld("merge --compress-all-sections monday.txt -o ours").assert().success();
    let sections = scratch.profweld("show --sample --show-sec-info-only ours").unwrap().stdout;
    assert_eq!(String::from_utf8(sections).unwrap().matches("{compressed").count(), 7);
}

#[test]
fn the_older_spelling_of_nesting_works() {
    let scratch = Scratch::new().with_copy_of("sample");
    let nested = scratch.profweld("merge --sample --text --gen-cs-nested-profile contexts.txt").assert();
    nested.success().stdout(fixture("expected/contexts-nested.txt"));
}

#[test]
fn gcc_output_is_refused_before_anything_is_touched() {
    let scratch = Scratch::new().with_copy_of("sample");
    scratch.write("out", "old");
    assert!(scratch.failure("merge --sample --gcc monday.txt -o out").contains("unsupported"));
    assert_eq!(scratch.read("out"), b"old");
}
