//! Counts that a raw profile cannot give, and profiles that ask for too much memory.

use profweld::instr::{MergeOptions, Record, ValueCount};
use profweld::{ErrorKind, Remedy, WarningKind};

use crate::forge::Forge;
use crate::{merge, messages, records, try_merge};

/// A run of three functions, of which the middle one has no record.
fn with_orphans(counts: [u64; 2]) -> Vec<u8> {
    let functions = [Record::new("a", 1, [1]), Record::new("b", 1, counts), Record::new("c", 1, [2])];
    let mut dump = Forge::new(5).dump(&functions);
    dump[16] -= 1;
    dump.drain(80 + 48..80 + 2 * 48);
    dump
}

#[test]
fn counts_that_belong_to_no_record_get_a_warning_in_any_run() {
    let idle = with_orphans([0, 0]);
    let busy = with_orphans([0, 9]);
    assert_eq!(messages(merge(&[&idle; 3]).warnings()), [""; 0]);
    let profile = merge(&[&idle, &idle, &idle, &busy, &with_orphans([4, 0])]);
    assert_eq!(records(&profile), [Record::new("a", 1, [5]), Record::new("c", 1, [10])]);
    let [warning] = profile.warnings() else { panic!("{:?}", profile.warnings()) };
    assert_eq!((warning.kind(), warning.file(), warning.count()), (WarningKind::DataDropped, Some("3"), 2));
    assert!(warning.message().starts_with("dropped the counts of 2 of 4 counters"), "{warning}");
}

#[test]
fn a_wild_counter_is_refused_with_its_remedy_and_all_its_like() {
    let wild: Vec<_> = (0..8).map(|index| Record::new(format!("f{index}"), 1, [1, 1 << 60])).collect();
    let error = try_merge(MergeOptions::default(), &[Forge::new(10).dump(&wild)]).unwrap_err();
    assert_eq!(error.remedy(), Some(Remedy::DropWildFunctions));
    assert!(error.message().ends_with("in f4, and in 3 more functions"), "{error}");
}

#[test]
fn a_wild_function_can_be_dropped_from_its_run_alone() {
    let run = |wild: u64| {
        let mut first = Record::new("a_first", 1, [5, wild, 2]);
        first.call_targets = vec![vec![ValueCount::named("leaf", 9)]];
        Forge::new(10).dump(&[vec![first], super::program(10, 1)].concat())
    };
    let mut options = MergeOptions::default();
    options.drop_wild_functions = true;
    // By the fourth run the program is known, and its runs are summed as whole sections.
    let profile = try_merge(options, &[run(1), run(1), run(1), run(1 << 60), run(1)]).unwrap();
    let merged = records(&profile);
    assert_eq!((&merged[0].counters[..], merged[0].call_targets[0][0].count), (&[20, 4, 8][..], 36));
    assert_eq!(merged[1..], super::program(10, 5));
    let [message] = &messages(profile.warnings())[..] else { panic!("{:?}", profile.warnings()) };
    assert!(message.starts_with("3: dropped 1 of 3 functions, whose other counters sum to 7: "), "{message}");
    assert!(message.ends_with("in a_first"), "{message}");
}

#[test]
fn records_may_claim_64_times_their_dump_and_no_more() {
    let sharing = |sharers: usize| {
        let mut functions = vec![Record::new("f", 0, [1]); sharers];
        functions[0].counters = vec![1; 10_000];
        let mut dump = Forge::new(5).dump(&functions);
        let first = dump[80..128].to_vec();
        dump[80..80 + 48 * sharers].chunks_mut(48).for_each(|record| record.copy_from_slice(&first));
        try_merge(MergeOptions::default(), &[dump]).map(drop).map_err(|error| error.kind())
    };
    assert_eq!((sharing(64), sharing(70)), (Ok(()), Err(ErrorKind::Limit)));
}

#[test]
fn names_that_pack_tightly_are_read_unless_there_are_absurdly_many() {
    let forge = Forge { deflated: true, ..Forge::new(10) };
    let long = (0..20).map(|index| Record::new(format!("{index:02}{}", "x".repeat(50_000)), 1, [index]));
    let short = (0..3000).map(|index| Record::new(format!("f{index:04}"), 1, [index]));
    for functions in [long.collect::<Vec<_>>(), short.collect()] {
        assert!(records(&merge(&[forge.dump(&functions)])) == functions);
    }
    for filler in ["\u{1}", "a\u{1}"] {
        let bomb = forge.dump(&[Record::new(filler.repeat(1 << 20) + "main", 1, [1])]);
        assert_eq!(try_merge(MergeOptions::default(), &[bomb]).unwrap_err().kind(), ErrorKind::Limit);
    }
}
