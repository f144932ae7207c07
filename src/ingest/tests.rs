//! The scheduling, with work that is slow on purpose.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::*;
use crate::profile::Input;
use crate::system::{Memory, Resources};
use crate::{ErrorKind, Fault, Result};

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

fn folder_of(count: usize, size: usize) -> (tempfile::TempDir, Inputs) {
    let folder = tempfile::tempdir().unwrap();
    let mut inputs = Inputs::default();
    (0..count).for_each(|file| std::fs::write(folder.path().join(format!("{file:04}")), vec![b'x'; size]).unwrap());
    inputs.add(folder.path(), 1).unwrap();
    (folder, inputs)
}

fn verdicts<T: Send>(
    ingest: &Ingest,
    inputs: &Inputs,
    work: impl Fn(&Input<'_>) -> Result<T> + Sync,
) -> Vec<Result<T>> {
    let mut all = Vec::new();
    let keep = |outcome: Outcome<T>| {
        all.push(match outcome.verdict {
            Verdict::Done(result) => Ok(result),
            Verdict::Failed(error) | Verdict::Suspect(error) => Err(error),
            Verdict::Skipped(warning) => panic!("{warning}"),
        });
        Ok(())
    };
    ingest.run(inputs, work, keep).unwrap();
    all
}

#[test]
fn results_come_in_input_order_whatever_is_slow() {
    let (_folder, inputs) = folder_of(600, 10);
    let work = |input: &Input<'_>| {
        std::thread::sleep(Duration::from_micros(fastrand::Rng::with_seed(input.order).u64(..400)));
        Ok((input.name.to_owned(), input.order))
    };
    let results = on_threads(8, || verdicts(&Ingest::unlimited(), &inputs, work));
    let results: Vec<_> = results.into_iter().map(Result::unwrap).collect();
    assert!(results.len() == 600 && results.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1));
}

#[test]
fn a_slow_input_holds_up_no_other() {
    let (_folder, inputs) = folder_of(5000, 1);
    let others = AtomicUsize::new(0);
    let deadline = Instant::now() + Duration::from_secs(60);
    let work = |input: &Input<'_>| {
        while input.name.ends_with("0000") && others.load(SeqCst) < 4999 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(others.fetch_add(1, SeqCst))
    };
    let results = on_threads(2, || verdicts(&Ingest::unlimited(), &inputs, work));
    assert_eq!(*results[0].as_ref().unwrap(), 4999);
}

#[test]
fn the_bytes_in_flight_stay_within_their_budget() {
    let (_folder, inputs) = folder_of(60, 30_000);
    let mut memory = Memory::default();
    memory.spill_after = Some(50_000);
    let ingest = Ingest::new(Resources::new(memory.budget()));
    let now = AtomicUsize::new(0);
    let most = AtomicUsize::new(0);
    let work = |input: &Input<'_>| {
        most.fetch_max(now.fetch_add(input.bytes.len(), SeqCst) + input.bytes.len(), SeqCst);
        std::thread::sleep(Duration::from_millis(2));
        Ok(now.fetch_sub(input.bytes.len(), SeqCst))
    };
    assert_eq!(on_threads(8, || verdicts(&ingest, &inputs, work)).len(), 60);
    assert!(most.into_inner() <= 100_000);
}

#[test]
#[cfg(unix)]
fn a_file_that_changes_after_it_has_counted_is_a_failure_of_the_system() {
    let (_folder, inputs) = folder_of(2, 3 << 20);
    let work = |input: &Input<'_>| {
        std::fs::write(input.path.unwrap(), "short").unwrap();
        if input.name.ends_with('0') { Ok(()) } else { Err(crate::Error::malformed("cut")) }
    };
    let errors: Vec<_> = verdicts(&Ingest::unlimited(), &inputs, work).into_iter().map(Result::unwrap_err).collect();
    assert_eq!((errors[0].kind(), errors[0].fault()), (ErrorKind::Changed, Fault::System));
    assert_eq!(errors[1].fault(), Fault::Unavailable);
}

#[test]
fn a_cancelled_run_starts_nothing_more() {
    let (_folder, inputs) = folder_of(1000, 1);
    let ingest = Ingest::unlimited();
    let started = AtomicUsize::new(0);
    let work = |_: &Input<'_>| {
        ingest.resources.progress.cancel();
        Ok(started.fetch_add(1, SeqCst))
    };
    let error = on_threads(2, || ingest.run(&inputs, work, |_| Ok(()))).err().unwrap();
    assert!(error.kind() == ErrorKind::Cancelled && started.into_inner() <= 2);
}

#[test]
fn an_input_that_finds_no_memory_beside_others_is_read_again_alone() {
    let (_folder, inputs) = folder_of(40, 10);
    let mut memory = Memory::default();
    memory.max_bytes = Some(128 << 20);
    let ingest = Ingest::new(Resources::new(memory.budget()));
    let running = AtomicUsize::new(0);
    let work = |input: &Input<'_>| {
        let _more_than_half = input.reserve(&ingest.resources.budget, 60 << 20)?;
        running.fetch_add(1, SeqCst);
        std::thread::sleep(Duration::from_millis(1));
        Ok(running.fetch_sub(1, SeqCst))
    };
    let at_once = on_threads(8, || verdicts(&ingest, &inputs, work));
    assert_eq!(at_once.into_iter().map(Result::unwrap).collect::<Vec<_>>(), [1; 40]);
}

#[test]
fn the_first_files_of_a_directory_are_read_before_its_last_folder_is_listed() {
    let (folder, inputs) = folder_of(1100, 1);
    let last = folder.path().join("last");
    std::fs::create_dir(&last).unwrap();
    let work = |input: &Input<'_>| {
        if input.name.ends_with("0000") {
            std::fs::write(last.join("late"), "x")?;
        }
        Ok(input.name.to_owned())
    };
    let names = on_threads(1, || verdicts(&Ingest::unlimited(), &inputs, work));
    assert!(names.len() == 1101 && names[1100].as_ref().unwrap().ends_with("late"));
}
