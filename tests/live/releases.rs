//! Other releases of Clang: their profiles are read, and they read what is written for them.

use crate::common::Scratch;
use crate::{CLANG, assert_contains, entry_count, folder_with, train};

/// A profile that does not match the source is then an error.
const STRICT: &str = "-Werror -Wprofile-instr-out-of-date -Wprofile-instr-unprofiled";
const MCDC: &str = "-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc";

fn clang_23() -> String {
    std::env::var("CLANG_23").unwrap_or_else(|_| "clang-23".into())
}

fn indexed_version(scratch: &Scratch) -> u8 {
    scratch.read("merged.profdata")[8]
}

#[test]
#[ignore = "needs Clang 23"]
fn clang_23_uses_what_is_written_for_it_and_for_older_releases() {
    let scratch = folder_with("dispatch.c");
    scratch.run(clang_23(), "-O1 -fprofile-generate dispatch.c -o dispatch");
    for (flags, version) in [("--llvm-version=22", 13), ("", 14), ("--llvm-version=24", 14)] {
        train(&scratch, "dispatch", flags);
        assert_eq!((scratch.read("raw/1.profraw")[8], indexed_version(&scratch)), (11, version));
        let use_flags = format!("-O1 -fprofile-use=merged.profdata {STRICT} -mllvm -disable-icp");
        let ir = scratch.run(clang_23(), &format!("{use_flags} dispatch.c -S -emit-llvm -o -"));
        assert_eq!(["@main(", "@apply(", "@negate("].map(|name| entry_count(&ir, name)), [2, 300, 20]);
        assert_contains(&ir, "!\"VP\", i32 0, i64 300,");
    }
}

/// Two units share an inline function. The bitmaps have one byte and several, and one is of a static function.
fn folder_with_conditions() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("shared.h", "inline bool small(int n) { return n > 0 && n < 4; }\n");
    scratch.write(
        "other.cpp",
        "#include \"shared.h\"
         static bool odd(int n) { return (n == 1 || n == 3) && (n < 9 || n > 9) && (n != 5 || n != 7); }
         int other(int n) { return odd(n) + small(n + 2); }\n",
    );
    scratch.write(
        "main.cpp",
        "#include \"shared.h\"
         int other(int);
         int main(int, char **words) { int n = *words[1] - '0'; return other(n) > 9 || !small(n); }\n",
    );
    scratch
}

#[test]
#[ignore = "needs LLVM and Clang 23"]
fn clang_23_gives_the_coverage_of_22_however_it_is_correlated() {
    let scratch = folder_with_conditions();
    let as_text = |compiler: &str, [main, other]: [&str; 2], merge_flags: &str| {
        for (unit, kind) in [("main", main), ("other", other)] {
            let correlate = if kind.is_empty() { String::new() } else { format!("-mllvm -profile-correlate={kind}") };
            scratch.run(compiler, &format!("-g {MCDC} {correlate} -c {unit}.cpp"));
        }
        scratch.run(compiler, "-fprofile-instr-generate -Wl,--build-id main.o other.o -o program");
        train(&scratch, "program", &format!("{merge_flags} --llvm-version=22"));
        scratch.run("llvm-profdata-22", "merge --text merged.profdata")
    };
    let expected = as_text(CLANG, ["", ""], "");
    assert_eq!(expected.matches("Bitmap Byte Values").count(), 3);
    assert_eq!(as_text(&clang_23(), ["", ""], ""), expected);
    for (kind, flag) in [("binary", "--binary-file=program"), ("debug-info", "--debug-info=program")] {
        for kinds in [[kind, kind], [kind, ""], ["", kind]] {
            assert_eq!(as_text(&clang_23(), kinds, flag), expected, "{kinds:?}");
        }
    }
}

/// Clang 19 and 22 write one raw version, but hash large functions in different ways.
#[test]
#[ignore = "needs Clang 19, 22 and 23"]
fn each_clang_finds_the_default_output_of_its_own_profiles_up_to_date() {
    let scratch = Scratch::new();
    let function =
        |number: usize| format!("int f{number}(int n) {{ {} return n; }}\n", "if (n > 7) n--; ".repeat(11 + number));
    let compilers = [("clang-19", [12, 12]), (CLANG, [13, 12]), (&clang_23(), [14, 14])];
    // One large function is enough to tell Clang 22 from 19.
    for (functions, (compiler, versions)) in [1, 12].into_iter().flat_map(|count| compilers.map(|each| (count, each))) {
        scratch.write("app.c", (0..functions).map(function).collect::<String>() + "int main(void) { return f0(0); }\n");
        for (kind, version) in ["instr-", ""].into_iter().zip(versions) {
            scratch.run(compiler, &format!("-fprofile-{kind}generate app.c -o app"));
            train(&scratch, "app", "");
            assert_eq!(indexed_version(&scratch), version, "{compiler} {kind} {functions}");
            let ir = scratch
                .run(compiler, &format!("-fprofile-{kind}use=merged.profdata {STRICT} app.c -S -emit-llvm -o -"));
            assert_eq!(entry_count(&ir, "@f0("), 2);
        }
    }
}
