//! `stale`.

use serde_json::json;

use crate::common::Scratch;
use crate::{assert_has, printed, printed_json, rows, scratch, warnings};

/// The usable, reshaped and gone counts.
fn verdicts(scratch: &Scratch, arguments: &str) -> [u64; 3] {
    let report = printed_json(scratch, &format!("stale --json {arguments}"));
    ["usable", "reshaped", "gone"]
        .map(|key| (report[key].as_f64().unwrap() * report["total"].as_f64().unwrap()).round() as u64)
}

#[test]
fn counters_are_judged_by_name_and_hash_in_any_object_format() {
    let scratch = scratch();
    assert_eq!(verdicts(&scratch, "old.profraw --program=old-counters.so"), [101, 0, 0]);
    for program in ["new-counters.so", "new-arm64.o", "new-powerpc.o", "new-x86_64.o"] {
        assert_eq!(verdicts(&scratch, &format!("old.profraw --program={program}")), [31, 10, 60], "{program}");
    }
    assert_eq!(verdicts(&scratch, "old.profraw --program=new-counters.so --program=old-counters.so"), [101, 0, 0]);
    let report = printed_json(&scratch, "stale --json old.profraw --program=new-counters.so");
    assert_eq!(rows(&report["reshaped_functions"], &["name", "total"]), ["shop::price(int) 10"]);
    assert_eq!(rows(&report["gone_functions"], &["name", "total"]), ["shop::wrap(int) 60"]);
}

#[test]
fn only_the_shape_that_does_not_fit_is_lost() {
    let scratch = scratch();
    printed(&scratch, "merge old.profraw new.profraw -o both");
    assert_eq!(verdicts(&scratch, "both --program=new-counters.so"), [133, 10, 60]);
}

#[test]
fn lightweight_builds_have_their_hashes_in_unloaded_sections_or_debug_info() {
    let scratch = scratch().with_copy_of("correlate");
    for folder in ["binary", "debug-info"] {
        printed(&scratch, &format!("stale {folder}/expected.proftext --program={folder}/program --min-usable=100"));
    }
}

#[test]
fn the_gate_fails_below_its_minimum() {
    let scratch = scratch();
    printed(&scratch, "stale old.samples --program=new-probes.so --min-usable=50%");
    let refusal = scratch.failure("stale old.samples --program=new-probes.so --min-usable=50.01");
    assert_has(&refusal, "the build can use 50.00% of the profile, below the minimum of 50.01%");
    scratch.write("no-counts", "main\n1\n1\n0\n");
    scratch.failure("stale no-counts --program=old-counters.so --min-usable=1");
}

#[test]
fn samples_are_judged_by_what_the_build_has_and_the_rest_is_named() {
    let scratch = scratch();
    assert_eq!(verdicts(&scratch, "old.samples --program=old-probes.so"), [1000, 0, 0]);
    for (program, counts, unchecked) in [
        ("new-probes.so", [500, 300, 200], json!([])),
        ("new-debug.so", [0, 0, 200], json!(["probe_checksums"])),
        ("new-plain.so", [0, 0, 200], json!(["debug_info", "probe_checksums"])),
    ] {
        assert_eq!(verdicts(&scratch, &format!("old.samples --program={program}")), counts, "{program}");
        assert_eq!(
            printed_json(&scratch, &format!("stale --json old.samples --program={program}"))["unchecked"],
            unchecked
        );
    }
    assert_has(
        &printed(&scratch, "stale old.samples --program=new-plain.so"),
        "Not checked: debug info, which the build",
    );
}

#[test]
fn probes_need_a_build_with_probes_but_lines_suit_any() {
    let scratch = scratch();
    let report = printed_json(&scratch, "stale --json old.samples --program=new-debug.so");
    assert_eq!(rows(&report["ignored_functions"], &["name", "total"]), ["main 500", "shop::price(int) 300"]);
    let refusal = scratch.failure("stale old.samples --program=new-debug.so --min-usable=1");
    assert_has(&refusal, "would ignore 80.00% of the profile: the profile is of pseudo-probes");
    scratch.write("lines", "main:100:1\n 1: 60\n 2: _ZL5roundi:40\n  1: 40\n");
    assert_eq!(verdicts(&scratch, "lines --program=new-probes.so"), [100, 0, 0]);
}

#[test]
fn a_format_that_the_compiler_cannot_read_is_ignored() {
    let scratch = scratch();
    printed(&scratch, "merge --llvm-version=23 old.profraw -o newer");
    let refusal = scratch.failure("stale newer --program=old-counters.so --min-usable=1");
    assert_has(&refusal, "would ignore 100.00% of the profile: LLVM 22 made the build");
}

#[test]
fn what_renaming_would_save_is_counted() {
    let scratch = scratch();
    scratch.write("profile", "main.llvm.7:60:1\n 1: 50\n 2: vanished:10\n  1: 10\n_ZL5roundi.__uniq.1:40:1\n 1: 40\n");
    let report = printed_json(&scratch, "stale --json profile --program=new-debug.so");
    assert_eq!([&report["gone"], &report["recoverable"]], [1.0, 0.9]);
    assert_has(&printed(&scratch, "stale profile --program=new-debug.so"), "90  of those gone, usable again");
}

#[test]
fn an_inlinee_that_is_gone_takes_its_own_inlinees_along() {
    let scratch = scratch();
    scratch.write("profile", "main:100:1\n 1: 60\n 2: vanished:40\n  1: 10\n  2: _ZL5roundi:30\n   1: 30\n");
    assert_eq!(verdicts(&scratch, "profile --program=new-debug.so"), [60, 0, 40]);
    assert_eq!(verdicts(&scratch, "profile --program=new-plain.so"), [100, 0, 0]);
    // Without debug info the build cannot tell, and a gate does not pass on that.
    printed(&scratch, "stale profile --program=new-plain.so --min-usable=60");
    assert_has(&scratch.failure("stale profile --program=new-plain.so --min-usable=61"), "known to use only 60.00%");
}

#[test]
fn md5_names_and_heap_profiles_are_judged_too() {
    let scratch = scratch();
    printed(&scratch, "merge --sample --extbinary --use-md5 old.samples -o hashed");
    assert_eq!(verdicts(&scratch, "hashed --program=new-probes.so"), [500, 300, 200]);
    assert_has(&printed(&scratch, "stale hashed --program=new-probes.so"), "300  shop::price(int)");
    assert_eq!(verdicts(&scratch, "expected/run1.profdata --program=orchard.debug"), [4128, 0, 0]);
    assert_eq!(verdicts(&scratch, "expected/run1.profdata --program=new-debug.so"), [4112, 0, 16]);
}

#[test]
fn the_likely_cause_of_a_poor_result_is_given() {
    let scratch = scratch();
    assert_has(
        &warnings(&scratch, "stale old.profraw --program=new-ir.so"),
        "and the build has IR, whose hashes differ",
    );
    printed(&scratch, "merge --text old.profraw -o text");
    scratch.write("moved", String::from_utf8(scratch.read("text")).unwrap().replace("shop.cpp:", "/ci/shop.cpp:"));
    assert_has(
        &warnings(&scratch, "stale moved --program=old-counters.so"),
        "19.80% of the profile is lost only to names that the compiler made up; merge --for-program",
    );
    assert_has(
        &scratch.failure("stale old.profraw --program=new-plain.so"),
        "new-plain.so: the program has no profile counters",
    );
    assert_has(&scratch.failure("stale old.profraw --program=shop.cpp"), "not an object file");
}

#[test]
#[ignore = "needs clang 22"]
fn the_verdicts_are_those_of_the_compiler() {
    let scratch = scratch();
    for (generate, using) in
        [("-fprofile-generate", "-fprofile-use"), ("-fprofile-instr-generate", "-fprofile-instr-use")]
    {
        scratch.run("clang++-22", &format!("{generate} -DEDITED=0 shop.cpp -o old"));
        scratch.run("env", "LLVM_PROFILE_FILE=run.profraw ./old");
        printed(&scratch, "merge run.profraw -o profile");
        scratch.run("clang++-22", &format!("{generate} -DEDITED=1 shop.cpp -s -o new"));
        let report = printed_json(&scratch, "stale --json profile --program=new");
        assert_eq!(rows(&report["reshaped_functions"], &["name"]), ["shop::price(int)"]);
        assert_eq!(rows(&report["gone_functions"], &["name"]), ["shop::wrap(int)"]);
        let mut compile = std::process::Command::new("clang++-22");
        compile.current_dir(scratch.root()).args([&format!("{using}=profile"), "-DEDITED=1", "-c", "shop.cpp"]);
        let complaints = String::from_utf8(compile.output().unwrap().stderr).unwrap();
        assert!(
            complaints.contains("(hash mismatch) _ZN4shop5priceEi") || complaints.contains("1 has mismatched data")
        );
    }
}

#[test]
#[ignore = "needs clang 22"]
fn the_build_decides_between_the_counts_from_before_and_after_inlining() {
    let scratch = scratch();
    scratch.run("clang++-22", "-O2 -fprofile-generate shop.cpp -o first");
    scratch.run("env", "LLVM_PROFILE_FILE=first.raw ./first");
    printed(&scratch, "merge first.raw -o first.profdata");
    scratch.run("clang++-22", "-O2 -fprofile-use=first.profdata -fcs-profile-generate shop.cpp -o second");
    scratch.run("env", "LLVM_PROFILE_FILE=second.raw ./second");
    printed(&scratch, "merge first.profdata second.raw -o both");
    for program in ["first", "second"] {
        printed(&scratch, &format!("stale both --program={program} --min-usable=100"));
    }
}

/// Whether Clang gives `function` of `source` any count from a profile.
fn is_applied(scratch: &Scratch, clang: &str, flags: &str, function: &str) -> bool {
    let mut compile = std::process::Command::new(clang);
    compile.current_dir(scratch.root()).args(flags.split(' ')).args(["-w", "-S", "-emit-llvm", "-o", "-"]);
    let code = String::from_utf8(compile.output().unwrap().stdout).unwrap();
    let definition = code.lines().find(|line| line.starts_with("define") && line.contains(&format!("@{function}(")));
    let Some((_, after)) = definition.and_then(|line| line.split_once(" !prof ")) else { return false };
    let count = format!("{} = !{{!\"function_entry_count\", i64 ", after.split(' ').next().unwrap());
    code.split_once(&count).is_some_and(|(_, count)| !count.starts_with(['0', '-']))
}

fn is_usable(scratch: &Scratch, arguments: &str) -> bool {
    printed_json(scratch, &format!("stale --json {arguments}"))["usable"].as_f64().unwrap() > 0.9
}

#[test]
#[ignore = "needs clang 19 and 22"]
fn front_end_hashes_are_judged_as_each_release_computes_them() {
    let scratch = scratch();
    let branches = String::from_iter((2..16).map(|divisor| format!("if (x % {divisor} == 0) s += {divisor};\n")));
    let main = "int main(void) { int s = 0; for (int i = 0; i < 1000; i++) s += hot(i + 360360 - i); return !s; }";
    scratch.write("hot.c", format!("int hot(int x) {{ int s = 0; {branches} return s; }}\n{main}"));
    for release in [19, 22] {
        scratch.run(format!("clang-{release}"), &format!("-fprofile-instr-generate={release}.raw hot.c -o {release}"));
        scratch.run(scratch.path(&release.to_string()), "");
    }
    let mut outcomes = Vec::new();
    for (recorded, written) in [(19, 19), (19, 22), (22, 19), (22, 22)] {
        scratch.run("llvm-profdata-22", &format!("merge --text {recorded}.raw -o text"));
        scratch.run(format!("llvm-profdata-{written}"), "merge text -o profile");
        for built in [19, 22] {
            let expected = is_applied(&scratch, &format!("clang-{built}"), "-fprofile-instr-use=profile hot.c", "hot");
            let found = is_usable(&scratch, &format!("profile --program={built}"));
            assert_eq!(found, expected, "recorded by {recorded}, written for {written}, built by {built}");
            outcomes.push(expected);
        }
    }
    assert_eq!(outcomes, [true, true, false, false, false, false, false, true]);
}

#[test]
#[ignore = "needs clang 22 and lld"]
fn samples_are_judged_as_clang_applies_them() {
    let scratch = scratch();
    let triple = "__attribute__((noinline)) static int triple(int x) { return 3 * x; }";
    scratch.write("hook.c", format!("{triple}\nint (*volatile hook)(int);\nvoid install(void) {{ hook = triple; }}\n"));
    scratch.write("main.c", "void install(void); extern int (*hook)(int); int main() { install(); return hook(0); }");
    scratch.write("lines", "triple:900:90\n 0: 900\n");
    scratch.write("probes", "triple:900:90\n 1: 900\n !CFGChecksum: 4294967295\n");
    let integrity = "-gline-tables-only -flto=thin -fsanitize=cfi-icall -fno-sanitize-ignorelist -fvisibility=hidden";
    let probes = "-g -fpseudo-probe-for-profiling -fno-unique-internal-linkage-names";
    let mut outcomes = Vec::new();
    for flags in [integrity, probes] {
        scratch.run("clang-22", &format!("-O2 {flags} -fuse-ld=lld hook.c main.c -o app"));
        for profile in ["lines", "probes"] {
            let using = format!("-O2 {flags} -fprofile-sample-use={profile} hook.c");
            let expected = is_applied(&scratch, "clang-22", &using, "triple");
            assert_eq!(is_usable(&scratch, &format!("{profile} --program=app")), expected, "{profile}, {flags}");
            outcomes.push(expected);
        }
    }
    assert_eq!(outcomes, [true, false, true, true]);
}

#[test]
#[ignore = "needs the profiler runtime of rustc"]
fn a_new_version_of_a_crate_is_recoverable_and_no_change() {
    let scratch = scratch();
    let source = "#[inline(never)] fn widest<T: Ord + Copy>(items: &[T]) -> Option<T> { items.iter().copied().max() }
        fn main() { std::hint::black_box(widest(&Vec::from_iter((0..999).map(std::hint::black_box::<u32>)))); }";
    scratch.write("app.rs", source);
    for mangling in ["", "-Csymbol-mangling-version=v0"] {
        for release in ["old", "new"] {
            scratch.run(
                "rustc",
                &format!("-O --edition=2021 {mangling} -Cmetadata={release} -Cprofile-generate app.rs -o {release}"),
            );
            scratch.run("env", &format!("LLVM_PROFILE_FILE={release}.raw ./{release}"));
        }
        let report = printed_json(&scratch, "stale --json old.raw --program=new");
        assert!(report["recoverable"].as_f64().unwrap() > 0.99, "{mangling}: {report}");
        let changes = printed_json(&scratch, "diff --json old.raw new.raw");
        assert_eq!(rows(&changes["functions"], &["name", "status"]), [""; 0], "{mangling}");
    }
}
