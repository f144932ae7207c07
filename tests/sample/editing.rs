//! Questions and edits on a finished profile.

use profweld::edit::{Callee, Editable};
use profweld::sample::{Format, Function, MergeOptions, Merger, Name, Position, Profile};
use profweld::{ErrorKind, FunctionFilter, Remapping};

use crate::{as_text, extensible, fixture, functions, merge, messages, try_write};

const NESTED: &str = "f:100:4\n 1: 50 a:30 b:20\n 2: a:40\n  1: 9 b:9\n  2: b:31\n   1: 31\n 3: b:10\n  1: 10\ng:5:0\n";

fn hashed(text: &str) -> Vec<u8> {
    try_write(&merge(&[text]), |options| options.md5_names = true).unwrap().0
}

fn totals(profile: &Profile) -> Vec<u64> {
    profile.functions().map(|function| function.unwrap().total).collect()
}

#[test]
fn callees_are_removed_at_any_depth_and_their_callers_keep_their_totals() {
    let mut profile = merge(&[NESTED]);
    let removed = profile.retain_callees(|_, callee| callee.name != Some(b"b")).unwrap();
    assert_eq!((removed.functions, removed.total), (4, 70));
    assert_eq!(as_text(&profile), "f:100:4\n 1: 50 a:30\n 2: a:40\n  1: 9\ng:5:0\n");

    let mut profile = merge(&[NESTED]);
    let removed = profile.retain_callees(|how, callee| how != Callee::Inlinee || callee.total > 40).unwrap();
    assert_eq!((removed.functions, removed.total), (2, 50));
    assert_eq!(as_text(&profile), "f:100:4\n 1: 50 a:30 b:20\ng:5:0\n");
}

#[test]
fn subtracting_stops_at_zero_and_matches_names_with_their_md5s() {
    let other = "f:99:9\n 1: 1 a:31 c:1\n 2: a:1\n  2: b:1\n   1: 99\nh:1:0\n";
    for other in [other.as_bytes().to_vec(), hashed(other)] {
        let mut profile = merge(&[NESTED]);
        let lost = profile.subtract(&merge(&[other])).unwrap();
        assert_eq!((lost.functions, lost.total), (1, 99));
        assert_eq!(
            as_text(&profile),
            "g:5:0\nf:1:0\n 1: 49 b:20\n 2: a:39\n  1: 9 b:9\n  2: b:30\n   1: 0\n 3: b:10\n  1: 10\n"
        );
    }
}

#[test]
fn subtracting_leaves_other_shapes_alone_and_refuses_other_kinds() {
    let probed = |checksum| merge(&[format!("[main:1 @ f]:5:0\n 1: 5\n !CFGChecksum: {checksum}\n")]);
    let mut profile = probed(1);
    assert_eq!(profile.subtract(&probed(2)).unwrap().functions, 0);
    assert_eq!(profile.subtract(&merge(&[NESTED])).unwrap_err().kind(), ErrorKind::Incompatible);
    assert_eq!(profile.subtract(&probed(1)).unwrap().total, 5);
}

#[test]
fn scaling_keeps_checksums_and_small_counts_and_tells_of_overflow() {
    let mut profile = merge(&["f:1000:1\n 1: 5 g:0\n !CFGChecksum: 70\n"]);
    assert!(profile.scale("0.1".parse().unwrap()).unwrap().is_empty());
    assert_eq!(as_text(&profile), "f:100:1\n 1: 1 g:0\n !CFGChecksum: 70\n");
    assert_eq!(messages(&profile.scale("1e18".parse().unwrap()).unwrap()), ["f: Counter overflow"]);
}

#[test]
fn a_function_is_found_by_its_name_or_its_md5_also_after_an_edit() {
    for mut profile in [merge(&[NESTED]), merge(&[hashed(NESTED)])] {
        assert_eq!(profile.function("g").unwrap().unwrap().total, 5);
        profile.retain(|function| function.total < 100).unwrap();
        assert_eq!(profile.function(Name::Md5(Name::from("g").md5())).unwrap().unwrap().total, 5);
        assert_eq!((profile.function("f").unwrap(), profile.function("a").unwrap()), (None, None));
    }
}

#[test]
fn a_pattern_matches_a_name_that_any_input_spells() {
    for inputs in [[hashed(NESTED), NESTED.into()], [NESTED.into(), hashed(NESTED)]] {
        let filter = FunctionFilter::new(Some("^g"), None).unwrap();
        let written = try_write(&merge(&inputs), |options| options.filter = filter).unwrap().0;
        assert_eq!(totals(&merge(&[written])), [10]);
    }
    let filter = FunctionFilter::new(Some("^g"), None).unwrap();
    let warnings = try_write(&merge(&[hashed(NESTED)]), |options| options.filter = filter).unwrap().1;
    assert!(warnings.concat().contains("known only by MD5"), "{warnings:?}");
}

#[test]
fn paths_are_mapped_in_functions_inlinees_and_targets() {
    let mut remapping = Remapping::default();
    remapping.map_path("old/", "new/");
    let text = "old/a.c;f:3:0\n 1: 1 old/a.c;g:1\n 2: old/b.c;h:2\n";
    assert_eq!(
        as_text(&crate::try_merge_with(|rules| rules.remapping = Some(remapping), &[text]).unwrap()),
        text.replace("old/", "new/")
    );
}

#[test]
fn a_size_limit_keeps_the_hottest_function_if_that_fits() {
    let lines = String::from_iter((1..500).map(|offset| format!(" {offset}: 1\n")));
    let limited = |text: String| {
        try_write(&merge(&[text]), |options| (options.format, options.size_limit) = (Some(Format::Text), Some(40)))
    };
    assert_eq!(limited(format!("hot:900:0\nwarm:800:0\nhuge:500:0\n{lines}")).unwrap().0, b"hot:900:0\nwarm:800:0\n");
    let error = limited(format!("small:1:0\nhuge:500:0\n{lines}")).unwrap_err();
    assert!(error.to_string().contains("the hottest function alone, huge,"), "{error}");
}

#[test]
fn a_profile_that_is_taken_apart_comes_back_whole() {
    let inputs = [
        "contexts.txt",
        "probes.txt",
        "vtables.txt",
        "expected/md5.afdo",
        "expected/partial.afdo",
        "expected/flow.afdo",
    ];
    for input in inputs.map(fixture).into_iter().chain([b"[f:1]:1:0\n[f:2]:2:0\n".to_vec()]) {
        let profile = merge(&[input]);
        let mut merger = Merger::new(MergeOptions::default());
        merger.add_kind(profile.kind());
        profile.functions().for_each(|function| merger.add_function(&function.unwrap(), 1).unwrap());
        profile.symbols().for_each(|symbol| merger.add_symbol(&symbol.unwrap()).unwrap());
        let rebuilt = merger.finish().unwrap();
        assert_eq!((functions(&rebuilt), extensible(&rebuilt)), (functions(&profile), extensible(&profile)));
    }
}

#[test]
fn an_inlinee_past_the_largest_line_offset_is_refused() {
    let mut function = Function::new("f", 1, 1);
    let mut merger = Merger::new(MergeOptions::default());
    function.inlinees.push((Position::new(70_000, 0), Function::new("g", 1, 0)));
    assert_eq!(merger.add_function(&function, 1).unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(merger.finish().unwrap().functions().len(), 0);
}
