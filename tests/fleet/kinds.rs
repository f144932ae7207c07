//! The inputs decide whether counters or samples are merged.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::{gzip, report, tar, zstd};

fn with_samples() -> Scratch {
    let folder = Scratch::with_counts();
    folder.write("s", "main:10:1\n 1: 10\n");
    folder.write("torn", "main:10:1\n 1: ");
    folder
}

#[test]
fn samples_are_found_packed_in_any_format() {
    let folder = with_samples();
    let [binary, extbinary] =
        ["--binary", "--extbinary"].map(|format| folder.profweld(&format!("merge s {format}")).unwrap().stdout);
    folder.write("t", zstd(tar([("1", folder.read("s")), ("2", gzip(binary)), ("3", extbinary)])));
    folder.profweld("merge --text t").assert().success().stdout("main:30:3\n 1: 30\n").stderr("");
}

#[test]
fn a_bad_first_input_does_not_decide() {
    let folder = with_samples();
    for (inputs, kind) in [("bad s", "sample"), ("torn a", "instr")] {
        let report = report(&folder, &format!("{inputs} --max-rejected=1"), 0);
        assert_eq!((&report["kind"], &report["inputs"]["merged"]), (&kind.into(), &1.into()));
    }
}

#[test]
fn both_kinds_fail_the_merge_unless_one_is_asked_for() {
    let folder = with_samples();
    let messages = folder.failure("merge a s --failure-mode=warn");
    assert_says(messages, "s: this profile has samples, but a has instrumentation counts");
    for (flag, rejected) in [("--instr", "s"), ("--sample", "a")] {
        assert_eq!(report(&folder, &format!("a s {flag} --failure-mode=all"), 0)["rejected"][0]["path"], rejected);
    }
}

#[test]
fn a_denied_finding_about_samples_is_in_the_report() {
    let folder = with_samples();
    folder.write("huge", format!("main:{0}:1\n 1: {0}\n", u64::MAX));
    assert_eq!(report(&folder, "s huge --deny=overflow", 1)["overflows"][0]["function"], "main");
}

#[test]
fn an_upload_of_unsuited_kinds_leaves_no_trace_in_a_shared_merger() {
    let merger = profweld::fleet::Merger::new(&Default::default()).unwrap();
    let front_end = ":fe\nmain\n7\n1\n1\n";
    let ir = ":ir\nmain\n7\n1\n10\n";
    merger.add_bytes("mixed", &tar([("a", front_end), ("b", ir)]), profweld::Weight::ONE).unwrap_err();
    merger.add_bytes("sound", ir.as_bytes(), profweld::Weight::ONE).unwrap();
    let profweld::fleet::Profile::Instr(profile) = merger.finish().unwrap() else { panic!("these are counters") };
    assert_eq!(profile.records().map(Result::unwrap).map(|record| record.counters).collect::<Vec<_>>(), [[10]]);
}
