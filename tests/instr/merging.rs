//! The rules by which records merge.

use profweld::instr::{MergeOptions, Merger, Record, Trace, ValueCount};
use profweld::{ErrorKind, FunctionFilter, Output, Remapping};

use crate::{indexed, merge, merge_records, messages, records, write};

const MISMATCH: &str = "function basic block count change detected (counter mismatch)";
const HOT: u64 = u64::MAX;
const WARM: u64 = u64::MAX - 1;
const CEILING: u64 = u64::MAX - 2;

/// The counters that weighted records of one function merge to, and the warnings' messages.
fn counters(inputs: &[(&[u64], u64)]) -> (Vec<u64>, Vec<String>) {
    let inputs: Vec<_> = inputs.iter().map(|&(counters, weight)| (Record::new("f", 1, counters), weight)).collect();
    let profile = merge_records(&inputs);
    (
        records(&profile).remove(0).counters,
        profile.warnings().iter().map(|warning| warning.message().to_owned()).collect(),
    )
}

fn with_sizes(sites: &[&[(u64, u64)]]) -> Record {
    let mut record = Record::new("f", 1, [1]);
    record.memop_sizes =
        sites.iter().map(|site| site.iter().map(|&(value, count)| ValueCount { value, count }).collect()).collect();
    record
}

#[test]
fn counters_saturate_below_the_markers() {
    assert_eq!(
        counters(&[(&[2, 1 << 63], 1), (&[3, 1 << 62], 4)]),
        (vec![14, CEILING], vec!["counter overflow".into()])
    );
    assert_eq!(counters(&[(&[1, HOT], 1)]), (vec![1, HOT], vec![]));
    assert_eq!(counters(&[(&[1, HOT], 1), (&[0, 0], 1)]).0, [1, CEILING]);
}

#[test]
fn markers_merge_only_with_markers_and_hot_wins() {
    assert_eq!(counters(&[(&[WARM, 1], 1), (&[WARM, 2], 1)]), (vec![WARM, 1], vec![]));
    assert_eq!(counters(&[(&[WARM, 1], 1), (&[HOT, 2], 1)]), (vec![HOT, 1], vec![]));
    assert_eq!(counters(&[(&[WARM, 1], 1), (&[HOT, 2], 5)]), (vec![HOT, 1], vec![]));
    assert_eq!(counters(&[(&[WARM, 1], 2)]), (vec![WARM, 1], vec![]));
    let mismatch = vec![format!("{MISMATCH}: kept 5 counts in 2 counters, dropped a marker in 2 counters")];
    assert_eq!(counters(&[(&[4, 1], 1), (&[HOT, 2], 1)]), (vec![4, 1], mismatch.clone()));
    assert_eq!(counters(&[(&[HOT, 2], 1), (&[4, 1], 1)]), (vec![4, 1], mismatch));
}

#[test]
fn the_shape_with_the_most_counts_wins_and_the_warning_has_both_amounts() {
    let inputs = ["f\n1\n2\n1\n1\n", "f\n1\n1\n5\n", "f\n1\n2\n1\n1\n", "f\n1\n1\n6\n"];
    let profile = merge(&inputs);
    assert_eq!(records(&profile), [Record::new("f", 1, [11])]);
    let expected = format!("0: f: {MISMATCH}: kept 11 counts in 1 counter, dropped 4 counts in 2 counters");
    assert_eq!(messages(profile.warnings()), [expected]);
    assert_eq!(profile.warnings()[0].count(), 2);

    let as_in_llvm = crate::try_merge_with(|rules| rules.exact = false, &inputs).unwrap();
    assert_eq!(records(&as_in_llvm), [Record::new("f", 1, [2, 2])]);
}

#[test]
fn weights_count_towards_the_winning_shape_and_the_first_wins_a_tie() {
    assert_eq!(counters(&[(&[9], 1), (&[1, 1], 5)]).0, [5, 5]);
    assert_eq!(counters(&[(&[10], 1), (&[1, 1], 5)]).0, [10]);
    assert_eq!(counters(&[(&[1, 1], 5), (&[10], 1)]).0, [5, 5]);
}

#[test]
fn a_bitmap_mismatch_keeps_the_counters_and_a_site_mismatch_the_other_kinds() {
    let profile = merge(&["f\n1\n1\n5\n$1\n0x1\n", "f\n1\n1\n5\n$2\n2\n2\n", "f\n1\n1\n5\n$1\n0x4\n"]);
    assert_eq!((&records(&profile)[0].counters[..], &records(&profile)[0].bitmap[..]), (&[15][..], &[5][..]));
    assert!(messages(profile.warnings())[0].contains("bitmap size mismatch"));

    let mut with_call = with_sizes(&[&[(8, 1)]]);
    with_call.call_targets = vec![vec![ValueCount::named("g", 1)]];
    let profile = merge_records(&[(with_sizes(&[&[(8, 2)]]), 1), (with_call, 1)]);
    assert_eq!(
        (&records(&profile)[0].memop_sizes, records(&profile)[0].call_targets.len()),
        (&with_sizes(&[&[(8, 3)]]).memop_sizes, 0)
    );
    assert!(messages(profile.warnings())[0].contains("value site count change"));
}

#[test]
fn ties_keep_their_input_order_until_a_merge() {
    let written = |inputs: &[(Record, u64)]| records(&merge(&[indexed(&merge_records(inputs))])).remove(0).memop_sizes;
    let tied = with_sizes(&[&[(9, 1), (3, 1), (5, 2)]]);
    assert_eq!(written(&[(tied.clone(), 1)]), with_sizes(&[&[(5, 2), (9, 1), (3, 1)]]).memop_sizes);
    assert_eq!(written(&[(tied, 1), (with_sizes(&[&[]]), 1)]), with_sizes(&[&[(5, 2), (3, 1), (9, 1)]]).memop_sizes);
}

#[test]
fn a_site_is_cut_only_when_it_is_written() {
    let crowd: Vec<_> = (0..300).map(|size| (size, 2 + u64::from(size < 255))).collect();
    let profile = merge_records(&[(with_sizes(&[&crowd]), 1), (with_sizes(&[&[(299, 1)]]), 2)]);
    let (bytes, warnings) = write(&profile, |_| {});
    let site = records(&merge(&[bytes])).remove(0).memop_sizes.remove(0);
    assert_eq!((site.len(), site[0]), (255, ValueCount { value: 299, count: 4 }));
    assert_eq!(warnings, ["dropped all but the 255 most frequent values at sites of 1 function"]);
}

#[test]
fn a_size_that_is_listed_twice_is_reported_in_the_words_of_llvm() {
    let (_, warnings) = write(&merge_records(&[(with_sizes(&[&[(8, 1), (8, 2)]]), 1)]), |_| {});
    assert!(warnings[0].starts_with("invalid profile created."));
}

#[test]
fn hashes_under_one_name_are_written_in_the_order_of_llvm() {
    for expected in [&[2, 1][..], &[2, 1, 3], &[2, 4, 5, 1, 3], &[2, 6, 4, 8, 5, 1, 3, 9, 7]] {
        let inputs: Vec<_> = (1..=expected.len() as u64).map(|hash| (Record::new("f", hash, [1]), 1)).collect();
        let bytes = indexed(&merge_records(&inputs));
        let found = profweld::instr::IndexedProfile::from_bytes(&bytes).unwrap().lookup("f").unwrap();
        assert_eq!(found.iter().map(|record| record.hash).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn hashes_that_llvm_reserves_are_kept() {
    let inputs = [u64::MAX - 1, u64::MAX].map(|hash| (Record::new("f", hash, [1]), 1));
    assert_eq!(records(&merge(&[indexed(&merge_records(&inputs))])), inputs.map(|(record, _)| record));
}

#[test]
fn sparse_and_filters_drop_whole_names() {
    let profile = merge(&["idle\n1\n1\n0\n\nhalf\n1\n1\n0\n\nhalf\n2\n1\n3\n\nmcdc\n1\n1\n0\n$1\n1\n"]);
    let names = |bytes: Vec<u8>| {
        records(&merge(&[bytes])).into_iter().map(|record| String::from_utf8(record.name).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(names(write(&profile, |options| options.sparse = true).0), ["half", "half", "mcdc"]);

    let mut bytes = Vec::new();
    let mut options = profweld::instr::WriteOptions::default();
    options.filter = FunctionFilter::new(Some("l"), Some("^h")).unwrap();
    assert_eq!(profile.write(Output::stream(&mut bytes), &options).unwrap().filtered, Some((2, 3)));
    assert_eq!(names(bytes), ["idle"]);
}

#[test]
fn remapping_reaches_repeated_raw_profiles_too() {
    let mut remapping = Remapping::default();
    remapping.add("old", "new");
    remapping.add("new", "newer");
    let run = crate::forge::Forge::new(10).dump(&[Record::new("old", 1, [1]), Record::new("other", 1, [2])]);
    let profile = crate::try_merge_with(|rules| rules.remapping = Some(remapping), &[&run; 4]).unwrap();
    assert_eq!(records(&profile), [Record::new("new", 1, [4]), Record::new("other", 1, [8])]);
}

#[test]
fn denied_findings_name_the_function_and_the_file() {
    let denied = |inputs: &[&str]| {
        let deny_all = |rules: &mut profweld::MergeRules| {
            rules.deny.hash_mismatch = true;
            rules.deny.count_mismatch = true;
            rules.deny.overflow = true;
        };
        crate::try_merge_with(deny_all, inputs)
            .err()
            .inspect(|error| assert_eq!(error.kind(), ErrorKind::Denied))
            .map(|error| error.to_string())
    };
    let first = "f\n1\n1\n5\n";
    let huge = "f\n1\n1\n18446744073709551610\n";
    assert_eq!(
        denied(&[first, "f\n2\n1\n5\n"]).unwrap(),
        "1: f: function control flow change detected (hash mismatch)"
    );
    assert!(denied(&[first, "f\n1\n2\n2\n2\n"]).unwrap().starts_with("1: f: function basic block count change"));
    assert_eq!(denied(&[first, huge]).unwrap(), "1: f: counter overflow");
    // One build may give a name two hashes, and a second stage of instrumentation another.
    assert_eq!(denied(&["f\n1\n1\n5\nf\n2\n1\n5\n"; 2]), None);
    assert_eq!(denied(&[":ir\nf\n1\n1\n5\n", ":csir\nf\n1152921504606846977\n1\n5\n"]), None);
}

#[test]
fn ids_names_and_traces_can_be_added_directly() {
    let mut options = MergeOptions::default();
    options.trace_reservoir_size = 2;
    options.max_trace_length = 2;
    let mut merger = Merger::new(options);
    [&b"zz"[..], b"a", b"zz"].into_iter().for_each(|id| merger.add_binary_id(id));
    (0..5).for_each(|_| merger.add_traces(vec![Trace::new(3, ["main", "f", "g"])], 1));
    merger.add_vtable_name(b"_ZTV1A").unwrap();
    let mut record = Record::new("main", 1, [1]);
    record.vtables = vec![vec![ValueCount::named("_ZTV1A", 4)]];
    merger.add_record(&record, 1).unwrap();

    let profile = merge(&[write(&merger.finish().unwrap(), |options| options.keep_vtable_names = true).0]);
    assert_eq!(profile.binary_ids().collect::<Vec<_>>(), [&b"a"[..], b"zz"]);
    assert_eq!(profile.traces(), vec![Trace::new(3, ["main", "f"]); 2]);
    let (text, _) =
        write(&profile, |options| (options.format, options.keep_vtable_names) = (profweld::instr::Format::Text, true));
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains("Stream Size:\n5\n") && text.contains("_ZTV1A:4"), "{text}");
}

#[test]
fn unusable_arguments_are_refused() {
    let mut merger = Merger::new(MergeOptions::default());
    let results = [
        merger.add_bytes("input", b"f\n1\n1\n1\n", 0),
        merger.add_record(&Record::new("f", 1, []), 1),
        merger.add_record(&Record::new("", 1, [1]), 1),
        merger.add_vtable_name(b"a\x01b"),
    ];
    assert_eq!(results.map(|result| result.unwrap_err().kind()), [ErrorKind::Usage; 4]);
    assert_eq!(merger.finish().unwrap().records().count(), 0);
}
