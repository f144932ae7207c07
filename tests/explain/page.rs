//! `html`.

#[cfg(unix)]
use crate::browser::Browser;
use crate::{counters, printed, scratch};

const MARKUP: &str = "</div></script><img src=x onerror=alert(1)>\"'&amp;";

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
    assert!((5_000_000..6_000_000).contains(&page.len()), "{}", page.len());
    assert!(!page.contains("LeftOut&quot;:0"));
}

#[cfg(unix)]
#[test]
#[ignore = "needs chromium"]
fn the_page_searches_sorts_and_zooms() {
    let scratch = scratch();
    let mut browser = Browser::start();
    let names = ["_ZN3geo5Shape4areaEv", "_ZN3geo3fitINS_5ShapeEEEvT_", "_RNvMNtCs1_4core3fmtNtB2_4Args5write", MARKUP];
    let profile = |counts: [u64; 4]| counters(&[0, 1, 2, 3].map(|index| (names[index], 1, &counts[index..=index])));
    scratch.write("old", profile([10, 20, 45, 25]));
    scratch.write("new", profile([50, 20, 20, 10]));
    printed(&scratch, "html new --base=old -o page.html");
    browser.open(&scratch.path("page.html"));
    let area = "geo::Shape::area()";
    let fit = "void geo::fit<geo::Shape>(geo::Shape)";
    let write = "<core::fmt::Args>::write";
    assert_eq!(browser.texts("td.name"), [area, write, MARKUP, fit]);
    assert_eq!(browser.texts(".card .figure"), ["100", "4", "≥ 10", "≤ 10", "60.00%"]);
    assert_eq!(browser.texts("#scatter circle").len(), 4);
    assert_eq!(browser.texts("#curve .cutoff"), ["hot ≥ 10", "cold ≤ 10"]);

    browser.click("#functions th:nth-child(4)");
    assert_eq!(browser.texts("td.name"), [write, MARKUP, fit, area]);
    browser.click("#functions th:nth-child(4)");
    assert_eq!(browser.texts("td.name"), [area, fit, MARKUP, write]);

    assert_eq!(browser.texts("#treemap .group"), ["geo  70.00%", "Shape  50.00%", "core::fmt::Args  20.00%"]);
    browser.click("#treemap .group");
    assert_eq!(browser.texts("#treemap nav button"), ["All", "geo"]);
    assert_eq!(browser.texts("#treemap .tile"), ["Shape  50.00%", "area\n 50.00%", "fit\n 20.00%"]);

    browser.type_keys("/shape FIT");
    assert_eq!(browser.texts("td.name"), [fit]);
    assert_eq!(browser.texts("#treemap .tile:not(.dim)"), ["fit\n 20.00%"]);
    assert_eq!(browser.problems(), [""; 0]);

    printed(&scratch, "html inlined -o page.html");
    browser.open(&scratch.path("page.html"));
    assert_eq!(browser.texts("#flame .tile"), ["All", "parse", "lex", "lex", "peek"]);
    browser.click("#flame .tile:nth-child(4)");
    assert_eq!(browser.texts("#flame .tile"), ["lex", "parse", "All", "peek"]);
    let width = "Math.round(100 * document.querySelector('#flame .tile:last-child').offsetWidth / document.querySelector('#flame .tiles').offsetWidth)";
    assert_eq!(browser.eval(width), 67);

    scratch.write("no-counts", "main\n1\n1\n0\n");
    for profile in ["garden.yaml", "contexts --base=inlined", "no-counts --base=no-counts"] {
        printed(&scratch, &format!("html {profile} -o page.html"));
        browser.open(&scratch.path("page.html"));
        browser.resize(400, 700);
        assert_eq!(browser.problems(), [""; 0], "{profile}");
    }
}

#[cfg(unix)]
#[test]
#[ignore = "needs chromium"]
fn a_large_page_says_what_it_left_out() {
    let scratch = scratch();
    let mut browser = Browser::start();
    scratch.write(
        "profile",
        String::from_iter((0..40_000).map(|index| format!("unit{}_f{index}:2:1\n 1: 2\n", index % 50))),
    );
    printed(&scratch, "html profile -o page.html");
    browser.open(&scratch.path("page.html"));
    let note = "To stay small, this page leaves out the 20,000 coldest functions, which have 50.00% of the samples, \
        and the 10,000 narrowest frames, whose samples stay with their callers.";
    assert_eq!(browser.texts("#left-out"), [note]);
    assert_eq!(browser.texts("td.name").len(), 50);
    browser.click("#functions .more");
    assert_eq!(browser.texts("td.name").len(), 200);
    assert_eq!(browser.problems(), [""; 0]);
}
