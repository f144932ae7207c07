//! Each profile finds its own program, and no other.

use profweld::binary::{Binaries, Correlate, Sources};
use profweld::instr;

use crate::{build_id, debug_file, merge, text, with_fixtures};

#[test]
fn gives_the_profile_of_an_ordinary_build() {
    let folder = with_fixtures();
    for (flag, build) in [("debug-info", "debug-info"), ("binary-file", "binary"), ("binary-file", "no-build-id")] {
        let arguments = format!("--{flag} {build}/program {build}/1.profraw {build}/2.profraw");
        assert_eq!(merge(&folder, &arguments).0, text(&folder, &format!("{build}/expected.proftext")));
        folder.profweld(&format!("merge {arguments} -o out")).assert().success().stderr("");
    }
    assert!(text(&folder, "binary/expected.proftext").contains("Bitmap Byte Values"));
}

#[test]
fn many_profiles_of_several_programs_add_up() {
    let folder = with_fixtures();
    let builds = ["binary", "other-binary"];
    let each = |pattern: &str| builds.map(|build| pattern.replace("BUILD", build)).concat();
    let profiles = each("BUILD/1.profraw BUILD/2.profraw ").repeat(20);
    let merged = merge(&folder, &format!("-j 4 {} {profiles}", each("--binary-file BUILD/program "))).0;
    assert_eq!(merged, merge(&folder, &each("--weighted-input=20,BUILD/expected.proftext ")).0);
}

#[test]
fn a_missing_or_wrong_program_is_named_by_build_id() {
    let folder = with_fixtures();
    for flags in [
        "",
        "--binary-file other-binary/program",
        "--binary-file no-build-id/program",
        "--debug-info debug-info/program",
        "--correlate=binary --debug-file-directory nowhere",
    ] {
        let message = folder.failure(&format!("merge {flags} binary/1.profraw -o out"));
        assert!(
            message.contains("binary/1.profraw: ") && message.contains(&build_id(&folder, "binary/1.profraw")),
            "{message}"
        );
    }
}

#[test]
fn without_a_build_id_the_sizes_must_tell() {
    let folder = with_fixtures();
    folder.write("copy", folder.read("no-build-id/program"));
    let with =
        |programs: [&str; 2]| format!("no-build-id/1.profraw --binary-file {}", programs.join(" --binary-file "));
    assert!(merge(&folder, &with(["other-binary/program", "copy"])).0.contains("overdrawn"));
    let failure = |programs| folder.failure(&format!("merge -o out {}", with(programs)));
    assert!(failure(["other-binary/program", "debug-info/program"]).contains("no program given has its"));
    assert!(failure(["no-build-id/program", "copy"]).contains("could be it"));
}

#[test]
fn directories_are_searched_by_build_id() {
    let folder = with_fixtures();
    for build in ["binary", "debug-info"] {
        let place = debug_file(&folder, "second", &format!("{build}/1.profraw"));
        let directories = "--debug-file-directory first --debug-file-directory second";
        let arguments = format!("--correlate={build} {directories} {build}/1.profraw {build}/2.profraw");
        folder.write(&place, folder.read("other-binary/program"));
        assert!(folder.failure(&format!("merge {arguments} -o out")).contains("has another build id"));
        folder.write(&place, folder.read(&format!("{build}/program")));
        assert_eq!(merge(&folder, &arguments).0, text(&folder, &format!("{build}/expected.proftext")));
    }
}

#[test]
fn the_wrong_kind_of_metadata_is_refused() {
    let folder = with_fixtures();
    for (arguments, cause) in [
        ("--debug-info binary/program binary/1.profraw", "could not find any profile data metadata"),
        ("--binary-file debug-info/program debug-info/1.profraw", "could not find section (__llvm_covdata)"),
        ("--binary-file ledger.c binary/1.profraw", "not an object file"),
    ] {
        let message = folder.failure(&format!("merge {arguments} -o out"));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn flags_that_do_not_go_together_are_refused() {
    let folder = with_fixtures();
    for (flags, cause) in [
        ("--debug-info a --binary-file b", "Expected only one of"),
        ("--debug-file-directory a", "use --correlate"),
        ("--correlate=binary", "Expected --debuginfod or --debug-file-directory"),
    ] {
        assert!(folder.failure(&format!("merge {flags} binary/1.profraw -o out")).contains(cause), "{flags}");
    }
}

#[test]
fn a_program_is_read_once() {
    let folder = with_fixtures();
    let mut sources = Sources::default();
    let mut options = instr::MergeOptions::default();
    sources.correlate = Some(Correlate::Binary);
    sources.correlated_binaries.push(folder.path("binary/program"));
    options.binaries = Binaries::open(&sources).unwrap();
    instr::Merger::new(options.clone()).add_file(folder.path("binary/1.profraw"), 1).unwrap();
    std::fs::remove_file(folder.path("binary/program")).unwrap();
    instr::Merger::new(options).add_file(folder.path("binary/2.profraw"), 1).unwrap();
}

#[test]
fn a_corrupted_program_is_refused_or_used() {
    let folder = with_fixtures();
    let mut random = fastrand::Rng::with_seed(1);
    for (build, kind) in [("binary", Correlate::Binary), ("debug-info", Correlate::DebugInfo)] {
        let attempt = |_| -> profweld::Result<_> {
            let mut bytes = folder.read(&format!("{build}/program"));
            (0..12).for_each(|_| *random.choice(&mut bytes).unwrap() = 0xff);
            let mut sources = Sources::default();
            let mut options = instr::MergeOptions::default();
            sources.correlate = Some(kind);
            sources.correlated_binaries = vec![folder.write("program", bytes)];
            options.binaries = Binaries::open(&sources)?;
            instr::Merger::new(options).add_file(folder.path(&format!("{build}/1.profraw")), 1)
        };
        assert!((1..200).contains(&(0..200).map(attempt).filter(Result::is_err).count()), "{build}");
    }
}
