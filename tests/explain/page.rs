//! The page of `html`, as a file.

use crate::{counters, printed, scratch};

pub const MARKUP: &str = "</div></script><img src=x onerror=alert(1)>\"'&amp;";

#[test]
fn a_name_is_never_markup_and_nothing_is_fetched() {
    let scratch = scratch();
    scratch.write("<b>", counters(&[(MARKUP, 1, &[5])]));
    let page = printed(&scratch, "html <b> --base=<b>");
    assert!(page.contains("&lt;img src=x") && !page.contains("<img") && !page.contains("<b>"));
    assert!(page.contains("default-src 'none'") && !page.contains("=\"http"));
}

#[test]
fn long_names_cannot_make_the_page_large() {
    let scratch = scratch();
    // Each quote takes seven bytes in the page.
    let quotes = "\"".repeat(1000);
    let function = |index| format!("f{index}{quotes}:2:1\n 1: g{index}{quotes}:1\n  1: 1\n");
    scratch.write("profile", String::from_iter((0..800).map(function)));
    let page = printed(&scratch, "html profile");
    assert!((7_000_000..8_000_000).contains(&page.len()), "{}", page.len());
    assert!(!page.contains("LeftOut&quot;:0"));
}
