//! Build tools run profweld themselves, set up as `docs/pgo.md` says.

use std::process::Command;

use crate::common::{Scratch, fixture, program, stdout_of};
use crate::{CLANG, LLVM_COV, LLVM_PROFDATA, assert_contains, folder_with};

const MANIFEST: &str = "[package]\nname = \"collatz\"\nedition = \"2024\"\n[workspace]\n";
/// A second test program, so that there are several profiles to merge.
const TEST: &str = r#"
#[test]
fn runs() {
    for tens in ["1", "2"] {
        assert!(std::process::Command::new(env!("CARGO_BIN_EXE_collatz")).arg(tens).status().unwrap().success());
    }
}
"#;

#[test]
#[ignore = "needs LLVM and cargo-llvm-cov"]
fn cargo_llvm_cov_gives_the_same_report() {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", MANIFEST);
    scratch.write("src/main.rs", std::fs::read(fixture("instr/programs/collatz.rs")).unwrap());
    scratch.write("tests/run.rs", TEST);
    let report = |tool| {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(scratch.root()).env_remove("CARGO_TARGET_DIR");
        cargo.env("LLVM_COV", LLVM_COV).env("LLVM_PROFDATA", tool).env("PROFWELD_LLVM_VERSION", "auto");
        stdout_of(cargo.args(["llvm-cov", "--lcov", "--output-path", "report.info"]));
        String::from_utf8(scratch.read("report.info")).unwrap()
    };
    let ours = report(program());
    // Line 13 is `steps += 1`.
    assert_contains(&ours, "DA:13,263\n");
    assert_eq!(ours, report(LLVM_PROFDATA));
}

/// The CMake recipe is taken from the page itself, so that the two cannot drift apart.
#[test]
#[ignore = "needs LLVM and CMake"]
fn cmake_trains_merges_and_optimises() {
    let recipes = include_str!("../../docs/pgo.md");
    let recipe = recipes.split_once("```cmake\n").unwrap().1.split_once("```").unwrap().0;
    let scratch = folder_with("dispatch.c");
    scratch.write("app.c", scratch.read("dispatch.c"));
    scratch.write("CMakeLists.txt", recipe);

    let configure = format!("-B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER={CLANG} -DPROFWELD={}", program());
    scratch.run("cmake", &format!("{configure} -DCMAKE_C_FLAGS=-save-temps"));
    scratch.run("cmake", "--build build");
    assert_contains(&scratch.run(LLVM_PROFDATA, "show --function=apply --counts build/app.profdata"), "[10000]");
    // The optimised program is compiled last, and only a profile makes Clang call code hot.
    assert_contains(&String::from_utf8(scratch.read("build/app.s")).unwrap(), ".text.hot.");
}
