//! Objects and profiles, and what is said when one of them is wrong.

use crate::common::counts::assert_says;
use crate::{ORDERS, PROGRAMS, cov, cov_as_llvm, expected, fixtures, true_fixtures};

const PORTABLE: &str = "export -instr-profile=portable.profdata";

#[test]
fn every_container_gives_the_same_report() {
    let scratch = fixtures();
    let containers = "big-endian.o mach-o.o coff.obj module.wasm linked.so gnu.a bsd.a thin.a bare.covmapping";
    for object in
        containers.split(' ').chain(["universal.o -arch=arm64", "universal.o -arch x86_64", "elf.o -arch=amd64"])
    {
        let printed = cov_as_llvm(&scratch, &format!("{PORTABLE} containers/{object}"));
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
    assert_eq!(cov_as_llvm(&scratch, &search).out, expected("portable.json"));
    assert_eq!(
        cov_as_llvm(&scratch, &format!("{PORTABLE} -check-binary-ids containers/linked.so")).out,
        expected("portable.json")
    );
}

#[test]
fn profiles_need_no_merge() {
    let scratch = fixtures();
    let lcov =
        |profiles: &str| cov_as_llvm(&scratch, &format!("export -format=lcov orders.o -object tax.o {profiles}"));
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
        ("report -format=html -empty-profile orders.o", "html format should be used with 'show'"),
        ("show -format=lcov -empty-profile orders.o", "should be used with 'export'"),
        ("show -path-equivalence=/project -empty-profile orders.o", "must be in format 'from,to'"),
        ("show -coverage-watermark=50,80 -empty-profile orders.o", "the higher one first"),
        ("show -name-allowlist=cases.txt -empty-profile orders.o", "cases.txt:3: expected a line such as"),
        ("report -empty-profile -object orders.o src/orders.cpp", "put --sources before a source"),
        ("gcov", "gcov files are not supported"),
    ] {
        assert_says(scratch.failure(&format!("cov {line}")), cause);
    }
}

#[test]
fn a_failure_leaves_the_old_output() {
    let scratch = fixtures();
    cov_as_llvm(&scratch, &format!("export -format=lcov {ORDERS} -o lcov.info"));
    scratch.failure(&format!("cov export -format=lcov {ORDERS} -object absent -o lcov.info"));
    assert_eq!(scratch.read("lcov.info"), expected("orders.lcov").as_bytes());
}

#[test]
fn whatever_is_left_out_is_said() {
    let scratch = true_fixtures();
    scratch.write("plain.o", std::fs::read(crate::common::fixture("coverage/containers/plain.o")).unwrap());
    for (flags, said) in [
        ("", "the profile has 1 build id of other programs or libraries"),
        ("-object plain.o", "plain.o: it has no coverage mapping, so it is left out"),
        ("-ignore-filename-regex=absent", "the pattern 'absent' matches no source; paths are like src/"),
        ("-ignore-filename-regex=*.c", "the pattern '*.c' matches nothing: a repetition has nothing to repeat"),
        ("-ignore-filename-regex=.", "the filters leave out every source"),
        ("-name=absent", "no function passes the filters"),
        ("--exclude=*.c", "--exclude=*.c matches no profile"),
        ("build/fast", "build/fast: this is an object, but it is named as a source"),
    ] {
        assert_says(cov(&scratch, &format!("report {PROGRAMS} {flags}")).messages, said);
    }
}

#[test]
fn an_object_that_is_newer_than_its_profile_gets_a_warning() {
    let scratch = fixtures();
    std::fs::File::open(scratch.path("orders.profdata")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_says(cov(&scratch, &format!("report {ORDERS}")).messages, "tax.o: profile data may be out of date");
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
