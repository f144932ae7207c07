//! Keeping a panic on one file, or on one route, from ending a collector that has run for weeks.
//!
//! No input should make a reader panic, but the readers of archives, objects and debug info are large third-party
//! crates. So work that panics is bisected, until the one file that causes it is found.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::fold::BatchSource;
use super::ledger::FileLedger;
use crate::diagnostic::{Error, ErrorKind, Fault, Result};

/// Calls `work` with all of `sources`, or with parts of them in order where it panics or runs out of memory.
///
/// `work` must leave no trace when it fails. A source on which it panics by itself is rejected, in `ledger`.
pub(super) fn in_parts(
    sources: &[BatchSource],
    ledger: &mut FileLedger,
    work: &mut impl FnMut(&[BatchSource]) -> Result<()>,
) -> Result<()> {
    match (catch_unwind(AssertUnwindSafe(|| work(sources))), sources) {
        (Err(panic), [source]) => {
            ledger.note_failure(source.file, source.name(), as_error(&*panic).with_fault(Fault::BadInput));
            return Ok(());
        }
        (Err(panic), []) => return Err(as_error(&*panic)),
        (Err(_), _) => {}
        (Ok(Err(error)), [_, _, ..]) if error.kind() == ErrorKind::OutOfMemory => {}
        (Ok(outcome), _) => return outcome,
    }
    let (earlier, later) = sources.split_at(sources.len() / 2);
    in_parts(earlier, ledger, work)?;
    in_parts(later, ledger, work)
}

/// Turns a panic into a failure of the system, for work that no one input is to blame for.
pub(super) fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(as_error(&*panic)))
}

fn as_error(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    let cause = format!("profweld has a bug that this brought out: {}", message.unwrap_or("it panicked"));
    Error::unsupported(cause).with_fault(Fault::System)
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::collect::fold::inputs_of;
    use crate::ingest::{Ingest, Outcome};
    use crate::profile::Input;

    #[test]
    fn a_panic_on_a_reading_thread_rejects_only_its_file() {
        let folder = tempfile::tempdir().unwrap();
        let source = |file: usize| {
            let path = folder.path().join(file.to_string());
            std::fs::write(&path, if file % 17 == 5 { "poison" } else { "sound" }).unwrap();
            BatchSource { file, path, member: None, modified: SystemTime::UNIX_EPOCH }
        };
        let sources: Vec<_> = (0..30).map(source).collect();
        let read = |input: &Input<'_>| {
            assert!(input.bytes != b"poison", "index out of bounds");
            Ok(())
        };

        let mut counted = Vec::new();
        let mut ledger = FileLedger::default();
        let mut work = |part: &[BatchSource]| {
            Ingest::unlimited().run(&inputs_of(part)?, read, |_: Outcome<()>| Ok(()))?;
            counted.extend(part.iter().map(|source| source.file));
            Ok(())
        };
        in_parts(&sources, &mut ledger, &mut work).unwrap();

        assert_eq!(counted, Vec::from_iter((0..30).filter(|file| ![5, 22].contains(file))));
        assert_eq!(Vec::from_iter(ledger.fates.keys().copied()), [5, 22]);
        assert!(ledger.fates[&5].rejections[0].to_string().ends_with("brought out: index out of bounds"));
    }
}
