//! The page of `html` in Chromium and Firefox, on profiles of the size of a real library's.

use std::fmt::Write;

use crate::browser::{Browser, FileServer, in_each_browser};
use crate::common::Scratch;
use crate::page::MARKUP;
use crate::{assert_has, counters, printed, printed_json, scratch};

const FUNCTIONS: usize = 1600;
const INLINEES: usize = 1900;
const ROWS: &str = "#functions tbody .own";
const FRAMES: &str = "#flame .tile";

/// `app::Unit7::step7(std::string const&, std::allocator<char> const&)` and its like.
fn method(index: usize) -> String {
    let class = format!("Unit{}", index % 40);
    let name = format!("step{index}");
    format!("_ZN3app{}{class}{}{name}ERKSsRKSaIcE", class.len(), name.len())
}

/// A sample profile whose shares fall as real ones do. The two releases have other inlinees, and differ in a few functions.
fn release(is_new: bool) -> String {
    let mut profile = String::new();
    for index in (0..FUNCTIONS).filter(|&index| index != if is_new { 3 } else { 5 }) {
        let total = 100_000_000 / (index + 1).pow(2) * if is_new && index == 1 { 3 } else { 1 } + 100;
        writeln!(profile, "{}:{total}:1\n 1: {}", method(index), total / 2).unwrap();
        for inlinee in (index..INLINEES).step_by(FUNCTIONS) {
            let name = if is_new { format!("fresh{inlinee}") } else { format!("former{inlinee}") };
            writeln!(profile, " {}: _ZN4util{}{name}Ev:{}\n  1: 1", inlinee + 2, name.len(), total / 8).unwrap();
        }
    }
    profile
}

fn library() -> Scratch {
    let scratch = scratch();
    scratch.write("old.afdo", release(false));
    scratch.write("new.afdo", release(true));
    printed(&scratch, "html old.afdo -o old.html");
    printed(&scratch, "html new.afdo --base=old.afdo -o change.html");
    scratch
}

fn search(browser: &mut Browser, text: &str) {
    browser.type_keys("/");
    browser.type_keys(text);
}

fn search_text(browser: &mut Browser) -> String {
    browser.eval("document.querySelector('#search').value").as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs chromium and firefox"]
fn a_large_profile_can_be_explored() {
    let scratch = library();
    let server = FileServer::start(scratch.root());
    let listed = printed_json(&scratch, "top --json old.afdo")["functions"].as_array().unwrap().len();
    in_each_browser(|browser| {
        browser.open(&scratch.path("old.html"));
        assert_eq!(browser.text("#cards .card:nth-child(2) .figure").replace(',', ""), listed.to_string());
        tab_visits_every_part(browser);
        keys_work_on_a_heading(browser);
        a_click_chooses_that_function(browser);
        all_views_find_an_inlinee(browser);
        a_narrow_frame_can_be_reached(browser);
        the_address_holds_the_view(browser);
        browser.go_to(&server.url("old.html"));
        the_address_holds_the_view(browser);

        browser.open(&scratch.path("change.html"));
        a_comparison_has_true_statuses(browser);
        a_phone_shows_names_and_figures(browser);
    });
}

fn tab_visits_every_part(browser: &mut Browser) {
    let mut stops = Vec::new();
    while !browser.has_focus(".more") {
        browser.press("Tab");
        let place = "document.activeElement.closest('header, #measure, nav, thead, tbody, .tiles, section')";
        let stop = browser.eval(&format!("{{ const part = {place}; part.ariaLabel ?? part.localName }}"));
        stops.push(stop.as_str().unwrap().to_owned());
        assert!(browser.is_in_sight(":focus") || browser.has_focus(".tile"), "{stops:?}");
        assert!(stops.len() < 20, "{stops:?}");
    }
    stops.dedup();
    let parts = "header, Where inlined code counts, Zoom of the treemap, Treemap, Flame graph, thead, tbody, section";
    assert_eq!(stops.join(", "), parts);

    while !browser.has_focus(FRAMES) {
        browser.press("Shift+Tab");
    }
    browser.press("ArrowDown");
    browser.press("ArrowRight");
    assert_has(&browser.text("#tooltip"), "app::Unit1::step1(std::string const&, std::allocator<char> const&)");
    browser.press("Enter");
    assert_eq!(browser.texts(FRAMES).len(), 4);
    assert!(browser.has_focus(FRAMES));
    browser.press("Escape");
    assert!(browser.texts(FRAMES).len() > 10);
}

fn keys_work_on_a_heading(browser: &mut Browser) {
    browser.click("#functions th >> Function");
    browser.click("#functions th button >> Samples");
    assert_eq!(browser.text(ROWS), "step0");
    browser.press("Enter");
    assert_ne!(browser.text(ROWS), "step0");
    browser.press("Space");
    browser.press("Tab");
    assert_eq!(browser.text(":focus"), "In its stacks");
    search(browser, "step159 unit39");
    assert_eq!(browser.texts(ROWS), ["step159", "step1599"]);
    browser.press("Escape");
    assert_eq!(browser.text(ROWS), "step0");
    browser.click("h1");
}

fn a_click_chooses_that_function(browser: &mut Browser) {
    browser.click("#treemap .tile:not(.group) >> step1");
    assert_eq!(browser.text("#details h2"), "step1");
    assert!(browser.is_in_sight("#details .full-name"));
    assert_eq!(browser.texts("#functions .chosen .own"), ["step1"]);
    assert_eq!(browser.texts("#details .own"), ["former1", "former1601"]);
    browser.screenshot("details");
    browser.press("Escape");
    assert!(browser.texts("#details").is_empty() && browser.has_focus("#treemap .tile"));

    browser.click("#treemap .group >> Unit0");
    assert_eq!(browser.texts("#treemap nav button"), ["All", "app", "Unit0"]);
    browser.click("#treemap .rest");
    assert_has(&browser.text("#treemap nav button:last-child"), "smaller");
    browser.press("Escape");
    browser.press("Escape");
    assert_eq!(browser.texts("#treemap nav button"), ["All"]);
}

fn all_views_find_an_inlinee(browser: &mut Browser) {
    browser.eval("scrollTo(0, 400)");
    search(browser, "former1601");
    assert_eq!(browser.eval("scrollY >= 400"), true, "typing must not scroll away from the pictures");
    assert_eq!(browser.text("#matches [role=status]"), "1 function, in the stacks of 1.93% of the samples");
    assert_eq!(browser.texts("#functions tbody .number"), ["(1.93%)", "(3,125,012)", "1.93%"]);
    assert_eq!(browser.texts("#flame .tile.holds").len(), 1);
    assert_eq!(
        browser.eval("[...document.querySelectorAll('#flame .tile.match')].map(tile => tile.ariaLabel)")[0],
        "former1601"
    );
    assert_has(&browser.text("#treemap .holds"), "step1");
    browser.press("Escape");
    browser.click("#measure button >> written");
    assert_has(&browser.texts("#treemap .group").join(" "), "util");
    browser.back();
}

fn a_narrow_frame_can_be_reached(browser: &mut Browser) {
    let wanted = r#"#flame .tile[aria-label$="step112"]"#;
    let holding = "#flame .tile.rest.holds:not(.above)";
    search(browser, "step112(");
    let mut zooms = 0;
    while browser.texts(wanted).is_empty() {
        browser.click(holding);
        zooms += 1;
        assert!(zooms < 4);
    }
    browser.click(wanted);
    assert_has(&browser.text("#flame .zoomed .full-name"), "app::Unit32::step112(std::string const&");
    for _ in 0..zooms + 2 {
        browser.press("Escape");
    }
    assert_eq!(search_text(browser), "");

    search(browser, "former1500");
    browser.press("Enter");
    browser.click("#details button >> Show in the flame graph");
    assert_eq!(browser.text(":focus"), "util::former1500()");
    assert!(browser.is_in_sight(":focus"));
    browser.press("Escape");
    browser.press("Escape");
}

fn the_address_holds_the_view(browser: &mut Browser) {
    search(browser, "unit7::");
    browser.click(ROWS);
    browser.reload();
    assert_eq!([search_text(browser), browser.text("#details h2")], ["unit7::", "step7"]);
    browser.back();
    assert!(browser.texts("#details").is_empty());
    browser.back();
    assert_eq!([search_text(browser), browser.text(ROWS)], ["", "step0"]);
}

fn a_comparison_has_true_statuses(browser: &mut Browser) {
    let filters = browser.texts("#functions .choices button");
    assert_eq!(filters[3..], ["New 1,899", "Gone 1,899", "Reshaped 0"]);
    assert_eq!(browser.texts("#gains .own"), ["step1", "step5"]);
    assert_eq!(browser.texts("#losses .own")[..2], ["step0", "step3"]);
    browser.screenshot("comparison");
    browser.click("#functions .choices button >> New");
    assert_eq!(browser.texts(ROWS)[..2], ["step5", "fresh0"]);
    browser.click("#functions .choices button >> Gone");
    assert_eq!(browser.text(ROWS), "step3");
    browser.click("#functions .choices button >> All");
}

fn a_phone_shows_names_and_figures(browser: &mut Browser) {
    browser.resize(390, 800);
    browser.prefer_scheme("dark");
    assert_eq!(browser.eval("document.documentElement.scrollWidth <= innerWidth"), true);
    browser.tap(ROWS);
    assert!(browser.is_in_sight("#details .full-name"));
    assert_eq!(
        browser.text("#details .full-name"),
        "app::Unit0::step0(std::string const&, std::allocator<char> const&)"
    );
    browser.tap("#details button >> Close");
    browser.hover(ROWS);
    assert!(browser.is_in_sight("#functions tbody .share"));
    browser.screenshot("phone");
}

#[test]
#[ignore = "needs chromium and firefox"]
fn every_kind_of_profile_and_name_is_shown_truly() {
    let scratch = scratch();
    let names = [
        "_ZSt3maxIiERKT_S2_S2_",
        "_ZThn8_N7android7Surface5queueEi",
        "app.5f3a-cgu.0;_ZN50_$LT$T$u20$as$u20$core..convert..Into$LT$U$GT$$GT$4into17h0123456789abcdefE",
        "/ci/net/util.c;helper",
        "/ci/disk/util.c;helper",
        MARKUP,
    ];
    let counts = [[25], [21], [18], [15], [12], [9]];
    scratch.write(
        "names",
        counters(&Vec::from_iter((0..6).map(|index| (names[index], index as u64, &counts[index][..])))),
    );
    let frame = |name| format!("{{ Function: {name}, LineOffset: 1, Column: 1, IsInlineFrame: false }}");
    let heap = format!(
        "---\nHeapProfileRecords:\n  - GUID: grow\n    AllocSites:\n      - Callstack: [{}, {}]\n        \
         MemInfoBlock: {{ TotalSize: 2620000000, AllocCount: 1 }}\n",
        frame("grow"),
        frame("serve")
    );
    scratch.write("heap", heap);
    let many = (0..40_000).map(|index| format!("unit{}_f{index}:2:1\n 1: 2\n", index % 50));
    scratch.write("many", String::from_iter(many));
    scratch.write("none", "main\n1\n1\n0\n");
    for arguments in ["names", "heap", "many", "contexts --base=inlined", "none --base=none"] {
        printed(&scratch, &format!("html {arguments} -o {}.html", arguments.split(' ').next().unwrap()));
    }
    in_each_browser(|browser| {
        browser.open(&scratch.path("names.html"));
        assert_eq!(browser.texts(ROWS), ["max", "queue [thunk]", "into", "helper", "helper", MARKUP]);
        let groups = ["std", "android::Surface", "core::convert::Into", "/ci/net/util.c", "/ci/disk/util.c"];
        let labels = browser.texts("#treemap .group");
        assert_eq!(Vec::from_iter(labels.iter().map(|label| label.split("  ").next().unwrap())), groups);

        browser.open(&scratch.path("heap.html"));
        assert_eq!(browser.text(".card .figure"), "2.62 GB");
        search(browser, "serve");
        assert_has(&browser.text("#matches"), "1 function, in the stacks of 100.00% of the bytes");
        assert_eq!(browser.texts("#functions tbody td"), ["servecaller", "(100.00%)", "(2.62 GB)", "100.00%"]);

        browser.open(&scratch.path("many.html"));
        assert_has(&browser.text("#left-out"), "the 20,000 coldest functions, which have 50.00% of the samples");
        browser.click("#functions .more");
        assert_eq!(browser.texts(ROWS).len(), 120);

        for page in ["contexts.html", "none.html"] {
            browser.open(&scratch.path(page));
            assert_eq!(browser.texts("#changes h2"), ["What changed?"]);
        }
    });
}
