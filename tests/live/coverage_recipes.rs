//! Whole projects go from their build folder to a report, by the commands in `docs/coverage-recipes.md`.
#![cfg(unix)]

use std::process::{Command, Output};

use crate::assert_contains;
use crate::common::{Scratch, program};
use crate::lcov::read_lcov;

const RECIPES: &str = include_str!("../../docs/coverage-recipes.md");

/// The first block of code under a heading.
fn recipe(heading: &str) -> &'static str {
    let section = RECIPES.split_once(&format!("\n## {heading}\n")).unwrap().1;
    section.split("```").nth(1).unwrap().split_once('\n').unwrap().1
}

/// The lines of a service's recipe that run profweld.
fn commands_of(heading: &str) -> String {
    let commands = recipe(heading).lines().filter_map(|line| Some(&line[line.find("profweld cov ")?..]));
    commands.collect::<Vec<_>>().join("\n")
}

fn shell(scratch: &Scratch, script: &str) -> Output {
    let folder = std::path::Path::new(program()).parent().unwrap();
    let mut bash = Command::new("bash");
    bash.current_dir(scratch.root()).env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    bash.env_remove("CARGO_TARGET_DIR").env_remove("PROFWELD_EXACT");
    bash.envs([("GITHUB_BASE_REF", "main"), ("GITHUB_STEP_SUMMARY", "summary.md"), ("CI_DEFAULT_BRANCH", "main")]);
    bash.args(["-ec", script]).output().unwrap()
}

#[track_caller]
fn succeed(scratch: &Scratch, script: &str) -> String {
    let output = shell(scratch, script);
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The name and the lines that never ran of each row of a table.
fn missed_lines(printed: &str) -> Vec<String> {
    let table = printed.rsplit_once("Not Run\n").unwrap().1;
    let rows = table.lines().filter(|line| line.contains('%') && !line.starts_with("TOTAL"));
    let summary = |row: &str| {
        let cells: Vec<_> = row.split_whitespace().collect();
        [&cells[..1], &cells[13..]].concat().join(" ")
    };
    rows.map(summary).collect()
}

const CMAKE_LISTS: &str = "
cmake_minimum_required(VERSION 3.20)
project(shop C CXX)
enable_testing()
include(FetchContent)
FetchContent_Declare(vendor DOWNLOAD_COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_SOURCE_DIR}/.vendor <SOURCE_DIR>)
FetchContent_MakeAvailable(vendor)
add_library(prices SHARED src/prices.c)
set_target_properties(prices PROPERTIES VERSION 1.2 SOVERSION 1)
add_library(stock STATIC src/stock.cpp)
add_executable(tool src/tool.c)
foreach(name cheap dear)
  add_executable(${name} tests/${name}.cpp)
  target_link_libraries(${name} prices stock vendor)
  add_test(${name} ${name})
endforeach()
";

const PRICES: &str = "\
int price(int count) {
  if (count < 0)
    return -1; // LCOV_EXCL_LINE
  if (count > 10)
    return 9 * count;
  return 10 * count;
}
";

#[test]
#[ignore = "needs Clang, CMake and git"]
fn a_cmake_project_goes_from_its_build_folder_to_a_pull_request() {
    let scratch = Scratch::new();
    scratch.write("CMakeLists.txt", CMAKE_LISTS);
    scratch.write(".vendor/CMakeLists.txt", "add_library(vendor SHARED vendor.c)\n");
    scratch.write(".vendor/vendor.c", "int unused(void) { return 1; }\n");
    scratch.write("src/prices.c", PRICES);
    scratch.write("src/stock.cpp", "int stock(int count) {\n  if (count > 99)\n    return 0;\n  return count;\n}\n");
    scratch.write("src/tool.c", "int main(void) {\n  return 0;\n}\n");
    scratch.write("src/spare.c", "int spare(void) {\n  return 0;\n}\n");
    for (name, count) in [("cheap", 1), ("dear", 20)] {
        let test =
            format!("extern \"C\" int price(int);\nint stock(int);\nint main() {{ return !price(stock({count})); }}\n");
        scratch.write(&format!("tests/{name}.cpp"), test);
    }
    let rows = missed_lines(&succeed(&scratch, recipe("CMake")));
    assert_eq!(rows, ["src/prices.c", "src/spare.c 1-3", "src/stock.cpp 3", "src/tool.c 1-3"]);

    succeed(&scratch, &commands_of("Codecov"));
    assert_eq!(read_lcov(&String::from_utf8(scratch.read("lcov.info")).unwrap())["src/prices.c"].lines[&2], 2);
    succeed(&scratch, &commands_of("SonarQube"));
    assert_contains(&scratch.run("xmllint", "--xpath //file/@path sonar-coverage.xml"), "src/stock.cpp");
    succeed(&scratch, &commands_of("An editor"));

    succeed(
        &scratch,
        "git init -qb main && git add src tests .vendor && git -c user.name=Test -c user.email=t@example.org commit -qm base",
    );
    succeed(&scratch, &commands_of("GitHub"));
    scratch.write("src/prices.c", format!("{PRICES}int refund(int count) {{\n  return -price(count);\n}}\n"));
    succeed(&scratch, recipe("CMake"));
    for service in ["GitHub", "GitLab"] {
        let failed = shell(&scratch, &commands_of(service));
        assert_contains(&String::from_utf8_lossy(&failed.stderr), "error: 0 of 3 added lines ran");
    }
    assert_contains(
        &String::from_utf8(scratch.read("summary.md")).unwrap(),
        "| `src/prices.c` | 3 | 3 | 0.00% | 8-10 |",
    );
    assert_contains(&String::from_utf8(scratch.read("coverage.xml")).unwrap(), r#"filename="src/prices.c""#);
}

/// Only the documentation test runs the first function, and each other test takes one way through the second.
const LIBRARY: &str = "\
/// ```
/// assert_eq!(NAME::documented(1), 1);
/// ```
pub fn documented<T>(value: T) -> T {
    value
}
/// ```
/// let _ = 1;
/// ```
pub fn idle() {}
pub fn sign(number: i32) -> i32 {
    if number < 0 {
        return -1;
    }
    1
}
#[cfg(test)]
mod tests {
    fn unused() {}
    #[test]
    fn positive() {
        assert_eq!(super::sign(1), 1);
    }
}
";

#[test]
#[ignore = "needs Cargo with rustdoc"]
fn a_cargo_workspace_counts_its_unit_integration_and_documentation_tests() {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", "[workspace]\nmembers = ['new', 'newer', 'old']\nresolver = '3'\n");
    let write_manifest = |name: &str, edition: u32, version: &str| {
        let manifest = format!("[package]\nname = '{name}'\nedition = '{edition}'\nversion = '{version}'\n");
        scratch.write(&format!("{name}/Cargo.toml"), manifest);
    };
    for (name, edition) in [("new", 2024), ("newer", 2024), ("old", 2021)] {
        write_manifest(name, edition, "1.0.0");
        scratch.write(&format!("{name}/src/lib.rs"), LIBRARY.replace("NAME", name));
        scratch.write(
            &format!("{name}/tests/negative.rs"),
            format!("#[test]\nfn negative() {{\n    {name}::sign(-1);\n}}\n"),
        );
    }
    let rows = missed_lines(&succeed(&scratch, recipe("Cargo")));
    assert_eq!(rows, ["new/src/lib.rs 10", "newer/src/lib.rs 10", "old/src/lib.rs 10"]);

    // The programs of the earlier version stay in `target`, with other lines.
    write_manifest("old", 2021, "2.0.0");
    scratch.write("old/src/lib.rs", format!("\n\n{}", LIBRARY.replace("NAME", "old")));
    let rows = missed_lines(&succeed(&scratch, recipe("Cargo")));
    assert_eq!(rows, ["new/src/lib.rs 10", "newer/src/lib.rs 10", "old/src/lib.rs 12"]);
}
