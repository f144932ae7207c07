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

#[test]
fn only_a_merge_pool_is_taken_before_it_has_settled() {
    let site = site();
    site.write("spool/default_8313524311940276501_0.profraw", profile("f", 1));
    site.write("spool/upload_20260301_1.profraw", profile("f", 10));
    assert_says(collect(&site, "--settle=3600 --max-wait=1h"), "2 not settled");
    assert_says(collect(&site, "--settle=3600 --max-wait=0s"), "1 not settled");
    assert_eq!(counts(&site, "out"), "f=1");
}

/// With `%m`, every run merges into one file under the lock, while the collector takes it away.
#[test]
#[ignore = "needs LLVM"]
fn no_run_of_a_real_program_is_lost() {
    assert_counts_every_run("--watch --interval 0");
}

#[test]
#[ignore = "needs LLVM"]
fn a_pool_that_never_settles_is_taken_and_no_run_is_lost() {
    assert_counts_every_run("--watch --interval 0.01 --settle=3600 --max-wait=0.05s");
}

fn assert_counts_every_run(flags: &str) {
    const RUNS: usize = 300;
    let site = site();
    site.write("program.c", "int main(void) { return 0; }\n");
    site.run("clang-22", "-fprofile-instr-generate program.c -o program");
    let collector = Running::start(&site, flags);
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
    assert!(manifest(&site)["generation"].as_u64() > Some(1), "the pool was never taken while it was busy");
    collect(&site, "");
    assert_eq!(counts(&site, "out"), format!("main={}", 3 * RUNS));
}

/// On overlayfs a lease does not tell of a mapping, so the collector must look at the processes.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs LLVM, and permission to mount"]
fn a_continuous_profile_on_an_overlay_waits_for_its_program() {
    let site = Scratch::new();
    let main = "int main(void) { puts(\"ready\"); fflush(stdout); while (getchar() != EOF) tick(); }";
    site.write("program.c", format!("#include <stdio.h>\nvoid tick(void) {{}}\n{main}\n"));
    site.run("clang-22", "-fprofile-instr-generate -mllvm -runtime-counter-relocation program.c -o program");
    site.write(
        "script",
        format!(
            "mkdir lower upper work spool && mkfifo input output
            mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work spool
            LLVM_PROFILE_FILE=spool/%c%p.profraw ./program <input >output &
            exec 3>input && read -r ready <output
            $PROFWELD {COLLECT}
            printf 1234567 >&3 && exec 3>&- && wait
            $PROFWELD {COLLECT} --function=tick"
        ),
    );
    assert_says(
        messages(site.shell("unshare --mount --map-root-user sh -e script").assert().success()),
        "1 still being",
    );
    assert_eq!(counts(&site, "out"), "tick=7");
}

/// A collector in a sidecar has a PID namespace of its own, and gets no lease on the files of another user.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs root"]
fn a_raw_profile_that_cannot_be_known_to_be_closed_stays_until_the_user_vouches_for_it() {
    let site = site();
    site.write("spool/counters/run", raw("coverage", 1));
    site.write("spool/values/run", raw("ir", 1));
    site.write("spool/text/run", profile("f", 1));
    site.run("chown", "-R 61001 spool");
    let sidecar = "unshare --pid --fork --mount-proc setpriv --bounding-set=-lease --inh-caps=-all";
    let run = |flags: &str| {
        let line = format!("{sidecar} $PROFWELD {COLLECT} --route=directory -o {{route}}.out {flags}");
        messages(site.shell(&line).assert().success())
    };
    let told = run("");
    assert_says(&told, "cannot see all processes");
    assert_says(&told, "--assume-closed");
    assert_eq!(listing(site.path("spool/counters")), ["run"]);
    assert_eq!(status(&site)["inputs"]["merged"], 2);
    assert_eq!(run("--assume-closed"), "");
    assert_eq!(status(&site)["inputs"]["merged"], 3);
}
