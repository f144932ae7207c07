//! Working on all threads, and taking the results in order.

use std::io::Write;

use crate::diagnostic::Result;

/// Formats `parts` pieces of text in parallel and writes them in order, a few at a time.
pub(crate) fn write_in_order(
    out: &mut dyn Write,
    parts: usize,
    format: impl Fn(usize, &mut Vec<u8>) + Sync,
) -> Result<()> {
    let format = |part, buffer: &mut Vec<u8>| {
        format(part, buffer);
        Ok(())
    };
    try_write_in_order(out, parts, usize::MAX, format)
}

/// Like [`write_in_order`], where formatting can fail and at most about `most_held` pieces may be in memory.
pub(crate) fn try_write_in_order(
    out: &mut dyn Write,
    parts: usize,
    most_held: usize,
    format: impl Fn(usize, &mut Vec<u8>) -> Result<()> + Sync,
) -> Result<()> {
    let window = (4 * rayon::current_num_threads()).min(64).min(parts).min(most_held / 2).max(1);
    let format = |buffer: &mut Vec<u8>, part| {
        buffer.clear();
        format(part, buffer)
    };
    map_in_order(0..parts, 2 * window, format, |buffer| Ok(out.write_all(buffer)?))
}

/// Lets `produce` fill a slot for each task, in parallel, and hands the slots to `consume` in the order of the tasks.
///
/// There are at most `slots`, which are used again and again. Of several errors, that of the first task wins.
pub(crate) fn map_in_order<T: Send, S: Default + Send>(
    mut tasks: impl Iterator<Item = T>,
    slots: usize,
    produce: impl Fn(&mut S, T) -> Result<()> + Sync,
    mut consume: impl FnMut(&mut S) -> Result<()>,
) -> Result<()> {
    if slots < 2 {
        let mut slot = S::default();
        return tasks.try_for_each(|task| produce(&mut slot, task).and_then(|()| consume(&mut slot)));
    }
    let new_slots = || Vec::from_iter((0..slots / 2).map(|_| (S::default(), None)));
    let mut ready = new_slots();
    let mut next = new_slots();
    // Each round consumes what the one before it has produced.
    loop {
        rayon::in_place_scope(|scope| -> Result<()> {
            for ((slot, outcome), task) in next.iter_mut().zip(&mut tasks) {
                let produce = &produce;
                scope.spawn(move |_| *outcome = Some(produce(slot, task)));
            }
            for (slot, outcome) in &mut ready {
                if let Some(produced) = outcome.take() {
                    produced?;
                    consume(slot)?;
                }
            }
            Ok(())
        })?;
        if next[0].1.is_none() {
            return Ok(());
        }
        std::mem::swap(&mut ready, &mut next);
    }
}
