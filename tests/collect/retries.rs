//! Files that come again: retried uploads, and rejected files that are put back.

use super::*;

#[test]
fn a_file_with_the_path_and_bytes_of_a_counted_one_counts_once() {
    let site = site();
    for (name, count, total) in [("a", 1, 1), ("a", 1, 1), ("b/a", 1, 2), ("a", 10, 12), ("a", 1, 12)] {
        deliver_aged(&site, name, profile("f", count), 0);
        collect(&site, "--dedupe=1d");
        assert_eq!(counts(&site, "out"), format!("f={total}"));
    }
    assert_eq!((&status(&site)["inputs"]["duplicate"], listing(site.path("spool"))), (&2.into(), vec!["b".into()]));
}

#[test]
fn a_receipt_expires_and_leaves_the_state() {
    let site = site();
    for _ in 0..3 {
        deliver(&site, "a", profile("f", 1));
        collect(&site, "--dedupe=0.001s");
        std::thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(counts(&site, "out"), "f=3");
    assert_eq!(manifest(&site)["receipts"][0]["stored"]["size"], 24);
}

#[test]
fn rejected_files_return_to_their_places_with_their_dates() {
    let site = site();
    let flags = format!("--route=directory -o {{route}}.out --dedupe=1d {PERIOD}");
    deliver_aged(&site, "web/host 1/run", profile("f", 1), 2);
    deliver_aged(&site, "db/run", profile("f", 10), 0);
    collect(&site, &format!("{flags} --sample"));
    deliver_aged(&site, "db/run", profile("f", 100), 0);
    assert_says(messages(site.profweld("collect spool --state state --retry-rejected").assert().success()), "spool: 2");
    assert_eq!(
        (listing(site.path("spool/web/host 1")), listing(site.path("state/rejected")).len()),
        (vec!["run".into()], 0)
    );
    collect(&site, &format!("{flags} --window=200d"));
    assert_eq!((counts(&site, "db.out"), site.path("web.out").exists()), ("f=110".into(), false));
    collect(&site, &flags);
    assert_eq!(counts(&site, "web.out"), "f=1");
}

#[test]
fn an_archive_whose_other_members_counted_stays_rejected() {
    let site = site();
    deliver(&site, "some.tar", archive(&[("a", profile("f", 1).as_bytes()), ("b", NOT_A_PROFILE)]));
    collect(&site, "");
    assert_says(collect(&site, "--retry-rejected"), "some.tar: stays rejected");
    assert_eq!(counts(&site, "out"), "f=1");
}

#[test]
fn a_reason_of_the_first_release_is_understood_and_none_leads_out_of_the_spool() {
    let site = site();
    collect(&site, "");
    let origin = site.path("spool").canonicalize().unwrap().join("host").join("old");
    site.write("state/rejected/old.reason", format!("batch: 1-0\nfile: {}\nreason: any\n", origin.display()));
    site.write("state/rejected/odd.reason", "batch: 1-1\nfile: any\nplace: ../odd\n");
    ["old", "odd"].iter().for_each(|name| _ = site.write(&format!("state/rejected/{name}"), profile("f", 1)));
    site.profweld("collect spool --state state --retry-rejected").assert().success();
    assert!(origin.exists() && site.path("spool/odd").exists());
}

#[test]
fn a_whole_upload_after_a_broken_one_counts_its_members_once() {
    let site = site();
    let whole = archive(&[("a", profile("f", 1).as_bytes()), ("b", profile("f", 10).as_bytes())]);
    deliver(&site, "first", profile("f", 100));
    for upload in [&whole[..3 * 512 + 2], &whole] {
        deliver(&site, "upload.tar", upload);
        collect(&site, "");
    }
    assert_eq!(counts(&site, "out"), "f=111");
}

#[test]
fn a_copy_that_a_mirror_brings_again_counts_once_by_default() {
    let site = site();
    let sound = upload(&site, "a", profile("f", 1));
    let bad = upload(&site, "bad", NOT_A_PROFILE);
    for round in 0..3 {
        mirror(&site, &sound, "a");
        mirror(&site, &bad, "bad");
        assert_eq!(collect(&site, "").contains("--keep-inputs"), round > 0);
        assert_eq!(counts(&site, "out"), "f=1");
    }
    assert_eq!(listing(site.path("state/rejected")), ["bad", "bad.reason"]);
    // Another path, other bytes or another date make another upload.
    mirror(&site, &sound, "b");
    mirror(&site, &upload(&site, "a", profile("f", 1)), "a");
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=3");
}

#[test]
fn a_file_that_was_written_into_the_spool_leaves_no_receipt() {
    let site = site();
    site.write("spool/a", profile("f", 1));
    collect(&site, "");
    assert_eq!(manifest(&site)["receipts"], serde_json::json!([]));
}

#[test]
fn a_file_that_was_too_old_to_count_is_no_repeat_when_it_comes_with_a_new_date() {
    let site = site();
    for age in [9, 0] {
        deliver_aged(&site, "a", profile("f", 1), age);
        collect(&site, &format!("{PERIOD} --retain=300d --dedupe=1d"));
    }
    assert_eq!(counts(&site, "out"), "f=1");
}
