//! Containers, profiles and sources, and what is said when one of them is wrong.

use crate::common::counts::assert_says;
use crate::{ORDERS, cov, expected, fields, fixtures};

const PORTABLE: &str = "export -instr-profile=portable.profdata";

#[test]
fn every_container_gives_the_same_report() {
    let scratch = fixtures();
    let containers = "big-endian.o mach-o.o coff.obj module.wasm linked.so gnu.a bsd.a thin.a bare.covmapping";
    for object in
        containers.split(' ').chain(["universal.o -arch=arm64", "universal.o -arch x86_64", "elf.o -arch=amd64"])
    {
        let printed = cov(&scratch, &format!("{PORTABLE} containers/{object}"));
        assert_eq!((printed.out, &*printed.messages), (expected("portable.json"), ""), "{object}");
    }
}

#[test]
fn an_architecture_must_be_one_that_the_object_has() {
    let scratch = fixtures();
    let failure = |rest: &str| scratch.failure(&format!("cov {PORTABLE} containers/{rest}"));
    assert_says(failure("universal.o"), "universal binary of x86_64, arm64; choose one with --arch");
    assert_says(failure("elf.o -arch=arm64"), "not for the requested architecture arm64");
    assert_says(failure("elf.o -arch=vax"), "unknown architecture: vax");
    assert_says(failure("elf.o -arch=arm64 -arch=arm64"), "number of architectures doesn't match");
}

#[test]
fn programs_are_found_by_build_id() {
    let scratch = fixtures();
    let search = format!("{PORTABLE} -debug-file-directory=debug -check-binary-ids");
    let failure = scratch.failure(&format!("cov {search}"));
    let id = failure.split_once("Missing binary ID: ").unwrap().1.split(':').next().unwrap();
    scratch.write(&format!("debug/.build-id/{}/{}.debug", &id[..2], &id[2..]), scratch.read("containers/linked.so"));
    assert_eq!(cov(&scratch, &search).out, expected("portable.json"));
    assert_eq!(
        cov(&scratch, &format!("{PORTABLE} -check-binary-ids containers/linked.so")).out,
        expected("portable.json")
    );
}

#[test]
fn profiles_need_no_merge() {
    let scratch = fixtures();
    let lcov = |profiles: &str| cov(&scratch, &format!("export -format=lcov orders.o -object tax.o {profiles}"));
    scratch.run("tar", "czf raw.tgz raw");
    let each = "-instr-profile raw/orders-1.profraw -instr-profile raw/orders-2.profraw";
    for profiles in ["-instr-profile=raw", "-instr-profile=raw.tgz", each] {
        assert_eq!(lcov(profiles).out, expected("orders.lcov"), "{profiles}");
    }
    assert_says(lcov("-instr-profile=raw -instr-profile=orders.profdata").out, "FNDA:4,main\n");

    scratch.write("raw/torn.profraw", &scratch.read("raw/orders-1.profraw")[..200]);
    assert_says(scratch.failure("cov report orders.o -instr-profile=raw"), "torn.profraw");
    let tolerant = lcov("-instr-profile=raw --max-rejected=1");
    assert_eq!(tolerant.out, expected("orders.lcov"));
    assert_says(tolerant.messages, "torn.profraw");
    assert_eq!(lcov("-instr-profile=raw --exclude=torn*").messages, "");
}

#[test]
fn mistakes_are_explained() {
    let scratch = fixtures();
    for (line, cause) in [
        ("report orders.o", "exactly one of -instr-profile and -empty-profile"),
        ("report -empty-profile", "No filenames specified"),
        ("report -empty-profile absent", "absent: No such file"),
        ("report -empty-profile cases.txt", "cases.txt: not an object file"),
        ("report -empty-profile containers/plain.o", "plain.o: no coverage data found; build with"),
        ("report -instr-profile=absent orders.o", "absent"),
        ("report -show-functions -empty-profile orders.o", "source files must be specified"),
        ("report -format=html -empty-profile orders.o", "`show` writes HTML"),
        ("show -format=lcov -empty-profile orders.o", "should be used with 'export'"),
        ("show -path-equivalence=/project -empty-profile orders.o", "must be in format 'from,to'"),
        ("show -coverage-watermark=50,80 -empty-profile orders.o", "the higher one first"),
        ("show -name-allowlist=cases.txt -empty-profile orders.o", "cases.txt:3: expected a line such as"),
        ("gcov", "gcov files are not supported"),
    ] {
        assert_says(scratch.failure(&format!("cov {line}")), cause);
    }
}

#[test]
fn a_failure_leaves_the_old_output() {
    let scratch = fixtures();
    cov(&scratch, &format!("export -format=lcov {ORDERS} -o lcov.info"));
    scratch.failure(&format!("cov export -format=lcov {ORDERS} -object absent -o lcov.info"));
    assert_eq!(scratch.read("lcov.info"), expected("orders.lcov").as_bytes());
}

#[test]
fn sources_are_named_by_where_they_are_now() {
    let scratch = fixtures();
    let here = scratch.root().canonicalize().unwrap();
    let start = format!("export -format=lcov -empty-profile -path-equivalence=/project,{}", here.display());
    let listed = |rest: &str| cov(&scratch, &format!("{start} orders.o -object tax.o {rest}"));
    let chosen = listed("src/pricing ./src/../src/orders.cpp -ignore-filename-regex=[.]h$").out;
    assert_eq!(fields(&chosen, "SF:/project/src/"), ["pricing/tax.cpp", "orders.cpp"]);

    let unmapped = listed("src/words.rs");
    assert_eq!(fields(&unmapped.out, "SF:").len(), 3);
    assert_says(unmapped.messages, "none of the named sources");
    assert_says(listed("-ignore-filename-regex=*.h").messages, "matches nothing: a repetition has nothing to repeat");
}

#[test]
fn a_source_that_cannot_be_read_is_skipped_with_a_warning() {
    let scratch = fixtures();
    std::fs::remove_file(scratch.path("src/orders.cpp")).unwrap();
    let printed = cov(&scratch, &format!("show {ORDERS}"));
    assert!(printed.out.starts_with("/project/src/pricing/discount.h:\n"));
    assert_says(&printed.messages, "cannot read the source: src/orders.cpp: No such file");
    assert_says(printed.messages, "--path-equivalence");
}

#[test]
fn an_object_that_is_newer_than_its_profile_gets_a_warning() {
    let scratch = fixtures();
    std::fs::File::open(scratch.path("orders.profdata")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_says(cov(&scratch, &format!("report {ORDERS}")).messages, "tax.o: profile data may be out of date");
}

#[test]
fn an_allowlist_is_read_as_editors_save_it() {
    let scratch = fixtures();
    let shown = |list: &str| {
        scratch.write("list", list);
        cov(&scratch, &format!("show -name-allowlist=list {ORDERS}")).out
    };
    let clean = shown("allowlist_fun:main\nallowlist_fun:*rate*\n");
    assert!(clean.starts_with("main:\n") && clean.contains("_ZL4ratei:\n"));
    assert_eq!(shown("\u{feff}allowlist_fun:main \r\n\r\n allowlist_fun:*rate*"), clean);
    assert_eq!(shown("#!special-case-list-v1\nallowlist_fun:(ma|xy)in\nallowlist_fun:*rate*\n"), clean);
}

#[test]
fn a_report_does_not_replace_its_own_input() {
    let scratch = fixtures();
    for input in ["orders.o", "orders.profdata"] {
        let before = scratch.read(input);
        scratch.failure(&format!("cov export {ORDERS} -o {input}"));
        assert_eq!(scratch.read(input), before);
    }
}
