//! `show --debug-info`, and the warnings about a program's metadata.

use object::{Object, ObjectSection};

use crate::common::Scratch;
use crate::{merge, text, with_fixtures};

fn show(folder: &Scratch, arguments: &str) -> String {
    let result = folder.profweld(&format!("show --debug-info {arguments}")).assert().success();
    String::from_utf8(result.get_output().stdout.clone()).unwrap()
}

#[test]
fn prints_what_llvm_prints() {
    let folder = with_fixtures();
    assert_eq!(show(&folder, "debug-info/program --show-format=yaml"), text(&folder, "debug-info/expected.yaml"));
    assert_eq!(show(&folder, "foreign/bare.dSYM --show-format=yaml"), text(&folder, "foreign/expected.yaml"));
    assert_eq!(show(&folder, "debug-info/program"), "Found 3 functions\n");
    assert_eq!(
        show(&folder, "foreign/bare.dSYM --show-prof-sym-list --detailed-summary"),
        "first\nsecond\nCounters section size: 0x10 bytes\nFound 2 functions\n"
    );
}

#[test]
fn warnings_stop_at_the_limit() {
    let folder = with_fixtures();
    let mut program = folder.read("other-binary/program");
    let section = object::File::parse(&program[..]).unwrap().section_by_name("__llvm_covdata").unwrap().file_range();
    // A linker that discards counters leaves a null pointer in their record.
    for record in program[section.unwrap().0 as usize..].chunks_mut(64).take(3) {
        record[16..24].fill(0);
    }
    folder.write("program", program);
    for (limit, shown, suppressed) in [(0, 3, false), (1, 1, true), (3, 3, false)] {
        let flags = format!("--binary-file program --max-debug-info-correlation-warnings={limit}");
        let (merged, warnings) = merge(&folder, &format!("{flags} other-binary/1.profraw"));
        assert_eq!(merged.matches("Func Hash").count(), 1);
        assert_eq!(warnings.matches("program: CounterPtr out of range").count(), shown, "{warnings}");
        assert_eq!(warnings.contains("Suppressed 2 additional warnings"), suppressed, "{warnings}");
    }
}
