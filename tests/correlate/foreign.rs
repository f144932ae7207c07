//! Programs for other systems. They cannot run here, so their profiles are made up.

use crate::common::Scratch;
use crate::{merge, with_fixtures};

const MAGIC_64: u64 = 0xff6c70726f667281;
const MAGIC_32: u64 = 0xff6c70726f665281;

/// A lightweight profile of `bare.c` in which its functions ran 5 and 7 times.
fn profile(magic: u64, encode: fn(u64) -> [u8; 8], padding: usize) -> Vec<u8> {
    let mut counters = [&vec![0; padding][..], &encode(5), &encode(7)].concat();
    counters.resize(counters.len().next_multiple_of(8), 0);
    let mut header = [0; 16];
    header[0] = magic;
    header[1] = 10;
    header[5] = counters.len() as u64 / 8;
    header[15] = 2;
    [header.map(encode).as_flattened(), &counters].concat()
}

/// Writes each profile in turn as `raw`, and calls `check` with the arguments that merge it.
fn for_each_system(check: impl Fn(&Scratch, &str)) {
    let folder = with_fixtures();
    for (flags, raw) in [
        ("--debug-info foreign/bare.dSYM", profile(MAGIC_64, u64::to_le_bytes, 0)),
        // The profile starts after the runtime's one-byte mark, and the counters are aligned.
        ("--binary-file foreign/coff", profile(MAGIC_64, u64::to_le_bytes, 7)),
        ("--binary-file foreign/big-endian-32", profile(MAGIC_32, u64::to_be_bytes, 0)),
    ] {
        folder.write("raw", raw);
        check(&folder, &format!("{flags} raw"));
    }
}

fn expected() -> String {
    let record = |name, count| format!("{name}\n# Func Hash:\n24\n# Num Counters:\n1\n# Counter Values:\n{count}\n\n");
    record("first", 5) + &record("second", 7)
}

#[test]
fn counters_reach_their_functions() {
    for_each_system(|folder, arguments| {
        assert_eq!(merge(folder, arguments).0, expected(), "{arguments}");
    });
}

#[test]
#[ignore = "needs LLVM"]
fn llvm_agrees() {
    for_each_system(|folder, arguments| {
        // LLVM 22 misreads the records of a program whose byte order is not its own.
        if !arguments.contains("big-endian") {
            assert_eq!(
                merge(folder, arguments).0,
                folder.run("llvm-profdata-22", &format!("merge --text {arguments}"))
            );
        }
    });
}

#[test]
fn formats_without_that_metadata_are_refused() {
    let folder = with_fixtures();
    folder.write("raw", profile(MAGIC_64, u64::to_le_bytes, 0));
    assert!(folder.failure("merge --binary-file foreign/bare.dSYM raw -o out").contains("could not find section"));
    assert!(folder.failure("merge --debug-info foreign/coff raw -o out").contains("only DWARF"));
}

/// The file has an architecture with plain pointers and one with chains, and both must give the same records.
#[test]
fn records_are_read_from_a_universal_mach_o_program() {
    let folder = with_fixtures();
    folder.write("raw", profile(MAGIC_64, u64::to_le_bytes, 0));
    assert_eq!(merge(&folder, "--binary-file macho/universal raw"), (expected(), String::new()));
}

#[test]
fn the_dsym_of_a_mach_o_program_is_found_or_asked_for() {
    for (program, bundle) in [("tool", "tool.dSYM"), ("Tool.app/Contents/MacOS/tool", "Tool.app.dSYM")] {
        let folder = with_fixtures();
        folder.write("raw", profile(MAGIC_64, u64::to_le_bytes, 0));
        folder.write(program, folder.read("macho/tool"));
        let arguments = format!("--debug-info {program} raw");
        let member = format!("{bundle}/Contents/Resources/DWARF/tool");
        let failure = || folder.failure(&format!("merge {arguments} -o out"));
        assert!(failure().contains("in a dSYM bundle, and there is none beside it; make one with dsymutil"));
        folder.write(&member, folder.read("foreign/bare.dSYM/Contents/Resources/DWARF/bare"));
        assert!(failure().contains(&format!("{member} is from another build")));
        folder.write(&member, folder.read("macho/tool.dwarf"));
        assert_eq!(merge(&folder, &arguments).0, expected());
        folder.profweld(&format!("show --debug-info {program}")).assert().success().stdout("Found 2 functions\n");
    }
}
