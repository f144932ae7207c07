//! The deepest inlining that is allowed, on the smallest stack that a platform gives.

use profweld::Remapping;
use profweld::edit::Editable;
use profweld::sample::{Format, Layout, MergeOptions, Merger};

use crate::{as_text, extensible, merge, refusal, try_write};

/// What the main thread has on Windows.
const STACK_BYTES: usize = 1 << 20;
const LEVELS: usize = 998;

fn nested(levels: usize, innermost_checksum: u64) -> String {
    let indented = |depth, line: &str| format!("{}{line}\n", " ".repeat(depth));
    let calls = (1..=levels).map(|depth| indented(depth, "1: g:1"));
    let checksum = |depth| format!("!CFGChecksum: {}", if depth > levels { innermost_checksum } else { 1 });
    let checksums = (1..=levels + 1).rev().map(|depth| indented(depth, &checksum(depth)));
    ["f:1:0\n".to_owned()].into_iter().chain(calls).chain(checksums).collect()
}

fn on_a_small_stack(work: impl FnOnce() + Send) {
    rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_BYTES).build().unwrap().install(work);
}

#[test]
fn deep_inlining_is_read_merged_and_written() {
    on_a_small_stack(|| {
        let text = nested(LEVELS, 1);
        assert_eq!(as_text(&merge(&[extensible(&merge(&[&text]))])), text);
        let mut remapping = Remapping::default();
        remapping.add("g", "h");
        let profile =
            crate::try_merge_with(|rules| rules.remapping = Some(remapping), &[text.repeat(2), nested(LEVELS, 2)])
                .unwrap();
        assert_eq!(profile.warnings().len(), 1);
        try_write(&profile, |options| options.layout = Some(Layout::Flat)).unwrap();
        assert!(refusal(&[nested(1001, 1)]).contains("limit of 1000 levels"));
    });
}

#[test]
fn deep_inlining_is_walked_rebuilt_and_edited() {
    on_a_small_stack(|| {
        let profile = merge(&[nested(LEVELS, 1)]);
        let mut merger = Merger::new(MergeOptions::default());
        profile.functions().for_each(|function| merger.add_function(&function.unwrap(), 2).unwrap());
        let mut doubled = merger.finish().unwrap();
        doubled.subtract(&profile).unwrap();
        doubled.retain_callees(|_, _| true).unwrap();
        assert_eq!(extensible(&doubled), extensible(&profile));
    });
}

#[test]
fn deep_contexts_are_nested() {
    on_a_small_stack(|| {
        let contexts = String::from_iter(
            [0, 1, LEVELS - 1, LEVELS].map(|callers| format!("[{}f]:1:0\n", "f:1 @ ".repeat(callers))),
        );
        let written = try_write(&merge(&[contexts]), |options| {
            (options.layout, options.format) = (Some(Layout::Nested), Some(Format::Text))
        });
        assert_eq!(written.unwrap().0, b"f:4:0\n 1: f:2\n");
    });
}
