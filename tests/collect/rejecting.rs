//! Bad files are kept with their reason, and never cost a good one.

use std::fs;
use std::io::Write;

use super::common::{Scratch, fixture};
use super::*;

pub fn reason(site: &Scratch, name: &str) -> String {
    String::from_utf8(site.read(&format!("state/rejected/{name}.reason"))).unwrap()
}

fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_bad_file_moves_with_its_reason() {
    let site = site();
    let cut = &fs::read(fixture("instr/ir/1.profraw")).unwrap()[..200];
    site.write("spool/host/cut.profraw", cut);
    site.write("spool/good", profile("f", 1));
    let messages = collect(&site, "");
    let origin = Path::new("spool").join("host").join("cut.profraw").display().to_string();
    assert!(
        messages.contains(&format!("{origin}: offset")) && messages.contains("1 of 2 inputs rejected"),
        "{messages}"
    );
    assert!(reason(&site, "cut.profraw").contains(&format!("{origin}: offset")));
    assert_eq!(site.read("state/rejected/cut.profraw"), cut);
    assert_eq!((counts(&site, "out"), listing(site.path("spool/host")).len()), ("f=1".into(), 0));
}

#[test]
fn files_of_one_name_are_all_kept() {
    let site = site();
    let rounds = [&["x", "a/x", "x.reason"][..], &["y.reason"], &["x", "y"]];
    let mut expected = Vec::new();
    for name in rounds.iter().flat_map(|round| round.iter().map(Some).chain([None])) {
        let Some(name) = name else {
            collect(&site, "");
            continue;
        };
        expected.push([NOT_A_PROFILE, &[expected.len() as u8]].concat());
        site.write(&format!("spool/{name}"), expected.last().unwrap());
    }
    let names = listing(site.path("state/rejected"));
    let kept: Vec<_> = names.iter().map(|name| site.read(&format!("state/rejected/{name}"))).collect();
    assert!(expected.iter().all(|content| kept.contains(content)), "{names:?}");
    assert_eq!(kept.len(), 2 * expected.len());
}

#[test]
fn the_sound_members_of_an_archive_count() {
    let site = site();
    let good = profile("f", 1);
    deliver(&site, "some.tgz", gzip(&archive(&[("a", good.as_bytes()), ("b", NOT_A_PROFILE), ("c", good.as_bytes())])));
    deliver(&site, "whole.tar", archive(&[("a", profile("f", 10).as_bytes())]));
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=12");
    assert_eq!(listing(site.path("state/rejected")), ["some.tgz", "some.tgz.reason"]);
    assert!(reason(&site, "some.tgz").contains("some.tgz:b") && reason(&site, "some.tgz").contains("count twice"));
}

#[test]
fn an_archive_that_fails_its_checksum_counts_for_nothing() {
    let site = site();
    let mut damaged = gzip(&archive(&[("a", profile("f", 100).as_bytes()), ("padding", &[b'\n'; 1 << 20])]));
    let checksum = damaged.len() - 8;
    damaged[checksum] ^= 1;
    deliver(&site, "damaged.tgz", damaged);
    deliver(&site, "good", profile("f", 1));
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=1");
    assert!(!reason(&site, "damaged.tgz").contains("count twice"));
}

#[test]
fn a_file_that_inflates_past_the_limit_is_rejected() {
    let site = site();
    deliver(&site, "large.gz", gzip((profile("f", 1) + &"\n".repeat(5000)).as_bytes()));
    collect(&site, "--max-inflated-size=1000");
    assert!(reason(&site, "large.gz").contains("--max-inflated-size"));
}

#[test]
fn the_first_profile_decides_the_kind_and_others_are_rejected() {
    let site = site();
    let front_end = fs::read(fixture("instr/coverage/1.profraw")).unwrap();
    for round in 1..=2 {
        deliver(&site, if round == 1 { "a" } else { "z" }, profile("f", 1));
        deliver(&site, &format!("front-end-{round}"), &front_end);
        deliver(&site, &format!("samples-{round}"), "main:1:1\n 1: 1\n");
        collect(&site, "");
        assert_eq!(counts(&site, "out"), format!("f={round}"));
        assert_eq!(listing(site.path("state/rejected")).len(), 4 * round);
    }
}

#[test]
fn a_denied_finding_rejects_the_file_that_brought_it() {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    collect(&site, "");
    deliver(&site, "other-build", profile("g", 5) + "\nf\n1\n2\n7\n7\n");
    deliver(&site, "same-build", profile("f", 1));
    collect(&site, "--deny=count-mismatch");
    assert_eq!(counts(&site, "out"), "f=2");
    assert!(reason(&site, "other-build").contains("counter mismatch"));
}

#[test]
fn every_file_of_another_build_is_found_among_the_sound_ones() {
    let site = site();
    let is_foreign = |index: &u32| index % 7 == 3 || (20..40).contains(index);
    for index in 0..60 {
        let other_build = profile("g", 5) + "\nf\n2\n1\n7\n";
        deliver(&site, &format!("{index:02}"), if is_foreign(&index) { other_build } else { profile("f", 1) });
    }
    collect(&site, "--deny=hash-mismatch");
    let foreign: Vec<_> = (0..60).filter(is_foreign).map(|index| format!("{index:02}")).collect();
    assert_eq!(counts(&site, "out"), format!("f={}", 60 - foreign.len()));
    assert_eq!(listing(site.path("state/rejected")).into_iter().step_by(2).collect::<Vec<_>>(), foreign);
}

#[test]
fn a_file_whose_program_is_unknown_can_be_tried_again() {
    for (area, input, flag) in [
        ("correlate/binary", "1.profraw", "--binary-file=program"),
        ("memprof", "run1.memprofraw", "--profiled-binary=orchard.debug"),
    ] {
        let site = site().with_copy_of(area);
        deliver(&site, "a", site.read(input));
        assert!(collect(&site, "").contains("1 of 1 inputs rejected"));
        fs::rename(site.path("state/rejected/a"), site.path("spool/a")).unwrap();
        collect(&site, flag);
        assert_eq!(site.read("out"), merged(&site, &format!("{input} {flag}")));
    }
}
