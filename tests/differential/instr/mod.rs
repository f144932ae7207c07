//! Random merges of instrumentation profiles.

mod program;
mod raw;
mod text;

use fastrand::Rng;
use program::{Mode, Module, Run};

use crate::case::Case;
use crate::compare::Promise;
use crate::random::Choices;

pub fn case(rng: &mut Rng) -> Case {
    let mode = Mode::random(rng);
    let size = if rng.one_in(10) { rng.usize(20..300) } else { rng.usize(1..12) };
    let names = rng.names(size);
    let modules = Module::family(rng, mode, &names);
    let machine = raw::Machine::random(rng);
    let mut case = Case::new("--instr", rng.u8(1..4));
    add_flags(rng, &mut case, &names);
    // LLVM keeps the vtable names of one dump in each file.
    let most_dumps = if case.has_flag("--keep-vtable-symbols") { 1 } else { 4 };
    for index in 0..rng.usize(1..7) {
        let content = match rng.u8(..3) {
            0 if mode.has_text_form() => text::encode(&Run::new(rng, &modules[index % modules.len()], 64), rng),
            _ => raw_file(rng, &modules, machine, most_dumps),
        };
        let conversion = rng.one_in(4).then(|| indexing_flags(rng, mode));
        // LLVM does not weight a value that is new to its site.
        let weight = if mode.value_kinds == 0 && rng.one_in(3) { rng.count(64).max(1) } else { 1 };
        case.input(content, conversion.as_deref(), weight);
    }
    case
}

/// One dump, or several as a program with shared libraries writes.
fn raw_file(rng: &mut Rng, modules: &[Module], usual: raw::Machine, most_dumps: usize) -> Vec<u8> {
    let machine = if rng.one_in(8) { raw::Machine::random(rng) } else { usual };
    let dumps = if rng.one_in(4) { rng.usize(2..5).min(most_dumps) } else { 1 };
    let dump = |_| {
        let module = rng.choice(modules).unwrap();
        raw::encode(&Run::new(rng, module, 55), machine, rng.u64(1..4096) << 16)
    };
    (0..dumps).flat_map(dump).collect()
}

fn indexing_flags(rng: &mut Rng, mode: Mode) -> String {
    let release = rng.u32(mode.oldest_release()..=22);
    format!("--llvm-version={release} {}", rng.pick(&["", "", "--sparse", "--keep-vtable-symbols"]))
}

fn add_flags(rng: &mut Rng, case: &mut Case, names: &[String]) {
    let format = rng.pick(&["--binary", "--binary", "--binary", "--text", "--write-prev-version"]);
    case.flag(format);
    if rng.one_in(3) {
        case.flag("--sparse");
    }
    for filter in ["--function", "--no-function"] {
        if rng.one_in(8) {
            case.flag(format!("{filter}={}", rng.pattern()));
        }
    }
    if rng.one_in(8) {
        case.file_flag("--remapping-file", rng.remapping(names));
    }
    if rng.one_in(8) {
        case.flag(format!("--temporal-profile-max-trace-length={}", rng.u8(1..5)));
    }
    if rng.one_in(8) {
        case.flag("--keep-vtable-symbols");
        if format == "--binary" {
            case.promise = Promise::VtableNames;
        }
    }
}
