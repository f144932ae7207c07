//! `--period`, and what works on periods: windows, half-life and retention.

use super::*;

/// A spool in which the file from `age` periods ago counts 10 to the power of `age`.
fn aged_site(ages: &[u32]) -> Scratch {
    let site = site();
    ages.iter().for_each(|&age| deliver_aged(&site, &age.to_string(), profile("f", 10u64.pow(age)), age));
    site
}

fn output_with(site: &Scratch, flags: &str) -> String {
    collect(site, flags);
    counts(site, "out")
}

#[test]
fn a_window_holds_the_periods_that_fit_and_deletes_none() {
    let site = aged_site(&[0, 1, 2, 5]);
    for (window, count) in [("1s", "f=1"), ("299d", "f=11"), ("300d", "f=111"), ("600d", "f=100111")] {
        assert_eq!(output_with(&site, &format!("{PERIOD} --window={window}")), count);
    }
    deliver_aged(&site, "late", profile("f", 20), 1);
    assert_eq!(output_with(&site, &format!("{PERIOD} --window=200d")), "f=31");
}

#[test]
fn a_window_without_data_leaves_the_last_output() {
    let site = aged_site(&[2]);
    collect(&site, PERIOD);
    deliver(&site, "empty", "");
    assert_says(collect(&site, &format!("{PERIOD} --window=100d")), "the window holds no counts");
    assert_eq!(counts(&site, "out"), "f=100");
}

#[test]
fn a_file_from_the_future_belongs_to_the_current_period() {
    let site = site();
    let file = fs::File::options().write(true).open(site.write("spool/a", profile("f", 1))).unwrap();
    file.set_modified(SystemTime::now() + PERIOD_LENGTH * 9).unwrap();
    drop(file);
    deliver(&site, "b", profile("f", 1));
    assert_eq!(output_with(&site, PERIOD), "f=2");
    assert_eq!(status(&site)["routes"][0]["periods"].as_array().unwrap().len(), 1);
}

#[test]
fn a_half_life_weighs_each_period_and_the_sum_is_rounded_once() {
    let site = site();
    for (age, count) in [(0, 1), (1, 21), (2, 2), (3, 800)] {
        deliver_aged(&site, &age.to_string(), profile("f", count), age);
    }
    deliver_aged(&site, "old", profile("g", 1000), 90);
    assert_eq!(output_with(&site, &format!("{PERIOD} --half-life=100d")), "f=112 g=1");
    assert_eq!(output_with(&site, &format!("{PERIOD} --half-life=50d --window=200d")), "f=6");
    assert_eq!(output_with(&site, PERIOD), "f=824 g=1000");
}

#[test]
fn retention_deletes_older_periods_and_says_how_much() {
    let site = aged_site(&[0, 1, 2, 3, 5]);
    assert_says(collect(&site, &format!("{PERIOD} --retain=300d")), "deleted 2 inputs");
    assert_eq!((output_with(&site, PERIOD), segments(&site).len()), ("f=111".into(), 3));
    assert_eq!(listing(site.path("state")).iter().filter(|name| name.starts_with("result")).count(), 3);
}

#[test]
fn another_period_loses_nothing_and_spoils_no_earlier_period() {
    let site = aged_site(&[0, 2, 4]);
    collect(&site, PERIOD);
    for (flags, count) in [("", "f=10102"), ("--period=1h", "f=10103"), ("--period=36500d", "f=10104")] {
        deliver(&site, "new", profile("f", 1));
        assert_eq!(output_with(&site, flags), count);
    }
    assert_eq!(output_with(&site, &format!("{PERIOD} --window=300d")), "f=104");
}

#[test]
fn flags_that_cannot_work_are_refused_before_a_file_is_taken() {
    let site = aged_site(&[0]);
    for (flags, cause) in [
        ("--window=1d", "--period"),
        ("--half-life=1d", "--period"),
        ("--retain=1d", "--period"),
        ("--period=0s", "at least a millisecond"),
        ("--period=7", "not a duration"),
        ("--period=-1d", "not a duration"),
        ("--period=1e30d", "not a duration"),
        ("--period=1d --window=7d --retain=7h", "shorter than the window"),
    ] {
        assert_says(refusal(&site, flags), cause);
    }
    assert_eq!(listing(site.path("spool")), ["0"]);
}

#[test]
fn a_date_that_a_tool_has_made_up_stands_for_now() {
    let site = site();
    let file = fs::File::options().write(true).open(site.write("spool/a", profile("f", 1))).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    drop(file);
    assert_eq!(output_with(&site, &format!("{PERIOD} --retain=100d")), "f=1");
}

/// Reading `/proc/self/mem` from its start fails as a bad sector does.
#[cfg(target_os = "linux")]
#[test]
fn an_unreadable_segment_shows_in_the_metrics_and_expires_like_any_other() {
    let site = aged_site(&[0, 3, 4]);
    collect(&site, PERIOD);
    let oldest = segments(&site).remove(0);
    fs::remove_file(&oldest).unwrap();
    std::os::unix::fs::symlink("/proc/self/mem", &oldest).unwrap();
    assert_says(refusal(&site, &format!("{PERIOD} --metrics=profweld.prom")), "delete it to go on");
    assert_says(site.read("profweld.prom"), "profweld_unreadable_files{route=\"\"} 1");
    assert_eq!(output_with(&site, &format!("{PERIOD} --retain=200d")), "f=1");
    assert_eq!(segments(&site).len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the right to mount a tmpfs in a private namespace"]
fn expiry_frees_a_disk_that_is_full_to_the_last_byte() {
    let site = site();
    let large: String = (0..1000).map(|n| format!("function_{n}\n1\n1\n1\n")).collect();
    (3..6).for_each(|age| deliver_aged(&site, &age.to_string(), &large, age));
    site.write("new", "f\n1\n1\n7\n");
    let collector = format!("$PROFWELD {COLLECT} {PERIOD} --state disk/state");
    site.write(
        "script",
        format!(
            "mkdir disk && mount -t tmpfs -o size=1m none disk
            {collector}
            cat /dev/zero >disk/other || mv new spool
            {collector} --retain=200d"
        ),
    );
    site.shell("unshare --mount --map-root-user sh -e script").assert().success();
    assert_eq!(counts(&site, "out"), "f=7");
}

#[test]
fn a_new_kind_of_profile_is_taken_once_the_old_one_has_left_the_window() {
    let lines = "serve:5:0\n 1: 5\n";
    let probes = "serve:7:0\n 1: 7\n !CFGChecksum: 9\n";
    for old in [lines, &profile("f", 1)] {
        let site = site();
        deliver_aged(&site, "old", old, 2);
        deliver(&site, "new", probes);
        assert_says(collect(&site, &format!("{PERIOD} --window=300d")), "1 of 2 inputs rejected");
        deliver_aged(&site, "late", old, 2);
        collect(&site, &format!("{PERIOD} --window=200d --retry-rejected"));
        assert_eq!(merged(&site, "out --text"), probes.as_bytes());
        // The old periods cannot be added to the new ones when the window widens again.
        assert_says(collect(&site, PERIOD), "left out 2 inputs up to");
        assert_eq!(merged(&site, "out --text"), probes.as_bytes());
    }
}

#[test]
fn the_output_is_for_the_release_that_made_the_inputs_in_its_window() {
    let site = site();
    site.write("input", raw("ir-llvm16", 1));
    deliver_aged(&site, "newer-compiler", raw("ir", 1), 2);
    deliver(&site, "after-rollback", site.read("input"));
    collect(&site, &format!("{PERIOD} --window=100d"));
    assert_eq!(site.read("out"), merged(&site, "input"));
}
