//! Compilers find their functions in every sample format. Only they read the function offset table.

use crate::common::Scratch;
use crate::{CLANG, entry_count};

const SERVICE: &str = "\
int parse(int x) {
  return x * 3;
}
int reply(int x) {
  return x - 1;
}
int serve(int x) {
  return parse(x) + reply(x);
}
";

/// `serve` alone, in IR that every release reads.
const SERVE_IR: &str = r#"
define i32 @serve(i32 %x) "use-sample-profile" !dbg !3 {
  ret i32 %x, !dbg !4
}
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C99, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "service.c", directory: ".")
!3 = distinct !DISubprogram(name: "serve", file: !2, line: 1, spFlags: DISPFlagDefinition, unit: !1)
!4 = !DILocation(line: 2, scope: !3)
"#;

/// `serve` has an inlined call, so the split layout keeps it apart from the others.
const LINES: &str = "\
serve:105:100\n 1: 100 parse:100 reply:100\n 5: since_removed:5\n  1: 5
parse:130:130\n 1: 130
reply:100:100\n 1: 100
";
const LAYOUTS: [&str; 3] = ["--extbinary", "--extbinary --compress-all-sections", "--extbinary --use-md5"];

/// Two hosts with the same samples, and each with functions of other modules, hotter and colder than ours.
fn hosts(samples: &str, elsewhere: fn(String, u32) -> String) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("service.c", SERVICE);
    for host in 1..=2 {
        let others: String = (1..100).map(|n| elsewhere(format!("other_{host}_{n}"), 7 * n)).collect();
        scratch.write(&format!("hosts/{host}"), others + samples);
    }
    scratch
}

fn hosts_with_lines() -> Scratch {
    hosts(LINES, |name, count| format!("{name}:{count}:{count}\n 1: {count}\n"))
}

/// The first host counts twice, so all samples are tripled.
fn merge(scratch: &Scratch, flags: &str) {
    scratch
        .profweld(&format!("merge --sample {flags} --weighted-input=2,hosts/1 hosts/2 -o merged"))
        .assert()
        .success();
}

fn entry_counts(scratch: &Scratch, flags: &str) -> [u64; 3] {
    let ir = scratch.run(CLANG, &format!("-O1 -fno-inline -Werror {flags} -S -emit-llvm service.c -o -"));
    ["@serve(", "@parse(", "@reply("].map(|name| entry_count(&ir, name))
}

#[test]
#[ignore = "needs LLVM"]
fn clang_uses_every_format_and_layout() {
    let scratch = hosts_with_lines();
    let others = ["--text", "--binary", "--split-layout", "--split-layout --use-md5 --compress-all-sections"];
    for flags in LAYOUTS.into_iter().chain(others) {
        merge(&scratch, flags);
        let counts = entry_counts(&scratch, "-gline-tables-only -fprofile-sample-use=merged");
        assert_eq!(counts, [300, 390, 300], "{flags}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn clang_uses_contexts_with_probes() {
    // The checksums are those of a function with one block, and of one that also has two calls.
    let contexts = "\
[serve]:100:100\n 1: 100\n 2: 100 parse:100\n 3: 100 reply:100\n !CFGChecksum: 562954248388607
[serve:2 @ parse]:100:100\n 1: 100\n !CFGChecksum: 4294967295
[serve:3 @ reply]:100:100\n 1: 100\n !CFGChecksum: 4294967295
[parse]:30:30\n 1: 30\n !CFGChecksum: 4294967295
";
    let scratch =
        hosts(contexts, |name, count| format!("[main:1 @ {name}]:{count}:0\n 1: {count}\n !CFGChecksum: 1\n"));
    let others = ["--text", "--convert-sample-profile-layout=flat"];
    for flags in LAYOUTS.into_iter().chain(others) {
        merge(&scratch, flags);
        let counts =
            entry_counts(&scratch, "-gline-tables-only -fpseudo-probe-for-profiling -fprofile-sample-use=merged");
        assert_eq!(counts, [300, 390, 300], "{flags}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn older_releases_use_what_is_written_for_them() {
    let scratch = hosts_with_lines();
    scratch.write("serve.ll", SERVE_IR);
    for release in [13, 16, 19] {
        let compact = (release <= 16).then_some("--compbinary");
        for flags in LAYOUTS.into_iter().chain([""]).chain(compact) {
            merge(&scratch, &format!("--llvm-version={release} {flags}"));
            let ir =
                scratch.run(format!("opt-{release}"), "-passes=sample-profile -sample-profile-file=merged -S serve.ll");
            // These add one, so that no sampled function looks unused.
            assert_eq!(entry_count(&ir, "@serve("), 301, "LLVM {release} {flags}");
        }
    }
}
