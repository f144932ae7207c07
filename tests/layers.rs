//! The order of the folders in `src`: each uses only those that `lib.rs` declares before it.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// The code of a file without its comments, whose examples and links may name any folder.
fn code_of(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

fn folders_in_order() -> Vec<String> {
    let declaration = Regex::new(r"(?m)^(?:pub )?mod ([a-z]+);").unwrap();
    let root = code_of(&Path::new(SOURCES).join("lib.rs"));
    declaration.captures_iter(&root).map(|found| found[1].to_owned()).collect()
}

#[test]
fn a_folder_uses_only_those_above_it() {
    let folders = folders_in_order();
    let import = Regex::new(r"crate::([a-z]+|\{[^;]*\})").unwrap();
    let mut faults = Vec::new();
    for (place, folder) in folders.iter().enumerate() {
        for entry in WalkDir::new(Path::new(SOURCES).join(folder)) {
            let path = entry.unwrap().into_path();
            if path.extension() != Some("rs".as_ref()) {
                continue;
            }
            for found in import.captures_iter(&code_of(&path)) {
                let paths = found[1].trim_matches(['{', '}']).split(',');
                let used = paths.filter_map(|path| path.trim().split("::").next());
                let later = used.filter(|name| folders[place + 1..].iter().any(|later| later == name));
                faults.extend(later.map(|name| format!("{} uses {name}", path.display())));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn every_source_is_in_a_folder_with_a_place_in_the_order() {
    let mut expected = folders_in_order();
    expected.extend(["lib.rs".to_owned(), "main.rs".to_owned()]);
    expected.sort();
    let entries = fs::read_dir(SOURCES).unwrap();
    let mut found: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    found.sort();
    assert_eq!(found, expected);
}
