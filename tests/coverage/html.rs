//! The HTML report, as files and in a browser.

use crate::browser::{Browser, Engine};
use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::forge::{self, Function, counter, object, region};
use crate::{ORDERS, cov, fixtures, text_of};

const DISCOUNT: &str = "html/coverage/src/pricing/discount.h.html";

fn report(flags: &str) -> Scratch {
    let scratch = fixtures();
    assert_eq!(cov(&scratch, &format!("show -format=html -o html {ORDERS} {flags}")).messages, "");
    scratch
}

#[test]
fn flags_change_the_pages() {
    let plain = report("");
    let flags = "-project-title=<Shop> -coverage-watermark=60,10 -tab-size=7 -show-expansions";
    let chosen =
        report(&format!("{flags} -show-instantiations=false -show-branches=percent -show-instantiation-summary"));
    for (page, only_in_plain, only_in_chosen) in [
        ("html/index.html", "<h1>Coverage<", "<h1>&lt;Shop&gt;<"),
        ("html/index.html", "card bad", "card good"),
        ("html/style.css", "tab-size: 2", "tab-size: 7"),
        (DISCOUNT, "3 instantiations of", ">Instantiations<"),
        (DISCOUNT, "conditions\" hidden", "Macro <code>IS_BULK"),
        (DISCOUNT, "<td>2.38k", "<td>99.17%"),
    ] {
        let has = |scratch: &Scratch| [only_in_plain, only_in_chosen].map(|part| text_of(scratch, page).contains(part));
        assert_eq!([has(&plain), has(&chosen)], [[true, false], [false, true]], "{only_in_plain}");
    }
}

#[test]
fn a_filter_on_functions_leaves_only_their_lines_and_files() {
    let scratch = report("-name=shipping");
    let index = text_of(&scratch, "html/index.html");
    let page = text_of(&scratch, DISCOUNT);
    assert!(index.contains("discount.h") && !index.contains("tax.cpp"));
    assert!(page.contains("shipping(int, bool, bool)") && !page.contains("refund"));
}

#[test]
fn a_source_that_cannot_be_read_still_has_a_page() {
    let scratch = fixtures();
    cov(&scratch, "show -format=html -o html -instr-profile=orders.profdata orders.o");
    assert_says(text_of(&scratch, "html/coverage/project/src/orders.cpp.html"), "The source could not be read");
}

#[test]
#[ignore = "needs Chromium"]
fn the_index_sorts_folds_and_filters() {
    let scratch = report("");
    let mut browser = Browser::start(Engine::Chromium);
    browser.open(&scratch.path("html/index.html"));
    assert_eq!(browser.texts("td.name"), ["pricing/", "discount.h", "tax.cpp", "orders.cpp"]);
    browser.click("#folders");
    browser.click("th.share");
    browser.click("th.share");
    assert_eq!(browser.texts("td.name"), ["orders.cpp", "pricing/", "discount.h", "tax.cpp"]);
    browser.click("td.name button");
    assert_eq!(browser.texts("td.name"), ["orders.cpp", "pricing/"]);
    browser.type_keys("/g/disc");
    assert_eq!(browser.texts("td.name"), ["pricing/", "discount.h"]);

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = browser.eval(background);
    browser.prefer_scheme("dark");
    assert_ne!(browser.eval(background), light);
    browser.click("button.theme");
    browser.follow(".name a");
    browser.wait_for("document.querySelector('.source') && document.readyState === 'complete'");
    assert_eq!((browser.eval("document.title"), browser.eval(background)), ("pricing/discount.h".into(), light));
    browser.follow("a.up");
    assert_eq!(browser.problems(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_source_page_leads_to_what_never_ran() {
    let scratch = report("");
    let mut browser = Browser::start(Engine::Chromium);
    browser.open(&scratch.path(DISCOUNT));
    assert_eq!(
        browser.texts(".panel > .source > tbody > tr > td:nth-child(4)").join("\n") + "\n",
        text_of(&scratch, "src/pricing/discount.h")
    );
    assert_eq!(browser.texts("#L10 mark"), ["count > 1", "price / 2"]);
    let mut line_after = |keys| {
        browser.type_keys(keys);
        browser.eval("document.querySelector(':target').id")
    };
    assert_eq!(["n", "n", "nn", "n", "p"].map(&mut line_after), ["L10", "L14", "L20", "L10", "L20"]);

    assert_eq!(browser.texts("table.detail").len(), 0);
    browser.click("#L14 button");
    assert_eq!(browser.texts("table.branches td.bad"), ["0"]);
    assert_eq!(browser.texts("table.mcdc tfoot td")[1..], ["no pair", "1 and 2", "1 and 3", "2 of 3"]);
    browser.type_keys("b");
    assert_eq!(browser.texts("table.branches").len(), 4);
    assert_eq!(browser.problems(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn names_and_source_stay_text() {
    const MARKUP: &str = "</script></title><img src=x onerror=alert(1)>\"'&amp;\x1b";
    let scratch = Scratch::new();
    let flags = forge::write(&scratch, &[object(&[Function::new(MARKUP, 1, [region(&[counter(0)], 1)])])], "f 1 1 1");
    scratch.write("<img>#?%41/a.c", MARKUP);
    let show = format!("show -format=html {flags} -compilation-dir=<img>#?%41 -project-title=<img>");
    scratch.write("single.html", cov(&scratch, &show).out);
    cov(&scratch, &format!("{show} -o html"));

    let mut browser = Browser::start(Engine::Chromium);
    for page in ["single.html", "html/index.html"] {
        browser.open(&scratch.path(page));
        if page.starts_with("html") {
            browser.follow(".name a");
            browser.wait_for("document.querySelector('.source') && document.readyState === 'complete'");
        }
        assert_eq!(browser.texts(".source td:nth-child(4)"), [MARKUP]);
        assert_eq!(browser.eval("document.querySelector('.functions a').textContent"), MARKUP.replace('\x1b', "␛"));
        assert_eq!((browser.eval("document.images.length"), browser.problems()), (0.into(), vec![]));
    }
}
