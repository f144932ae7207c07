//! The text of `perf script` with any fields, and llvm-profgen's unsymbolized counts.

use crate::forge::*;
use crate::{assert_contains, expected, fixtures, merge, merge_bytes, refusal};

const MAPPING: &str = "PERF_RECORD_MMAP2 4242/4242: [0x55d0c0a01000(0x1000) @ 0 fe:00 1001 34]: r-xp /srv/bin/kiln\n";

/// The samples of `east.script`, each as `print` gives it, given its address and its branches.
fn samples(print: impl Fn(u64, String) -> String) -> String {
    let branch = |(source, target): &(u64, u64)| format!(" {source:#x}/{target:#x}/P/-/-/0/COND/- ");
    EAST.iter().map(|branches| print(branches[0].1, branches.iter().map(branch).collect())).collect()
}

#[test]
fn branches_are_read_whatever_else_is_printed() {
    let scratch = fixtures();
    let layouts: [fn(u64, String) -> String; 6] = [
        |_, branches| format!("{branches}\n"),
        |address, branches| format!("{address:x}{branches}\n"),
        |address, branches| format!(" 4242/4250  {address:16x}{branches}\n"),
        |address, branches| {
            format!("  pool 3  4250 [001] 81.5031:  100003 cycles:u:  {address:16x} add(a, b)+0x4 ({KILN}){branches}\n")
        },
        |address, branches| format!("\n\t{address:16x}\n\t    7f0000001234\n{branches}\n"),
        |_, branches| branches.replace("/0x", "(/srv/my bin/kiln)/0x").replace("/P", "([unknown])/P") + "\n",
    ];
    for layout in layouts {
        let text = format!("# captured on a host\n{MAPPING}{}", samples(layout));
        assert_eq!(merge_bytes(&scratch, &text), expected("east"), "{}", &text[..300]);
    }
}

#[test]
fn a_text_as_people_save_it_gives_the_same_profile() {
    let scratch = fixtures();
    for file in ["east.script", "east.unsymbolized"] {
        let text = String::from_utf8(scratch.read(file)).unwrap();
        let utf_16: Vec<_> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
        let saved = [format!("\u{feff}\n{}", text.replace('\n', " \r\n\r\n")), text.trim_end().to_owned()];
        for bytes in saved.map(String::into_bytes).into_iter().chain([utf_16]) {
            assert_eq!(merge_bytes(&scratch, bytes), expected("east"), "{file}");
        }
    }
}

#[test]
fn a_number_repeats_the_next_sample_wherever_the_text_is_split_among_threads() {
    let scratch = fixtures();
    let repeated = samples(|address, branches| format!("3\n\t{address:16x}\n\t    7f0000001234\n{branches}\n"));
    let profile = merge_bytes(&scratch, MAPPING.to_owned() + &repeated.repeat(120));
    assert_eq!(profile, merge(&scratch, "--profiled-binary=kiln --weighted-input=360,east.script"));
}

#[test]
fn addresses_alone_are_read_with_and_without_call_stacks() {
    let scratch = fixtures();
    let of_data = merge_bytes(&scratch, Recorder::east(WITHOUT_BRANCHES).file());
    let layouts: [fn(u64, String) -> String; 4] = [
        |address, _| format!(" {address:16x}\n"),
        |address, _| format!("              dd  4242  81.5031: 250000 cpu-clock:  {address:16x} add ({KILN})\n"),
        |address, _| format!("4242 \n\t{address:16x}\n\t    7f0000001234\n\n"),
        |address, _| {
            let offset = address - CODE;
            format!("kiln  4242  81.5031: cycles: \n\t{offset:16x} warm (inlined)\n\t{offset:16x} fire ({KILN})\n\n")
        },
    ];
    for layout in layouts {
        let text = MAPPING.to_owned() + &samples(layout);
        assert_eq!(merge_bytes(&scratch, &text), of_data, "{}", &text[..300]);
    }
}

#[test]
fn samples_that_name_no_process_see_the_mappings_of_all() {
    let scratch = fixtures();
    let elsewhere = |text: &str| text.replace("0x55d0c0a01", "0x561122334").replace("4242", "77");
    let east = samples(|_, branches| branches + "\n");
    let text = [MAPPING, &elsewhere(MAPPING), &east, &elsewhere(&east)].concat();
    assert_eq!(merge_bytes(&scratch, text), merge(&scratch, "--profiled-binary=kiln east.script east.script"));
}

#[test]
fn samples_that_name_their_process_see_its_own_mappings_first() {
    let other = MAPPING.replace("4242", "77").replace("kiln", "other");
    let of_process = |pid: u32| samples(|address, branches| format!("{pid:5} {address:16x}{branches}\n"));
    let fork = "PERF_RECORD_FORK(78:78):(77:77)\n";
    let text = [MAPPING, &other, fork, &of_process(77), &of_process(78), &of_process(4242)].concat();
    assert_eq!(merge_bytes(&fixtures(), text), expected("east"));
}

#[test]
fn without_mappings_addresses_are_as_linked() {
    let scratch = fixtures();
    let text = samples(|_, branches| branches + "\n");
    assert_eq!(merge_bytes(&scratch, text.replace("0x55d0c0a01", "0x1")), expected("east"));
    scratch.write("forged", text);
    assert_contains(&refusal(&scratch, "--profiled-binary=kiln forged"), "--show-mmap-events");
}

#[test]
fn the_counts_of_all_calling_contexts_are_added() {
    let scratch = fixtures();
    let counts = String::from_utf8(scratch.read("east.unsymbolized")).unwrap().replace('\n', "\n  ");
    let profile = merge_bytes(&scratch, format!("[]\n  {counts}\n[main:1 @ fire]\n  {counts}"));
    assert_eq!(profile, merge(&scratch, "--profiled-binary=kiln east.script east.script"));
}

#[test]
fn damage_is_refused_with_its_line() {
    let scratch = fixtures();
    let sample = "0x55d0c0a01711/0x55d0c0a01728/P/-/-/0/ 0x55d0c0a01a6e/0x55d0c0a016f1/P/-/-/0/";
    for (text, cause) in [
        (format!("{MAPPING}{sample}\n{}", &sample[..60]), "forged:3: truncated"),
        (format!("{MAPPING}{sample} 0x55d0c0a01711/zz\n"), "forged:2: a branch must have the form"),
        (format!("{MAPPING}\nSegmentation fault\n"), "forged:3: this line is not a sample"),
        (format!("{MAPPING}{sample}\n12\n"), "forged:3: a number on a line of its own"),
        (format!("{sample}\n{}\n", &MAPPING[..50]), "forged:2: this event is not as perf script prints it"),
        (format!("{MAPPING}\t  728\n\n"), "--hide-call-graph"),
        ("2\n7c0-7c4:1\n".to_owned(), "cut short"),
        ("2\n7c0-7c4:1\n7c0->7c4:1\n0\n".to_owned(), "forged:3: expected OFFSET-OFFSET:COUNT"),
    ] {
        scratch.write("forged", text);
        assert_contains(&refusal(&scratch, "--profiled-binary=kiln forged"), cause);
    }
}
