//! `show --show-format=folded` and `pprof`.

use std::io::Read;

use crate::{assert_has, counters, printed, scratch, warnings};

#[test]
fn each_stack_has_its_own_counts() {
    let scratch = scratch();
    for (arguments, stacks) in [
        ("inlined", "parse 400\nparse;lex 200\nparse;lex;peek 400\nlex 250\n"),
        ("inlined --function=lex", "parse;lex 200\nparse;lex;peek 400\nlex 250\n"),
        ("contexts", "main 10\nmain;serve 60\ntimer;serve 30\n"),
        ("garden.yaml", "main;tend;sow 640\nmain;0xfedcba9876543210;sow 32\n"),
        ("old.profraw --function=shop::", "shop::wrap(int) 60\nshop::price(int) 10\n"),
    ] {
        assert_eq!(printed(&scratch, &format!("show --show-format=folded {arguments}")), stacks);
    }
    assert_has(&warnings(&scratch, "show --show-format=folded --function=x.y inlined"), "matches 'x.y'");
}

#[test]
fn inferno_draws_every_stack_whatever_its_name() {
    let scratch = scratch();
    scratch.write("odd", counters(&[("a.c;f", 1, &[10]), ("-[View page] 2", 1, &[20]), ("_Z1gii", 1, &[70])]));
    for (profile, titles) in [
        ("inlined", ["all (1,250 samples", "peek (400 samples, 32.00%)", "parse (1,000 samples"]),
        ("odd", ["a.c:f (10 samples", "-[View_page]_2 (20 samples", "g(int, int) (70 samples, 70.00%)"]),
    ] {
        let folded = printed(&scratch, &format!("show --show-format=folded {profile}"));
        let mut picture = Vec::new();
        inferno::flamegraph::from_lines(&mut Default::default(), folded.lines(), &mut picture).unwrap();
        titles.iter().for_each(|title| assert_has(&String::from_utf8_lossy(&picture), &format!("<title>{title}")));
    }
}

#[test]
fn pprof_output_is_gzipped_and_has_both_spellings() {
    let scratch = scratch();
    let mut message = Vec::new();
    printed(&scratch, "show --show-format=pprof old.samples -o profile.pb.gz");
    flate2::read::GzDecoder::new(&scratch.read("profile.pb.gz")[..]).read_to_end(&mut message).unwrap();
    ["samples", "shop::price(int)", "_ZN4shop5priceEi"]
        .iter()
        .for_each(|text| assert_has(&String::from_utf8_lossy(&message), text));
}

#[test]
#[ignore = "needs go"]
fn pprof_reads_each_kind() {
    let scratch = scratch();
    // More functions than one piece of the file holds.
    scratch.write("many", String::from_iter((1..=10_000).map(|index| format!("f{index}\n1\n1\n{index}\n"))));
    for (profile, flags, expected) in [
        ("inlined", "", &["of 1250 total", "450 36.00% 36.00% 850 68.00% lex", "1000 80.00% parse"][..]),
        ("many", "-nodefraction=0 -nodecount=1", &["of 50005000 total", "out of 10000", " f10000"]),
        ("garden.yaml", "", &["Type: alloc_space", "672B 100% 100% 672B 100% sow", "640B 95.24% tend"]),
        ("garden.yaml", "-sample_index=alloc_objects", &["of 5 total"]),
        ("old.profraw", "", &["shop::wrap(int)"]),
    ] {
        printed(&scratch, &format!("show --show-format=pprof {profile} -o profile.pb.gz"));
        let report = scratch.run("go", &format!("tool pprof -top {flags} profile.pb.gz"));
        expected.iter().for_each(|part| assert_has(&Vec::from_iter(report.split_whitespace()).join(" "), part));
    }
}
