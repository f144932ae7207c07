//! Checking a large text a stretch at a time, and dealing its functions into cells as they are.

use std::ops::Range;
use std::sync::Arc;

use crate::diagnostic::{Error, Result};
use crate::profile::store::{Backing, Packer, Store};
use crate::sample::header::SampleEncoding;
use crate::sample::packed::cell_among;
use crate::sample::read::contents::{InputFacts, SampleReadOptions};
use crate::sample::read::stored::{CELL_GROWTH, StoredSamples, reserve_for_function};
use crate::sample::read::text::{self, TextStretch};
use crate::system::{map_in_order, release_pages};

/// A stretch of text takes at most about this many times its size while it is checked.
const STRETCH_GROWTH: usize = 32;
const LARGEST_STRETCH: usize = 256 << 10;

/// What has become of one stretch of text.
#[derive(Default)]
struct CheckedStretch {
    facts: InputFacts,
    working_bytes: usize,
    functions: Packer,
    /// Where it starts, and what is wrong with it.
    failure: Option<(usize, Error)>,
}

pub(super) fn store_text(bytes: &[u8], options: SampleReadOptions, backing: &Arc<Backing>) -> Result<StoredSamples> {
    let budget = &backing.resources.budget;
    let text = &crate::text::decode(bytes)?[..];
    text::check_start(text)?;
    let cells = backing.cells_for(text.len().saturating_mul(CELL_GROWTH));
    let store = Store::with_cells(Arc::clone(backing), cells);
    let stretch_bytes = (budget.largest_buffer() / 2 / STRETCH_GROWTH).clamp(1, LARGEST_STRETCH);
    let _workspace = budget.overdraw(STRETCH_GROWTH * stretch_bytes);
    let slots =
        budget.reserve_slots("reading this profile", STRETCH_GROWTH * stretch_bytes, text.len() / stretch_bytes);

    let check = |checked: &mut CheckedStretch, range: Range<usize>| {
        let lines = &text[range.clone()];
        let mut _large_function = None;
        if lines.len() > 2 * stretch_bytes {
            let entries = text::count_releasing(b':', lines);
            _large_function = Some(reserve_for_function(budget, entries + lines.len() / 64)?);
        }
        *checked = CheckedStretch::default();
        match TextStretch::read(lines, options) {
            Ok(stretch) => {
                for (key, function) in stretch.functions() {
                    checked.functions.pack(cell_among(key, cells), 1, |out| {
                        out.extend_from_slice(function);
                        // The last line of a file may have no end.
                        out.push(b'\n');
                    });
                }
                checked.working_bytes = stretch.chunk.working_bytes();
                checked.facts = stretch.facts;
            }
            Err(error) => checked.failure = Some((range.start, error)),
        }
        release_pages(lines);
        Ok(())
    };
    let mut facts = InputFacts::new(SampleEncoding::Text, options.assumed_kind());
    let mut working_bytes = 0;
    let keep = |checked: &mut CheckedStretch| {
        if let Some((start, error)) = checked.failure.take() {
            return Err(text::locate(error, &text[..start]));
        }
        backing.resources.progress.check_cancelled()?;
        text::include_facts(&mut facts, &checked.facts);
        working_bytes += checked.working_bytes;
        store.put(&mut checked.functions).map(drop)
    };
    map_in_order(text::stretches(text, stretch_bytes), slots.as_ref().map_or(1, |&(slots, _)| slots), check, keep)?;
    drop(slots);
    StoredSamples::of_text(facts, store.into_cells()?, options, working_bytes)
}
