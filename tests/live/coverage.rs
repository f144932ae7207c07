//! llvm-cov reports the merged counts, and profweld takes its place among the tools around it.

use std::collections::BTreeSet;
use std::process::Command;

use crate::common::{Scratch, program, stdout_of};
use crate::{CLANG, LLVM_COV, LLVM_PROFDATA, assert_contains, folder_with, train};

const COVERAGE: &str = "-fprofile-instr-generate -fcoverage-mapping";

/// How often the first line that contains each piece of code ran, according to `llvm_cov`.
fn line_counts<const N: usize>(scratch: &Scratch, llvm_cov: &str, program: &str, code: [&str; N]) -> [u64; N] {
    let listing = scratch.run(llvm_cov, &format!("show {program} -instr-profile=merged.profdata"));
    code.map(|code| {
        let line = listing.lines().find(|line| line.contains(code)).unwrap();
        line.split('|').nth(1).unwrap().trim().parse().unwrap()
    })
}

#[test]
#[ignore = "needs LLVM"]
fn lines_of_a_c_program() {
    let scratch = folder_with("years.c");
    scratch.run(CLANG, &format!("{COVERAGE} years.c -o years"));
    train(&scratch, "years", "-sparse");
    let code = ["int main(", "if (is_leap(year))", "found++", "report_even(found);", "usage();"];
    assert_eq!(line_counts(&scratch, LLVM_COV, "years", code), [2, 300, 72, 1, 0]);
}

#[test]
#[ignore = "needs LLVM"]
fn conditions_of_a_c_program() {
    let scratch = folder_with("years.c");
    scratch.run(CLANG, &format!("{COVERAGE} -fcoverage-mcdc years.c -o years"));
    train(&scratch, "years", "-sparse");
    let listing = scratch.run(LLVM_COV, "show years -instr-profile=merged.profdata --show-mcdc");
    // No run reaches the year 400, so the third condition is never true.
    for pair in ["C1-Pair: covered", "C2-Pair: covered", "C3-Pair: not covered"] {
        assert_contains(&listing, pair);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn lines_of_a_rust_program() {
    let scratch = folder_with("collatz.rs");
    scratch.run("rustc", "-Cinstrument-coverage collatz.rs");
    train(&scratch, "collatz", "-sparse");
    assert_eq!(line_counts(&scratch, LLVM_COV, "collatz", ["fn main(", "fn length(", "steps += 1"]), [2, 30, 263]);
}

#[test]
#[ignore = "needs LLVM"]
fn an_older_llvm_cov_reads_what_is_written_for_it() {
    let scratch = folder_with("years.c");
    scratch.run("clang-19", &format!("{COVERAGE} years.c -o years"));
    train(&scratch, "years", "--llvm-version=19");
    assert_eq!(line_counts(&scratch, "llvm-cov-19", "years", ["int main(", "found++"]), [2, 72]);
}

#[test]
#[ignore = "needs LLVM"]
fn reports_on_the_programs_of_two_compilers_are_those_of_llvm_cov() {
    let everything = "-show-line-counts-or-regions -show-branches=count -show-mcdc -show-expansions -use-color";
    for compiler in [CLANG, "clang-19"] {
        let scratch = folder_with("years.c");
        scratch.run(compiler, &format!("{COVERAGE} -fcoverage-mcdc years.c -o years"));
        train(&scratch, "years", "-sparse");
        for command in ["export", "export -format=lcov", "report -show-mcdc-summary", &format!("show {everything}")] {
            let theirs = scratch.run(LLVM_COV, &format!("{command} years -instr-profile=merged.profdata"));
            assert_eq!(
                scratch.run(program(), &format!("cov {command} years -instr-profile=raw --exact=false")),
                theirs,
                "{command}"
            );
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn json_for_an_older_release_is_that_of_its_llvm_cov() {
    let scratch = folder_with("years.c");
    scratch.run("clang-19", &format!("{COVERAGE} -fcoverage-mcdc years.c -o years"));
    train(&scratch, "years", "--llvm-version=19");
    let line = "export years -instr-profile=merged.profdata";
    let mut ours = scratch.profweld(&format!("cov {line} --exact=false"));
    ours.env("PROFWELD_LLVM_VERSION", "19").assert().stdout(scratch.run("llvm-cov-19", line));
}

#[test]
#[ignore = "needs LLVM"]
fn lightweight_profiles_are_correlated_with_the_objects() {
    let scratch = folder_with("years.c");
    scratch.run(CLANG, &format!("{COVERAGE} -mllvm -profile-correlate=binary -Wl,--build-id years.c -o years"));
    train(&scratch, "years", "--binary-file=years");
    let theirs = scratch.run(LLVM_COV, "export years -instr-profile=merged.profdata");
    assert_eq!(scratch.run(program(), "cov export years -instr-profile=raw --correlate=binary --exact=false"), theirs);
}

#[test]
#[ignore = "needs LLVM"]
fn every_option_of_llvm_cov_is_known() {
    let scratch = Scratch::new();
    let options = |program: &str, line: &str| -> BTreeSet<String> {
        let help = scratch.run(program, &format!("{line} --help-hidden"));
        let entries = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
        entries
            .filter_map(|line| line.split([' ', '=', '[']).take(2).find(|word| word.starts_with("--")))
            .map(Into::into)
            .collect()
    };
    // Debian's llvm-cov also lists the options of the whole library that it links, as llc does.
    let of_library = &options("llc-22", "") | &options("opt-22", "");
    for command in ["export", "report", "show"] {
        let theirs = &options(LLVM_COV, command) - &of_library;
        assert!(theirs.contains("--instr-profile"));
        assert_eq!(&theirs - &options(program(), &format!("cov {command}")), BTreeSet::new(), "{command}");
    }
}

#[test]
#[ignore = "needs LLVM and lcov"]
fn genhtml_reads_the_lcov() {
    let scratch = folder_with("years.c");
    scratch.run(CLANG, &format!("{COVERAGE} years.c -o years"));
    train(&scratch, "years", "-sparse");
    scratch.run(program(), "cov export -format=lcov years -instr-profile=raw -o lcov.info");
    let lcov = String::from_utf8(scratch.read("lcov.info")).unwrap();
    let lines: Vec<_> = lcov.lines().filter(|line| line.starts_with("DA:")).collect();
    let covered = lines.iter().filter(|line| !line.ends_with(",0")).count();
    let summary = scratch.run("genhtml", "--branch-coverage lcov.info -o html");
    assert_contains(&summary, &format!("({covered} of {} lines)", lines.len()));
    assert_contains(&summary, " branches)");
}

const LIBRARY: &str = r#"
pub fn larger<T: PartialOrd>(left: T, right: T) -> T {
    if left < right { right } else { left }
}

pub fn untested() {}

#[test]
fn numbers() {
    assert_eq!(larger(1, 2), 2);
}
"#;

#[cfg(unix)]
#[test]
#[ignore = "needs LLVM and cargo-llvm-cov"]
fn cargo_llvm_cov_works_with_profweld_as_both_tools() {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", "[package]\nname = 'shop'\nedition = '2024'\n[workspace]\n");
    scratch.write("src/lib.rs", LIBRARY);
    scratch.write("tests/words.rs", "#[test]\nfn words() {\n    assert_eq!(shop::larger('b', 'a'), 'b');\n}\n");
    let ours = ["links/llvm-cov", "links/llvm-profdata"].map(|name| scratch.path(name));
    scratch.run(program(), "link links");
    let theirs = [LLVM_COV, LLVM_PROFDATA].map(Into::into);
    let run_with = |[cov, profdata]: &[std::path::PathBuf; 2], exact: &str, line: &str| {
        let mut cargo = Command::new("cargo");
        cargo.env("PROFWELD_EXACT", exact);
        cargo.current_dir(scratch.root()).env("LLVM_COV", cov).env("LLVM_PROFDATA", profdata);
        stdout_of(cargo.env("CARGO_TARGET_DIR", scratch.path("target")).arg("llvm-cov").args(line.split_whitespace()))
    };

    run_with(&ours, "1", "--html");
    // Each of the two builds of `larger` takes only one way.
    assert_contains(&run_with(&ours, "1", "report --lcov"), "DA:2,2\nDA:3,2\nDA:4,2\nDA:6,0\n");
    assert_contains(&run_with(&ours, "1", "report --codecov"), r#""3":"3/3""#);
    for format in ["--json", "--cobertura", "--show-missing-lines", "--fail-under-lines=80"] {
        assert_contains(&run_with(&ours, "1", &format!("report {format}")), "lib.rs");
    }
    let index = String::from_utf8(scratch.read("target/llvm-cov/html/index.html")).unwrap();
    let link = index.split_once("<a href=\"").unwrap().1.split('"').next().unwrap();
    let page = String::from_utf8(scratch.read(&format!("target/llvm-cov/html/{link}"))).unwrap();
    assert_contains(&page, "shop::larger");
    assert_contains(&page, "1 never called");
    for format in ["--lcov", "--json", "--text --show-instantiations", "--summary-only"] {
        let report = run_with(&ours, "0", &format!("report {format}"));
        assert_contains(&report, if format.starts_with("--text") { "shop::larger" } else { "lib.rs" });
        assert_eq!(report, run_with(&theirs, "0", &format!("report {format}")), "{format}");
    }
}
