//! Random merges of sample profiles.

mod text;

use fastrand::Rng;
use text::Program;

use crate::case::Case;
use crate::compare::Promise;
use crate::random::Choices;

const DROPPING_FLAGS: [&str; 3] = ["--function", "--no-function", "--sample-trim-cold-context"];

pub fn case(rng: &mut Rng) -> Case {
    let program = Program::random(rng);
    let mut case = Case::new("--sample", rng.u8(1..4));
    let md5_inputs = rng.one_in(8) && !program.vtables;
    for _ in 0..rng.usize(1..5) {
        let conversion = (md5_inputs || rng.one_in(3)).then(|| conversion(rng, &program, md5_inputs));
        let weight = if rng.one_in(3) { rng.count(40).max(1) } else { 1 };
        case.input(program.profile(rng).into_bytes(), conversion.as_deref(), weight);
    }
    shape_flags(rng, &mut case, &program);
    if md5_inputs {
        // Without this flag LLVM turns the hashes into decimal names.
        case.require("--use-md5");
        extensible_binary_flags(rng, &mut case, &program);
    } else {
        name_flags(rng, &mut case, &program);
        format_flags(rng, &mut case, &program);
    }
    // From the smallest, these store each input, fold the journal often, and let the table spill after some inputs.
    if rng.one_in(2) {
        case.spill_after = Some(rng.pick(&[0, 300, 5000, 30_000, 200_000, 600_000]));
    }
    case
}

fn conversion(rng: &mut Rng, program: &Program, md5: bool) -> String {
    if !md5 && !program.has_metadata() && rng.one_in(3) {
        return "--binary".to_owned();
    }
    let flags = [
        (md5, "--use-md5"),
        (rng.one_in(3), "--compress-all-sections"),
        (rng.one_in(4) && !program.contexts, "--split-layout"),
        (program.vtables, "--extbinary-write-vtable-type-prof"),
    ];
    flags.iter().filter(|(given, _)| *given).map(|(_, flag)| format!("{flag} ")).collect()
}

fn format_flags(rng: &mut Rng, case: &mut Case, program: &Program) {
    match rng.u8(..5) {
        // LLVM's text drops some vtable lines and repeats others.
        0 | 1 if !program.vtables => case.require("--text"),
        2 if !program.has_metadata() => case.require("--binary"),
        _ => {
            if rng.one_in(4) {
                case.flag("--use-md5");
            }
            extensible_binary_flags(rng, case, program);
        }
    }
}

fn extensible_binary_flags(rng: &mut Rng, case: &mut Case, program: &Program) {
    if program.has_metadata() {
        case.promise = Promise::Sections;
    }
    match rng.u8(..6) {
        0 => {
            case.flag("--compress-all-sections");
            case.promise = Promise::Sections;
        }
        // LLVM says that a profile without functions is too large.
        1 if !DROPPING_FLAGS.iter().any(|flag| case.has_flag(flag)) => {
            case.flag(format!("--output-size-limit={}", rng.u32(400..1500)))
        }
        _ => {}
    }
    if rng.one_in(6) {
        case.flag("--gen-partial-profile");
    }
    if rng.one_in(6) {
        case.file_flag("--prof-sym-list", rng.some_of(&program.names, 5).join("\n"));
    }
    if rng.one_in(6) && !program.contexts {
        case.flag("--split-layout");
    }
    if program.vtables && !rng.one_in(4) {
        case.flag("--extbinary-write-vtable-type-prof");
    }
}

fn name_flags(rng: &mut Rng, case: &mut Case, program: &Program) {
    for filter in ["--function", "--no-function"] {
        if rng.one_in(8) {
            case.flag(format!("{filter}={}", rng.pattern()));
        }
    }
    // LLVM's remapping loses metadata, and masks the discriminators of every input.
    if rng.one_in(5) && !program.has_metadata() && !case.has_flag("--fs-discriminator-pass") {
        case.file_flag("--remapping-file", rng.remapping(&program.names));
    }
}

fn shape_flags(rng: &mut Rng, case: &mut Case, program: &Program) {
    if program.contexts {
        cold_context_flags(rng, case);
    } else if rng.one_in(8) {
        case.flag("--sample-trim-cold-context");
    } else if rng.one_in(6) {
        case.flag("--profile-isfs");
        case.flag(format!("--fs-discriminator-pass={}", rng.pick(&["Base", "Pass1", "Pass2", "Pass3", "PassLast"])));
    }
    match rng.u8(..4) {
        // Which instance gives a flattened function its metadata follows LLVM's hash table order,
        // and its totals wrap where ours saturate.
        0 if program.instances_agree() && program.count_bits < 20 => case.flag("--convert-sample-profile-layout=flat"),
        1 if program.contexts => {
            case.flag("--convert-sample-profile-layout=nest");
            case.flag(format!("--generate-merged-base-profiles={}", rng.bool()));
        }
        _ => {}
    }
}

fn cold_context_flags(rng: &mut Rng, case: &mut Case) {
    let flags = [
        "--sample-trim-cold-context".to_owned(),
        "--sample-merge-cold-context".to_owned(),
        format!("--sample-frame-depth-for-cold-context={}", rng.u8(1..4)),
        format!("--profile-summary-cold-count={}", rng.u32(..3000)),
        format!("--profile-summary-cutoff-cold={}", rng.pick(&[990_000, 999_000, 999_999])),
    ];
    flags.into_iter().filter(|_| rng.one_in(3)).for_each(|flag| case.flag(flag));
}
