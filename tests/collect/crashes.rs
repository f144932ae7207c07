//! Stopping a collector at any point neither loses a file nor counts one twice.

use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::common::Scratch;
use super::*;

/// The output cannot have this format, which shows only when it is written.
const FAIL_AFTER_COMMIT: &str = "--compbinary";

/// Makes the text of a profile from a function's name and count.
type Maker = fn(&str, u64) -> String;

/// Delivers files until told to stop, and returns how many were sound and how many bad.
///
/// Each has a function of its own, so that a lost file cannot make up for a doubled one.
/// Names are used again as soon as they are free.
fn produce(site: &Scratch, profile: Maker, stop: &AtomicBool) -> (usize, usize) {
    let mut sound = 0;
    let mut bad = 0;
    let mut random = fastrand::Rng::with_seed(1);
    fs::create_dir(site.path("spool/host")).unwrap();
    while !stop.load(Relaxed) {
        std::thread::sleep(Duration::from_millis(2));
        let name = format!("{}{}", if random.bool() { "host/" } else { "" }, random.u32(..4));
        if site.path("spool").join(&name).exists() {
            continue;
        }
        if random.u32(..25) == 0 {
            bad += 1;
            deliver(site, &name, NOT_A_PROFILE);
        } else {
            sound += 1;
            let content = profile("shared", random.u64(1..1000))
                + profile(&format!("only_in_{sound}"), 1).trim_start_matches(":ir");
            site.write(&format!("all/{sound}"), &content);
            deliver(site, &name, content);
        }
    }
    (sound, bad)
}

/// Ends the producer also when the test fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
fn killed_at_200_random_moments_it_counts_each_file_once() {
    assert_survives_kills(200, profile);
}

pub fn assert_survives_kills(kills: usize, profile: Maker) {
    let mut interrupted = 0;
    let site = site();
    let stop = AtomicBool::new(false);
    let (sound, bad) = std::thread::scope(|scope| {
        let producer = scope.spawn(|| produce(&site, profile, &stop));
        let stopper = StopOnDrop(&stop);
        let mut random = fastrand::Rng::with_seed(2);
        for round in 0..kills / 10 {
            // A run to the end tells how long one takes here, so that kills fall in all its steps.
            let start = Instant::now();
            assert!(Running::start(&site, "").0.wait().unwrap().success(), "round {round}");
            let span = start.elapsed().min(Duration::from_millis(200));
            for _ in 0..10 {
                let mut collector = Running::start(&site, "--watch --interval 0");
                std::thread::sleep(span.mul_f64(random.f64() * 1.2));
                assert_eq!(collector.0.try_wait().unwrap(), None, "round {round}");
                drop(collector);
                interrupted +=
                    usize::from(listing(site.path("spool")).iter().any(|name| name.starts_with(".profweld-")));
            }
        }
        drop(stopper);
        producer.join().unwrap()
    });
    collect(&site, "");

    assert!(interrupted > 0, "no kill fell within a batch");
    assert_eq!(site.read("out"), merged(&site, "all"));
    assert_eq!(
        (&manifest(&site)["inputs"]["merged"], &manifest(&site)["inputs"]["rejected"]),
        (&sound.into(), &bad.into())
    );
    assert_eq!(fs::read_dir(site.path("state/rejected")).map_or(0, |names| names.filter(is_kept_file).count()), bad);
    assert_eq!((listing(site.path("spool")), listing(site.path("spool/host")).len()), (vec!["host".into()], 0));
    assert_eq!(manifest(&site)["counted_batches"], serde_json::json!([]));
}

fn is_kept_file(entry: &std::io::Result<fs::DirEntry>) -> bool {
    fs::read(entry.as_ref().unwrap().path()).unwrap() == NOT_A_PROFILE
}

#[test]
fn the_emptied_folder_of_a_batch_does_not_undo_its_rejections() {
    let site = site();
    deliver(&site, "bad", NOT_A_PROFILE);
    collect(&site, "");
    let reason = reason(&site, "bad");
    let manifest = manifest(&site);
    let batch = reason.strip_prefix("batch: ").unwrap().split('-').next().unwrap();
    fs::create_dir(site.path(&format!("spool/.profweld-{}-{batch}", manifest["id"].as_str().unwrap()))).unwrap();
    collect(&site, "");
    assert_eq!((site.read("state/rejected/bad"), listing(site.path("spool")).len()), (NOT_A_PROFILE.into(), 0));
}

#[test]
fn a_failure_after_the_commit_does_not_count_the_batch_again() {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    assert!(refusal(&site, FAIL_AFTER_COMMIT).contains("sample profiles only"));
    assert_eq!(manifest(&site)["inputs"]["merged"], 1);
    collect(&site, "");
    assert_eq!((counts(&site, "out"), listing(site.path("spool")).len()), ("f=1".into(), 0));
}

#[test]
fn a_failure_before_the_commit_rejects_nothing_and_is_made_good() {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    deliver(&site, "bad", NOT_A_PROFILE);
    site.write("state/rejected", "a file in the way");
    refusal(&site, "");
    assert_eq!(manifest(&site)["inputs"]["total"], 0);
    fs::remove_file(site.path("state/rejected")).unwrap();
    deliver(&site, "a", profile("f", 2));
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=3");
    assert_eq!(listing(site.path("state/rejected")), ["bad", "bad.reason"]);
}

#[test]
fn work_in_another_spool_does_not_disturb_a_batch_in_flight() {
    let site = Scratch::new().with_copy_of("collect/v1");
    site.write("other/b", profile("f", 10));
    site.profweld("collect other --state state -o out --settle 0").assert().success();
    collect(&site, "");
    assert_eq!((counts(&site, "out"), listing(site.path("spool")).len()), ("f=15".into(), 0));
}

#[cfg(unix)]
#[test]
fn the_batch_of_another_state_is_pointed_out_and_left() {
    let site = Scratch::new().with_copy_of("collect/v1");
    deliver(&site, "b", profile("f", 10));
    let folder = site.path("spool").join(&listing(site.path("spool"))[0]);
    // This is how its collector shows that it is working on it.
    let worker = fs::File::open(folder).unwrap();
    worker.lock_shared().unwrap();
    assert_eq!(collect(&site, "--state second"), "");
    drop(worker);
    assert_says(collect(&site, "--state second"), "another state directory");
    assert_eq!((counts(&site, "out"), listing(site.path("spool")).len()), ("f=10".into(), 1));
}

#[test]
fn a_file_that_an_unfinished_batch_rejected_is_not_kept_if_it_counts_after_all() {
    let site = site();
    collect(&site, "");
    let id = manifest(&site)["id"].take();
    site.write(&format!("spool/.profweld-{}-7/a", id.as_str().unwrap()), profile("f", 1));
    site.write("state/rejected/a", profile("f", 1));
    site.write("state/rejected/a.reason", "batch: 7-0\nfile: spool/a\nplace: a\nreason: other flags\n");
    assert_says(collect(&site, "--retry-rejected"), "its batch is not finished");
    collect(&site, "--retry-rejected");
    assert_eq!((counts(&site, "out"), listing(site.path("state/rejected")).len()), ("f=1".into(), 0));
}
