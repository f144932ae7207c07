//! Which kinds of instrumentation can share a profile.

use profweld::instr::{Kind, MergeOptions, Merger};
use profweld::{ErrorKind, Remedy};

use crate::{fixture, merge, records, try_merge};

const BARE: &str = "bare\n1\n1\n5\n";

fn run(mode: &str) -> Vec<u8> {
    fixture(&format!("{mode}/1.profraw"))
}

fn allow_mixing(rules: &mut profweld::MergeRules) {
    rules.allow_mixed_kinds = true;
}

#[test]
fn kinds_whose_counts_differ_are_refused_with_both_names_unless_allowed() {
    for (first, second) in [("coverage", "ir"), ("ir", "block-coverage"), ("entry-first", "ir")] {
        let mut merger = Merger::new(MergeOptions::default());
        merger.add_bytes(first, &run(first), 1).unwrap();
        let error = merger.add_bytes(second, &run(second), 1).unwrap_err();
        assert_eq!((error.kind(), error.file()), (ErrorKind::Incompatible, Some(second)));
        assert!(
            error.message().contains(&format!("but {first} has")) && error.remedy() == Some(Remedy::AllowMixedKinds),
            "{error}"
        );
        assert_eq!(records(&merger.finish().unwrap()), records(&merge(&[run(first)])));

        assert!(crate::try_merge_with(allow_mixing, &[run(first), run(second)]).unwrap().kind().contains(Kind::IR));
    }
}

#[test]
fn dumps_of_one_file_are_held_to_the_same_rule() {
    let error = try_merge(MergeOptions::default(), &[[run("coverage"), run("ir")].concat()]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
}

#[test]
fn what_llvm_refuses_stays_refused() {
    for inputs in [[format!(":fe\n{BARE}").into_bytes(), run("ir")], [run("entry-coverage"), run("entry-first")]] {
        assert_eq!(crate::try_merge_with(allow_mixing, &inputs).unwrap_err().kind(), ErrorKind::Incompatible);
    }
}

#[test]
fn text_without_a_kind_suits_any() {
    assert_eq!(merge(&[BARE.into(), run("entry-first")]).kind(), Kind::IR | Kind::ENTRY_FIRST);
    assert_eq!(merge(&[run("coverage"), BARE.into()]).kind(), Kind::FRONT_END);
}

#[test]
fn an_empty_profile_suits_any_kind_and_does_not_change_it() {
    assert_eq!(merge(&[":ir\n:entry_first\n".into(), run("coverage")]).kind(), Kind::FRONT_END);
    assert_eq!(merge(&[":csir\n"]).kind(), Kind::IR | Kind::CONTEXT_SENSITIVE);
}

#[test]
fn added_kinds_and_absorbed_mergers_are_checked() {
    let of_kind = |kind| {
        let mut merger = Merger::new(MergeOptions::default());
        merger.add_kind(kind).map(|()| merger).unwrap()
    };
    assert_eq!(of_kind(Kind::IR).absorb(of_kind(Kind::FRONT_END)).unwrap_err().kind(), ErrorKind::Incompatible);
    let mut merger = of_kind(Kind::IR);
    merger.absorb(of_kind(Kind::IR | Kind::CONTEXT_SENSITIVE)).unwrap();
    assert_eq!(merger.finish().unwrap().kind(), Kind::IR | Kind::CONTEXT_SENSITIVE);
}
