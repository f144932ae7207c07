//! More inputs than fit in one window, in descriptors or in memory.

use crate::common::Scratch;
use crate::common::counts::{assert_says, profile};
use crate::{gzip, tar, zstd};

#[test]
fn input_order_holds_across_archives_at_any_thread_count() {
    let folder = Scratch::new();
    // Each input repeats a function of the one before it in another shape, so that any swap shows.
    let input = |number: usize| format!("f{number}\n7\n1\n{number}\nf{}\n7\n2\n0\n0\n", number.wrapping_sub(1));
    let archive = |numbers: std::ops::Range<usize>| tar(numbers.map(|number| (number.to_string(), input(number))));
    folder.write("flat", (0..5300).map(input).collect::<String>());
    folder.write("d/0", zstd(archive(0..4500)));
    folder.write("d/1", tar([("x", gzip(archive(4500..4800))), ("y", archive(4800..5000))]));
    (5000..5300).for_each(|number| _ = folder.write(&format!("d/2/{number}"), input(number)));
    let merge = |arguments: &str| folder.profweld(&format!("merge --text {arguments}")).unwrap();
    let serial = merge("d -j 1");
    assert!(serial.stdout == merge("flat").stdout);
    for threads in [2, 8] {
        assert!(merge(&format!("d -j {threads}")) == serial);
    }
}

#[test]
#[cfg(unix)]
fn few_descriptors_are_open_at_once() {
    let folder = Scratch::new();
    for number in 0..200 {
        folder.write(&format!("d/{number}/plain"), profile("main", 1));
        folder.write(&format!("d/{number}/packed"), tar([("a", profile("main", 1)), ("b", profile("main", 1))]));
    }
    folder.shell("ulimit -n 32; $PROFWELD merge -j 8 d -o out").assert().success();
    assert_eq!(folder.merge("out"), "main=600");

    let starved = folder.shell("ulimit -n 5; $PROFWELD merge -j 8 d --failure-mode=all -o out").output().unwrap();
    if !starved.status.success() {
        assert_says(starved.stderr, "Too many open files");
    }
    assert_eq!(folder.merge("out"), "main=600");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs GNU time, and makes 200,000 files"]
fn memory_follows_the_paths_and_not_the_files() {
    let folder = Scratch::new();
    let raw = std::fs::read(crate::common::fixture("example/profiles/up-to-10.profraw")).unwrap();
    folder.write("one", &raw);
    for group in 0..10 {
        let original = folder.write(&format!("d/{group}/00000.profraw"), &raw);
        for number in 1..20_000 {
            std::fs::hard_link(&original, original.with_file_name(format!("{number:05}.profraw"))).unwrap();
        }
    }
    let peak_bytes = |input: &str| {
        folder.shell(&format!("ulimit -n 256; env time -f %M -o peak $PROFWELD merge {input} -o out")).unwrap();
        String::from_utf8(folder.read("peak")).unwrap().trim().parse::<usize>().unwrap() << 10
    };
    let few = peak_bytes("d/0");
    let many = peak_bytes("d");
    assert!(many <= few * 3 / 2 + 200_000 * "d/0/00000.profraw".len(), "{few} and {many} bytes");
    assert!(folder.profweld("merge --weighted-input=200000,one").unwrap().stdout == folder.read("out"));
}
