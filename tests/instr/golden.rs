//! Real profiles against what `llvm-profdata` made of them; see `scripts/fixtures/instr.sh`.

use profweld::instr::{Format, IndexedProfile, Kind, MergeOptions, Merger};
use profweld::{Output, Release};

use crate::{as_text, common, fixture, indexed, merge, records, runs, write};

/// The fixtures of the current release, or those of one older release.
fn modes(release: Option<u32>) -> Vec<String> {
    let folders = std::fs::read_dir(common::fixture("instr")).unwrap().map(Result::unwrap);
    let modes = folders
        .filter(|folder| folder.path().join("1.profraw").exists())
        .map(|folder| folder.file_name().into_string().unwrap());
    let modes: Vec<_> =
        modes.filter(|mode| mode.split_once("-llvm").map(|(_, major)| major.parse().unwrap()) == release).collect();
    assert!(!modes.is_empty());
    modes
}

#[test]
fn raw_profiles_give_the_bytes_and_text_of_llvm() {
    for mode in modes(None) {
        let profile = merge(&runs(&mode));
        assert!(indexed(&profile) == fixture(&format!("{mode}/expected.profdata")), "{mode}");
        assert_eq!(as_text(&profile).as_bytes(), fixture(&format!("{mode}/expected.proftext")), "{mode}");
    }
}

#[test]
fn indexed_and_text_profiles_read_back() {
    for mode in modes(None) {
        let [profdata, proftext] = ["profdata", "proftext"].map(|ending| fixture(&format!("{mode}/expected.{ending}")));
        assert!(indexed(&merge(&[&profdata])) == profdata, "{mode}");
        assert_eq!(as_text(&merge(&[&proftext])).as_bytes(), proftext, "{mode}");
    }
}

#[test]
fn older_releases_get_their_own_version_and_content() {
    for major in [13, 16, 19] {
        for mode in modes(Some(major)) {
            let expected = fixture(&format!("{mode}/expected.profdata"));
            let (ours, _) = write(&merge(&runs(&mode)), |options| options.release = Release::new(major).ok());
            assert_eq!((&ours[..16], ours.len()), (&expected[..16], expected.len()), "{mode}");
            assert_eq!(records(&merge(&[&ours])), records(&merge(&[&expected])), "{mode}");
            assert!(major < 17 || ours == expected, "{mode}");
        }
    }
}

#[test]
fn many_runs_of_one_program_equal_their_indexed_forms() {
    for mode in modes(None) {
        let raw: Vec<_> = runs(&mode).into_iter().cycle().take(7).collect();
        let one_by_one: Vec<_> = raw.iter().map(|run| indexed(&merge(&[run]))).collect();
        assert!(indexed(&merge(&raw)) == indexed(&merge(&one_by_one)), "{mode}");
    }
}

#[test]
fn vtable_names_are_kept_on_request() {
    let text_with_names = |inputs: &[Vec<u8>]| {
        write(&merge(inputs), |options| (options.format, options.keep_vtable_names) = (Format::Text, true)).0
    };
    let (ours, _) = write(&merge(&runs("vtables")), |options| options.keep_vtable_names = true);
    for inputs in [&runs("vtables")[..], &[ours], &[fixture("vtables/symbols.profdata")]] {
        assert_eq!(text_with_names(inputs), fixture("vtables/symbols.proftext"));
    }
}

#[test]
fn files_are_merged_written_and_looked_up() {
    let scratch = common::Scratch::new();
    let mut merger = Merger::new(MergeOptions::default());
    ["1", "2"]
        .into_iter()
        .for_each(|run| merger.add_file(common::fixture(&format!("instr/ir/{run}.profraw")), 1).unwrap());
    let profile = merger.finish().unwrap();
    let mut options = profweld::instr::WriteOptions::default();
    options.release = Some("22".parse().unwrap());
    let written = profile.write(Output::file(scratch.path("out")).sync(true).checksum(true), &options).unwrap();
    assert_eq!(written.crc32, Some(crc32fast::hash(&fixture("ir/expected.profdata"))));

    let opened = IndexedProfile::open(scratch.path("out")).unwrap();
    assert_eq!((opened.version(), opened.kind()), (13, Kind::IR));
    assert_eq!(opened.lookup("choose").unwrap()[0].counters, [300, 90, 30, 20]);
    assert_eq!(opened.lookup("copy").unwrap()[0].memop_sizes[0][0].count, 225);
    assert_eq!(opened.lookup("absent").unwrap(), []);
}
