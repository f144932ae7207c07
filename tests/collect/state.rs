//! The state directory: its format, and the refusal of a damaged one.

use std::fs;

use super::common::Scratch;
use super::*;

/// A state that holds `f=1`, with another file waiting in the spool.
fn collected() -> Scratch {
    let site = site();
    deliver(&site, "a", profile("f", 1));
    collect(&site, "");
    deliver(&site, "b", profile("f", 1));
    site
}

fn assert_refused(site: &Scratch, cause: &str) {
    let (output, state) = (site.read("out"), listing(site.path("state")));
    let messages = refusal(site, "");
    assert!(messages.contains(cause), "{messages}");
    assert_eq!(listing(site.path("spool")), ["b"]);
    assert_eq!((site.read("out"), listing(site.path("state"))), (output, state));
}

#[test]
fn a_damaged_result_is_refused() {
    let site = collected();
    let (path, mut bytes) = (running_result(&site), fs::read(running_result(&site)).unwrap());
    bytes[100] ^= 1;
    fs::write(&path, bytes).unwrap();
    assert_refused(&site, "CRC-32");
    fs::remove_file(&path).unwrap();
    assert_refused(&site, "missing");
}

#[test]
fn a_damaged_manifest_is_refused() {
    let site = collected();
    let sound = String::from_utf8(site.read("state/manifest.json")).unwrap();
    for damaged in [&sound.replace("\"merged\": 1", "\"merged\": 2"), &sound[..sound.len() / 2], ""] {
        site.write("state/manifest.json", damaged);
        assert_refused(&site, "damaged");
    }
    fs::remove_file(site.path("state/manifest.json")).unwrap();
    assert_refused(&site, "no manifest.json");
}

#[test]
fn a_newer_state_is_refused_by_its_version() {
    let site = collected();
    site.write("state/manifest.json", r#"{"version": 2, "anything": []}"#);
    assert_refused(&site, "version 2");
}

#[test]
fn the_running_result_is_an_ordinary_profile() {
    let site = collected();
    assert_eq!(counts(&site, "state/result-1.profdata"), "f=1");
    assert_eq!(manifest(&site)["result"]["crc32"], crc32fast::hash(&site.read("state/result-1.profdata")));
}

/// The fixture is a collector that stopped after committing `f=5` and before deleting its file.
#[test]
fn a_state_of_version_1_opens_and_its_batches_are_finished() {
    let site = Scratch::new().with_copy_of("collect/v1");
    assert_eq!(listing(site.path("spool")).len(), 1);
    let id = manifest(&site)["id"].take();
    site.write(&format!("spool/.profweld-{}-0/host/claimed", id.as_str().unwrap()), profile("f", 20));
    site.write("spool/new", profile("f", 100));
    collect(&site, "");
    assert_eq!(counts(&site, "out"), "f=125");
    assert_eq!(listing(site.path("spool")), [""; 0]);
}
