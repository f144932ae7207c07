//! `--forget`: taking a day out of the results.

use super::*;

const DAILY: &str = "--route=directory -o {route}.out --period=1d";

/// Puts a file into the spool that was written at this hour of March 2020.
fn deliver_at(site: &Scratch, name: &str, count: u64, day: u32, hour: u32) {
    let date = humantime::parse_rfc3339(&format!("2020-03-{day:02}T{hour:02}:30:00Z")).unwrap();
    let file = fs::File::options().write(true).open(site.write(&format!("spool/{name}"), profile("f", count)));
    file.unwrap().set_modified(date).unwrap();
}

#[test]
fn the_periods_of_a_day_are_set_aside_and_can_be_had_back() {
    let site = site();
    let hourly = format!("{DAILY} --period=1h");
    for (name, count, day, hour) in [("a", 1, 1, 23), ("b", 10, 2, 0), ("c", 100, 2, 23), ("d", 1000, 3, 0)] {
        deliver_at(&site, &format!("web/{name}"), count, day, hour);
        deliver_at(&site, &format!("d b/{name}"), count, day, hour);
    }
    collect(&site, &hourly);
    let messages = collect(&site, &format!("{hourly} --forget=web:2020-03-02"));
    assert_says(messages, "route web: forgot 2 inputs from 2020-03-02T00:00:00Z to 2020-03-03T00:00:00Z");
    assert_eq!([counts(&site, "web.out"), counts(&site, "d%20b.out")], ["f=1001", "f=1111"]);

    for name in listing(site.path("state/set-aside")) {
        fs::rename(site.path("state/set-aside").join(&name), site.path("spool/web").join(&name)).unwrap();
    }
    collect(&site, &format!("{hourly} --forget=2020-03-01 --forget=d%20b:2020-03-03"));
    assert_eq!([counts(&site, "web.out"), counts(&site, "d%20b.out")], ["f=1110", "f=110"]);
}

#[test]
fn an_output_that_has_no_other_counts_is_emptied() {
    let site = site();
    deliver_at(&site, "web/absurd", 1 << 50, 2, 0);
    collect(&site, &format!("{DAILY} --keep-inputs"));
    assert_says(collect(&site, &format!("{DAILY} --keep-inputs --forget=2020-03-02")), "it is now empty");
    assert_eq!(merged(&site, "web.out --text"), b"# IR level Instrumentation Flag\n:ir\n");
}

#[test]
fn a_day_or_route_that_the_state_lacks_is_an_error() {
    let site = site();
    deliver_at(&site, "web/a", 1, 2, 0);
    collect(&site, "--route=directory -o {route}.out");
    for (day, cause) in [
        ("2020-03-02", "collected without periods have no day"),
        ("www:2020-03-02", "no route named 'www'"),
        ("2020-02-30", "YEAR-MONTH-DAY"),
        ("02/03/2020", "YEAR-MONTH-DAY"),
    ] {
        assert_says(refusal(&site, &format!("{DAILY} --forget={day}")), cause);
    }
    assert_eq!(segments(&site).len(), 1);
}
