//! Programs built and run on the spot, with llvm-profdata and clang as the judges.

use std::process::Command;

use crate::common::{Scratch, stdout_of};
use crate::{merge, merge_by_default, random_yaml, show, with_fixtures};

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

/// What a compiler makes of the allocations of 4096 and of 16 bytes, with the profile in `out`.
fn marks(folder: &Scratch, compiler: &str, cold_seconds: u32) -> [String; 2] {
    let mut clang = Command::new(compiler);
    clang.current_dir(folder.root()).args(["-O1", "-g", "-Werror", "-S", "-emit-llvm", "-o", "-", "orchard.cpp"]);
    clang.args(["-fmemory-profile-use=out", "-mllvm", &format!("-memprof-ave-lifetime-cold-threshold={cold_seconds}")]);
    let code = stdout_of(&mut clang);
    [4096, 16].map(|size| {
        let call = code.lines().find(|line| line.contains(&format!("@_Znam(i64 noundef {size})"))).unwrap();
        let group = call.split([' ', ',']).find(|word| word.starts_with('#')).unwrap();
        let attributes = code.lines().find(|line| line.starts_with(&format!("attributes {group} "))).unwrap();
        attributes.split("\"memprof\"=\"").nth(1).and_then(|rest| rest.split('"').next()).unwrap_or("none").to_owned()
    })
}

fn recorded_by(compiler: &str) -> Scratch {
    let folder = with_fixtures();
    folder.run(compiler, &format!("{INSTRUMENT} -O1 -fno-optimize-sibling-calls orchard.cpp -o program"));
    record(&folder);
    folder
}

#[test]
#[ignore = "needs LLVM"]
fn clang_marks_the_cold_allocation_in_every_version() {
    let folder = recorded_by("clang++-22");
    for version in 2..=4 {
        merge(&folder, &format!("raw raw --profiled-binary program --memprof-version={version}"));
        assert_eq!(marks(&folder, "clang++-22", 0), ["cold", "notcold"], "version {version}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn the_compiler_that_made_a_raw_profile_reads_the_default_output() {
    for compiler in ["clang++-19", "clang++-22"] {
        let folder = recorded_by(compiler);
        let assert_marked = |what: &str| {
            let [never_used, much_used] = marks(&folder, compiler, 0);
            // LLVM 19 tells hot allocations from the others that are not cold.
            assert!(
                never_used == "cold" && ["notcold", "hot"].contains(&&*much_used),
                "{compiler} {what}: {much_used}"
            );
        };
        for flags in ["", "--memprof-sum-contexts", "--weighted-input=0.01,raw"] {
            merge_by_default(&folder, &format!("raw raw --profiled-binary program {flags}"));
            assert_marked(flags);
        }
        folder.write("spool/raw", folder.read("raw"));
        let other_program =
            "collect spool --state state --settle 0 --assume-closed --profiled-binary orchard.debug -o out";
        folder.profweld(other_program).assert().success();
        assert!(folder.path("spool/raw").exists(), "a profile waits for its program");
        for run in ["first", "without inputs"] {
            std::fs::remove_file(folder.path("out")).unwrap();
            let collect = "collect spool --state state --settle 0 --assume-closed --profiled-binary program -o out";
            folder.profweld(collect).assert().success();
            assert_marked(run);
        }
    }
}

/// Every run lives for 150 seconds on average, and the second site for 250. A count that merely stopped at its ceiling
/// would make both cold.
#[test]
#[ignore = "needs LLVM"]
fn clang_decides_the_same_once_the_count_of_a_summed_context_is_full() {
    let folder = recorded_by("clang++-22");
    merge(&folder, "raw --profiled-binary program");
    let mut yaml = String::new();
    let mut size = 0u64;
    for line in show(&folder, "out").lines() {
        let (key, value) = line.split_once(':').unwrap_or_default();
        match key.trim() {
            "AllocCount" => yaml += &format!("{key}: 4000000000"),
            "TotalLifetime" => {
                yaml += &format!("{key}: {}", 4_000_000_000u64 * if size == 16 { 250_000 } else { 150_000 })
            }
            "TotalLifetimeAccessDensity" => yaml += &format!("{key}: 0"),
            _ => yaml += line,
        }
        if key.trim() == "TotalSize" {
            size = value.trim().parse().unwrap();
        }
        yaml += "\n";
    }
    folder.write("long", yaml);
    for inputs in ["long", "long long long --memprof-sum-contexts", "--weighted-input=1000,long"] {
        merge_by_default(&folder, inputs);
        assert_eq!(marks(&folder, "clang++-22", 200), ["notcold", "cold"], "{inputs}");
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
