//! Hostile surroundings: each ends in the right result or a clear message, and costs no old output.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::common::Scratch;
use crate::common::counts::{assert_says, counts, profile};

const OLD: &[u8] = b"the old profile";
const NOBODY: u32 = 65534;

/// The usual inputs, `large`, whose output is big enough to be mapped, and an old output in `to/out`.
fn with_old_output() -> Scratch {
    let folder = Scratch::with_counts();
    folder.write("large", (0..2000).map(|number| profile(&format!("f{number:01000}"), 1)).collect::<String>());
    folder.write("to/out", OLD);
    folder
}

#[track_caller]
fn assert_untouched(folder: &Scratch) {
    assert!(folder.read("to/out") == OLD);
    assert_eq!(folder.path("to").read_dir().unwrap().count(), 1, "a temporary file is left");
}

#[track_caller]
fn assert_fails(output: &Output, message: &str) {
    assert_says(&output.stderr, message);
    assert_eq!(output.status.code(), Some(1));
}

fn set_mode(folder: &Scratch, name: &str, mode: u32) {
    fs::set_permissions(folder.path(name), Permissions::from_mode(mode)).unwrap();
}

/// Runs the command as a user whom permissions bind, which root is not.
fn unprivileged(folder: &Scratch, line: &str) -> Output {
    if !geteuid().is_root() {
        return folder.profweld(line).output().unwrap();
    }
    let prepare = format!("[ -e profweld ] || ln $PROFWELD . || cp $PROFWELD .; chown -R {NOBODY} to; chmod 755 .");
    folder.shell(&prepare).assert().success();
    let mut command = Command::new(folder.path("profweld"));
    command.current_dir(folder.root()).uid(NOBODY).gid(NOBODY).args(line.split_whitespace()).output().unwrap()
}

fn spawn(folder: &Scratch, line: &str) -> Child {
    let mut command = Command::new(crate::common::program());
    command.current_dir(folder.root()).args(line.split_whitespace());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_file_size_limit_is_an_error() {
    let folder = with_old_output();
    for arguments in ["a", "large", "large --text"] {
        let output = folder.shell(&format!("ulimit -f 0; exec $PROFWELD merge {arguments} -o to/out")).output();
        assert_fails(&output.unwrap(), "to/out: File too large");
        assert_untouched(&folder);
    }
}

#[test]
fn a_full_device_is_an_error() {
    let folder = Scratch::with_counts();
    for target in ["-o /dev/full", "> /dev/full", "--text > /dev/full", "-o out --report /dev/full"] {
        assert_fails(&folder.shell(&format!("$PROFWELD merge a {target}")).output().unwrap(), "No space left");
    }
}

#[test]
#[ignore = "needs the right to mount a tmpfs in a private namespace"]
fn a_full_disk_is_an_error() {
    let folder = with_old_output();
    for (arguments, size) in [("a", "4k"), ("large", "1m"), ("large --text", "1m")] {
        let script = format!(
            "mount -t tmpfs -o size={size} none to && echo old > to/out && $PROFWELD merge {arguments} -o to/out
             echo $?; ls -A to; cat to/out"
        );
        let result = folder.shell(&format!("unshare -rm sh -c '{script}'")).assert().stdout("1\nout\nold\n");
        assert_says(&result.get_output().stderr, "to/out: No space left");
    }
}

#[test]
fn a_read_only_folder_or_output_fails_before_any_input_is_read() {
    let folder = with_old_output();
    set_mode(&folder, "to", 0o555);
    let output = unprivileged(&folder, "merge missing -o to/out");
    set_mode(&folder, "to", 0o755);
    assert_fails(&output, "to/out: cannot create a file in its folder: Permission denied");
    set_mode(&folder, "to/out", 0o444);
    assert_fails(&unprivileged(&folder, "merge missing -o to/out"), "to/out: Permission denied");
    assert_untouched(&folder);
}

#[test]
fn an_output_or_report_that_cannot_be_a_file_fails_first() {
    let folder = with_old_output();
    assert_says(folder.failure("merge missing -o to"), "to: is a directory");
    assert_says(folder.failure("merge missing -o absent/out"), "absent/out: cannot create a file in its folder");
    assert_says(folder.failure("merge a -o to/out --report absent/report"), "absent/report: ");
    assert_says(folder.failure("merge a -o to/out --report to/../to/out"), "name the same file");
    assert_untouched(&folder);
}

#[test]
fn an_unreadable_file_is_a_bad_input_and_an_unreadable_folder_is_fatal() {
    let folder = with_old_output();
    folder.write("d/inside", profile("main", 1));
    set_mode(&folder, "b", 0);
    assert_fails(&unprivileged(&folder, "merge a b -o to/out"), "b: Permission denied");
    let tolerated = unprivileged(&folder, "merge a b --text --failure-mode=all");
    assert_eq!(counts(&tolerated.stdout), "main=1");
    assert_says(tolerated.stderr, "1 of 2 inputs rejected");
    set_mode(&folder, "d", 0);
    let output = unprivileged(&folder, "merge a d --failure-mode=warn -o to/out");
    set_mode(&folder, "d", 0o755);
    assert_fails(&output, "d: Permission denied");
    assert_untouched(&folder);
}

#[test]
fn an_input_that_shrinks_counts_whole_or_fails_the_merge() {
    let folder = with_old_output();
    let path = folder.write("shrinks", profile(&"f".repeat(90), 1).repeat(100_000));
    let mut child = spawn(&folder, "merge shrinks --text -o to/out");
    let maps = format!("/proc/{}/maps", child.id());
    while child.try_wait().unwrap().is_none() && !fs::read_to_string(&maps).is_ok_and(|maps| maps.contains("shrinks")) {
        std::thread::yield_now();
    }
    fs::File::options().write(true).open(path).unwrap().set_len(97 * 100).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() {
        assert!(counts(&folder.read("to/out")).ends_with("=100000"));
    } else {
        assert_fails(&output, "shrinks: the file changed while it was being read");
        assert_untouched(&folder);
    }
}

#[test]
fn a_signal_ends_the_merge_and_leaves_no_trace() {
    let folder = with_old_output();
    folder.run("mkfifo", "pipe");
    for signal in [Signal::INT, Signal::TERM] {
        // A background job ignores SIGINT, and so would its children unless it had a handler.
        signal_hook::flag::register_conditional_default(signal.as_raw(), Arc::new(true.into())).unwrap();
        let mut child = spawn(&folder, "merge a pipe -o to/out");
        let _open_once_the_merge_reads_it = fs::File::create(folder.path("pipe")).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_untouched(&folder);
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let folder = Scratch::with_counts();
    let script = "trap '' HUP; mkfifo pipe; $PROFWELD merge pipe -o out & { kill -HUP $!; cat b; } > pipe; wait $!";
    folder.shell(script).assert().success();
    assert_eq!(folder.merge("out"), "main=10");
}

#[test]
fn an_output_that_is_a_link_stays_one_and_its_target_keeps_its_mode() {
    let folder = with_old_output();
    set_mode(&folder, "to/out", 0o640);
    for (link, target) in [("link", "to/out"), ("dangling", "to/new")] {
        symlink(target, folder.path(link)).unwrap();
        folder.profweld(&format!("merge a -o {link}")).assert().success();
        assert!(folder.path(link).is_symlink());
        assert_eq!(folder.merge(target), "main=1");
    }
    assert_eq!(folder.path("to/out").metadata().unwrap().mode() & 0o777, 0o640);
    symlink("cycle", folder.path("cycle")).unwrap();
    assert_says(folder.failure("merge a -o cycle"), "cycle: too many levels");
}

#[test]
fn a_device_or_pipe_is_written_in_place() {
    let folder = with_old_output();
    let script = "mkfifo pipe; cat pipe > copy & $PROFWELD merge large -o pipe; wait
        $PROFWELD merge large -o /dev/stdout | cmp - copy && $PROFWELD merge large -o out && cmp out copy";
    folder.shell(script).assert().success().stderr("");
    assert!(folder.path("pipe").metadata().unwrap().file_type().is_fifo());
    folder.profweld("merge large -o /dev/null").assert().success();
}

#[test]
fn a_mapped_input_may_be_the_output() {
    let folder = Scratch::new();
    let name = "f".repeat(9 << 20);
    folder.write("out", profile(&name, 2));
    folder.profweld("merge --text out out -o out").assert().success();
    assert!(counts(&folder.read("out")) == format!("{name}=4"));
}

#[test]
fn a_reader_that_leaves_early_ends_the_output_quietly() {
    let folder = with_old_output();
    folder.shell("$PROFWELD merge --text large | head -c 1").assert().success().stdout("f").stderr("");
}

#[test]
#[ignore = "needs script, from util-linux"]
fn a_long_merge_shows_a_bar_on_a_terminal_only() {
    let folder = Scratch::with_counts();
    let slow = "(sleep 2; cat a) | $PROFWELD merge b - -o out";
    folder.shell(slow).assert().success().stderr("");
    let result = folder.shell(&format!("TERM=xterm script -qec '{slow}' /dev/null")).assert().success();
    assert_says(&result.get_output().stdout, "1/2 files");
}
