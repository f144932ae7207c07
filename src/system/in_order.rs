//! Formatting text on all threads, and writing it in order.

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

/// The same where formatting can fail, and at most about `most_held` pieces may be in memory.
pub(crate) fn try_write_in_order(
    out: &mut dyn Write,
    parts: usize,
    most_held: usize,
    format: impl Fn(usize, &mut Vec<u8>) -> Result<()> + Sync,
) -> Result<()> {
    let window = (4 * rayon::current_num_threads()).min(64).min(parts).min(most_held / 2).max(1);
    let buffers = || std::iter::repeat_with(|| (Vec::new(), Ok(()))).take(window).collect::<Vec<_>>();
    let mut ready = buffers();
    let mut next = buffers();
    // Each round writes what the one before it formatted.
    for first in (0..parts + window).step_by(window) {
        rayon::in_place_scope(|scope| {
            for (part, (buffer, formatted)) in (first..parts).zip(&mut next) {
                let format = &format;
                scope.spawn(move |_| *formatted = format(part, buffer));
            }
            ready.iter_mut().try_for_each(|(buffer, formatted)| -> Result<()> {
                std::mem::replace(formatted, Ok(()))?;
                Ok(out.write_all(buffer).map(|()| buffer.clear())?)
            })
        })?;
        std::mem::swap(&mut ready, &mut next);
    }
    Ok(())
}
