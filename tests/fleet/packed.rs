//! gzip, zstd and tar.

use crate::common::Scratch;
use crate::common::counts::{assert_says, counts, profile};
use crate::{gzip, report, tar, zstd};

fn main_ran(count: u64) -> Vec<u8> {
    profile("main", count).into()
}

fn bzip2(bytes: Vec<u8>) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    std::io::Write::write_all(&mut encoder, &bytes).unwrap();
    encoder.finish().unwrap()
}

fn three() -> Vec<u8> {
    tar([("a", main_ran(1)), ("sub/b", main_ran(10)), (&"long/".repeat(50)[..249], main_ran(100))])
}

#[test]
fn every_packing_is_known_by_content_from_a_path_or_a_pipe() {
    let folder = Scratch::new();
    let skippable_frame = b"\x50\x2a\x4d\x18\x01\0\0\0x".to_vec();
    for (how, bytes) in [
        ("gzip", gzip(main_ran(111))),
        ("zstd", zstd(main_ran(111))),
        ("bzip2", bzip2(main_ran(111))),
        ("joined bzip2", [bzip2(main_ran(11)), bzip2(main_ran(100))].concat()),
        ("tar.bz2", bzip2(three())),
        ("tar", three()),
        ("tar.gz", gzip(three())),
        ("tar.zst", zstd(three())),
        ("padded tar.gz", [gzip(three()), vec![0; 700]].concat()),
        ("joined gzip", [gzip(main_ran(11)), gzip(main_ran(100))].concat()),
        ("joined zstd", [skippable_frame, zstd(main_ran(11)), zstd(main_ran(100))].concat()),
        ("joined tar", [tar([("a", main_ran(11))]), tar([("a", main_ran(100))])].concat()),
        ("nested", gzip(tar([("a", zstd(main_ran(11))), ("inner", zstd(tar([("c", gzip(main_ran(100)))])))]))),
    ] {
        folder.write("packed", &bytes);
        assert_eq!(folder.merge("--weighted-input=2,packed"), "main=222", "{how}");
        let result = folder.profweld("merge --text -").write_stdin(bytes).assert().success();
        assert_eq!(counts(&result.get_output().stdout), "main=111", "{how}");
    }
}

#[test]
fn heap_and_lightweight_profiles_may_be_packed() {
    for (area, input, flag) in [
        ("memprof", "run1.memprofraw", "--profiled-binary orchard.debug"),
        ("correlate/binary", "1.profraw", "--binary-file program"),
    ] {
        let folder = Scratch::new().with_copy_of(area);
        folder.write("packed", zstd(tar([("1", folder.read(input)), ("2", folder.read(input))])));
        folder.profweld(&format!("merge {flag} {input} {input} -o plain")).assert().success();
        folder.profweld(&format!("merge {flag} packed -o out")).assert().success();
        assert!(folder.read("out") == folder.read("plain"), "{area}");
    }
}

#[test]
fn each_member_is_an_input_of_its_own() {
    let folder = Scratch::with_counts();
    let members = [("a", main_ran(1)), ("d/bad", folder.read("bad")), ("empty", vec![]), ("b", main_ran(10))];
    folder.write("all.tgz", gzip(tar(members)));
    assert_says(folder.failure("merge all.tgz"), "warning: all.tgz:d/bad:7: truncated");
    let report = report(&folder, "all.tgz --max-rejected=1", 0);
    assert_eq!(report["inputs"], serde_json::json!({"total": 4, "merged": 2, "empty": 1, "rejected": 1}));
    assert_eq!(report["rejected"][0]["path"], "all.tgz:d/bad");
    assert_eq!(folder.merge("out"), "main=11");
}

#[test]
fn members_without_content_are_passed_or_named() {
    let folder = Scratch::new();
    let mut archive = tar::Builder::new(Vec::new());
    for (kind, name) in
        [(tar::EntryType::Directory, "d/"), (tar::EntryType::Symlink, "soft"), (tar::EntryType::Link, "hard")]
    {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(0);
        archive.append_link(&mut header, name, "a").unwrap();
    }
    let files = tar([("a", main_ran(1)), ("._a", b"\x00\x05\x16\x07 attributes".to_vec())]);
    folder.write("t", [files, archive.into_inner().unwrap()].concat());
    let (sums, messages) = folder.merge_with_messages("t --failure-mode=all");
    assert_eq!(sums, "main=1");
    assert_says(&messages, "t:soft: a symbolic link");
    assert_says(&messages, "t:hard: a hard link");
    assert_says(&messages, "1 of 2 inputs rejected");
}

#[test]
fn a_cut_archive_is_never_taken_for_a_whole_one() {
    let folder = Scratch::with_counts();
    let plain = tar([("a", main_ran(1)), ("b", main_ran(10))]);
    for (cut, kept) in [(512, "100"), (520, "100"), (1024, "101"), (1100, "101"), (1540, "101"), (2048, "111")] {
        folder.write("cut", &plain[..cut]);
        let (sums, messages) = folder.merge_with_messages("cut c --failure-mode=all");
        assert_eq!(sums, format!("main={kept}"), "{cut}");
        assert_says(messages, "truncated");
    }
    for packed in [gzip(&plain), zstd(&plain), gzip(main_ran(1)), zstd(main_ran(1))] {
        for cut in [10, packed.len() / 2, packed.len() - 1] {
            folder.write("cut", &packed[..cut]);
            assert_says(folder.failure("merge cut"), "truncated");
        }
    }
}

#[test]
fn an_archive_that_fails_its_checksum_counts_for_nothing() {
    let folder = Scratch::with_counts();
    let mut packed = gzip(tar((0..200).map(|number| (number.to_string(), main_ran(1)))));
    *packed.iter_mut().nth_back(5).unwrap() ^= 1;
    folder.write("damaged", &packed);
    let (sums, messages) = folder.merge_with_messages("b damaged c --failure-mode=all");
    assert_eq!(sums, "main=110");
    assert_says(messages, "damaged: the packed data is damaged");
    let result = folder.profweld("merge b - --failure-mode=all").write_stdin(packed).assert().code(1);
    assert_says(&result.get_output().stderr, "a pipe cannot be read again");
}

#[test]
fn the_inflated_size_has_a_limit_that_can_be_raised() {
    let folder = Scratch::new();
    let large = main_ran(1).repeat(1000);
    for packed in [gzip(&large), zstd(&large), zstd(tar([("a", &large)])), tar([("a", gzip(&large))])] {
        folder.write("packed", packed);
        assert_says(folder.failure("merge packed --max-inflated-size=11K"), "over the limit of 11264 bytes");
        assert_eq!(folder.merge("packed --max-inflated-size=12000"), "main=1000");
    }
}

#[test]
fn other_packings_and_endless_ones_are_refused_by_name() {
    let folder = Scratch::new();
    for (bytes, cause) in [
        (b"PK\x03\x04rest".to_vec(), "zip files are not read"),
        ((0..9).fold(main_ran(1), |inner, _| gzip(inner)), "more than 8 layers"),
        (zstd([three(), vec![0; 17 << 20]].concat()), "16 MiB lie between two members"),
    ] {
        folder.write("packed", bytes);
        assert_says(folder.failure("merge packed"), cause);
    }
}

#[test]
#[ignore = "needs GNU tar, gzip, zstd, xz and bzip2"]
fn reads_what_the_usual_programs_write() {
    let folder = Scratch::with_counts();
    let files = format!("a b {}", "c".repeat(99));
    let script = format!(
        "cp c {}; mkdir d; for format in v7 ustar gnu pax; do tar --format=$format -cf d/$format {files}; done
         tar -czf d/gz {files}; tar -cf - {files} | zstd -q --long=28 > d/zst
         tar -cJf d/txz {files}; tar -cjf d/tbz {files}; xz -9 -c a > d/xz; xz -T2 -c b c > d/joined-xz",
        "c".repeat(99)
    );
    folder.shell(&script).assert().success().stderr("");
    assert_eq!(folder.merge("d"), "main=999");
    let mut damaged = folder.read("d/xz");
    damaged[40] ^= 1;
    for bytes in [&damaged[..], &folder.read("d/txz")[..100], &folder.read("d/tbz")[..100]] {
        folder.write("damaged", bytes);
        assert_eq!(folder.merge_with_messages("a damaged --failure-mode=warn").0, "main=1");
    }
}

#[test]
#[ignore = "needs GNU tar and gzip"]
fn labelled_and_empty_archives_are_read_and_pax_holes_are_named() {
    let folder = Scratch::with_counts();
    let script = "tar --label=monday -cf labelled b; tar -cf idle -T /dev/null; gzip -k idle
                  cp a holed; truncate -s 1M holed; tar --sparse --format=pax -cf sparse holed";
    folder.shell(script).assert().success();
    let (sums, messages) = folder.merge_with_messages("a labelled idle idle.gz");
    assert_eq!(sums, "main=11");
    assert_says(messages, "idle: the archive holds no file (2 times)");
    assert_says(folder.failure("merge sparse"), "a sparse member of a pax archive");
}

#[test]
fn a_sparse_member_is_judged_by_its_start_before_it_is_held() {
    let folder = Scratch::with_counts();
    folder.shell("truncate -s 1G hole; tar --sparse --format=gnu -cf sparse a hole").assert().success();
    let (sums, messages) = folder.merge_with_messages("--max-memory=16M --max-rejected=1 sparse");
    assert_eq!(sums, "main=1");
    assert_says(messages, "sparse:hole: ");
}

#[test]
fn a_zstd_window_past_the_memory_limit_is_no_fault_of_the_input() {
    let folder = Scratch::new();
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(27).unwrap();
    std::io::Write::write_all(&mut encoder, &main_ran(1)).unwrap();
    folder.write("long", encoder.finish().unwrap());
    assert_eq!(folder.merge("long --max-memory=256M"), "main=1");
    assert_says(
        folder.failure("merge long -j 1 --max-memory=32M --failure-mode=warn -o out"),
        "long: unpacking this file needs a memory limit",
    );
}
