//! A recording is an input like any other.

use std::io::Write;

use profweld::edit::Editable;
use profweld::{Output, Weight};

use crate::common::Scratch;
use crate::containers::merger_for_kiln;
use crate::forge::*;
use crate::programs::install;
use crate::{assert_contains, expected, fixtures, merge, merge_with_messages, refusal};

const COLLECT: &str = "collect spool --state state --settle 0 --text";

/// What a command prints, and its messages.
#[track_caller]
fn printed(scratch: &Scratch, line: &str) -> (String, String) {
    let output = scratch.profweld(line).assert().success().get_output().clone();
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn text_of(scratch: &Scratch, file: &str) -> String {
    String::from_utf8(scratch.read(file)).unwrap()
}

fn sum_of_totals(profile: &str) -> u64 {
    let headers = profile.lines().filter(|line| !line.starts_with(' '));
    headers.map(|header| header.rsplit(':').nth(1).unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn weights_apply_to_addresses_and_are_rounded_once() {
    let scratch = fixtures();
    let tripled = merge(&scratch, "--profiled-binary=kiln --weighted-input=3,east.script");
    assert_eq!(tripled, merge(&scratch, "--weighted-input=3,expected/east.txt"));
    let tenths = "--weighted-input=0.1,east.script ".repeat(10);
    assert_eq!(merge(&scratch, &format!("--profiled-binary=kiln {tenths}")), expected("east"));
}

#[test]
fn normalising_gives_a_recording_the_total_that_it_gives_a_profile() {
    let scratch = fixtures();
    for arguments in ["--profiled-binary=kiln east.script", "--profiled-binary=builds/probes builds/probes.perf.data"] {
        let profile = merge(&scratch, &format!("--normalize=file --normalize-total=100000000 {arguments}"));
        assert!(sum_of_totals(&profile).abs_diff(100_000_000) < 1000, "{profile}");
    }
}

#[test]
fn a_count_that_overflows_is_a_finding() {
    let scratch = fixtures();
    let arguments = format!("--profiled-binary=kiln --weighted-input={},east.script", u64::MAX / 2);
    assert_contains(&merge_with_messages(&scratch, &arguments).1, "overflowed");
    assert_contains(&refusal(&scratch, &format!("{arguments} --deny=overflow")), "overflowed");
}

#[test]
fn recordings_mix_with_finished_profiles_of_their_kind() {
    let scratch = fixtures();
    let mixed = merge(&scratch, "--profiled-binary=kiln expected/hosts.txt east.script");
    assert_eq!(mixed, merge(&scratch, "expected/hosts.txt expected/east.txt"));
    scratch.write("counts", "main\n7\n1\n10\n");
    for (arguments, cause) in [
        ("east.script expected/probes.txt", "has probe-based samples, but east.script has samples by line"),
        ("counts east.script", "east.script: this profile has samples"),
        ("--instr east.script", "a perf recording, where an instrumentation profile was expected"),
    ] {
        assert_contains(&refusal(&scratch, &format!("--profiled-binary=kiln {arguments}")), cause);
    }
}

#[test]
fn a_cut_recording_is_rejected_whole_within_the_budget() {
    let scratch = fixtures();
    let west = scratch.read("hosts/west.perf.data");
    scratch.write("hosts/west.perf.data", &west[..west.len() - 1]);
    assert_contains(&refusal(&scratch, "--profiled-binary=kiln hosts"), "west.perf.data");
    assert_eq!(merge(&scratch, "--profiled-binary=kiln --max-rejected=1 hosts"), expected("east"));
}

#[test]
fn recordings_come_from_archives_and_pipes() {
    let scratch = fixtures();
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_dir_all("hosts", scratch.path("hosts")).unwrap();
    scratch.write("hosts.tar.zst", zstd::encode_all(&archive.into_inner().unwrap()[..], 1).unwrap());
    assert_eq!(merge(&scratch, "--profiled-binary=kiln hosts.tar.zst"), expected("hosts"));
    let mut piped = scratch.profweld("merge --text --profiled-binary=kiln -");
    piped.write_stdin(Recorder::east(WITH_BRANCHES).pipe()).assert().success().stdout(expected("east"));
}

#[test]
fn a_packed_recording_that_is_larger_than_the_memory_limit_is_merged() {
    let scratch = fixtures();
    let mut recorder = Recorder::east(WITH_BRANCHES);
    let start = recorder.pipe();
    recorder.records.clear();
    recorder.push(200, 0, &[0; 60_000]);
    let mut packed = zstd::Encoder::new(Vec::new(), 1).unwrap();
    packed.write_all(&start).unwrap();
    (0..400).for_each(|_| packed.write_all(&recorder.records).unwrap());
    scratch.write("large.zst", packed.finish().unwrap());
    assert_eq!(merge(&scratch, "--profiled-binary=kiln --max-memory=20M large.zst"), expected("east"));
}

#[test]
fn more_mappings_than_fit_in_memory_are_refused_with_the_limit() {
    let mut recorder = Recorder::new(&[WITH_BRANCHES]);
    (1..20_000).for_each(|pid| recorder.map(pid, CODE, KILN));
    recorder.run_east(PID, CODE);
    let scratch = fixtures();
    scratch.write("forged", recorder.file());
    assert_contains(
        &refusal(&scratch, "--profiled-binary=kiln --max-memory=20M forged"),
        "--max-memory raises the limit",
    );
}

#[test]
fn a_snapshot_has_the_recordings_so_far_and_changes_nothing() {
    let scratch = fixtures();
    let merger = merger_for_kiln();
    let text = |profile: profweld::fleet::Profile| {
        let profweld::fleet::Profile::Sample(profile) = profile else { panic!("not samples") };
        profile.write(Output::file(scratch.path("taken")), &Default::default()).unwrap();
        merge(&scratch, "taken")
    };
    merger.add_bytes("east", &scratch.read("hosts/east.perf.data"), Weight::ONE).unwrap();
    assert_eq!(text(merger.snapshot().unwrap()), expected("east"));
    merger.add_bytes("west", &scratch.read("hosts/west.perf.data"), Weight::ONE).unwrap();
    assert_eq!(text(merger.snapshot().unwrap()), expected("hosts"));
    merger.add_bytes("finished", b"glaze:5:1\n 1: 5\n", Weight::ONE).unwrap();
    let total = merger.snapshot().unwrap().amount().unwrap().total;
    assert_eq!(total, merger.finish().unwrap().amount().unwrap().total);
}

#[test]
fn check_reads_a_recording_with_or_without_its_program() {
    let scratch = fixtures();
    let (listing, _) = printed(&scratch, "check hosts/east.perf.data east.script east.unsymbolized");
    for format in ["perf.data", "perf-script", "unsymbolized"] {
        assert_contains(&listing, &format!("recording, {format}"));
    }
    assert_eq!(listing.matches("not checked against its program").count(), 3, "{listing}");
    let (listing, messages) = printed(&scratch, "check --profiled-binary=kiln hosts/east.perf.data");
    assert_contains(&listing, &format!("build id {}", hex::encode(build_id("kiln"))));
    assert!(!messages.contains("not used"), "{messages}");
    scratch.write("cut", &scratch.read("hosts/east.perf.data")[..5000]);
    scratch.profweld("check cut").assert().code(1);
}

#[test]
fn reports_on_a_recording_are_those_on_its_profile() {
    let scratch = fixtures();
    for command in ["top", "show --all-functions", "show --show-format=folded", "diff expected/hosts.txt"] {
        scratch.write("input", expected("east"));
        let (of_profile, _) = printed(&scratch, &format!("{command} input"));
        scratch.write("input", scratch.read("hosts/east.perf.data"));
        let (of_recording, _) = printed(&scratch, &format!("{command} --profiled-binary=kiln input"));
        let sorted = |text: &str| {
            let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
            lines.sort();
            lines
        };
        assert_eq!(sorted(&of_recording), sorted(&of_profile), "{command}");
    }
    let (top, _) = printed(&scratch, "top --profiled-binary=builds/linked hosts/east.perf.data");
    assert_contains(&top, "fire");
    let (blame, _) = printed(&scratch, "blame --profiled-binary=kiln hosts builds/probes.perf.data");
    assert_contains(&blame, "hosts/west.perf.data");
    assert_contains(&scratch.failure("top east.script"), "use --profiled-binary");
    assert_contains(&scratch.failure("overlap east.script east.script"), "merge it with its program first");
}

#[test]
fn a_recording_waits_in_the_spool_for_its_program() {
    let scratch = fixtures();
    scratch.write("spool/east", scratch.read("hosts/east.perf.data"));
    for flags in ["--profiled-binary=builds/split", "--profiled-binary=builds/stripped", "--debug-file-directory=debug"]
    {
        _ = scratch.profweld(&format!("{COLLECT} -o out {flags}")).output().unwrap();
        assert!(!scratch.path("out").exists() && !scratch.path("state/rejected/east").exists(), "{flags}");
    }
    install(&scratch, "kiln", "kiln", ".debug");
    scratch.profweld(&format!("{COLLECT} -o out --debug-file-directory=debug")).assert().success();
    assert_eq!(text_of(&scratch, "out"), expected("east"));
}

#[test]
fn each_program_of_a_recording_goes_to_the_route_of_its_build_id() {
    let scratch = fixtures();
    let mut both = Recorder::east(WITH_BRANCHES);
    both.map(PID + 1, CODE, "/srv/bin/split");
    both.sample(PID + 1, 0, &[(0x7f00_0000_0000, CODE + offset_of("builds/split", "cool"))]);
    scratch.write("spool/both", both.file());
    scratch.write("spool/probes", scratch.read("builds/probes.perf.data"));
    let programs = "--profiled-binary=kiln --profiled-binary=builds/split --profiled-binary=builds/probes";
    scratch.profweld(&format!("{COLLECT} --route=build-id -o {{route}}.txt {programs}")).assert().success();
    let result_of = |program| text_of(&scratch, &format!("{}.txt", hex::encode(build_id(program))));
    assert_eq!(result_of("kiln"), expected("east"));
    assert_eq!(result_of("builds/split"), "cool:0:1\n");
    assert_eq!(result_of("builds/probes"), expected("probes"));
}
