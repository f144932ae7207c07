//! The formats and layouts of older LLVM releases.

use profweld::Release;
use profweld::sample::{Format, MergeOptions, Merger, Name};

use crate::common::Scratch;
use crate::{as_text, extensible, fixture, functions, merge, try_write};

#[test]
fn llvm_16_gets_plain_binary_by_default_and_compact_on_request() {
    let scratch = Scratch::new().with_copy_of("sample");
    for (flags, expected) in [("--llvm-version=16", "llvm16.afdo"), ("--compbinary", "llvm16-compact.afdo")] {
        let merged = scratch.profweld(&format!("merge --sample {flags} monday.txt")).assert();
        merged.success().stdout(fixture(&format!("expected/{expected}")));
    }
}

#[test]
fn a_compact_profile_reads_as_md5_names() {
    let main = &functions(&merge(&[fixture("expected/llvm16-compact.afdo")]))[0];
    assert_eq!((&main.name, main.total), (&Name::Md5(0xdb95_6436_e78d_d5fa), 18400));
}

#[test]
fn contexts_of_llvm_13_are_read_and_written() {
    let contexts = merge(&[fixture("contexts.txt")]);
    let for_13 = try_write(&contexts, |options| {
        options.release = Release::new(13).ok();
        options.format = Some(Format::Extensible);
        options.vtables = false;
    });
    let ours = for_13.unwrap().0;
    let theirs = fixture("expected/llvm13-contexts.afdo");
    assert_eq!(ours[..18], theirs[..18], "the magic number, the version and the number of sections");
    for bytes in [ours, theirs] {
        assert_eq!(as_text(&merge(&[bytes])), as_text(&contexts));
    }
}

#[test]
fn what_a_release_cannot_read_is_refused() {
    let scratch = Scratch::new().with_copy_of("sample");
    for flags in [
        "--llvm-version=19 --compbinary monday.txt",
        "--llvm-version=19 --extbinary-write-vtable-type-prof vtables.txt",
        "--llvm-version=19 --text --split-layout monday.txt",
        "--llvm-version=13 --extbinary --use-md5 contexts.txt",
    ] {
        assert!(scratch.failure(&format!("merge --sample {flags} -o out")).contains("LLVM 1"), "{flags}");
        assert!(!scratch.path("out").exists());
    }
}

#[test]
#[ignore = "needs llvm-13, llvm-16 and llvm-19"]
fn each_release_reads_what_is_written_for_it() {
    let scratch = Scratch::new().with_copy_of("sample");
    for major in [13, 16, 19] {
        // LLVM 13 has no checksums for inlinees.
        for input in ["monday.txt", "contexts.txt"].into_iter().chain((major > 13).then_some("probes.txt")) {
            scratch.profweld(&format!("merge --llvm-version={major} --extbinary {input} -o ours")).assert().success();
            let as_text =
                |file| scratch.run(format!("llvm-profdata-{major}"), &format!("merge --sample --text {file}"));
            scratch.run(format!("llvm-profdata-{major}"), &format!("merge --sample --extbinary {input} -o theirs"));
            assert_eq!(as_text("ours"), as_text("theirs"), "{major} {input}");
        }
    }
}

#[test]
fn version_104_differs_only_in_its_number_and_needs_llvm_23() {
    let scratch = Scratch::new().with_copy_of("sample");
    let mut expected = extensible(&merge(&[fixture("monday.txt")]));
    expected[9] = 104;
    let flags = "merge --extbinary-write-vtable-type-prof --sample-profile-format-version=104 monday.txt -o out";
    scratch.profweld(flags).assert().success();
    assert_eq!(scratch.read("out"), expected);
    assert_eq!(merge(&[expected]).oldest_release().major(), 23);
    assert!(scratch.failure(&format!("{flags} --llvm-version=22")).contains("version 104"));
}

#[test]
fn a_symbol_list_of_md5s_is_a_search_tree_and_merges_again() {
    let mut merger = Merger::new(MergeOptions::default());
    (1..=6).for_each(|md5| merger.add_md5_symbol(md5).unwrap());
    let written = extensible(&merger.finish().unwrap());
    let tree = [4, 2, 6, 1, 3, 5].map(u64::to_le_bytes).concat();
    assert!(written.windows(tree.len()).any(|bytes| bytes == tree));

    let hashed =
        try_write(&merge(&[fixture("expected/partial.afdo")]), |options| options.md5_symbols = true).unwrap().0;
    let symbols = merge(&[fixture("expected/partial.afdo")]).symbols().count();
    let profile = merge(&[written, hashed]);
    assert_eq!((profile.md5_symbols().count(), profile.oldest_release().major()), (6 + symbols, 24));
    let (for_22, warnings) = try_write(&profile, |options| options.release = Release::new(22).ok()).unwrap();
    assert!(merge(&[for_22]).md5_symbols().next().is_none() && warnings.concat().contains("only by MD5"));
}

#[test]
fn the_layouts_of_llvm_24_that_are_not_known_are_refused_by_name() {
    let scratch = Scratch::new().with_copy_of("sample");
    for flag in ["--md5-indexed-tables", "--extbinary-composite-prof"] {
        assert!(
            scratch.failure(&format!("merge {flag} monday.txt -o out")).contains(&format!("{flag} is not supported"))
        );
    }
}

#[test]
fn the_oldest_release_is_one_whose_default_format_loses_nothing() {
    let inputs = [
        "monday.txt",
        "expected/llvm16.afdo",
        "expected/llvm13-contexts.afdo",
        "contexts.txt",
        "expected/md5.afdo",
        "vtables.txt",
    ];
    assert_eq!(inputs.map(|input| merge(&[fixture(input)]).oldest_release().major()), [12, 12, 13, 17, 17, 22]);
}

#[test]
fn llvm_12_gets_no_attributes_and_its_contexts_read_back() {
    let contexts = merge(&["[main:1 @ f]:5:1\n 1: 5\n !Attributes: 1\n"]);
    let (bytes, warnings) = try_write(&contexts, |options| {
        options.release = Release::new(12).ok();
        options.format = Some(Format::Extensible);
        options.vtables = false;
    })
    .unwrap();
    assert_eq!(as_text(&merge(&[bytes])), "[main:1 @ f]:5:1\n 1: 5\n");
    assert!(warnings.concat().contains("attributes"), "{warnings:?}");
}
