//! `show`, as text and as JSON, for a profile of any kind.
#![no_main]

use libfuzzer_sys::fuzz_target;
use profweld_fuzz::command::{assert_is_json, printed};
use profweld_fuzz::file_with;

const EVERYTHING: &str = "--all-functions --counts --ic-targets --memop-sizes --show-vtables --detailed-summary \
    --topn=3 --hot-func-list --binary-ids --temporal-profile-traces --show-prof-sym-list --demangle";

fuzz_target!(|data: &[u8]| {
    let file = file_with(data);
    if printed(&format!("show {EVERYTHING}"), &[file.path()]).is_none() {
        return;
    }
    if let Some(json) = printed("show --all-functions --json", &[file.path()]) {
        assert_is_json(&json);
    }
    printed("show --show-format=folded", &[file.path()]);
});
