//! Files that a profile runtime, or anything else, is still writing.

use std::fs::File;
use std::io::Write;

use rustix::fs::{FlockOperation, fcntl_lock};

use super::common::Scratch;
use super::*;

fn assert_waits_for(site: &Scratch, writer: File) {
    deliver(site, "free", profile("f", 1));
    assert!(collect(site, "").contains("1 still being written"));
    assert_eq!(counts(site, "out"), "f=1");
    drop(writer);
    collect(site, "");
    assert_eq!((counts(site, "out"), listing(site.path("spool")).len()), ("f=11".into(), 0));
}

#[test]
fn the_lock_of_the_runtime_is_respected() {
    let site = site();
    let file = File::options().write(true).open(site.write("spool/held", profile("f", 10))).unwrap();
    fcntl_lock(&file, FlockOperation::LockExclusive).unwrap();
    assert_waits_for(&site, file);
}

#[test]
fn a_lock_on_the_whole_file_is_respected() {
    let site = site();
    let file = File::open(site.write("spool/held", profile("f", 10))).unwrap();
    file.lock().unwrap();
    assert_waits_for(&site, file);
}

#[cfg(target_os = "linux")]
#[test]
fn a_writer_that_takes_no_lock_is_noticed() {
    let site = site();
    let mut file = File::create(site.path("spool/held")).unwrap();
    file.write_all(profile("f", 10).as_bytes()).unwrap();
    assert_waits_for(&site, file);
}

#[test]
fn a_file_that_was_opened_just_before_its_claim_goes_back() {
    let site = site();
    collect(&site, "");
    let claimed = format!("spool/.profweld-{}-0/held", manifest(&site)["id"].as_str().unwrap());
    let file = File::options().write(true).open(site.write(&claimed, profile("f", 10))).unwrap();
    fcntl_lock(&file, FlockOperation::LockExclusive).unwrap();
    assert_waits_for(&site, file);
}

/// With `%m`, every run merges into one file under the lock, while the collector takes it away.
#[test]
#[ignore = "needs LLVM"]
fn no_run_of_a_real_program_is_lost() {
    const RUNS: usize = 300;
    let site = site();
    site.write("program.c", "int main(void) { return 0; }\n");
    site.run("clang-22", "-fprofile-instr-generate program.c -o program");
    let collector = Running::start(&site, "--watch --interval 0");
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let mut program = Command::new(site.path("program"));
                program.env("LLVM_PROFILE_FILE", site.path("spool/%m.profraw"));
                (0..RUNS).for_each(|_| assert!(program.status().unwrap().success()));
            });
        }
    });
    drop(collector);
    collect(&site, "");
    assert_eq!(counts(&site, "out"), format!("main={}", 3 * RUNS));
}
