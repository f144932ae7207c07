//! Programs built and run on the spot, with llvm-profdata as the judge.

use std::process::Command;

use crate::common::{Scratch, stdout_of};
use crate::{merge, with_fixtures};

const IR: &str = "-O1 -fprofile-generate -mllvm -disable-vp";
const COVERAGE: &str = "-fprofile-instr-generate -fcoverage-mapping";

/// Builds `program` and runs it, which leaves its profile in `raw`.
fn record(folder: &Scratch, flags: &str) {
    folder.run("clang-22", &format!("-g -Wl,--build-id {flags} -o program"));
    stdout_of(Command::new(folder.path("program")).arg("2").env("LLVM_PROFILE_FILE", folder.path("raw")));
}

/// The profile of an ordinary build, as text.
fn ordinary(folder: &Scratch, flags: &str) -> String {
    record(folder, flags);
    folder.run("llvm-profdata-22", "merge --text raw")
}

#[test]
#[ignore = "needs LLVM"]
fn writes_the_bytes_of_llvm_for_every_kind_of_build() {
    let folder = with_fixtures();
    for (kind, flags) in [
        ("debug-info", format!("{IR} -no-pie -gdwarf-4")),
        ("debug-info", format!("{IR} -fuse-ld=lld -gz=zlib -flto=thin")),
        ("debug-info", format!("{IR} -fuse-ld=lld -gz=zstd -mllvm -pgo-function-entry-coverage")),
        ("debug-info", format!("{IR} -mllvm -pgo-temporal-instrumentation")),
        ("debug-info", format!("{IR} -mllvm -pgo-block-coverage -mllvm -pgo-temporal-instrumentation")),
        ("debug-info", format!("{COVERAGE} -Wl,--build-id=none")),
        ("binary", format!("{COVERAGE} -no-pie -mllvm -enable-name-compression=false")),
        ("binary", format!("{COVERAGE} -m32")),
        ("binary", format!("{COVERAGE} -mllvm -enable-single-byte-coverage")),
        ("binary", format!("{IR} -fuse-ld=lld -ffunction-sections -Wl,--gc-sections")),
    ] {
        record(&folder, &format!("ledger.c {flags} -mllvm -profile-correlate={kind}"));
        let flag = if kind == "binary" { "--binary-file" } else { "--debug-info" };
        folder.run("llvm-profdata-22", &format!("merge -j 1 {flag} program raw raw raw -o theirs"));
        folder.profweld(&format!("merge --exact=false {flag} program raw raw raw -o ours")).assert().success();
        assert!(folder.read("ours") == folder.read("theirs"), "{kind} {flags}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn copies_of_an_inline_function_count_once() {
    let folder = Scratch::new();
    folder
        .write("include/shared.h", "struct S { int odd(int); };\ninline int S::odd(int n) { return n & 1 ? 3 : n; }\n");
    folder.write(
        "one.cpp",
        "#include \"include/shared.h\"\nint one(int n) { return S().odd(n); }\nint unused() { return 1; }\n",
    );
    folder.write(
        "main.cpp",
        "#include \"include/shared.h\"\nint one(int);\nint main(int n, char **) { return one(n) - S().odd(n); }",
    );
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld -ffunction-sections -fdata-sections -Wl,--gc-sections -gdwarf-4"] {
        record(
            &folder,
            &format!("one.cpp main.cpp -fprofile-instr-generate {linker} -mllvm -profile-correlate=debug-info"),
        );
        let arguments = "--debug-info program";
        assert_eq!(
            merge(&folder, &format!("{arguments} raw")).0,
            folder.run("llvm-profdata-22", &format!("merge --text {arguments} raw"))
        );
        let show = format!("show {arguments} --show-format=yaml");
        folder.profweld(&show).assert().success().stdout(folder.run("llvm-profdata-22", &show));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn split_dwarf_is_followed() {
    let folder = with_fixtures();
    let expected = ordinary(&folder, &format!("ledger.c {IR}"));
    for version in [4, 5] {
        record(&folder, &format!("ledger.c {IR} -gsplit-dwarf -gdwarf-{version} -mllvm -profile-correlate=debug-info"));
        assert_eq!(merge(&folder, "--debug-info program raw").0, expected);
    }
    folder.run("llvm-dwp-22", "-e program -o program.dwp");
    std::fs::remove_file(folder.path("program-ledger.dwo")).unwrap();
    assert_eq!(merge(&folder, "--debug-info program raw").0, expected);
    std::fs::remove_file(folder.path("program.dwp")).unwrap();
    assert!(folder.failure("merge --debug-info program raw -o out").contains("split DWARF is missing"));
}

#[test]
#[ignore = "needs LLVM"]
fn debug_info_has_no_place_for_bitmaps() {
    let folder = with_fixtures();
    record(&folder, &format!("ledger.c {COVERAGE} -fcoverage-mcdc -mllvm -profile-correlate=debug-info"));
    assert!(merge(&folder, "--debug-info program raw").1.contains("MC/DC bitmaps are dropped"));
}

#[test]
#[ignore = "needs LLVM"]
fn a_shared_library_in_the_same_file_finds_its_own_metadata() {
    let folder = Scratch::new();
    folder.write("half.c", "int half(int n) { return n > 1 ? n / 2 : 0; }\n");
    folder.write("main.c", "int half(int);\nint main(int n, char **v) { return half(n) - 1; }\n");
    let build = |flags: &str| {
        folder.run("clang-22", &format!("-g -Wl,--build-id -shared -fPIC half.c {COVERAGE} {flags} -o libhalf.so"));
        format!("main.c -L. -lhalf -Wl,-rpath,$ORIGIN {COVERAGE} {flags}")
    };
    let expected = ordinary(&folder, &build(""));
    assert!(expected.contains("half") && expected.contains("main"));
    record(&folder, &build("-mllvm -profile-correlate=binary"));
    assert_eq!(merge(&folder, "--binary-file program --binary-file libhalf.so raw").0, expected);
    assert!(folder.failure("merge --binary-file program raw -o out").contains("needs the program with build id"));
}
