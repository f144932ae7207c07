//! Random programs in C++ and Rust print each statement and condition that they run, and the reports must agree.
//!
//! A project has shared code and three programs. Two of them build the shared code in different ways, and the third
//! never runs. `PROFWELD_SEED` gives other projects.

use std::collections::BTreeMap;
use std::process::Command;

use crate::CLANG;
use crate::common::{Scratch, program, stdout_of};
use crate::lcov::read_lcov;

/// The name of each program, whether it is built as the variant, and how often it runs.
const PROGRAMS: [(&str, bool, u32); 3] = [("usual", false, 2), ("variant", true, 3), ("idle", false, 0)];

/// The end of a line that no build may have.
const OPTIONAL: &str = " // optional";

/// What differs between the languages.
struct Language {
    extension: &'static str,
    /// It defines `hit`, which prints where it is called, `flip`, which also prints its random result, and `pick`.
    runtime: &'static str,
    /// The shared code and a program, in which `BODY` stands for a block and `GENERIC` for one that may use `T`.
    shared: &'static str,
    program: &'static str,
    /// Statements, with their lines separated by `|`. They may have a `BODY`, or a `MAYBE`, which a build may leave out.
    statements: &'static [&'static str],
    generic_statements: &'static [&'static str],
    build: fn(&Scratch, &str, bool),
}

const CPP: Language = Language {
    extension: "cpp",
    runtime: r#"
        #include <stdio.h>
        #include <stdlib.h>
        int pick() { static unsigned state = atoi(getenv("SEED")); return rand_r(&state) % 3; }
        void hit(const char *file, int line) { printf("%s %d true\n", file, line); }
        bool flip(const char *file, int line) {
          bool side = pick() == 0;
          printf("%s %d %s\n", file, line, side ? "true" : "false");
          return side;
        }"#,
    shared: "int pick();|void hit(const char * = __builtin_FILE(), int = __builtin_LINE());\
        |bool flip(const char * = __builtin_FILE(), int = __builtin_LINE());\
        |#define LEAVE_IF(condition) do { if (condition) return; } while (0)|#define TWICE for (int t = 0; t < 2; t++)\
        |inline void plain() {|BODY|}|static void local() {|BODY|}|inline void unused() {|BODY|}\
        |template <class T> void generic() {|GENERIC|}|struct Thing {|Thing() {|BODY|}|~Thing() {|BODY|}|};",
    program: "#include \"shared.cpp\"|static void own() {|BODY|}|int main() {|hit();|for (int turn = 0; turn < 4; turn++) {\
        |if (pick()) plain();|if (pick()) local();|if (pick()) own();|if (pick()) generic<char>();\
        |if (!pick()) generic<long>();|if (!pick()) Thing();|}|}",
    statements: &[
        "if (flip()) {|BODY|}",
        "if (flip()) {|BODY|} else if (flip()) {|BODY|} else {|BODY|}",
        "if (flip() &&|flip())|hit();",
        "if (flip())|return;",
        "LEAVE_IF(!pick());",
        "{|BODY|}",
        "TWICE {|BODY|}",
        "while (flip()) {|BODY|if (flip())|continue;|hit();|if (flip())|break;|hit();|}",
        "do {|BODY|} while (flip());",
        "switch (pick()) {|case 0:|hit();|case 1: {|BODY|break;|}|default:|hit();|}",
        "{|auto later = [](auto) {|BODY|};|if (!pick()) later(1);|if (!pick()) later('a');|}",
        "#ifdef VARIANT|MAYBE|#else|MAYBE|#endif",
    ],
    // Clang's mapping is wrong after a `return` from a discarded arm, so these have none.
    generic_statements: &["if constexpr (sizeof(T) == 1) {|hit();|} else {|hit();|}"],
    build: |scratch, name, is_variant| {
        scratch.run(CLANG, "-fno-threadsafe-statics -c runtime.cpp");
        let variant = if is_variant { "-DVARIANT" } else { "" };
        let flags = "-w -std=c++17 -fno-exceptions -fprofile-instr-generate -fcoverage-mapping -Wl,--build-id";
        scratch.run(CLANG, &format!("{flags} {variant} {name}.cpp runtime.o -o {name}"));
    },
};

const RUST: Language = Language {
    extension: "rs",
    runtime: r#"
        use std::panic::Location;
        use std::sync::atomic::{AtomicU32, Ordering};
        static TURNS: AtomicU32 = AtomicU32::new(0);
        pub fn pick() -> u32 {
            let seed: u32 = std::env::var("SEED").unwrap().parse().unwrap();
            let mixed = (seed + TURNS.fetch_add(1, Ordering::Relaxed)).wrapping_mul(0x9e37_79b9);
            ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 16) % 3
        }
        #[track_caller]
        pub fn hit() { println!("{} {} true", Location::caller().file(), Location::caller().line()); }
        pub fn flip() -> bool { pick() == 0 }"#,
    // rustc counts what `cfg` takes out of an inner block as a part of that block, so there is none there.
    shared: "mod runtime;|pub use runtime::*;|#[inline]|pub fn inlined() {|BODY|}\
        |pub fn plain() {|#[cfg(variant)]|{|MAYBE|}|#[cfg(not(variant))]|{|MAYBE|}|BODY|}\
        |pub fn unused() {|BODY|}|pub fn generic<T>() {|GENERIC|}|pub struct Thing;\
        |impl Drop for Thing {|fn drop(&mut self) {|BODY|}|}",
    program: "use shared::*;|fn own() {|BODY|}|fn main() {|hit();|for _ in 0..4 {|if flip() { plain() }\
        |if flip() { inlined() }|if flip() { own() }|if flip() { generic::<u8>() }|if flip() { generic::<u64>() }\
        |if flip() { drop(Thing) }|}|}",
    statements: &[
        "if flip() {|BODY|}",
        "if flip() {|BODY|} else if flip() {|BODY|} else {|BODY|}",
        "if flip() {|return;|}",
        "let 0 = pick() else {|hit();|return;|};",
        "for _ in 0..pick() {|BODY|if flip() {|continue;|}|hit();|}",
        "loop {|BODY|if !flip() {|break;|}|hit();|}",
        "match pick() {|0 => {|BODY|}|1 if flip() => {|hit();|}|_ => {}|}",
        "let later = \\ {|BODY|};|if flip() { later() }",
    ],
    generic_statements: &["if size_of::<T>() == 1 {|MAYBE|} else {|MAYBE|}"],
    build: |scratch, name, is_variant| {
        // As with a unit test and an integration test, the two builds of the library have different names.
        let variant = if is_variant { "--cfg=variant -Cmetadata=variant" } else { "" };
        let flags = format!("--edition=2021 -Awarnings -Cinstrument-coverage -Clink-arg=-Wl,--build-id {variant}");
        scratch.run("rustc", &format!("{flags} --crate-type=rlib shared.rs"));
        scratch.run("rustc", &format!("{flags} {name}.rs --extern=shared=libshared.rlib"));
    },
};

/// Where in a function some lines are.
#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    is_optional: bool,
    is_generic: bool,
}

/// Adds the lines of `template` to `source`, with random blocks in it.
fn expand(template: &str, nesting: Nesting, language: &Language, random: &mut fastrand::Rng, source: &mut String) {
    for line in template.split('|') {
        let inner = match line {
            "BODY" => nesting,
            "MAYBE" => Nesting { is_optional: true, ..nesting },
            "GENERIC" => Nesting { is_generic: true, ..nesting },
            _ => {
                // A backslash stands for the bars of a closure.
                *source +=
                    &format!("{}{}\n", line.replace('\\', "||"), if nesting.is_optional { OPTIONAL } else { "" });
                continue;
            }
        };
        let inner = Nesting { depth: inner.depth + 1, ..inner };
        let statements =
            [language.statements, if inner.is_generic { language.generic_statements } else { &[] }].concat();
        expand("hit();", inner, language, random, source);
        for _ in 0..random.usize(..=4usize.saturating_sub(inner.depth)) {
            expand(statements[random.usize(..statements.len())], inner, language, random, source);
            expand("hit();", inner, language, random, source);
        }
    }
}

/// Builds and runs the programs of one project. Returns how often each line printed `true` and `false`.
fn run_project(scratch: &Scratch, language: &Language, seed: u64) -> BTreeMap<(String, u32), [u64; 2]> {
    let mut random = fastrand::Rng::with_seed(seed);
    scratch.write(&format!("runtime.{}", language.extension), language.runtime);
    let programs = PROGRAMS.map(|(name, ..)| (name, language.program));
    for (name, template) in [("shared", language.shared)].into_iter().chain(programs) {
        let mut source = String::new();
        expand(template, Nesting::default(), language, &mut random, &mut source);
        scratch.write(&format!("{name}.{}", language.extension), source);
    }
    let mut printed = BTreeMap::<_, [u64; 2]>::new();
    for (name, is_variant, runs) in PROGRAMS {
        (language.build)(scratch, name, is_variant);
        for run in 0..runs {
            let mut program = Command::new(scratch.path(name));
            program.env("SEED", random.u16(..).to_string());
            program.env("LLVM_PROFILE_FILE", scratch.path(&format!("raw/{name}-{run}.profraw")));
            for line in stdout_of(&mut program).lines() {
                let words: Vec<_> = line.split(' ').collect();
                let place = (words[0].trim_start_matches("./").to_owned(), words[1].parse().unwrap());
                printed.entry(place).or_default()[usize::from(words[2] == "false")] += 1;
            }
        }
    }
    printed
}

fn check_projects(language: &Language, projects: u64) {
    let first_seed = std::env::var("PROFWELD_SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut lines_checked = [0; 2];
    for seed in first_seed..first_seed + projects {
        let scratch = Scratch::new();
        let printed = run_project(&scratch, language, seed);
        let lcov =
            scratch.run(program(), "cov export -format=lcov -instr-profile=raw idle -object usual -object variant");
        let records = read_lcov(&lcov);
        for name in ["shared", "usual", "variant", "idle"].map(|name| format!("{name}.{}", language.extension)) {
            let record = records.iter().find(|(path, _)| path.ends_with(&name)).unwrap().1;
            let source = String::from_utf8(scratch.read(&name)).unwrap();
            for (number, line) in (1..).zip(source.lines()) {
                let sides = printed.get(&(name.clone(), number)).copied().unwrap_or_default();
                let place = format!("seed {seed}, {name}:{number}: {line}");
                if line.ends_with(OPTIONAL) && sides == [0, 0] && !record.lines.contains_key(&number) {
                    continue;
                }
                if line.starts_with("hit();") {
                    assert_eq!(record.lines.get(&number), Some(&sides[0]), "{place}");
                    lines_checked[usize::from(sides[0] > 0)] += 1;
                } else if line.contains("flip()") && language.extension == "cpp" {
                    // Stable rustc records no branches, and Clang none for a function that no program uses.
                    let ways = record.branches.get(&number).map_or(&[None; 2][..], Vec::as_slice);
                    let ways: Vec<_> = ways.iter().map(|count| count.unwrap_or(0)).collect();
                    assert_eq!(ways, sides, "{place}");
                }
            }
        }
    }
    assert!(lines_checked.iter().all(|&lines| lines > 100), "{lines_checked:?} lines that never ran, and that ran");
}

#[test]
#[ignore = "needs Clang"]
fn programs_in_cpp_count_themselves() {
    check_projects(&CPP, 10);
}

#[test]
#[ignore = "needs rustc"]
fn programs_in_rust_count_themselves() {
    check_projects(&RUST, 5);
}
