//! Paths that would send data somewhere else than the user means.

use profweld::collect::{CollectOptions, PublishOptions, Service};
use profweld::fleet::Inputs;

use super::*;

#[test]
fn every_command_refuses_a_url_where_a_path_is_meant() {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    site.write("list", "spool/a\n2,gs://bucket/b\n");
    for line in [
        "collect spool --state s3://bucket/state -o out",
        "collect spool --state state --route=directory -o s3://bucket/{route}",
        "collect spool --state state -o out --metrics=https://host/metrics",
        "merge spool -o file:///out",
        "merge spool --temp-dir s3://bucket/tmp",
        "merge spool --correlate=binary --debug-file-directory=s3://bucket/symbols",
        "merge --weighted-input=2,s3://bucket/a",
        "merge -f list",
        "show s3://bucket/a",
        "cov show app --instr-profile=spool --output-dir=s3://bucket/pages",
        "link s3://bucket/bin",
    ] {
        assert_says(site.failure(line), "this is a URL");
    }
    assert_eq!(listing(site.root()), ["list", "spool"]);
    assert_eq!(listing(site.path("spool")), ["a"]);
}

#[test]
fn so_does_the_library() {
    let site = site();
    let options = CollectOptions::default;
    let publishing = PublishOptions::new("s3://bucket/out");
    let errors = [
        Service::open(site.path("spool"), "s3://bucket/state", options(), PublishOptions::new(site.path("out"))).err(),
        Service::open(site.path("spool"), site.path("state"), options(), publishing).err(),
        Inputs::default().add("s3://bucket/a", 1).err(),
    ];
    for error in errors {
        assert_says(error.unwrap().to_string(), "this is a URL");
    }
}

#[cfg(unix)]
#[test]
#[ignore = "needs root"]
fn what_another_user_has_put_into_a_sticky_folder_does_not_get_the_output() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
    const STRANGER: u32 = 61_001;
    let site = site();
    deliver(&site, "a", profile("f", 1));
    site.write("shared/planted", "");
    site.write("precious", "not a profile");
    symlink("../precious", site.path("shared/link")).unwrap();
    for name in ["shared/link", "shared/planted"] {
        lchown(site.path(name), Some(STRANGER), None).unwrap();
    }
    fs::set_permissions(site.path("shared"), fs::Permissions::from_mode(0o1777)).unwrap();

    assert_says(site.failure("merge spool -o shared/link"), "another user's link");
    assert_says(refusal(&site, "-o shared/link"), "another user's link");
    assert_eq!(site.read("precious"), b"not a profile");
    merged(&site, "spool -o shared/planted");
    assert_eq!(site.path("shared/planted").metadata().unwrap().uid(), 0);

    // The owner of the folder is trusted, as by the kernel.
    lchown(site.path("shared"), Some(STRANGER), None).unwrap();
    collect(&site, "-o shared/link");
    assert_eq!(counts(&site, "precious"), "f=1");
}
