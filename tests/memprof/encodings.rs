//! Each version and schema of the indexed section, beside what LLVM writes.

use crate::{LOSSLESS, merge, merge_by_default, show, with_fixtures};

#[test]
fn writes_the_bytes_of_llvm() {
    let folder = with_fixtures();
    for (arguments, expected) in [
        ("garden.yaml", "garden-v3"),
        ("garden.yaml --memprof-version=2", "garden-v2"),
        ("garden.yaml --memprof-version=4", "garden-v4"),
        ("garden.yaml --memprof-version=4 --memprof-full-schema", "garden-full"),
        ("run1.memprofraw --profiled-binary orchard.debug", "run1"),
        ("expected/garden-full.profdata", "garden-v3"),
        ("expected/garden-v2.profdata", "garden-v3"),
        ("expected/garden-v4.profdata --memprof-version=4", "garden-v4"),
        ("expected/run1-v0.profdata", "run1"),
        ("expected/run1-v1.profdata", "run1"),
    ] {
        assert!(merge(&folder, arguments).0 == folder.read(&format!("expected/{expected}.profdata")), "{arguments}");
    }
}

#[test]
fn shows_what_llvm_shows() {
    let folder = with_fixtures();
    for name in ["garden-v2", "garden-full", "globals"] {
        let expected = folder.read(&format!("expected/{name}.txt"));
        assert_eq!(show(&folder, &format!("expected/{name}.profdata")), String::from_utf8_lossy(&expected));
    }
}

#[test]
fn data_access_profiles_survive() {
    let folder = with_fixtures();
    for input in ["globals.yaml", "expected/globals.profdata", "expected/globals.txt"] {
        merge(&folder, &format!("{input} {LOSSLESS}"));
        assert_eq!(show(&folder, "out").as_bytes(), folder.read("expected/globals.txt"), "{input}");
    }
}

#[test]
fn warns_of_what_is_dropped() {
    let folder = with_fixtures();
    let (_, warnings) = merge(&folder, "garden.yaml globals.yaml");
    for lost in ["callees of call sites are dropped", "data-access profiles are dropped", "dropped: MinSize;"] {
        assert!(warnings.contains(lost), "{warnings}");
    }
    assert_eq!(merge(&folder, &format!("garden.yaml globals.yaml {LOSSLESS}")).1, "");
    assert_eq!(merge(&folder, "expected/garden-v3.profdata").1, "");
}

#[test]
fn the_default_version_holds_callees_and_data_accesses() {
    let folder = with_fixtures();
    for input in ["garden.yaml", "expected/garden-v4.profdata", "expected/globals.profdata"] {
        assert!(merge_by_default(&folder, input) == merge_by_default(&folder, &format!("{input} --memprof-version=4")));
    }
    assert!(merge_by_default(&folder, "expected/garden-v2.profdata").0 == folder.read("expected/garden-v3.profdata"));
    assert!(merge_by_default(&folder, "garden.yaml --llvm-version=20").1.contains("callees of call sites are dropped"));
}

#[test]
fn older_releases_get_a_version_that_they_read() {
    let folder = with_fixtures();
    merge(&folder, "expected/run1.profdata");
    let current = show(&folder, "out");
    for release in ["15", "16", "19", "19 --memprof-version=1", "20"] {
        merge(&folder, &format!("expected/run1-v0.profdata --llvm-version {release}"));
        merge(&folder, "out");
        // The schema of LLVM 15 ends before the densities.
        assert_eq!(show(&folder, "out") == current, release != "15", "{release}");
    }
    assert!(merge(&folder, "garden.yaml --llvm-version=14").1.contains("dropped heap profiles"));
    for arguments in ["--memprof-version=0", "--memprof-version=4 --llvm-version=20"] {
        assert!(
            folder.failure(&format!("merge garden.yaml {arguments} -o new")).contains("cannot read MemProf version")
        );
    }
    folder.failure("merge garden.yaml --memprof-version=5 -o new");
}

#[test]
fn a_seed_gives_the_hotness_that_llvm_gives() {
    let folder = with_fixtures();
    let arguments = "run2.memprofraw --profiled-binary orchard.debug --memprof-version=4 --memprof-random-hotness";
    let (bytes, messages) = merge(&folder, &format!("{arguments} --memprof-random-hotness-seed=7"));
    assert!(bytes == folder.read("expected/run2-random.profdata"));
    assert!(messages.contains("random hotness seed = 7\n"));

    let (bytes, messages) = merge(&folder, arguments);
    let seed = messages.lines().find_map(|line| line.strip_prefix("random hotness seed = ")).unwrap();
    assert!(bytes == merge(&folder, &format!("{arguments} --memprof-random-hotness-seed={seed}")).0);
}

#[test]
fn thresholds_decide_the_summary() {
    let folder = with_fixtures();
    for (flags, cold, hot) in [
        ("", 1, 0),
        ("--memprof-ave-lifetime-cold-threshold=226", 0, 0),
        ("--memprof-lifetime-access-density-cold-threshold=0.001", 0, 0),
        ("--memprof-use-hot-hints", 1, 1),
        ("--memprof-use-hot-hints --memprof-min-ave-lifetime-access-density-hot-threshold=5000", 1, 0),
    ] {
        merge(&folder, &format!("garden.yaml --memprof-version=4 {flags}"));
        let expected = format!("cold contexts: {cold}\n#   Total hot contexts: {hot}\n");
        assert!(show(&folder, "out").contains(&expected), "{flags}");
    }
}

#[test]
fn show_says_when_there_is_no_heap_data() {
    let folder = with_fixtures();
    folder.write("counts.proftext", ":ir\nmain\n1\n1\n5\n");
    merge(&folder, "counts.proftext");
    assert!(folder.failure("show --memory out").contains("no heap data"));
}
