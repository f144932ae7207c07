//! When a release changes a function, the state keeps both shapes, and the output has that of most recent inputs.

use super::*;

/// Makes a profile in which one function has the shape of a release, and a count.
type Maker = fn(u64, u64) -> String;

const MAKERS: [Maker; 3] = [counters, checksum, inlinee_checksum];

fn counters(release: u64, count: u64) -> String {
    format!(":ir\nserve\n1\n{release}\n{}", format!("{count}\n").repeat(release as usize))
}

fn checksum(release: u64, count: u64) -> String {
    format!("serve:{count}:0\n 1: {count}\n !CFGChecksum: {release}\n")
}

fn inlinee_checksum(release: u64, count: u64) -> String {
    format!("main:0:0\n 1: serve:{count}\n  1: {count}\n  !CFGChecksum: {release}\n !CFGChecksum: 9\n")
}

#[track_caller]
fn assert_output(site: &Scratch, expected: String) {
    site.write("expected", expected);
    let text = |name| String::from_utf8(merged(site, &format!("--text {name}"))).unwrap();
    assert_eq!(text("out"), text("expected"));
}

#[test]
fn a_straggler_does_not_turn_the_output_back_and_is_kept() {
    for make in MAKERS {
        let site = site();
        for (release, count) in [(2, 1000), (1, 30), (2, 500), (1, 4)] {
            deliver(&site, "a", make(release, count));
            collect(&site, "");
        }
        assert_output(&site, make(1, 34));
        fs::copy(&segments(&site)[0], site.path("out")).unwrap();
        assert_output(&site, make(2, 1500));
    }
}

/// Puts so many files of one release into the spool, which were written some minutes ago.
fn deliver_many(site: &Scratch, name: &str, files: usize, content: &str, minutes: u64) {
    for file in 0..files {
        set_age(site.write(&format!("spool/{name}-{file}"), content), Duration::from_secs(60 * minutes));
    }
}

#[test]
fn a_canary_displaces_nothing_and_the_warning_names_it_with_both_amounts() {
    for make in MAKERS {
        let site = site();
        deliver_many(&site, "fleet", 3, &make(1, 1000), 120);
        collect(&site, "");
        deliver_many(&site, "another-host", 1, &make(1, 1000), 1);
        deliver_many(&site, "canary", 1, &make(2, 1 << 20), 0);
        deliver_many(&site, "a-third-host", 1, &make(1, 1000), 0);
        // The second run has only the state to go by.
        for _ in 0..2 {
            let messages = collect(&site, "");
            let warning = messages.lines().find(|line| line.contains("mismatch")).unwrap();
            assert_says(warning, "canary-0: ");
            assert_says(warning, "kept 5000 ");
            assert!(warning.contains("dropped 1048576 ") || warning.contains("dropped 2097152 "), "{warning}");
            assert_output(&site, make(1, 5000));
        }
    }
}

#[test]
fn only_the_24_hours_up_to_the_latest_input_of_the_function_decide() {
    const DAY: u64 = 24 * 60;
    for make in MAKERS {
        for (flags, gap, winner) in
            [("", DAY - 5, make(1, 3)), ("--period=1h", DAY - 5, make(1, 3)), ("", DAY + 5, make(2, 1))]
        {
            let site = site();
            deliver_many(&site, "old", 3, &make(1, 1), 3 * DAY + gap);
            deliver_many(&site, "new", 1, &make(2, 1), 3 * DAY);
            collect(&site, flags);
            assert_output(&site, winner);
        }
    }
}

#[test]
fn a_function_that_recent_inputs_lack_is_decided_by_its_own_last_day() {
    let site = site();
    let other = "other:1:0\n 1: 1\n !CFGChecksum: 5\n";
    deliver_many(&site, "fleet", 2, &checksum(1, 1), 9000);
    deliver_many(&site, "canary", 1, &checksum(2, 1), 8000);
    deliver_many(&site, "today", 1, other, 0);
    collect(&site, "");
    assert_output(&site, checksum(1, 2) + other);
}

#[test]
fn a_rollout_and_a_rollback_take_effect_when_they_have_the_most_inputs() {
    for make in MAKERS {
        let site = site();
        for (round, (release, files, winner)) in
            [(1, 2, (1, 2)), (2, 1, (1, 2)), (2, 1, (2, 2)), (1, 1, (1, 3))].into_iter().enumerate()
        {
            deliver_many(&site, "a", files, &make(release, 1), 600 - 100 * round as u64);
            collect(&site, "");
            assert_output(&site, make(winner.0, winner.1));
        }
    }
}

#[test]
fn within_a_batch_the_dates_tell_which_release_appeared_later() {
    for make in MAKERS {
        let site = site();
        let hour = SystemTime::UNIX_EPOCH + Duration::from_secs(3600 * 400_000);
        for (name, release, second) in [("a", 2, 2), ("b", 1, 3), ("c", 1, 1), ("d", 2, 2)] {
            let file = fs::File::options().write(true).open(site.write(&format!("spool/{name}"), make(release, 1)));
            file.unwrap().set_modified(hour + Duration::from_secs(second)).unwrap();
        }
        collect(&site, "");
        assert_output(&site, make(2, 2));
    }
}

#[test]
fn the_state_follows_the_program_and_not_the_number_of_inputs() {
    let site = site();
    let program = |release: u64, count: u64| {
        let function = |number| counters(release, count).replace(":ir\nserve", &format!("f{number}"));
        (0..400).map(function).collect::<String>()
    };
    let mut sizes = Vec::new();
    for days_ago in [6, 4] {
        // The releases take turns, and the second has twice as many files.
        for hour in (0..30).step_by(3) {
            let release = 1 + hour % 2;
            deliver_many(&site, &hour.to_string(), release as usize, &program(release, 1), days_ago * 1440 - hour * 60);
        }
        // With so little memory, the shapes are listed in several passes.
        site.profweld(COLLECT).env("PROFWELD_SPILL_AFTER", "4000").assert().success();
        sizes.push(status(&site)["bytes"].as_u64().unwrap());
    }
    assert!(sizes[1] <= sizes[0] * 3 / 2, "{sizes:?}");
    assert_output(&site, program(2, 20));
}

#[test]
fn the_order_of_releases_outlives_the_periods_that_showed_it() {
    for (make, flags) in MAKERS.into_iter().zip(["--window=100d", "--retain=100d", "--window=200d --retain=200d"]) {
        let site = site();
        for (release, count, age) in [(1, 1000, 2), (2, 30, 0), (1, 500, 0)] {
            deliver_aged(&site, "a", make(release, count), age);
            collect(&site, &format!("{PERIOD} {flags}"));
        }
        assert_output(&site, make(2, 30));
    }
}

#[test]
fn a_late_file_of_an_older_period_is_not_the_newest() {
    for flags in ["", "--window=100d"] {
        let site = site();
        for (release, count, age) in [(2, 30, 0), (1, 500, 0), (1, 1000, 2)] {
            deliver_aged(&site, "a", checksum(release, count), age);
            collect(&site, &format!("{PERIOD} {flags}"));
        }
        assert_output(&site, checksum(2, 30));
    }
}

#[test]
fn a_forgotten_day_has_no_say() {
    let site = site();
    for (name, files, release, minutes) in [("fleet", 2, 1, 6000), ("canary", 1, 2, 5990), ("bad", 3, 3, 2880)] {
        deliver_many(&site, name, files, &checksum(release, 1), minutes);
    }
    collect(&site, "--period=1d");
    assert_output(&site, checksum(3, 3));
    let day = status(&site)["routes"][0]["periods"].as_array().unwrap().last().unwrap()["start"].to_string();
    collect(&site, &format!("--period=1d --forget={}", &day[1..11]));
    assert_output(&site, checksum(1, 2));
}
