//! Compilers put the merged counts into their IR.

use profweld::instr::ValueCount;

use crate::common::Scratch;
use crate::{CLANG, assert_contains, entry_count, folder_with, train};

/// A profile that does not match the source is then an error.
const STRICT: &str = "-Werror -Wprofile-instr-out-of-date -Wprofile-instr-unprofiled";
/// These passes would use the value profiles up.
const KEEP_VALUE_PROFILES: &str = "-mllvm -disable-icp -mllvm -disable-memop-opt";

fn optimised_ir(scratch: &Scratch, flags: &str) -> String {
    scratch.run(CLANG, &format!("-fprofile-use=merged.profdata {STRICT} {flags} -S -emit-llvm -o -"))
}

fn branch_weights(taken: u32, not_taken: u32) -> String {
    format!("!{{!\"branch_weights\", i32 {taken}, i32 {not_taken}}}")
}

fn value_profile(kind: u32, values: &[ValueCount]) -> String {
    let total: u64 = values.iter().map(|entry| entry.count).sum();
    let pairs: String =
        values.iter().map(|entry| format!(", i64 {}, i64 {}", entry.value as i64, entry.count)).collect();
    format!("!{{!\"VP\", i32 {kind}, i64 {total}{pairs}")
}

#[test]
#[ignore = "needs LLVM"]
fn clang_uses_an_ir_profile_with_its_value_profiles() {
    let scratch = folder_with("dispatch.c");
    scratch.run(CLANG, "-O1 -fprofile-generate dispatch.c -o dispatch");
    train(&scratch, "dispatch", "");
    let ir = optimised_ir(&scratch, &format!("-O1 {KEEP_VALUE_PROFILES} dispatch.c"));

    assert_eq!(["@main(", "@apply(", "@negate("].map(|name| entry_count(&ir, name)), [2, 300, 20]);
    for (taken, not_taken) in [(210, 90), (60, 30), (20, 10)] {
        assert_contains(&ir, &branch_weights(taken, not_taken));
    }
    let sizes = [ValueCount { value: 8, count: 225 }, ValueCount { value: 32, count: 75 }];
    assert_contains(&ir, &value_profile(1, &sizes));
    // Clang lists three targets. The total includes ten calls into the C library.
    let targets = [("increment", 210), ("twice", 60), ("dispatch.c;negate", 20)];
    let targets = targets.map(|(name, count)| ValueCount::named(name, count));
    assert_contains(&ir, &value_profile(0, &targets).replace("i64 290,", "i64 300,"));
}

#[test]
#[ignore = "needs LLVM"]
fn clang_uses_a_vtable_profile() {
    let scratch = folder_with("shapes.cpp");
    scratch.run("clang++-22", "-O1 -fprofile-generate -mllvm -enable-vtable-value-profiling shapes.cpp -o shapes");
    train(&scratch, "shapes", "");
    let ir = optimised_ir(&scratch, &format!("-O1 -mllvm -enable-vtable-profile-use {KEEP_VALUE_PROFILES} shapes.cpp"));

    let vtables = [("_ZTV6Square", 90), ("_ZTV6Circle", 60), ("shapes.cpp;_ZTVN12_GLOBAL__N_18TriangleE", 30)];
    assert_contains(&ir, &value_profile(2, &vtables.map(|(name, count)| ValueCount::named(name, count))));
}

#[test]
#[ignore = "needs LLVM"]
fn clang_uses_a_front_end_profile() {
    let scratch = folder_with("years.c");
    scratch.run(CLANG, "-fprofile-instr-generate years.c -o years");
    train(&scratch, "years", "");
    let ir = optimised_ir(&scratch, "years.c");

    assert_eq!(["@main(", "@is_leap(", "@usage("].map(|name| entry_count(&ir, name)), [2, 300, 0]);
    // 72 of 300 years are leap years, and the front end adds one to each side.
    assert_contains(&ir, &branch_weights(72 + 1, 228 + 1));
}

#[test]
#[ignore = "needs LLVM"]
fn rustc_uses_an_ir_profile() {
    let scratch = folder_with("collatz.rs");
    scratch.run("rustc", "-O -Cprofile-generate collatz.rs");
    train(&scratch, "collatz", "");
    let profile = scratch.path("merged.profdata");
    let ir = scratch.run("rustc", &format!("-O -Cprofile-use={} --emit=llvm-ir -o - collatz.rs", profile.display()));

    assert_eq!(["7collatz4next", "7collatz6length"].map(|name| entry_count(&ir, name)), [263, 30]);
    assert_contains(&ir, &branch_weights(195, 68));
}
