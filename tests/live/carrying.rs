//! rustc uses a profile that was carried over from another release of a crate.

use std::process::Command;

use crate::common::{Scratch, stdout_of};
use crate::entry_count;

/// Its two versions differ in their control flow.
const LIBRARY: &str = "
    #[inline(never)]
    pub fn step(n: u64) -> u64 {
        #[cfg(two)]
        if n % 3 == 0 { return std::hint::black_box(n) / 3; }
        n + 1
    }";

const PROGRAM: &str = "
    use std::hint::black_box;
    #[inline(never)]
    fn twice<T: Copy + std::ops::Add<Output = T>>(value: T) -> T { black_box(value) + value }
    #[inline(never)]
    fn collatz(mut n: u64) { while n > 1 { n = black_box(if n % 2 == 0 { n / 2 } else { 3 * n + 1 }); } }
    fn main() {
        for n in 1..=777 { collatz(black_box(n)); }
        for n in 0..30 { black_box(twice::<u8>(n)); }
        for n in 0..400 { black_box(twice::<u64>(n)); }
        for n in 0..11 { black_box(one::step(black_box(n))); }
        for n in 0..2200 { black_box(two::step(black_box(n))); }
    }";

/// Builds both versions of the library and the program, with `flags` and the hashes of `release`.
fn build(scratch: &Scratch, release: &str, flags: &str) {
    let rustc = format!("-O -Ccodegen-units=1 --edition=2021 {flags}");
    for version in ["one", "two"] {
        let library = format!("--crate-type=lib --crate-name=steps --cfg={version} -Cextra-filename={version}");
        scratch.run("rustc", &format!("{rustc} -Cmetadata={release}{version} {library} steps.rs"));
    }
    let libraries = "--extern one=libstepsone.rlib --extern two=libstepstwo.rlib";
    scratch.run("rustc", &format!("{rustc} -Cmetadata={release} {libraries} app.rs"));
}

#[test]
#[ignore = "needs rustc with its profile runtime"]
fn rustc_finds_the_counts_of_an_earlier_release_in_both_manglings() {
    for mangling in ["", "-Csymbol-mangling-version=v0"] {
        let scratch = Scratch::new();
        scratch.write("steps.rs", LIBRARY);
        scratch.write("app.rs", PROGRAM);
        build(&scratch, "old", &format!("{mangling} -Cprofile-generate"));
        stdout_of(Command::new(scratch.path("app")).env("LLVM_PROFILE_FILE", scratch.path("old.profraw")));
        build(&scratch, "new", &format!("{mangling} -Cprofile-generate"));
        scratch.profweld("merge old.profraw --for-program=app -o carried").assert().success();

        let carried = scratch.path("carried");
        build(&scratch, "new", &format!("{mangling} -Cprofile-use={} --emit=link,llvm-ir", carried.display()));
        let ir = |file: &str| String::from_utf8(scratch.read(file)).unwrap();
        assert_eq!(entry_count(&ir("app.ll"), "7collatz"), 777);
        assert_eq!(["stepsone.ll", "stepstwo.ll"].map(|file| entry_count(&ir(file), "4step")), [11, 2200]);
        if mangling.is_empty() {
            // The two instances demangle alike and have one shape, so neither may get the counts of the other.
            let program = ir("app.ll");
            let mut instances = program.lines().filter(|line| line.starts_with("define") && line.contains("5twice"));
            assert!(instances.clone().count() == 2 && instances.all(|line| !line.contains("!prof")));
        } else {
            assert_eq!(["5twiceh", "5twicey"].map(|name| entry_count(&ir("app.ll"), name)), [30, 400]);
        }
    }
}
