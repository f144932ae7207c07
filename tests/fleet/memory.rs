//! Results that do not fit within the memory limit.

use crate::common::counts::assert_says;
use crate::common::{Scratch, fixture};

#[test]
fn spilling_changes_no_byte_warning_or_report() {
    let folder = Scratch::with_runs(3, 1500);
    for flags in [
        "",
        "--text",
        "--sparse --no-function=_7",
        "--weighted-input=3,text/0 --weighted-input=0.3,indexed/1",
        "--map-path=src/1=src/2 --keep-hottest=90% --subtract=text/2",
    ] {
        let arguments = format!("text indexed {flags}");
        let whole = folder.all_results(&format!("{arguments} -j 1"), None);
        assert_says(&whole.1, "counter mismatch");
        assert!(folder.all_results(&format!("{arguments} -j 4"), Some(3000)) == whole, "{flags}");
    }
}

#[test]
fn programs_and_units_lose_nothing_when_their_caches_evict_them() {
    let folder = Scratch::new();
    let mut list = String::new();
    let raw = walkdir::WalkDir::new(fixture("instr")).sort_by_file_name().into_iter().map(Result::unwrap);
    let raw: Vec<_> = raw
        .map(|entry| entry.into_path())
        .filter(|path| path.extension().is_some_and(|end| end == "profraw"))
        // Function entry coverage goes with only some of the other kinds.
        .filter(|path| !path.starts_with(fixture("instr/entry-coverage")))
        .collect();
    assert!(raw.len() > 10);
    // Each program comes often enough to be kept, and then stays away for long enough to be evicted.
    for path in raw.iter().chain(&raw) {
        list += &format!("{}\n", path.display()).repeat(4);
    }
    folder.write("list", list);
    let arguments = "-f list --allow-mixed-kinds --failure-mode=warn";
    let sum = |threads: u8, spill_after| folder.all_results(&format!("{arguments} -j {threads}"), spill_after);
    let unbounded = sum(1, None);
    for spill_after in [0, 5000, 12_000] {
        assert!(sum(4, Some(spill_after)) == unbounded, "{spill_after}");
    }
}

#[test]
fn a_limit_that_is_too_small_says_what_it_needs() {
    let folder = Scratch::with_counts();
    assert_says(folder.failure("merge a --max-memory=1M -o out"), "needs a memory limit of at least 16 MiB");
    folder.write("large", format!("main\n7\n2000000\n{}", "1\n".repeat(2_000_000)));
    let messages = folder.failure("merge large a --max-memory=16M --failure-mode=warn -o out");
    assert!(!folder.path("out").exists());
    let needed = messages.split("at least ").nth(1).unwrap().split(' ').next().unwrap();
    folder.profweld(&format!("merge large a --max-memory={needed}M -o out")).assert().success();
}

#[test]
#[cfg(unix)]
fn a_full_temporary_disk_leaves_the_old_output_and_no_litter() {
    let folder = Scratch::with_runs(1, 1500);
    folder.write("out", "old");
    std::fs::create_dir(folder.path("temp")).unwrap();
    let script =
        "ulimit -f 20; PROFWELD_SPILL_AFTER=1000 $PROFWELD merge text --failure-mode=warn --temp-dir=temp -o out";
    let result = folder.shell(script).assert().code(1);
    assert_says(&result.get_output().stderr, "temp: cannot write a temporary file");
    assert!(folder.read("out") == b"old" && folder.path("temp").read_dir().unwrap().next().is_none());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs GNU time, and makes a result of 70 MB"]
fn the_peak_stays_within_the_limit() {
    let folder = Scratch::new();
    for input in 0..40 {
        let records = (0..10_000).map(|function| format!("{input}_{function:0120}\n7\n2\n{function}\n{input}\n"));
        folder.write(&format!("in/{input}"), records.collect::<String>());
    }
    let peak_of = |arguments: &str| -> usize {
        folder.shell(&format!("env time -f %M -o peak $PROFWELD merge {arguments} -o out")).unwrap();
        String::from_utf8(folder.read("peak")).unwrap().trim().parse().unwrap()
    };
    // The limit allows for the pages of an optimised program. Those of a debug build are three times as many.
    folder.write("tiny", "main\n7\n1\n1\n");
    let debug_pages = if cfg!(debug_assertions) { peak_of("tiny").saturating_sub(10 << 10) } else { 0 };
    for format in ["--binary", "--text"] {
        let peak = peak_of(&format!("in {format} --max-memory=48M")) - debug_pages;
        assert!(peak <= 48 << 10, "{peak} KiB for {format}");
        assert!(folder.profweld(&format!("merge in {format}")).unwrap().stdout == folder.read("out"));
    }
}
