//! The HTML report in Chromium and Firefox, on a project of the size and shape of a real one.

use std::fmt::Write;

use crate::browser::{Browser, FileServer, in_each_browser};
use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::{cov, text_of};

const PROJECT: &str = "home/builder/shop";
const AREAS: [&str; 12] =
    ["api", "billing", "cache", "catalog", "db", "fraud", "mail", "net", "orders", "search", "tax", "users"];
const UNITS: usize = 420;
const LIBRARY: &str = "opt/toolchains/x86_64-unknown-linux-gnu/registry/src/mirror-6f17d22bba15001f/serialization-1.0.219/\
                       include/serialization/detail/adapters/length_prefixed_binary_archive_reader.h";

const NAMES: &str = "#index td.name";
const FILE_LINKS: &str = "#index .name div a";

/// The file that has the most lines that never ran.
const LEGACY: &str = "\
int import_first(int count) {
  int twice = count * 2;

  // A comment does not end a block.
  return twice;
}

int import_second(int count) {
  return count + 2;
}
int import_third(int count) { return count + 3; }
";

const RULES: &str = "\
int allowed(bool a, bool b, bool c) {
  if ((a || b) && c)
    return 1;
  return 0;
}

template <typename T> T smaller(T left, T right) {
  return left < right ? left : right;
}
template <typename T> T larger(T left, T right) {
  return left < right ? right : left;
}

int use_rules(bool is_rare) {
  if (is_rare)
    return larger('a', 'b') + smaller('a', 'b');
  return allowed(true, false, true) + allowed(false, true, false) + allowed(false, false, true) +
         larger(1L, 2L) + larger(2L, 1L) + larger(1, 2) + smaller(1, 2);
}
";

const ARCHIVE: &str = "\
template <typename T> struct LengthPrefixedSequence {};
template <typename T> struct Archive {
  static int read(int size) {
    if (size < 0)
      return 0;
    return size;
  }
};
";

/// Builds and runs a program of hundreds of sources. They are headers, so that one run of the compiler does.
fn project() -> Scratch {
    let scratch = Scratch::new();
    let mut includes = String::new();
    let mut add = |path: &str, text: &str| {
        writeln!(includes, "#include \"{}\"", scratch.write(path, text).display()).unwrap();
    };
    let mut calls = String::new();
    for unit in 0..UNITS {
        let area = AREAS[unit % AREAS.len()];
        let part = ["model", "service", "storage/backends"][unit / AREAS.len() % 3];
        let mut text = format!("namespace shop::{area} {{\n");
        for (step, verb) in ["load", "check", "store"].into_iter().enumerate() {
            let body = "  if (count > 9)\n    return 0;\n  return count + 1;\n";
            writeln!(text, "int {verb}_record{unit}(int count) {{\n{body}}}\n").unwrap();
            if step <= unit % 5 {
                writeln!(calls, "  shop::{area}::{verb}_record{unit}({});", unit % 11).unwrap();
            }
        }
        add(&format!("{PROJECT}/{area}/{part}/unit{unit}.h"), &(text + "}\n"));
    }
    let more: String = (0..30).map(|number| format!("\nint import_table{number}() {{\n  return 0;\n}}\n")).collect();
    add(&format!("{PROJECT}/users/storage/backends/legacy.h"), &(LEGACY.to_owned() + &more));
    add(&format!("{PROJECT}/orders/rules.h"), RULES);
    add(LIBRARY, ARCHIVE);
    let long_type = format!("{}int{}", "LengthPrefixedSequence<".repeat(4), ">".repeat(4));
    let main = format!("{includes}int main() {{\n{calls}  use_rules(false);\n  Archive<{long_type}>::read(1);\n}}\n");
    scratch.write(&format!("{PROJECT}/main.cpp"), main);
    let flags = "-fprofile-instr-generate=shop.profraw -fcoverage-mapping -fcoverage-mcdc";
    scratch.run("clang-22", &format!("{flags} {PROJECT}/main.cpp -o shop"));
    scratch.run(scratch.path("shop"), "");

    let show = "show shop -instr-profile=shop.profraw -format=html -project-title=Shop";
    cov(&scratch, &format!("{show} -o html"));
    scratch.write("single.html", cov(&scratch, show).out);
    scratch
}

/// The page of a source, from the top of the report.
fn page_of(scratch: &Scratch, source: &str) -> String {
    format!("coverage{}.html", scratch.path(source).display())
}

fn open_source(browser: &mut Browser, scratch: &Scratch, source: &str) {
    browser.open(&scratch.path("html").join(page_of(scratch, source)));
}

fn filter(browser: &mut Browser, text: &str) {
    browser.type_keys("/");
    browser.type_keys(text);
}

/// Presses a key that leads to another address.
fn go_by(browser: &mut Browser, key: &str) {
    browser.navigate(|browser| browser.press(key));
}

fn fits_the_window(browser: &mut Browser) -> bool {
    browser.eval("document.documentElement.scrollWidth <= innerWidth") == true
}

#[track_caller]
fn assert_is_at_file(browser: &mut Browser, name: &str) {
    browser.wait_for("document.activeElement.matches('#index a')");
    assert_eq!(browser.text(":focus"), name);
    assert!(browser.is_in_sight(":focus"));
}

#[test]
#[ignore = "needs clang, chromium and firefox"]
fn a_large_report_can_be_explored() {
    let scratch = project();
    let server = FileServer::start(&scratch.path("html"));
    in_each_browser(|browser| {
        browser.open(&scratch.path("html/index.html"));
        the_index_opens_at_the_folders_of_the_project(browser);
        tab_walks_the_index(browser);
        a_sort_puts_the_worst_file_first(browser);
        the_view_survives_a_visit_to_a_file(browser);
        a_function_is_found_by_name(browser);
        browser.go_to(&server.url("index.html"));
        the_view_survives_a_visit_to_a_file(browser);

        open_source(browser, &scratch, &format!("{PROJECT}/users/storage/backends/legacy.h"));
        n_visits_each_uncalled_function(browser);
        open_source(browser, &scratch, &format!("{PROJECT}/orders/rules.h"));
        tab_walks_a_source(browser);
        a_condition_without_a_pair_is_not_covered(browser);
        a_generic_is_listed_by_an_instantiation_that_ran(browser);

        browser.open(&scratch.path("single.html"));
        one_page_has_the_same_keys(browser);

        open_source(browser, &scratch, LIBRARY);
        a_long_path_and_a_phone_leave_names_and_figures(browser);
    });
}

fn the_index_opens_at_the_folders_of_the_project(browser: &mut Browser) {
    let names = browser.texts(NAMES);
    assert_eq!(names[0], format!("{PROJECT}/"));
    assert_eq!(names[1..=AREAS.len()], AREAS.map(|area| format!("{area}/")));
    assert_eq!(names[AREAS.len() + 1..], ["main.cpp", LIBRARY]);
    assert!(fits_the_window(browser) && browser.is_in_sight("th >> Missed lines"));
    assert!(browser.is_in_sight("#index a >> archive_reader.h"));
    browser.screenshot("index");
}

/// Presses Tab until `last` has the focus, and returns the label of each stop. Each must be in sight.
fn tab_until(browser: &mut Browser, last: &str) -> String {
    let mut stops = Vec::new();
    while !browser.has_focus(last) {
        browser.press("Tab");
        let label = browser.eval("document.activeElement.ariaLabel ?? document.activeElement.textContent");
        stops.push(label.as_str().unwrap().to_owned());
        assert!(browser.is_in_sight(":focus") && stops.len() < 40, "{stops:?}");
    }
    stops.join(", ")
}

fn tab_walks_the_index(browser: &mut Browser) {
    let controls = "Filter by file or function, Switch between light and dark, Folders, Files";
    let headings = "Name, Lines, Functions, Regions, Branches, MC/DC, Missed lines";
    assert_eq!(tab_until(browser, "[data-depth='1'] button"), format!("{controls}, {headings}, {PROJECT}/, api/"));
    browser.press("Enter");
    assert_eq!(tab_until(browser, "[data-depth='2'] button"), "model/");
    browser.press("Space");
    assert_eq!(tab_until(browser, "a"), "unit0.h");

    // The folders that were opened are a part of the view.
    let before = browser.texts(NAMES);
    go_by(browser, "Enter");
    browser.wait_for("!document.querySelector('#index')");
    go_by(browser, "u");
    assert_is_at_file(browser, "unit0.h");
    assert_eq!(browser.texts(NAMES), before);
}

fn a_sort_puts_the_worst_file_first(browser: &mut Browser) {
    browser.click("th button >> Missed lines");
    assert_eq!(browser.text(NAMES), format!("{PROJECT}/users/storage/backends/legacy.h"));
    let missed: Vec<u32> = browser.texts("#index td:last-child").iter().map(|cell| cell.parse().unwrap()).collect();
    assert!(missed.len() == UNITS + 4 && missed.is_sorted_by(|above, below| above >= below));
    browser.press("Enter");
    assert_eq!(browser.text(FILE_LINKS), "main.cpp");

    browser.press("End");
    browser.wait_for("scrollY + innerHeight >= document.documentElement.scrollHeight - 1");
    assert!(browser.is_in_sight("th >> Missed lines") && browser.is_in_sight("#index a >> legacy.h"));
    browser.screenshot("list");
    browser.click("th button >> Missed lines");
    assert!(browser.is_in_sight("#index a >> legacy.h"));
    browser.click("#folders");
    assert_eq!(browser.texts(NAMES)[..2], [&format!("{PROJECT}/"), "users/"]);
    browser.click("#files");
}

/// Clicks a link to a source. The index changes its own address first.
fn follow_to_source(browser: &mut Browser, link: &str) {
    browser.click(link);
    browser.wait_for("!document.querySelector('#index') && document.readyState === 'complete'");
}

fn the_view_survives_a_visit_to_a_file(browser: &mut Browser) {
    filter(browser, "backends");
    browser.click("th button >> Lines");
    let view = |browser: &mut Browser| {
        (browser.eval("document.querySelector('#filter').value"), browser.text("th[aria-sort]"), browser.texts(NAMES))
    };
    let before = view(browser);
    assert_eq!(browser.text("#matches"), "133 of 424 files");
    let far_down = browser.texts(FILE_LINKS).swap_remove(100);
    let ways_back: [fn(&mut Browser); 3] = [Browser::back, |it| go_by(it, "u"), |it| it.follow("a.up")];
    for go_back in ways_back {
        follow_to_source(browser, &format!("{FILE_LINKS} >> {far_down}"));
        browser.type_keys("n");
        go_back(browser);
        assert_is_at_file(browser, &far_down);
        assert_eq!(view(browser), before);
    }
}

fn a_function_is_found_by_name(browser: &mut Browser) {
    filter(browser, "no_such_thing");
    assert_eq!(browser.text("#matches"), "No file or function has such a name");
    assert!(browser.is_in_sight("#matches"));
    browser.press("Escape");
    assert_eq!(browser.text("#matches"), "424 files");

    filter(browser, "store_record41");
    assert_eq!(browser.text("#matches"), "11 of 424 files");
    browser.screenshot("search");
    browser.type_keys("7");
    assert_eq!(browser.texts("#index a"), ["unit417.h", "shop::search::store_record417"]);
    browser.press("Enter");
    browser.wait_for("document.querySelector('.source :target') && document.readyState === 'complete'");
    assert_says(browser.text(":target"), "int store_record417(");
}

fn n_visits_each_uncalled_function(browser: &mut Browser) {
    let mut place_after = |key| {
        browser.press(key);
        assert!(browser.has_focus(":target a") && browser.is_in_sight(":target"));
        format!("{} {}", browser.eval("location.hash").as_str().unwrap(), browser.text("#position"))
    };
    let places = ["n", "n", "n", "p", "p", "p"].map(&mut place_after);
    assert_eq!(places, ["#L1 1 of 33", "#L8 2 of 33", "#L11 3 of 33", "#L8 2 of 33", "#L1 1 of 33", "#L129 33 of 33"]);

    // After scrolling, the steps go on from what is in sight.
    browser.press("Home");
    browser.wait_for("scrollY === 0");
    browser.click("#next");
    browser.press("Enter");
    assert_eq!(browser.text("#position"), "2 of 33");

    // A file that was not reached from the index is shown in its folder.
    go_by(browser, "u");
    assert_is_at_file(browser, "legacy.h");
}

fn tab_walks_a_source(browser: &mut Browser) {
    let controls = "Shop, Previous p, Next uncovered n, Branches b, Switch between light and dark";
    let generics = "1/2, 3 instantiations of larger 1 never called, 2/2, 1/2";
    assert_eq!(
        tab_until(browser, "#L15 button"),
        format!("{controls}, 4 functions, MC/DC 1/3, 2 instantiations of smaller 1 never called, {generics}")
    );
    browser.press("Enter");
    assert_eq!(browser.texts("table.branches td"), ["is_rare", "0", "1"]);
}

fn a_condition_without_a_pair_is_not_covered(browser: &mut Browser) {
    browser.click("#L1 a");
    browser.press("n");
    assert_says(browser.text("tr.partial:target"), "(a || b) && c");
    browser.click(":target button");
    assert_eq!(browser.texts("#L2 + tr .branches .bad").len(), 0);
    assert_eq!(browser.texts(".mcdc .bad"), ["no pair"; 2]);
}

fn a_generic_is_listed_by_an_instantiation_that_ran(browser: &mut Browser) {
    browser.click(".functions summary");
    let listed = browser.text(".functions .name >> larger");
    assert_eq!(listed, "long larger<long>(long, long) one of 3 instantiations 1 never called");
    browser.click(".functions th button >> Calls");
    assert_says(browser.text(".functions td"), "smaller<int>");
    browser.screenshot("source");
    browser.click(".functions a >> larger");
    assert_eq!(browser.text(":target + tr summary"), "3 instantiations of larger 1 never called");
    assert_eq!(browser.eval("document.querySelector(':target').previousElementSibling.id"), "L9");
}

fn one_page_has_the_same_keys(browser: &mut Browser) {
    filter(browser, "import_second");
    browser.press("Enter");
    assert!(browser.is_in_sight(":target"));
    assert_says(browser.text(":target"), "int import_second(");
    browser.press("n");
    assert_says(browser.text(":target"), "int import_third(");
    assert!(browser.is_in_sight(":target") && browser.is_in_sight("h2 b >> legacy.h"));
    browser.screenshot("one-page");
    browser.press("u");
    assert_is_at_file(browser, "legacy.h");
    browser.back();
    assert!(browser.is_in_sight(":target"));

    filter(browser, "rules.h");
    assert!(browser.is_in_sight("#index a >> rules.h"));
    browser.click("#index a");
    browser.press("n");
    assert_says(browser.text(":target"), "(a || b) && c");
    browser.press("p");
    browser.press("u");
    browser.wait_for("document.activeElement.matches('#index a')");
    assert_eq!(browser.text("#matches"), "424 files", "the filter hid the file before rules.h");
}

fn a_long_path_and_a_phone_leave_names_and_figures(browser: &mut Browser) {
    for (width, scheme) in [(1280, "dark"), (390, "light"), (390, "dark")] {
        browser.resize(width, 800);
        browser.prefer_scheme(scheme);
        assert_eq!(browser.text("h1 b"), "length_prefixed_binary_archive_reader.h");
        assert!(fits_the_window(browser) && browser.is_in_sight("h1 b") && browser.is_in_sight("#next"));
        browser.tap("#L3 a");
        browser.tap("#previous");
        assert_eq!(browser.text("#position"), "2 of 2");
        browser.tap(".functions summary");
        assert!(browser.is_in_sight(".functions td.share"));
        assert_eq!(browser.text(".functions a"), "Archive::read");
        assert_says(browser.text(".functions code"), "Archive<LengthPrefixedSequence<");
        browser.screenshot(&format!("long-path-{width}-{scheme}"));
        browser.tap(".functions summary");

        browser.navigate(|browser| browser.tap("a.up"));
        assert_is_at_file(browser, "length_prefixed_binary_archive_reader.h");
        assert!(fits_the_window(browser));
        assert!(browser.is_in_sight("tr:has(:focus) .share") && browser.is_in_sight("tr:has(:focus) .number"));
        browser.screenshot(&format!("index-{width}-{scheme}"));
        browser.back();
    }
}

#[test]
#[ignore = "needs chromium and firefox"]
fn pages_work_after_a_script_has_replaced_the_index() {
    // More files than a list shows at first, from a tracefile that names no functions.
    let scratch = Scratch::new();
    let mut tracefile = String::new();
    for number in 0..1001 {
        let source = scratch.write(&format!("src/{number:04}.c"), "a;\nb;\n\nc;\n");
        writeln!(tracefile, "SF:{}\nDA:1,0\nDA:2,0\nDA:4,0\nend_of_record", source.display()).unwrap();
    }
    scratch.write("all.info", tracefile);
    cov(&scratch, "show --add=all.info -format=html -o html");
    assert_eq!(text_of(&scratch, "html/index.html"), text_of(&scratch, "html/files.html"));

    // Chromium's and OSS-Fuzz's scripts write tables with these classes in a folder of their own, and add a light colour.
    std::fs::remove_file(scratch.path("html/index.html")).unwrap();
    let cells = ["red", "yellow", "green"].map(|tone| format!("<td class=column-entry-{tone}><pre>50%</pre>")).concat();
    let link = page_of(&scratch, "src/1000.c");
    scratch.write(
        "html/linux/report.html",
        format!(
            "<!doctype html><meta charset=utf-8><link rel=stylesheet href=../style.css>\
             <style>tr:hover td {{ background: #f5f5f5 }}</style><h2>Report</h2><div class=centered><table>\
             <tr><th class=column-entry-bold>Path<tr class=light-row><td><pre><a href=../{link}>1000.c</a></pre>{cells}"
        ),
    );
    in_each_browser(|browser| {
        browser.open(&scratch.path("html/linux/report.html"));
        let styles = "[...document.querySelectorAll('td')].map(cell => getComputedStyle(cell))";
        let colours = format!("{styles}.flatMap(style => [style.color, style.backgroundColor])");
        let in_light = browser.eval(&colours);
        assert_eq!(browser.eval(&format!("new Set({colours}).size")), 5, "{in_light}");
        browser.prefer_scheme("dark");
        assert_eq!(browser.eval(&colours), in_light);
        browser.screenshot("replaced-index");

        browser.follow("a");
        browser.type_keys("nn");
        assert_eq!([browser.text(":focus"), browser.text("#position")], ["4", "2 of 2"]);
        go_by(browser, "u");
        assert_is_at_file(browser, "1000.c");
        browser.click("#files");
        assert_eq!(browser.texts(FILE_LINKS).len(), 1000);
        browser.click("#all");
        assert_is_at_file(browser, "1000.c");
    });
}
