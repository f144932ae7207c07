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
        assert_eq!(listing(site.path("state"))[1..], ["lock", "manifest.json", "result-3.profdata"]);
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
    let _collector = Running::start(
        &site,
        "--watch --interval 0.01 --metrics=metrics --correlate=debug-info --debug-file-directory=debug",
    );
    let raw = site.read("1.profraw");
    deliver(&site, "early", &raw);
    wait_until("the file waits", || {
        fs::read_to_string(site.path("metrics")).is_ok_and(|text| text.contains("\"waiting\"} 1"))
    });

    let build_id = hex::encode(&raw[136..156]);
    site.write(&format!("debug/.build-id/{}/{}.debug", &build_id[..2], &build_id[2..]), site.read("program"));
    deliver(&site, "late", &raw);
    wait_until("both files are taken", || listing(site.path("spool")).is_empty());
    assert_eq!(site.read("out"), merged(&site, "1.profraw 1.profraw --debug-info=program"));
    assert!(!site.path("state/rejected").exists());
}

#[test]
fn an_output_is_written_after_the_first_batch_then_seldom_and_at_exit() {
    let site = site();
    let mut collector = Running::start(&site, "--watch --interval 0.01 --publish-every=1h");
    for _ in 0..3 {
        deliver(&site, "a", profile("f", 1));
        wait_until("the spool is empty", || listing(site.path("spool")).is_empty());
        assert_eq!(counts(&site, "out"), "f=1");
    }
    kill_process(Pid::from_child(&collector.0), Signal::TERM).unwrap();
    assert!(collector.0.wait().unwrap().success());
    assert_eq!(counts(&site, "out"), "f=3");
}

#[test]
fn an_output_moves_with_time_while_nothing_arrives() {
    let site = site();
    deliver(&site, "a", profile("f", 1 << 40));
    let _collector = Running::start(&site, "--watch --interval 0.01 --period=0.1s --half-life=0.01s");
    wait_until("the count has decayed", || site.path("out").exists() && counts(&site, "out") == "f=1");
}

#[test]
fn a_second_collector_cannot_have_the_same_output_and_status_needs_no_lock() {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    let _collector = Running::start(&site, "--watch --interval 0.01");
    wait_until("the output is written", || site.path("out").exists());
    assert_says(refusal(&site, "--state second -o ./out"), "another collector writes this output");
    assert_eq!(status(&site)["inputs"]["merged"], 1);
}
