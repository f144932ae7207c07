//! The state directory: its format, and the refusal of a damaged one.

use std::fs;

use super::common::Scratch;
use super::*;

/// A state that holds `f=1`, with another file waiting in the spool.
fn collected() -> Scratch {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    collect(&site, "");
    deliver(&site, "b", profile("f", 1));
    site
}

fn assert_refused(site: &Scratch, cause: &str) {
    let output = site.read("out");
    let state = listing(site.path("state"));
    let messages = refusal(site, "");
    assert!(messages.contains(cause), "{messages}");
    assert_eq!(listing(site.path("spool")), ["b"]);
    assert_eq!((site.read("out"), listing(site.path("state"))), (output, state));
}

fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn an_old_manifest_that_is_put_back_deletes_no_later_segment() {
    let site = collected();
    let old = site.read("state/manifest.json");
    for _ in 0..3 {
        collect(&site, "");
        deliver(&site, "b", profile("f", 1));
    }
    site.write("state/manifest.json", old);
    assert_refused(&site, "is newer than manifest.json");
}

#[test]
fn damage_to_a_segment_is_named_and_costs_only_that_segment() {
    // The last of them is found by compaction, and the others when the output is written.
    for (lost, is_deleted, rest) in [(0, false, 1011), (1, true, 1101), (2, false, 1110)] {
        let site = site();
        (0..3).for_each(|age| deliver_aged(&site, &age.to_string(), profile("f", 10u64.pow(age)), age));
        collect(&site, PERIOD);
        let segment = &segments(&site)[lost];
        let name = segment.file_name().unwrap().to_str().unwrap();
        if is_deleted {
            fs::remove_file(segment).unwrap()
        } else {
            flip_a_bit(segment)
        }
        deliver(&site, "new", profile("f", 1000));
        assert_says(collect(&site, PERIOD), &format!("{name}: this segment is damaged"));
        assert_eq!(counts(&site, "out"), format!("f={rest}"));
        assert_eq!(site.path("state/set-aside").join(name).exists(), !is_deleted);
        assert_eq!(counts(&site, "state/set-aside/output-2"), "f=111");
        assert_eq!((collect(&site, PERIOD), &status(&site)["routes"][0]["damaged_files"]), (String::new(), &1.into()));
    }
}

#[test]
fn damage_to_a_list_costs_no_count() {
    let site = site();
    let flags = format!("{PERIOD} --dedupe=1d");
    deliver_aged(&site, "old", ":ir\nf\n1\n2\n5\n0\n", 1);
    deliver(&site, "new", profile("f", 1));
    collect(&site, &flags);
    assert_eq!(counts(&site, "out"), "f=1");
    let lists: Vec<_> = listing(site.path("state")).into_iter().filter(|name| name.starts_with("list-")).collect();
    lists.iter().for_each(|name| flip_a_bit(&site.path("state").join(name)));
    let messages = collect(&site, &flags);
    assert!(lists.len() >= 3 && lists.iter().all(|name| messages.contains(name)), "{messages}");
    // Without the lists of shapes, the most counts win.
    assert!(!collect(&site, &flags).contains("list-"));
    assert_says(merged(&site, "out --text"), "# Counter Values:\n5\n0\n");
    assert_eq!(segments(&site).len(), 2);
}

#[test]
fn a_small_batch_leaves_a_large_segment_alone() {
    let site = site();
    deliver(&site, "large", (0..3000).map(|n| format!("function_{n}\n1\n1\n1\n")).collect::<String>());
    collect(&site, "");
    for _ in 0..3 {
        deliver(&site, "small", "f\n1\n1\n1\n");
        collect(&site, "--function=^f$");
    }
    assert_eq!(segments(&site), ["result-1.profdata", "result-4.profdata"].map(|name| site.path("state").join(name)));
    assert_eq!(counts(&site, "out"), "f=3");
}

#[test]
fn a_damaged_manifest_is_refused() {
    let site = collected();
    let sound = String::from_utf8(site.read("state/manifest.json")).unwrap();
    for damaged in [&sound.replace("\"merged\": 1", "\"merged\": 2"), &sound[..sound.len() / 2], ""] {
        site.write("state/manifest.json", damaged);
        assert_refused(&site, "damaged");
    }
    fs::remove_file(site.path("state/manifest.json")).unwrap();
    assert_refused(&site, "no manifest.json");
}

#[test]
fn a_newer_state_is_refused_by_its_version() {
    let site = collected();
    site.write("state/manifest.json", r#"{"version": 4, "anything": []}"#);
    assert_refused(&site, "version 4");
}

#[test]
fn a_segment_is_an_ordinary_profile() {
    let site = collected();
    assert_eq!(counts(&site, "state/result-1.profdata"), "f=1");
    let stored = &manifest(&site)["routes"][""]["periods"][0]["segments"][0]["files"][0];
    assert_eq!(stored["crc32"], crc32fast::hash(&site.read("state/result-1.profdata")));
}

/// The fixture is a collector that stopped after committing `f=5` and before deleting its file.
#[test]
fn a_state_of_version_1_opens_and_its_batches_are_finished() {
    let site = Scratch::new().with_copy_of("collect/v1");
    assert_eq!(listing(site.path("spool")).len(), 1);
    let id = manifest(&site)["id"].take();
    site.write(&format!("spool/.profweld-{}-0/host/claimed", id.as_str().unwrap()), profile("f", 20));
    site.write("spool/new", profile("f", 100));
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=125");
    assert_eq!(listing(site.path("spool")), [""; 0]);
}

#[test]
fn the_result_of_version_1_counts_as_the_period_of_its_date_and_keeps_its_kind() {
    let site = Scratch::new().with_copy_of("collect/v1");
    set_age(site.path("state/result-1.profdata"), PERIOD_LENGTH * 2);
    deliver(&site, "new", profile("f", 100));
    deliver(&site, "0-front-end", raw("coverage", 1));
    for (window, count) in [("300d", "f=105"), ("200d", "f=100")] {
        collect(&site, &format!("{PERIOD} --window={window}"));
        assert_eq!(counts(&site, "out"), count);
    }
}

#[test]
fn a_state_of_version_1_that_is_refused_is_not_migrated() {
    let site = Scratch::new().with_copy_of("collect/v1");
    let before = site.read("state/manifest.json");
    assert_eq!(status(&site)["inputs"]["merged"], 1);
    assert_says(refusal(&site, "--route=directory -o {route}"), "start a new state");
    flip_a_bit(&site.path("state/result-1.profdata"));
    assert_says(refusal(&site, ""), "CRC-32");
    assert_eq!(site.read("state/manifest.json"), before);
}

/// `scripts/fixtures/collect.sh` says what the fixture holds.
#[test]
fn a_state_of_version_2_or_3_opens_with_its_routes_receipts_and_shapes() {
    assert_opens_whole(&Scratch::new().with_copy_of("collect/v2"));
    assert_opens_whole(&Scratch::new().with_copy_of("collect/v3"));
}

#[test]
fn a_state_of_version_3_knows_its_kept_files() {
    let site = Scratch::new().with_copy_of("collect/v3");
    site.write("mirror/new", profile("f", 100));
    site.profweld("collect mirror --state kept-state -o out --settle 0 --keep-inputs").assert().success().stderr("");
    assert_eq!(counts(&site, "out"), "f=107");
}

fn assert_opens_whole(site: &Scratch) {
    site.write("spool/web/counted", profile("f", 5));
    site.write("spool/web/new", profile("f", 100));
    site.write("spool/web/front-end", raw("coverage", 1));
    site.write("spool/db/straggler", "serve:7:0\n 1: 7\n !CFGChecksum: 1\n");
    site.write("spool/db/current", "serve:4:0\n 1: 4\n !CFGChecksum: 2\n");
    collect(site, "--route=directory -o {route}.out --period=1d --dedupe=36500d");
    assert_eq!(counts(site, "web.out"), "f=105");
    assert_eq!(merged(site, "db.out --text"), b"serve:34:0\n 1: 34\n !CFGChecksum: 2\n");
    assert_eq!(listing(site.path("spool")), ["db", "web"]);
}
