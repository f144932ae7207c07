//! Watching and cancelling the work that comes after the files have been read.

use profweld::fleet::{self, Inputs, Options, Profile};
use profweld::{ErrorKind, Output};

use crate::common::Scratch;

#[test]
fn progress_covers_slices_and_writing_and_a_cancelled_write_keeps_the_old_output() {
    let folder = Scratch::with_runs(2, 1500);
    let mut inputs = Inputs::default();
    inputs.add(folder.path("indexed"), 1).unwrap();
    let options = Options::default();
    let progress = options.progress();
    let Profile::Instr(profile) = fleet::merge(&inputs, &options).0.unwrap() else { panic!("not instrumentation") };
    let steps_of_merge = progress.steps();
    assert!(steps_of_merge > 0 && progress.steps_done() == steps_of_merge);

    profile.write(Output::file(folder.path("out")), &Default::default()).unwrap();
    assert!(progress.steps() > steps_of_merge && progress.steps_done() == progress.steps());

    folder.write("out", "old");
    progress.cancel();
    let error = profile.write(Output::file(folder.path("out")), &Default::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert_eq!(folder.read("out"), b"old");
}
