//! `--keep-inputs`: the spool stays as it is, and each file still counts once.

use super::*;

const KEEP: &str = "--keep-inputs";

#[track_caller]
fn assert_total(site: &Scratch, flags: &str, total: u64) -> String {
    let messages = collect(site, flags);
    assert_eq!(counts(site, "out"), format!("f={total}"));
    messages
}

/// Each file and folder of the spool with its date.
fn dates(site: &Scratch) -> Vec<(PathBuf, SystemTime)> {
    let entries = walkdir::WalkDir::new(site.path("spool")).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().to_owned(), entry.metadata().unwrap().modified().unwrap())).collect()
}

#[test]
fn each_file_counts_once_and_nothing_in_the_spool_changes() {
    let site = site();
    site.write("spool/host/a", profile("f", 1));
    site.write("spool/host/started", "");
    site.write("spool/bad", NOT_A_PROFILE);
    let before = dates(&site);
    assert_says(assert_total(&site, KEEP, 1), "1 of 3 inputs rejected");
    assert_eq!(assert_total(&site, KEEP, 1), "");
    assert_eq!(dates(&site), before);
    assert_eq!(listing(site.path("state/rejected")), ["bad.reason"]);
    assert_eq!(status(&site)["batches"], 1);
}

#[test]
fn a_file_that_changes_after_it_has_counted_is_reported_and_one_that_never_counted_is_new() {
    let site = site();
    site.write("spool/counted", profile("f", 1));
    site.write("spool/empty", "");
    site.write("spool/half", ":ir\nf\n1\n");
    assert_total(&site, KEEP, 1);
    set_age(site.path("spool/counted"), Duration::from_secs(60));
    site.write("spool/empty", profile("f", 10));
    site.write("spool/half", profile("f", 100));
    assert_eq!(assert_total(&site, KEEP, 111), "");

    site.write("spool/counted", profile("f", 5000));
    for _ in 0..2 {
        let messages = assert_total(&site, "--keep-inputs --metrics=profweld.prom", 111);
        assert_says(messages, "counted: changed after it was counted");
        assert_says(site.read("profweld.prom"), "{reason=\"changed\"} 1");
    }
}

#[test]
fn a_mirror_that_is_emptied_and_filled_anew_counts_nothing_twice() {
    let site = site();
    site.write("spool/a", profile("f", 1));
    site.write("spool/b", profile("f", 10));
    assert_total(&site, KEEP, 11);
    ["a", "b"].iter().for_each(|name| fs::remove_file(site.path("spool").join(name)).unwrap());
    assert_total(&site, KEEP, 11);
    // The list that is held in memory has only the files that are there.
    assert_eq!(manifest(&site)["kept_files"], serde_json::json!([]));

    site.write("spool/a", profile("f", 1));
    site.write("spool/b", profile("f", 100));
    assert_total(&site, KEEP, 111);
    assert_eq!(status(&site)["inputs"]["duplicate"], 1);
}

#[test]
fn the_flag_can_be_added_and_dropped() {
    let site = site();
    mirror(&site, &upload(&site, "a", profile("f", 1)), "a");
    assert_total(&site, "", 1);
    mirror(&site, &site.path("bucket/a"), "a");
    site.write("spool/b", profile("f", 10));
    assert_total(&site, KEEP, 11);
    site.write("spool/c", profile("f", 100));
    assert_total(&site, "", 111);
    assert_eq!(listing(site.path("spool")), [""; 0]);
}

#[test]
fn rejected_files_are_tried_again_where_they_lie() {
    let site = site();
    site.write("spool/a", profile("f", 1));
    collect(&site, "--keep-inputs --sample");
    site.write("spool/some.tar", archive(&[("a", profile("f", 10).as_bytes()), ("b", NOT_A_PROFILE)]));
    assert_total(&site, KEEP, 10);
    assert_says(assert_total(&site, "--keep-inputs --retry-rejected", 11), "some.tar: stays rejected");
    assert_eq!(listing(site.path("spool")), ["a", "some.tar"]);
    assert_eq!(listing(site.path("state/rejected")), ["some.tar.reason"]);
}

#[test]
fn a_damaged_list_of_kept_files_is_refused_and_counts_nothing_again() {
    let site = site();
    site.write("spool/a", profile("f", 1));
    assert_total(&site, KEEP, 1);
    site.write(&format!("state/{}", manifest(&site)["kept_files"][0]["name"].as_str().unwrap()), "damaged");
    assert_says(refusal(&site, KEEP), "start a new state");
    assert_eq!(status(&site)["inputs"]["merged"], 1);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the right to mount in a private namespace"]
fn the_spool_may_be_read_only() {
    let site = site();
    site.write("spool/a", profile("f", 1));
    site.write("script", format!("mount --bind -o ro spool spool && $PROFWELD {COLLECT} {KEEP}"));
    site.shell("unshare --mount --map-root-user sh -e script").assert().success().stderr("");
    assert_eq!(counts(&site, "out"), "f=1");
}
