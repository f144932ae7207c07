//! Indexed files that are large enough to be merged by slices.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::tar;

/// The phases of a merge, which show the way that its inputs took.
fn timings(folder: &Scratch, arguments: &str) -> String {
    String::from_utf8(folder.profweld(&format!("merge {arguments} --timings -o out")).unwrap().stderr).unwrap()
}

#[test]
fn slices_give_what_reading_each_file_whole_gives() {
    let folder = Scratch::with_runs(3, 1500);
    folder.write("wide", crate::generated::run(9, 4000));
    folder.profweld("merge wide -o indexed/wide").assert().success();
    let names = ["0", "1", "2", "wide"];
    assert!(names.iter().all(|name| folder.read(&format!("indexed/{name}")).len() > 128 << 10));
    // The members of an archive cannot be opened again, so they are read whole.
    folder.write("archive", tar(names.map(|name| (name, folder.read(&format!("indexed/{name}"))))));
    for flags in ["--weighted-input=2,", "--normalize=file "] {
        let sliced = folder.all_results(&format!("{flags}indexed"), None);
        let whole = folder.all_results(&format!("{flags}archive"), None);
        assert!(sliced.0 == whole.0, "{flags}");
        assert_says(timings(&folder, &format!("{flags}indexed")), "4 files added by slices");
        assert!(!timings(&folder, &format!("{flags}archive")).contains("slices"));
        assert_eq!(sliced.1.replace("indexed/", "archive:"), whole.1);
    }
}

#[test]
fn a_file_whose_damage_shows_late_is_left_out_alone() {
    let folder = Scratch::with_runs(2, 1500);
    let sound = folder.read("indexed/1");
    let without = folder.all_results("indexed/0", None).0;
    let last_name = memchr::memmem::rfind(&sound, b"src/").unwrap();
    let table = u64::from_le_bytes(sound[32..40].try_into().unwrap()) as usize;
    // The text of a name, the top of its hash, its length, and the number of names.
    for place in [last_name + 5, last_name - 17, last_name - 16, table + 8] {
        let mut damaged = sound.clone();
        damaged[place] ^= 1;
        folder.write("indexed/1", damaged);
        let (output, messages, _) = folder.all_results("indexed --max-rejected=1", None);
        assert!(output == without, "{place}");
        assert_says(messages, "indexed/1: offset");
        assert_says(timings(&folder, "indexed --max-rejected=1"), "1 file added by slices");
    }
}
