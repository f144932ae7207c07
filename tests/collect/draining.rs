//! Which files a run takes, and what it leaves behind.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::common::{Scratch, fixture};
use super::*;

fn set_modified(site: &Scratch, name: &str, time: SystemTime) {
    File::options().write(true).open(site.path(name)).unwrap().set_modified(time).unwrap();
}

#[test]
fn runs_add_up_to_the_flat_merge_and_leave_the_spool_empty() {
    let site = site();
    for run in ["1.profraw", "2.profraw"] {
        deliver(&site, "same-name", fs::read(fixture("instr/ir").join(run)).unwrap());
        collect(&site, "-j 2 --llvm-version=22");
        assert_eq!(listing(site.path("spool")), [""; 0]);
    }
    assert_eq!(site.read("out"), fs::read(fixture("instr/ir/expected.profdata")).unwrap());
    assert_eq!(listing(site.path("state"))[1..], ["lock", "manifest.json", "result-2.profdata"]);
    assert_eq!(manifest(&site)["inputs"]["merged"], 2);
}

#[test]
fn subfolders_are_drained_and_stay_for_their_producers() {
    let site = site();
    site.write("spool/a/x", profile("f", 1));
    site.write("spool/a/b/x", profile("f", 2));
    site.write("spool/x", profile("f", 4));
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=7");
    assert_eq!([listing(site.path("spool")), listing(site.path("spool/a"))], [["a"], ["b"]]);
}

#[test]
fn an_empty_spool_is_no_error_and_spares_an_existing_output() {
    let site = site();
    site.write("out", "someone's profile");
    assert!(collect(&site, "").contains("nothing has been collected yet"));
    assert_eq!(site.read("out"), b"someone's profile");
}

#[test]
fn a_missing_spool_is_an_error() {
    assert!(refusal(&Scratch::new(), "").contains("spool: "));
}

#[test]
fn a_missing_or_stale_output_is_written_again() {
    let site = site();
    deliver(&site, "a", profile("f", 3));
    collect(&site, "");
    let expected = site.read("out");
    fs::remove_file(site.path("out")).unwrap();
    collect(&site, "");
    assert_eq!(site.read("out"), expected);
    site.write("out", "stale");
    collect(&site, "");
    assert_eq!(site.read("out"), expected);
}

#[test]
fn a_file_waits_until_it_has_settled() {
    let site = site();
    site.write("spool/fresh", profile("fresh", 1));
    site.write("spool/old", profile("old", 1));
    set_modified(&site, "spool/old", SystemTime::now() - Duration::from_secs(7200));
    assert!(collect(&site, "--settle 3600").contains("1 not settled"));
    assert_eq!((counts(&site, "out"), listing(site.path("spool"))), ("old=1".into(), vec!["fresh".into()]));
}

#[test]
fn a_date_in_the_future_does_not_hold_a_file_for_ever() {
    let site = site();
    site.write("spool/a", profile("f", 1));
    set_modified(&site, "spool/a", SystemTime::now() + Duration::from_secs(86_400));
    std::thread::sleep(Duration::from_millis(50));
    collect(&site, "--settle 0.01");
    assert_eq!(counts(&site, "out"), "f=1");
}

#[test]
fn a_time_that_is_no_number_of_seconds_is_refused() {
    for flag in ["--settle=-1", "--settle=soon", "--interval=inf"] {
        assert!(refusal(&site(), flag).contains("seconds"), "{flag}");
    }
}

#[test]
fn hidden_files_belong_to_their_producer() {
    let site = site();
    site.write("spool/.upload.tmp", profile("f", 1));
    site.write("spool/.partial/a", profile("f", 2));
    site.write("spool/a", profile("f", 4));
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=4");
    assert_eq!(listing(site.path("spool")), [".partial", ".upload.tmp"]);
}

#[test]
fn the_state_and_the_output_may_lie_in_the_spool() {
    let site = site();
    for _ in 0..3 {
        deliver(&site, "a", profile("f", 1));
        deliver(&site, "bad", NOT_A_PROFILE);
        collect(&site, "--state spool/state -o ./spool/../spool/out");
    }
    assert_eq!(counts(&site, "spool/out"), "f=3");
    assert_eq!(listing(site.path("spool")), ["out", "state"]);
}

#[test]
fn unworkable_layouts_are_refused_before_a_file_is_taken() {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    for flags in ["--state spool", "-o state/manifest.json", "-o state/result-1.profdata", "-o -", "-o no/such/folder"]
    {
        refusal(&site, flags);
        assert_eq!(listing(site.path("spool")), ["a"], "{flags}");
    }
    fs::create_dir(site.path("state/rejected")).unwrap();
    site.profweld("collect state/rejected --state state -o out").assert().code(1);
}

#[cfg(unix)]
#[test]
fn links_are_left_alone_and_an_output_behind_one_is_not_collected() {
    let site = site();
    std::os::unix::fs::symlink(site.write("elsewhere", profile("f", 8)), site.path("spool/link")).unwrap();
    std::os::unix::fs::symlink("spool/real-out", site.path("out")).unwrap();
    for _ in 0..2 {
        deliver(&site, "a", profile("f", 1));
        assert!(collect(&site, "").contains("link: left alone"));
    }
    assert_eq!(counts(&site, "out"), "f=2");
}

#[cfg(target_os = "linux")]
#[test]
fn names_need_not_be_text_or_short() {
    use std::os::unix::ffi::OsStrExt;
    let site = site();
    let path = |name: &[u8]| site.path("spool").join(std::ffi::OsStr::from_bytes(name));
    for name in [&b"\xff"[..], b"\xfe", b"a,b\n-", b"-", &[b'g'; 255]] {
        fs::write(path(name), profile("f", 1)).unwrap();
    }
    for name in [&b"\xfd"[..], &[b'b'; 255]] {
        fs::write(path(name), NOT_A_PROFILE).unwrap();
    }
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=5");
    assert_eq!((listing(site.path("spool")).len(), listing(site.path("state/rejected")).len()), (0, 4));
}

#[cfg(target_os = "linux")]
#[test]
fn the_spool_may_be_on_another_file_system() {
    let site = Scratch::new();
    let spool = tempfile::tempdir_in("/dev/shm").unwrap();
    std::os::unix::fs::symlink(spool.path(), site.path("spool")).unwrap();
    site.write("spool/good", profile("f", 1));
    site.write("spool/bad", NOT_A_PROFILE);
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=1");
    assert_eq!((listing(&spool).len(), &site.read("state/rejected/bad")[..]), (0, NOT_A_PROFILE));
}

#[test]
fn the_empty_files_of_killed_programs_replace_no_output() {
    let site = site();
    site.write("out", "yesterday's profile");
    deliver(&site, "killed", "");
    assert_says(collect(&site, ""), "the files so far were empty");
    assert_eq!(site.read("out"), b"yesterday's profile");
}
