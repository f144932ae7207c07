//! Whose fault a failure is, and what is no failure at all.

use profweld::fleet::{self, Inputs, Options, Profile};
use profweld::{ErrorKind, Fault, Remedy};

use crate::common::Scratch;
use crate::common::counts::{assert_says, counts, profile};
use crate::{gzip, report, tar, zstd};

#[test]
fn an_overflow_is_blamed_as_on_one_thread() {
    let folder = Scratch::new();
    for input in 0..300 {
        // The sum passes its ceiling with input 206, which is no larger than the others.
        let count = if input == 200 { u64::MAX - 2 - 205 } else { 1 };
        folder.write(&format!("in/{input:03}"), profile("spin", count));
    }
    for threads in [1, 2, 8] {
        let overflows = &report(&folder, &format!("in -j {threads} --deny=overflow"), 1)["overflows"];
        assert_eq!(*overflows, serde_json::json!([{"function": "spin", "path": "in/206", "count": 94}]), "{threads}");
    }
}

#[test]
fn the_order_of_records_does_not_depend_on_the_threads() {
    let folder = Scratch::new();
    let mut inputs = Inputs::default();
    (0..20).for_each(|seed| _ = folder.write(&seed.to_string(), crate::generated::run(seed, 200)));
    inputs.add(folder.root(), 1).unwrap();
    let records = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let Ok(Profile::Instr(profile)) = pool.install(|| fleet::merge(&inputs, &Options::default()).0) else {
            panic!()
        };
        profile.records().map(Result::unwrap).collect::<Vec<_>>()
    };
    assert!(records(1) == records(7));
}

#[test]
fn an_error_says_whose_fault_it_is_and_names_no_flag() {
    let folder = Scratch::with_counts();
    folder.write("ir", ":ir\nmain\n7\n1\n1\n");
    folder.write("fe", ":fe\nmain\n7\n1\n1\n");
    let merge = |names: &[&str]| {
        let mut inputs = Inputs::default();
        names.iter().for_each(|name| inputs.add(folder.path(name), 1).unwrap());
        let (profile, report) = fleet::merge(&inputs, &Options::default());
        (profile.unwrap_err(), report)
    };
    let (error, report) = merge(&["a", "bad"]);
    assert_eq!((report.rejected[0].error.fault(), error.remedy()), (Fault::BadInput, Some(Remedy::TolerateRejected)));
    assert!(!error.to_string().contains("--"), "{error}");
    assert_eq!(merge(&["ir", "fe"]).0.fault(), Fault::Unsuited);
    let missing = merge(&["a", "missing"]).0;
    assert_eq!((missing.kind(), missing.fault()), (ErrorKind::Io, Fault::System));
    assert!(std::error::Error::source(&missing).is_some_and(|source| source.is::<std::io::Error>()));
}

#[test]
fn packed_junk_is_refused_by_its_first_bytes() {
    let folder = Scratch::with_counts();
    for byte in [0, b'a', b'\n'] {
        let junk = vec![byte; 3 << 20];
        for packed in [zstd(&junk), zstd(tar([("junk", &junk)]))] {
            folder.write("packed", packed);
            let (sums, messages) = folder.merge_with_messages("a packed --max-rejected=1 --max-inflated-size=2M");
            assert_eq!(sums, "main=1");
            assert_says(messages, "not a profile");
        }
    }
}

#[test]
fn an_archive_inside_another_may_be_larger_than_one_profile() {
    let folder = Scratch::new();
    let padded = |_| ("p", format!("#{}\n{}", " ".repeat(100_000), profile("main", 1)));
    let outer = tar([("inner", tar((0..30).map(padded))), ("after", profile("main", 100).into())]);
    folder.write("outer", &outer);
    assert_eq!(folder.merge("outer --max-inflated-size=200K"), "main=130");
    folder.write("cut", &outer[..2_100_000]);
    let (sums, messages) = folder.merge_with_messages("cut --max-rejected=1");
    assert_eq!(sums, "main=20");
    assert_says(messages, "cut: the rest of the archive is lost");
}

#[test]
fn many_frames_give_what_one_would() {
    let folder = Scratch::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut noisy =
        |_| ("p", format!("#{}\n{}", (0..9000).map(|_| random.alphanumeric()).collect::<String>(), profile("main", 1)));
    let archive = tar((0..100).map(&mut noisy));
    type Compress = fn(&[u8]) -> Vec<u8>;
    let compressors: [Compress; 2] = [|bytes| gzip(bytes), |bytes| zstd(bytes)];
    for compress in compressors {
        let frames = archive.chunks(50_000).flat_map(compress).collect::<Vec<_>>();
        folder.write("whole", &frames);
        assert_eq!(folder.merge("whole -j 4"), "main=100");
        folder.write("cut", &frames[..frames.len() / 2]);
        let merge = |threads| folder.merge_with_messages(&format!("cut --max-rejected=1 -j {threads}"));
        assert_eq!(merge(4), merge(1));
    }
}

#[test]
#[cfg(unix)]
fn what_leads_nowhere_is_passed_and_depth_costs_no_descriptors() {
    let folder = Scratch::new();
    folder.write(&format!("in/{}p", "d/".repeat(40)), profile("main", 1));
    folder.write("in/a", profile("main", 10));
    folder.write("in/empty.tar", [0; 1024]);
    let script = "ln -s a/gone in/link; ln -s .. in/d/up; ulimit -n 16; $PROFWELD merge -j 1 --text in";
    let result = folder.shell(script).assert().success();
    assert_eq!(counts(&result.get_output().stdout), "main=11");
    assert_says(&result.get_output().stderr, "empty.tar: the archive holds no file");
}

#[test]
fn globs_choose_among_the_files_of_directories_and_archives() {
    let folder = Scratch::new();
    let files = [("a.profraw", 1), ("old/b.profraw", 10), ("x/old/c.profraw", 100), ("d.txt", 1000)];
    let files = files.map(|(name, count)| (name, profile("main", count)));
    files.iter().for_each(|(name, text)| _ = folder.write(&format!("in/{name}"), text));
    folder.write("archive", tar(files));
    for (flags, sum) in [("--include=*.profraw", 111), ("--exclude=old", 1001), ("--exclude=old/* --exclude=d.*", 101)]
    {
        for input in ["in", "archive"] {
            assert_eq!(folder.merge(&format!("{input} {flags}")), format!("main={sum}"), "{input} {flags}");
        }
    }
    assert_eq!(folder.merge("in/d.txt --include=*.profraw"), "main=1000");
}

#[test]
fn a_directory_of_raw_and_indexed_profiles_is_refused() {
    let folder = Scratch::new().with_copy_of("example");
    folder.profweld("merge profiles -o profiles/last.profdata").assert().success().stderr("");
    let refusal = folder.failure("merge profiles --failure-mode=warn -o out");
    for part in [".profraw and profiles/last.profdata", "--include"] {
        assert_says(&refusal, part);
    }
    folder.profweld("merge profiles/up-to-10.profraw profiles/last.profdata -o out").assert().success().stderr("");
    let result = folder.profweld("merge profiles --exact=false -o out").assert().success();
    assert_says(&result.get_output().stderr, "profiles: the directory holds both raw and indexed profiles");
    folder.profweld("merge profiles --include=*.profraw -o out").assert().success().stderr("");
    assert!(folder.read("out") == folder.read("profiles/last.profdata"));
}
