//! Programs built and run on the spot, with llvm-profdata and clang as the judges.

use std::process::Command;

use crate::common::{Scratch, stdout_of};
use crate::{merge, random_yaml, show, with_fixtures};

const INSTRUMENT: &str = "-g -fmemory-profile -fno-omit-frame-pointer -Wl,--build-id";

/// Runs `program`, which leaves its profile in `raw`.
fn record(folder: &Scratch) {
    let mut program = Command::new(folder.path("program"));
    let output = program.arg("3").env("MEMPROF_OPTIONS", "log_path=stdout").output().unwrap();
    assert!(output.status.success());
    folder.write("raw", output.stdout);
}

fn assert_as_llvm(folder: &Scratch, arguments: &str, what: &str) {
    folder.run("llvm-profdata-22", &format!("merge {arguments} -o theirs"));
    assert!(merge(folder, arguments).0 == folder.read("theirs"), "{what}: {arguments}");
}

#[test]
#[ignore = "needs LLVM"]
fn symbolizes_as_llvm_does_in_every_kind_of_build() {
    for flags in [
        "-O0 -no-pie",
        "-O2 -fPIE -pie -gdwarf-4",
        "-O2 -fuse-ld=lld -gz=zlib -ffunction-sections -Wl,--gc-sections",
        "-O2 -fuse-ld=lld -gz=zstd -gline-tables-only -fdebug-info-for-profiling",
        "-O2 -fuse-ld=lld -flto=thin -funique-internal-linkage-names",
        "-O2 -gsplit-dwarf",
        "-O2 -gsplit-dwarf -gdwarf-4",
    ] {
        let folder = with_fixtures();
        folder.run("clang++-22", &format!("{INSTRUMENT} {flags} orchard.cpp -o program"));
        record(&folder);
        let arguments = "raw --profiled-binary program";
        let expected = folder.run("llvm-profdata-22", &format!("show --memory {arguments}"));
        assert!(expected.contains("Inline: 1"), "{flags}");
        assert_eq!(show(&folder, arguments), expected, "{flags}");
        assert_as_llvm(&folder, &format!("{arguments} --memprof-version=4 --memprof-full-schema"), flags);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn follows_functions_inlined_from_other_files() {
    let folder = Scratch::new();
    folder.write("main.cpp", "char *make();\nchar *volatile kept;\nint main() {\n  kept = make();\n}\n");
    folder.write("make.cpp", "\n\n\nchar *make() {\n\n  return new char[9];\n}\n");
    folder.run("clang++-22", &format!("{INSTRUMENT} -O2 -flto -fuse-ld=lld main.cpp make.cpp -o program"));
    record(&folder);
    let shown = show(&folder, "raw --profiled-binary program");
    assert!(shown.contains("_Z4makev\n        LineOffset: 2\n        Column: 10\n        Inline: 1"), "{shown}");
    assert_as_llvm(&folder, "raw --profiled-binary program", "LTO");
}

#[test]
#[ignore = "needs LLVM"]
fn debug_info_may_be_in_other_files() {
    let folder = with_fixtures();
    folder.run("clang++-22", &format!("{INSTRUMENT} -O1 -gsplit-dwarf orchard.cpp -o program"));
    record(&folder);
    let expected = merge(&folder, "raw --profiled-binary program").0;
    folder.run("llvm-objcopy-22", "--only-keep-debug program debug");
    folder.run("llvm-dwp-22", "-e program -o debug.dwp");
    std::fs::remove_file(folder.path("program-orchard.dwo")).unwrap();
    assert!(merge(&folder, "raw --profiled-binary debug").0 == expected);

    let without = folder.failure("merge raw --profiled-binary program -o out");
    assert!(without.contains("program-orchard.dwo: split DWARF is missing"), "{without}");
    folder.run("llvm-strip-22", "program");
    assert!(folder.failure("merge raw --profiled-binary program -o out").contains("no DWARF"));
}

#[test]
#[ignore = "needs LLVM"]
fn shared_libraries_are_symbolized_when_named() {
    let folder = Scratch::new();
    folder.write("main.cpp", "char *make();\nint main() { return !make(); }\n");
    folder.write("make.cpp", "char *make() { return new char[9]; }\n");
    folder.run("clang++-22", &format!("{INSTRUMENT} -fPIC -shared make.cpp -o libmake.so"));
    folder.run("clang++-22", &format!("{INSTRUMENT} main.cpp -L. -lmake -Wl,-rpath,$ORIGIN -o program"));
    record(&folder);
    assert_as_llvm(&folder, "raw --profiled-binary program", "the program alone");
    let both = show(&folder, "raw --profiled-binary program --profiled-binary libmake.so");
    let names: Vec<_> = both.lines().filter_map(|line| line.trim().strip_prefix("SymbolName: ")).collect();
    assert_eq!(names, ["_Z4makev", "main", "main"]);
}

#[test]
#[ignore = "needs LLVM"]
fn random_yaml_gives_the_bytes_of_llvm() {
    let folder = Scratch::new();
    for seed in 0..18 {
        folder.write("in", random_yaml(seed));
        assert_as_llvm(&folder, &format!("in --memprof-version={}", 2 + seed / 6), &format!("seed {seed}"));
    }
}

#[test]
#[ignore = "needs LLVM"]
fn clang_marks_the_cold_allocation() {
    let folder = with_fixtures();
    folder.run("clang++-22", &format!("{INSTRUMENT} -O1 -fno-optimize-sibling-calls orchard.cpp -o program"));
    record(&folder);
    for version in 2..=4 {
        merge(&folder, &format!("raw raw --profiled-binary program --memprof-version={version}"));
        let mut clang = Command::new("clang++-22");
        clang.current_dir(folder.root()).args(["-O1", "-g", "-S", "-emit-llvm", "-o", "-", "orchard.cpp"]);
        let code =
            stdout_of(clang.args(["-fmemory-profile-use=out", "-mllvm", "-memprof-ave-lifetime-cold-threshold=0"]));
        for (size, mark) in [(4096, "cold"), (16, "notcold")] {
            let call = code.lines().find(|line| line.contains(&format!("@_Znam(i64 noundef {size})"))).unwrap();
            let group = call.split([' ', ',']).find(|word| word.starts_with('#')).unwrap();
            let attributes = code.lines().find(|line| line.starts_with(&format!("attributes {group} "))).unwrap();
            assert!(attributes.contains(&format!("\"memprof\"=\"{mark}\"")), "version {version}: {attributes}");
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn llvm_19_writes_the_same_section_for_its_release() {
    let folder = with_fixtures();
    let mut raw = folder.read("run1.memprofraw");
    raw[8] = 4;
    folder.write("raw", raw);
    for version in ["", "--memprof-version=1", "--memprof-version=2", "--memprof-version=3"] {
        let arguments = format!("raw --profiled-binary orchard.debug {version}");
        folder.run("llvm-profdata-19", &format!("merge {arguments} -o theirs"));
        // That release hashes frames in another way, so only ids and their order differ.
        let ours = merge(&folder, &format!("{arguments} --llvm-version=19")).0;
        assert_eq!(show(&folder, "out"), show(&folder, "theirs"), "{version}");
        assert_eq!(ours[..16], folder.read("theirs")[..16]);
        folder.run("llvm-profdata-19", "show out");
    }
}
