//! `top`.

use crate::{assert_has, counters, printed, printed_json, rows, scratch, warnings};

#[test]
fn functions_are_ranked_by_the_sum_of_their_counters() {
    let scratch = scratch();
    let functions: [(_, _, &[_]); 4] =
        [("spike", 1, &[3000]), ("_ZN3geo4areaEi", 1, &[2000, 2000, 2000]), ("tail", 1, &[1000]), ("idle", 1, &[0])];
    scratch.write("profile", counters(&functions));
    let expected = "\
profile: 10,000 counts in 3 functions

 Share  Running  Counts  Function
60.00%   60.00%   6,000  geo::area(int)
30.00%   90.00%   3,000  spike

1 more function with 10.00%
";
    assert_eq!(printed(&scratch, "top -n 2 profile"), expected);
    let all = &printed_json(&scratch, "top --json profile")["functions"];
    let fields = ["name", "mangled_name", "share", "running_share"];
    assert_eq!(
        rows(all, &fields),
        ["geo::area(int) _ZN3geo4areaEi 0.6 0.6", "spike spike 0.3 0.9", "tail tail 0.1 1.0"]
    );
}

#[test]
fn repeats_add_up_and_markers_are_no_counts() {
    let scratch = scratch();
    let most = u64::MAX - 2;
    let functions: [(_, _, &[_]); 5] =
        [("f", 1, &[5]), ("f", 1, &[6]), ("f", 2, &[7]), ("hot", 1, &[u64::MAX]), ("full", 1, &[most, most])];
    scratch.write("profile", counters(&functions));
    let listed = rows(&printed_json(&scratch, "top --json profile")["functions"], &["name", "total"]);
    assert_eq!(listed, [format!("full {}", u64::MAX), "f 18".to_owned()]);
}

#[test]
fn names_that_differ_only_in_what_the_compiler_made_up_are_one_function() {
    let scratch = scratch();
    let [first, second, third] = &[1, 2, 3].map(|hash| format!("app.{hash}-cgu.0;_ZN3app4sort17h{hash:016x}E"));
    let functions: [(&str, _, &[_]); 5] =
        [(first, 1, &[5]), (second, 1, &[60]), (third, 2, &[20]), ("a/util.c;f", 3, &[10]), ("b/util.c;f", 4, &[5])];
    scratch.write("profile", counters(&functions));
    let listed = printed_json(&scratch, "top --json profile")["functions"].take();
    assert_eq!(rows(&listed, &["total"]), ["65", "20", "10", "5"]);
    assert_eq!([&listed[0]["mangled_name"], &listed[0]["aliases"][0]], [second, first]);
    assert_has(&printed(&scratch, "top profile --function=17h0+1E"), "65  app::sort\n");

    let function = |name, count| format!("{name}:{count}:1\n 1: {count}\n");
    let names = ["f", "f.llvm.1", "_RNvCs1_3app1g", "_RNvCs2_3app1g", "h.__uniq.1", "h.__uniq.2"];
    scratch.write(
        "samples",
        String::from_iter(names.into_iter().zip([32, 16, 8, 4, 2, 1]).map(|(name, count)| function(name, count))),
    );
    let listed = rows(&printed_json(&scratch, "top --json samples")["functions"], &["name", "total"]);
    assert_eq!(listed, ["f 48", "app::g 12", "h.__uniq.1 2", "h.__uniq.2 1"]);
}

#[test]
fn counts_from_before_and_after_inlining_are_kept_apart() {
    let scratch = scratch();
    let after = |text: String| text.replace(":ir", ":csir");
    scratch.write("both", after(counters(&[("f", 1, &[5]), ("f", 1 << 60, &[7])])));
    scratch.write("later", after(counters(&[("f", 1 << 60, &[7])])));
    for (arguments, total) in [("both", 5), ("--cs both", 7), ("later", 7)] {
        assert_eq!(printed_json(&scratch, &format!("top --json {arguments}"))["total"], total, "{arguments}");
        assert_eq!(printed_json(&scratch, &format!("blame --json {arguments}"))["total"], total, "{arguments}");
    }
}

#[test]
fn samples_are_ranked_with_and_without_inlinees() {
    let scratch = scratch();
    let top = |arguments| rows(&printed_json(&scratch, arguments)["functions"], &["name", "share", "total", "own"]);
    assert_eq!(top("top --json inlined"), ["parse 0.8 1000 400", "lex 0.2 250 450"]);
    assert_eq!(
        top("top --json --without-inlinees inlined"),
        ["lex 0.36 250 450", "parse 0.32 1000 400", "peek 0.32 0 400"]
    );
    assert_eq!(top("top --json contexts"), ["serve 0.9 90 90", "main 0.1 10 10"]);
}

#[test]
fn a_heap_profile_counts_each_allocation_once() {
    let scratch = scratch();
    let top = |arguments| {
        let report = printed_json(&scratch, &format!("top --json --without-inlinees {arguments}"));
        rows(&report["functions"], &["name", "own"])
    };
    let raw = top("run1.memprofraw --profiled-binary=orchard.debug");
    assert_eq!(raw[raw.len() - 1], "pick(unsigned long) 16");
    assert_eq!(top("expected/run1.profdata --program=orchard.debug"), raw);
    assert_has(&warnings(&scratch, "top expected/run1.profdata"), "only the MD5 of 2 functions; --program=FILE");
    assert_eq!(top("garden.yaml"), ["sow 672"]);
    assert_has(&scratch.failure("top run1.memprofraw"), "--profiled-binary");
}

#[test]
fn a_pattern_matches_either_spelling_or_says_that_it_does_not() {
    let scratch = scratch();
    printed(&scratch, "merge --sample --extbinary --use-md5 old.samples -o hashed");
    for (arguments, found) in [
        ("old.profraw --function=^shop::w", 1),
        ("old.profraw --function=^_ZN4shop", 2),
        ("hashed --function=^main$", 1),
        ("hashed --function=shop:: --program=old-probes.so", 2),
    ] {
        assert_eq!(rows(&printed_json(&scratch, &format!("top --json {arguments}"))["functions"], &[]).len(), found);
    }
    assert_has(&warnings(&scratch, "top old.profraw --function=shop::x"), "no function with counts matches 'shop::x'");
    assert_has(&scratch.failure("top old.profraw --function=("), "bad function pattern");
}

#[test]
fn a_lightweight_profile_is_read_with_its_program() {
    let scratch = scratch().with_copy_of("correlate");
    printed(&scratch, "merge --binary-file=binary/program binary/1.profraw -o merged");
    let functions = |line| printed_json(&scratch, line)["functions"].take();
    let merged = functions("top --json merged");
    assert!(!rows(&merged, &[]).is_empty());
    assert_eq!(functions("top --json --binary-file=binary/program binary/1.profraw"), merged);
    assert_has(&scratch.failure("top binary/1.profraw"), "needs its program; name it with --debug-info");
}

#[test]
fn names_cannot_steer_a_terminal() {
    let scratch = scratch();
    scratch.write("text", counters(&[("a_b", 1, &[5])]));
    printed(&scratch, "merge text -o indexed");
    let mut bytes = scratch.read("indexed");
    let name = bytes.windows(3).position(|window| window == b"a_b").unwrap();
    bytes[name + 1] = 0x1b;
    scratch.write("odd", bytes);
    for line in ["top odd", "show --show-format=folded odd", "stale odd --program=old-counters.so"] {
        assert_has(&printed(&scratch, line), r"a\u{1b}b");
    }
}

#[test]
fn threads_change_nothing() {
    let scratch = scratch();
    for (file, seed) in [("one", 7), ("two", 11)] {
        scratch
            .write(file, String::from_iter((0..5000).map(|index| format!("f{index}\n1\n1\n{}\n", index * seed % 13))));
    }
    for line in ["top --json one", "diff --json one two", "html one --base=two"] {
        assert!(printed(&scratch, &format!("{line} -j 1")) == printed(&scratch, &format!("{line} -j 4")), "{line}");
    }
}
