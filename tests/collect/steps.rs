//! Every step that changes a file system, one by one: a kill or a failure before it, and a loss of power after it.
//!
//! strace stops the collector at the n-th call of a kind. A loss of power undoes what has not been flushed, so its log
//! must show that no step relies on an earlier one that is not durable yet.

use std::collections::BTreeSet;

use super::*;

/// A question mark stands before the calls that not every processor has.
const CALLS: [&str; 7] = ["?rename", "?renameat", "renameat2", "?unlink", "unlinkat", "?rmdir", "fsync"];

struct Scenario {
    prepare: fn() -> Scratch,
    flags: &'static str,
    /// Checks the end, after a last run that nothing disturbs.
    check: fn(&Scratch),
}

fn assert_no_leftovers(site: &Scratch) {
    let manifest = manifest(site).to_string();
    for name in listing(site.path("state")) {
        assert!(["lock", "manifest.json", "rejected"].contains(&&*name) || manifest.contains(&name), "{name}");
    }
}

const MIGRATION: Scenario = Scenario {
    prepare: || {
        let site = Scratch::new().with_copy_of("collect/v1");
        let id = manifest(&site)["id"].take();
        site.write(&format!("spool/.profweld-{}-0/claimed", id.as_str().unwrap()), profile("f", 20));
        site
    },
    flags: "",
    check: |site| {
        assert_eq!((counts(site, "out"), listing(site.path("spool")).len()), ("f=25".into(), 0));
        assert_no_leftovers(site);
    },
};

/// One batch that is compacted, expires a period, and has a retry, a bad file and a file that must wait.
const SERVICE: Scenario = Scenario {
    prepare: || {
        let site = site();
        deliver_aged(&site, "web/expires", profile("f", 1000), 5);
        deliver_aged(&site, "web/retried", profile("f", 1), 0);
        collect(&site, &format!("--route=directory -o {{route}}.out --dedupe=1d {PERIOD}"));
        deliver_aged(&site, "web/retried", profile("f", 1), 0);
        deliver_aged(&site, "web/new", profile("f", 10), 0);
        deliver_aged(&site, "db/new", profile("f", 100), 1);
        deliver_aged(&site, "db/bad", NOT_A_PROFILE, 0);
        deliver_aged(&site, "db/waits", fs::read(common::fixture("correlate/binary/1.profraw")).unwrap(), 0);
        site
    },
    flags: "--route=directory -o {route}.out --dedupe=1d --period=100d --retain=300d --correlate=binary \
            --debug-file-directory=none",
    check: |site| {
        assert_eq!([counts(site, "web.out"), counts(site, "db.out")], ["f=11", "f=100"]);
        let inputs = serde_json::json!({"total": 6, "merged": 4, "empty": 0, "rejected": 1, "duplicate": 1});
        assert_eq!(manifest(site)["inputs"], inputs);
        let kept: Vec<_> =
            listing(site.path("state/rejected")).into_iter().filter(|name| !name.starts_with('.')).collect();
        // If its own name could not be given back, it has that name with a suffix.
        let waiting = listing(site.path("spool/db")).into_iter().map(|name| name.split('.').next().unwrap().to_owned());
        assert_eq!([kept, waiting.collect()].concat(), ["bad", "bad.reason", "waits"]);
        assert_eq!(listing(site.path("spool")), ["db", "web"]);
        assert_no_leftovers(site);
    },
};

const RETRY: Scenario = Scenario {
    prepare: || {
        let site = site();
        deliver_aged(&site, "host/a", profile("f", 1), 0);
        collect(&site, "--sample");
        site
    },
    flags: "--retry-rejected",
    check: |site| assert_eq!((counts(site, "out"), listing(site.path("spool"))), ("f=1".into(), vec!["host".into()])),
};

const DAMAGE: Scenario = Scenario {
    prepare: || {
        let site = site();
        (0..2).for_each(|age| deliver_aged(&site, &age.to_string(), profile("f", 10u64.pow(age)), age));
        collect(&site, PERIOD);
        fs::write(&segments(&site)[0], "damaged").unwrap();
        site
    },
    flags: PERIOD,
    check: |site| {
        assert_eq!(counts(site, "out"), "f=1");
        assert_eq!(site.read("state/set-aside/result-1.profdata"), b"damaged");
    },
};

/// The receipts of version 2 are sorted, and its batch is finished.
const MIGRATION_OF_VERSION_2: Scenario = Scenario {
    prepare: || {
        let site = Scratch::new().with_copy_of("collect/v2");
        site.write("spool/web/counted", profile("f", 5));
        site.write("spool/web/new", profile("f", 100));
        site
    },
    flags: "--route=directory -o {route}.out --period=1d --dedupe=36500d",
    check: |site| {
        assert_eq!(counts(site, "web.out"), "f=105");
        assert_eq!(merged(site, "db.out --text"), b"serve:30:0\n 1: 30\n !CFGChecksum: 2\n");
    },
};

/// Of the kept files, one is new, one has gone, one has changed and one is bad.
const KEPT: Scenario = Scenario {
    prepare: || {
        let site = site();
        for (name, count) in [("stays", 1), ("goes", 10), ("changes", 100)] {
            deliver(&site, name, profile("f", count));
        }
        collect(&site, "--keep-inputs");
        fs::remove_file(site.path("spool/goes")).unwrap();
        deliver(&site, "changes", profile("f", 99_999));
        deliver(&site, "new", profile("f", 1000));
        deliver(&site, "bad", NOT_A_PROFILE);
        site
    },
    flags: "--keep-inputs",
    check: |site| {
        assert_eq!(counts(site, "out"), "f=1111");
        assert_eq!(listing(site.path("spool")), ["bad", "changes", "new", "stays"]);
        assert_eq!(manifest(site)["inputs"]["total"], 5);
    },
};

const SCENARIOS: [Scenario; 6] = [MIGRATION, MIGRATION_OF_VERSION_2, SERVICE, RETRY, DAMAGE, KEPT];

/// Runs a collector under strace, and returns the log.
fn traced(site: &Scratch, scenario: &Scenario, options: &str) -> String {
    let line = format!("{COLLECT} -j 1 {}", scenario.flags);
    let mut strace = Command::new("strace");
    strace.current_dir(site.root()).args(["-y", "-o", "log"]).args(options.split(' ')).arg(crate::common::program());
    strace.args(line.split_whitespace()).output().expect("strace must be installed");
    String::from_utf8(site.read("log")).unwrap()
}

fn assert_survives(fault: &str) {
    for scenario in &SCENARIOS {
        let template = (scenario.prepare)();
        let copy = || {
            let site = Scratch::new();
            site.run("cp", &format!("-a {}/. .", template.root().display()));
            site
        };
        let mut faults = 0;
        for call in CALLS {
            let log = traced(&copy(), scenario, &format!("-e trace={call}"));
            for nth in 1..=log.lines().filter(|line| line.contains('(')).count() {
                println!("{fault} at {call} number {nth} with {}", scenario.flags);
                let site = copy();
                let log = traced(&site, scenario, &format!("-e trace={call} -e inject={call}:{fault}:when={nth}"));
                faults += usize::from(log.contains("INJECTED") || log.contains("SIGKILL"));
                collect(&site, scenario.flags);
                (scenario.check)(&site);
            }
        }
        assert!(faults >= 10, "only {faults} faults were injected");
    }
}

#[test]
#[ignore = "needs strace"]
fn a_kill_before_any_step_neither_loses_a_file_nor_counts_one_twice() {
    assert_survives("signal=KILL");
}

#[test]
#[ignore = "needs strace"]
fn neither_does_a_failure_of_any_step() {
    assert_survives("error=EIO");
}

/// NFS fails a call this way when another machine has replaced what it is about.
#[test]
#[ignore = "needs strace"]
fn a_stale_handle_in_the_spool_does_not_end_the_collector() {
    const SCENARIO: Scenario = Scenario {
        prepare: || {
            let site = site();
            deliver_aged(&site, "host/a", profile("f", 1), 0);
            site
        },
        flags: "",
        check: |site| assert_eq!(counts(site, "out"), "f=1"),
    };
    for call in ["openat", "statx", "getdents64", "?rename,?renameat", "?unlink,unlinkat", "fsync"] {
        let log = traced(&(SCENARIO.prepare)(), &SCENARIO, &format!("-e trace={call}"));
        for (index, line) in log.lines().enumerate().filter(|(_, line)| line.contains("/spool/")) {
            let site = (SCENARIO.prepare)();
            let log =
                traced(&site, &SCENARIO, &format!("-e trace={call} -e inject={call}:error=ESTALE:when={}", index + 1));
            // A file that could not be read goes back to the spool, and a run without --watch then reports a failure.
            let is_postponed = call == "openat" || call == "statx";
            assert!(
                log.ends_with("exited with 0 +++\n") || (is_postponed && site.path("spool/host/a").exists()),
                "{line}"
            );
            collect(&site, "");
            (SCENARIO.check)(&site);
        }
    }
}

/// btrfs does not make the flush of a file without a name durable.
#[test]
#[ignore = "needs strace"]
fn the_manifest_and_the_outputs_are_flushed_between_their_link_and_their_rename() {
    let site = (SERVICE.prepare)();
    let log = traced(&site, &SERVICE, "-z -e trace=linkat,fsync,?rename,?renameat,renameat2");
    let lines: Vec<_> = log.lines().collect();
    let is_lasting = |line: &str| line.contains("/manifest.json\")") || line.contains(".out\")");
    let steps: Vec<_> = lines.windows(3).filter(|steps| is_lasting(steps[2])).collect();
    assert!(steps.len() >= 4, "{log}");
    for steps in steps {
        assert!(steps[0].starts_with("linkat(") && steps[1].starts_with("fsync("), "{steps:?}");
    }
}

#[test]
#[ignore = "needs strace"]
fn no_step_relies_on_one_that_a_loss_of_power_could_undo() {
    for scenario in &SCENARIOS {
        let site = (scenario.prepare)();
        let log = traced(&site, scenario, &format!("-z -e trace={}", CALLS.join(",")));
        let root = site.root().canonicalize().unwrap();
        let mut flushed = BTreeSet::new();
        let mut changed_folders = BTreeSet::new();
        let mut commits = 0;
        let folder_of = |path: &Path| path.parent().unwrap().to_owned();
        let is_temporary = |path: &Path| path.to_str().unwrap().contains(".tmp") || path.ends_with("log");
        for line in log.lines() {
            let paths: Vec<_> = line.split('"').skip(1).step_by(2).map(|path| root.join(path)).collect();
            match &paths[..] {
                [] => {
                    let Some(path) = line.split(['<', '>']).nth(1).map(PathBuf::from) else { continue };
                    changed_folders.remove(&path);
                    flushed.insert(path);
                }
                [_, to] if to.ends_with("manifest.json") => {
                    assert_eq!(changed_folders, BTreeSet::new(), "{line}");
                    changed_folders.insert(folder_of(to));
                    commits += 1;
                }
                [from, to] => {
                    let is_draft = is_temporary(&folder_of(from)) && !is_temporary(to);
                    assert!(!is_draft || flushed.contains(from), "{line}");
                    changed_folders
                        .extend([from, to].into_iter().filter(|path| !is_temporary(path)).map(|path| folder_of(path)));
                }
                [path] if is_temporary(path) || line.starts_with("unlinkat(") && !line.contains("AT_FDCWD") => {}
                [path] => {
                    assert!(!changed_folders.contains(&root.join("state")), "{line}");
                    let is_claimed =
                        path.starts_with(root.join("spool")) && !line.contains("rmdir") && !line.contains("REMOVEDIR");
                    changed_folders.extend(is_claimed.then(|| folder_of(path)));
                }
                _ => panic!("{line}"),
            }
        }
        assert!(commits > 0);
        (scenario.check)(&site);
    }
}
