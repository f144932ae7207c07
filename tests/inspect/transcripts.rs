//! The text of llvm-profdata 22, as `scripts/fixtures/inspect.sh` recorded it.

use crate::common::{fixture, profweld};

fn replay(name: &str) {
    let transcript = std::fs::read_to_string(fixture("inspect").join(name)).unwrap();
    let lines: Vec<_> = transcript.split_inclusive('\n').collect();
    assert!(!lines.is_empty());
    for case in lines.chunk_by(|_, next| !next.starts_with("$ ")) {
        let arguments = case[0].split_whitespace().skip(1);
        let run = profweld().current_dir(fixture("inspect")).args(arguments).assert().success();
        assert_eq!(String::from_utf8_lossy(&run.get_output().stdout), case[1..].concat(), "{}", case[0]);
    }
}

#[test]
fn show_prints_llvms_text() {
    replay("show.transcript");
}

#[test]
fn overlap_prints_llvms_text() {
    replay("overlap.transcript");
}

#[test]
fn sample_profiles_are_shown_and_compared_in_llvms_text() {
    replay("samples.transcript");
}
