//! Emptied folders of the spool go, but not from under a producer.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;

use super::*;

/// Drains a spool whose folders have the mode that LLVM's runtime gives them, whatever the umask is.
fn sweep(site: &Scratch, flags: &str) {
    for entry in walkdir::WalkDir::new(site.path("spool")).into_iter().map(Result::unwrap) {
        fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o755)).unwrap();
    }
    collect(site, flags);
}

fn age_folders(site: &Scratch, folders: &[&str]) {
    folders.iter().for_each(|folder| set_age(site.path("spool").join(folder), Duration::from_secs(7200)));
}

#[test]
fn a_folder_goes_once_it_is_empty_and_has_been_unused_for_long() {
    let site = site();
    site.write("spool/old/deep/run", profile("f", 1));
    site.write("spool/fresh/run", profile("f", 1));
    site.write("spool/pinned/.keep", "");
    age_folders(&site, &["old", "old/deep", "pinned"]);
    sweep(&site, "");
    assert_eq!(listing(site.path("spool")), ["fresh", "pinned"]);
    sweep(&site, "--keep-folders=0s");
    assert_eq!(listing(site.path("spool")), ["pinned"]);
}

#[test]
fn the_folder_of_a_route_stays() {
    let site = site();
    site.write("spool/web/host/run", profile("f", 1));
    site.write("spool/junk/run", NOT_A_PROFILE);
    sweep(&site, "--route=directory -o {route}.out --keep-folders=0s");
    assert_eq!((listing(site.path("spool")), listing(site.path("spool/web")).len()), (vec!["web".into()], 0));
}

/// LLVM's runtime makes an empty file when a program starts, and does not make the folder again when it ends.
#[test]
fn a_folder_stays_for_a_program_that_has_yet_to_write() {
    let site = site();
    site.write("spool/host/7.profraw", "");
    for _ in 0..2 {
        sweep(&site, "--keep-folders=0s");
    }
    fs::write(site.path("spool/host/7.profraw"), profile("f", 1)).unwrap();
    sweep(&site, "--keep-folders=0s");
    assert_eq!((counts(&site, "out"), listing(site.path("spool")).len()), ("f=1".into(), 0));
}

#[test]
fn a_folder_that_was_prepared_for_producers_stays() {
    let site = site();
    for (folder, mode) in [("shared", 0o2775), ("shared/host", 0o2775), ("shared/gone", 0o2775), ("plain", 0o755)] {
        fs::create_dir(site.path("spool").join(folder)).unwrap();
        fs::set_permissions(site.path("spool").join(folder), fs::Permissions::from_mode(mode)).unwrap();
    }
    set_age(site.path("spool/shared/gone"), PERIOD_LENGTH);
    collect(&site, "--keep-folders=0s --state by-route --route=directory -o {route}.out");
    assert_eq!(listing(site.path("spool")), ["plain", "shared"]);
    collect(&site, "--keep-folders=0s");
    assert_eq!(listing(site.path("spool")), ["shared"]);
    assert_eq!(listing(site.path("spool/shared")), ["host"]);
}
