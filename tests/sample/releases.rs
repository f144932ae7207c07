//! The formats and layouts of older LLVM releases.

use profweld::Release;
use profweld::sample::{Format, Name};

use crate::common::Scratch;
use crate::{as_text, fixture, functions, merge, try_write};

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
        (options.release, options.format, options.vtables) = (Release::new(13).ok(), Some(Format::Extensible), false);
    });
    let (ours, theirs) = (for_13.unwrap().0, fixture("expected/llvm13-contexts.afdo"));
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
