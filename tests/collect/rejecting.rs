//! Bad files are kept with their reason, and never cost a good one.

use std::fs;
use std::io::Write;

use super::common::fixture;
use super::*;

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

#[test]
fn an_overflow_rejects_the_file_that_tips_the_sum_over() {
    for threads in [1, 4] {
        let site = site();
        for index in 0..40 {
            deliver(&site, &format!("{index:02}"), profile("f", if index % 10 == 3 { 6 << 60 } else { 1 }));
        }
        collect(&site, &format!("--deny=overflow -j {threads}"));
        assert_eq!(listing(site.path("state/rejected")), ["23", "23.reason", "33", "33.reason"]);
        assert_eq!(counts(&site, "out"), format!("f={}", (12u64 << 60) + 36));
    }
}

#[test]
fn the_first_file_by_name_wins_a_clash_of_kinds_however_slow_it_is() {
    let site = site();
    let slow: String = (0..5000).map(|n| format!("function_{n}\n1\n1\n1\n")).collect();
    deliver(&site, "0", profile("f", 1) + &slow);
    (1..30).for_each(|index| deliver(&site, &format!("{index}"), raw("coverage", 1)));
    assert_says(collect(&site, "-j 4 --function=^f$"), "29 of 30 inputs rejected");
    assert_eq!(counts(&site, "out"), "f=1");
}

#[test]
fn a_stray_first_file_is_undone_as_the_reason_says() {
    for stray in [&b"main:1:1\n 1: 1\n"[..], &raw("coverage", 1)] {
        let site = site();
        deliver(&site, "stray", stray);
        collect(&site, "");
        deliver(&site, "a", profile("f", 1));
        collect(&site, "");
        assert!(reason(&site, "a").contains("--start-over") && reason(&site, "a").contains("--retry-rejected"));
        collect(&site, "--start-over --retry-rejected --instr");
        assert_eq!((counts(&site, "out"), listing(site.path("state/rejected")).len()), ("f=1".into(), 0));
        site.write("stray", stray);
        assert_eq!(merged(&site, "state/set-aside"), merged(&site, "stray"));
    }
}

#[test]
fn an_archive_waits_whole_while_one_member_lacks_its_program() {
    let site = site().with_copy_of("correlate/binary");
    let sound = b"f\n1\n1\n1\n";
    deliver(
        &site,
        "both.tar",
        archive(&[("sound", sound), ("bad", NOT_A_PROFILE), ("light", &site.read("1.profraw"))]),
    );
    deliver(&site, "free", sound);
    assert_says(collect(&site, "--correlate=binary --debug-file-directory=none"), "waits in the spool");
    assert_eq!((counts(&site, "out"), listing(site.path("spool"))), ("f=1".into(), vec!["both.tar".into()]));
    assert!(status(&site)["inputs"]["total"] == 1 && !site.path("state/rejected").exists());
    collect(&site, "--binary-file=program --function=^f$");
    assert_eq!((counts(&site, "out"), &status(&site)["inputs"]["total"]), ("f=2".into(), &4.into()));
}

#[test]
fn a_file_that_memory_does_not_suffice_for_is_not_rejected_and_blocks_no_other() {
    let site = site();
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(27).unwrap();
    std::io::Write::write_all(&mut encoder, profile("f", 10).as_bytes()).unwrap();
    deliver(&site, "large.zst", encoder.finish().unwrap());
    deliver(&site, "small", profile("f", 1));
    assert_says(refusal(&site, "--max-memory=16M"), "--max-memory");
    assert_eq!((counts(&site, "out"), listing(site.path("spool"))), ("f=1".into(), vec!["large.zst".into()]));
    assert!(!site.path("state/rejected").exists());
}
