//! Outputs that fail, and outputs that another collector has written.

use super::*;

#[test]
fn an_output_that_cannot_be_written_stops_neither_collecting_nor_other_routes() {
    let site = site();
    let flags = "--route=directory -o {route}.out --metrics=metrics";
    site.write("spool/large/run", (1..500).fold("hot:9:9\n".to_owned(), |text, line| text + &format!(" {line}: 7\n")));
    site.write("spool/small/run", "f:1:1\n 1: 1\n");
    site.write("large.out", "the last one");
    assert_says(refusal(&site, &format!("{flags} --output-size-limit=600")), "large.out: not written");
    assert_eq!((&site.read("large.out")[..], listing(site.path("spool")).len()), (&b"the last one"[..], 2));
    assert_eq!(merged(&site, "small.out --text"), b"f:1:1\n 1: 1\n");
    assert_says(site.read("metrics"), "profweld_output_failed{collector=\"metrics\",route=\"large\"} 1");
    collect(&site, flags);
    assert_says(merged(&site, "large.out --text"), "hot:9:9");
}

#[cfg(target_os = "linux")]
#[test]
fn collectors_that_take_turns_on_one_output_are_told() {
    // Not every file system for temporary files has extended attributes.
    let site = site();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    std::os::unix::fs::symlink(folder.path().join("out"), site.path("out")).unwrap();
    for (state, is_told) in [("one", false), ("one", false), ("other", true)] {
        deliver(&site, "a", profile("f", 1));
        assert_eq!(collect(&site, &format!("--state {state}")).contains("a collector of another state"), is_told);
    }
}

#[cfg(unix)]
#[test]
fn a_command_follows_each_output_and_gets_its_names_as_variables() {
    let site = site();
    let run = |command: &str| {
        let mut collector =
            site.profweld(&format!("{COLLECT} --route=directory -o {{route}}.out --metrics=profweld.prom"));
        collector.arg(format!("--on-publish={command}")).assert()
    };
    site.write("spool/web;$(touch hacked)/a", profile("f", 1));
    assert_says(messages(run("exit 3").code(1)), "written, but --on-publish failed with exit status: 3");
    let route = "web%3B%24%28touch%20hacked%29";
    assert_says(site.read("profweld.prom"), &format!("profweld_output_failed{{route=\"{route}\"}} 1"));

    run("cp $PROFWELD_OUTPUT sent-$PROFWELD_ROUTE").success();
    assert_eq!(counts(&site, &format!("sent-{route}")), "f=1");
    assert!(!site.path("hacked").exists());
}
