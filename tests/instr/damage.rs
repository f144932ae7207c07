//! Damaged input adds all of itself or nothing, and its error says where.

use profweld::instr::{MergeOptions, Merger, Record};
use profweld::{ErrorKind, Location};

use crate::forge::Forge;
use crate::{fixture, indexed, merge, runs, try_merge};

/// Whether `damaged` is taken after two sound runs, so that their program is known.
/// If it is refused, the error must be placed and the result untouched.
fn is_taken(sound: &[u8], without: &[u8], damaged: &[u8]) -> bool {
    let mut merger = Merger::new(MergeOptions::default());
    (0..2).for_each(|_| merger.add_bytes("sound", sound, 1).unwrap());
    let result = merger.add_bytes("damaged", damaged, 1);
    let merged = indexed(&merger.finish().unwrap());
    if let Err(error) = &result {
        assert_eq!(error.file(), Some("damaged"));
        assert!(error.location().is_some() || error.kind() != ErrorKind::Malformed, "{error}");
        assert!(merged == without, "{error}");
    }
    result.is_ok()
}

#[test]
fn a_cut_file_adds_nothing() {
    // A raw file may end just before its value data.
    for (name, sound_cuts) in [("ir/1.profraw", 1), ("mcdc/1.profraw", 0), ("temporal/expected.profdata", 0)] {
        let whole = fixture(name);
        let without = indexed(&merge(&[&whole; 2]));
        let taken = (8..whole.len()).step_by(8).filter(|&cut| is_taken(&whole, &without, &whole[..cut])).count();
        assert_eq!(taken, sound_cuts, "{name}");
    }
}

#[test]
fn any_word_may_be_wrong() {
    for name in ["vtables/1.profraw", "ir-32bit/1.profraw", "vtables/symbols.profdata"] {
        let whole = fixture(name);
        let without = indexed(&merge(&[&whole; 2]));
        let mut random = fastrand::Rng::with_seed(7);
        let refused = (0..whole.len() / 8).filter(|word| {
            let mut damaged = whole.clone();
            let wild = [0, u64::MAX, 1 << 31, random.u64(..64)][random.usize(..4)];
            damaged[8 * word..][..8].copy_from_slice(&wild.to_le_bytes());
            !is_taken(&whole, &without, &damaged)
        });
        assert!(refused.count() > whole.len() / 64, "{name}");
    }
}

#[test]
fn a_wild_counter_is_damage_even_in_a_known_program() {
    let run = |count| Forge::new(10).dump(&[Record::new("spin", 1, [1, count])]);
    assert!(try_merge(MergeOptions::default(), &[run(1 << 56), run(1 << 56), run(1 << 56)]).is_ok());
    let error = try_merge(MergeOptions::default(), &[run(1), run(1), run((1 << 56) + 1)]).unwrap_err();
    assert_eq!((error.file(), error.location()), (Some("2"), Some(Location::Offset(128 + 64 + 8))));
    assert!(error.message().starts_with("excessively large counter value") && error.message().ends_with("in spin"));
}

#[test]
fn redundant_fields_are_checked_against_each_other() {
    let whole = indexed(&merge(&runs("ir")));
    let table = u64::from_le_bytes(whole[32..40].try_into().unwrap()) as usize;
    let name = whole.windows(6).position(|bytes| bytes == b"choose").unwrap();
    let fault = |damage: &dyn Fn(&mut Vec<u8>)| {
        let mut file = whole.clone();
        damage(&mut file);
        try_merge(MergeOptions::default(), &[file]).unwrap_err().to_string()
    };
    assert!(fault(&|file| file[name] = b'C').ends_with(&format!(
        "offset {name}: malformed instrumentation profile data: a name does not have its stored hash"
    )));
    assert!(fault(&|file| file[table + 8] += 1).contains("names and holds"));
    assert!(fault(&|file| file[table + 8..].fill(0)).contains("the summary lists functions, but the table is empty"));
    assert!(fault(&|file| file[table + 16..].fill(0)).contains("the table points to"));
}

#[test]
fn a_name_or_its_hash_is_checked_even_after_sound_copies() {
    let whole = indexed(&merge(&runs("ir")));
    let name = whole.windows(6).position(|bytes| bytes == b"choose").unwrap();
    // The top byte of the hash chooses no bucket, and two lengths lie between it and the name.
    for at in [name, name + 5, name - 17] {
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        let error = try_merge(MergeOptions::default(), &[&whole, &whole, &whole, &damaged]).unwrap_err();
        assert_eq!((error.file(), error.location()), (Some("3"), Some(Location::Offset(name as u64))));
        assert!(error.message().ends_with("a name does not have its stored hash"), "{error}");
    }
}

#[test]
fn records_that_all_claim_the_same_counters_are_past_a_limit() {
    let mut functions = vec![Record::new("f", 0, [1]); 20_000];
    functions[0].counters = vec![1; 20_000];
    let mut dump = Forge::new(5).dump(&functions);
    let first = dump[80..128].to_vec();
    dump[80..80 + 48 * 20_000].chunks_mut(48).for_each(|record| record.copy_from_slice(&first));
    assert_eq!(try_merge(MergeOptions::default(), &[dump]).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn what_follows_a_dump_must_be_another() {
    let fault = |after: &[u8]| {
        try_merge(MergeOptions::default(), &[[&runs("coverage")[0], after].concat()]).unwrap_err().to_string()
    };
    assert!(fault(b"junk").contains("not enough space for another header"));
    assert!(fault(&[7; 200]).contains("bad magic"));
    assert!(fault(&[&[0; 3], &runs("coverage")[0][..]].concat()).contains("insufficient padding"));
}
