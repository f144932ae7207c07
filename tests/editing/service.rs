//! The library as an ingestion service uses it.

use std::io::Write;

use profweld::edit::Editable;
use profweld::fleet::{Merger, Normalize, Options};
use profweld::{ErrorKind, Fault, Weight};
use rayon::prelude::*;

use crate::{KINDS, Kind, counts, counts_of, text};

fn run(kind: Kind, f: u64, g: u64) -> String {
    text(kind, &counts(&[("f", &[f]), ("g", &[g])]))
}

fn packed(members: &[&str]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (number, member) in members.iter().enumerate() {
        let mut header = tar::Header::new_gnu();
        header.set_size(member.len() as u64);
        archive.append_data(&mut header, number.to_string(), member.as_bytes()).unwrap();
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&archive.into_inner().unwrap()).unwrap();
    gzip.finish().unwrap()
}

#[test]
fn a_snapshot_never_has_half_of_an_upload_even_among_the_jobs_of_a_rayon_pool() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    for kind in KINDS {
        let merger = Merger::new(&Options::default()).unwrap();
        let upload = packed(&[&run(kind, 1, 0), &run(kind, 0, 1)]);
        let add_and_look = |number: u64| {
            merger.add_bytes("upload", &upload, Weight::ONE).unwrap();
            if number.is_multiple_of(10) {
                let so_far = counts_of(&merger.snapshot().unwrap());
                assert!(so_far["f"] == so_far["g"] && so_far["f"][0] > 0, "{so_far:?}");
            }
        };
        pool.install(|| (0..200).into_par_iter().for_each(add_and_look));
        assert_eq!(counts_of(&merger.finish().unwrap()), counts(&[("f", &[200]), ("g", &[200])]));
    }
}

#[test]
fn a_snapshot_does_not_round_the_running_sum() {
    for kind in KINDS {
        let merger = Merger::new(&Options::default()).unwrap();
        for _ in 0..10 {
            merger.add_bytes("run", run(kind, 3, 0).as_bytes(), "0.1".parse().unwrap()).unwrap();
            merger.snapshot().unwrap();
        }
        assert_eq!(merger.finish().unwrap().amount().unwrap().total, 3);
    }
}

#[test]
fn a_refused_upload_leaves_no_counts_and_says_whose_fault_it_is() {
    let mut options = Options::default();
    options.max_inflated_size = 4096;
    let merger = Merger::new(&options).unwrap();
    let sound = run(Kind::Instr, 1, 2);
    merger.add_bytes("first", sound.as_bytes(), Weight::ONE).unwrap();
    let mut bad_checksum = packed(&[&sound]);
    *bad_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
    for (upload, fault, file) in [
        (packed(&[&sound, ":ir\nf\n7\n"]), Fault::BadInput, "upload:1"),
        (packed(&[&sound, &run(Kind::Sample, 1, 2)]), Fault::Unsuited, "upload:1"),
        (packed(&[sound.as_str(); 20]), Fault::BadInput, "upload"),
        (bad_checksum, Fault::BadInput, "upload"),
    ] {
        let error = merger.add_bytes("upload", &upload, Weight::ONE).unwrap_err();
        assert_eq!((error.fault(), error.file()), (fault, Some(file)), "{error}");
    }
    assert_eq!(counts_of(&merger.finish().unwrap()), counts(&[("f", &[1]), ("g", &[2])]));
}

#[test]
fn an_upload_is_one_operand() {
    for (normalize, f, g) in [(Normalize::Operands(100), 25, 75), (Normalize::Files(100), 100, 100)] {
        let mut options = Options::default();
        options.normalize = Some(normalize);
        let merger = Merger::new(&options).unwrap();
        merger.add_bytes("upload", &packed(&[&run(Kind::Instr, 1, 0), &run(Kind::Instr, 0, 3)]), Weight::ONE).unwrap();
        assert_eq!(counts_of(&merger.finish().unwrap()), counts(&[("f", &[f]), ("g", &[g])]));
    }
}

#[test]
fn cancelling_refuses_further_uploads_and_keeps_the_sum() {
    let options = Options::default();
    let one = run(Kind::Sample, 1, 2);
    let merger = Merger::new(&options).unwrap();
    let progress = options.progress();
    merger.add_bytes("upload", &packed(&[&one, &one]), Weight::ONE).unwrap();
    assert_eq!((progress.files_done(), progress.inputs_done()), (1, 2));
    progress.cancel();
    assert_eq!(merger.add_bytes("late", one.as_bytes(), Weight::ONE).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(merger.finish().unwrap().amount().unwrap().total, 6);
}
