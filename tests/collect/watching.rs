//! `--watch`, and the signals that end it.

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
fn it_commits_batches_until_a_signal_and_is_alone_on_its_state() {
    for signal in [Signal::INT, Signal::TERM] {
        let site = site();
        let mut collector = Running::start(&site, "--watch --interval 0.01");
        for round in 1..=3 {
            deliver(&site, "a", profile("f", 1));
            wait_until("the spool is empty", || listing(site.path("spool")).is_empty());
            assert_eq!(counts(&site, "out"), format!("f={round}"));
        }
        assert!(refusal(&site, "").contains("another collector"));
        kill_process(Pid::from_child(&collector.0), signal).unwrap();
        assert!(collector.0.wait().unwrap().success());
        assert_eq!(listing(site.path("state")), ["lock", "manifest.json", "result-3.profdata"]);
    }
}

#[test]
fn a_signal_ends_a_long_interval() {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    let mut collector = Running::start(&site, "--watch --interval 86400");
    wait_until("the output is written", || site.path("out").exists());
    kill_process(Pid::from_child(&collector.0), Signal::TERM).unwrap();
    wait_until("the collector ends", || collector.0.try_wait().unwrap().is_some_and(|status| status.success()));
}

#[test]
fn a_program_that_arrives_later_is_found() {
    let site = site().with_copy_of("correlate/debug-info");
    let _collector =
        Running::start(&site, "--watch --interval 0.01 --correlate=debug-info --debug-file-directory=debug");
    let raw = site.read("1.profraw");
    deliver(&site, "early", &raw);
    wait_until("the file is rejected", || site.path("state/rejected/early").exists());

    let build_id = hex::encode(&raw[136..156]);
    site.write(&format!("debug/.build-id/{}/{}.debug", &build_id[..2], &build_id[2..]), site.read("program"));
    deliver(&site, "late", &raw);
    wait_until("the file is taken", || listing(site.path("spool")).is_empty());
    assert_eq!(site.read("out"), merged(&site, "1.profraw --debug-info=program"));
}
