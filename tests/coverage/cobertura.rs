//! Cobertura XML.

use crate::common::Scratch;
use crate::common::counts::assert_says;
use crate::forge::{self, Function, counter, object, region};
use crate::{ORDERS, cov, fields, fixtures};

/// The value of each attribute with this name.
fn attributes<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let start = format!(" {name}=\"");
    xml.match_indices(&start).map(|(at, _)| xml[at + start.len()..].split('"').next().unwrap()).collect()
}

#[test]
fn its_lines_are_those_of_lcov_and_its_rates_those_of_its_lines() {
    let scratch = fixtures();
    let xml = cov(&scratch, &format!("export -format=cobertura -skip-functions {ORDERS}")).out;
    let numbers = attributes(&xml, "number");
    let hits = attributes(&xml, "hits");
    let lcov = cov(&scratch, &format!("export -format=lcov {ORDERS}")).out;
    let lines: Vec<_> = numbers.iter().zip(&hits).map(|(number, hits)| format!("{number},{hits}")).collect();
    assert_eq!(lines, fields(&lcov, "DA:"));
    assert_eq!(attributes(&xml, "lines-valid"), [hits.len().to_string()]);
    assert_eq!(attributes(&xml, "lines-covered"), [hits.iter().filter(|&&hits| hits != "0").count().to_string()]);
    assert_eq!(attributes(&xml, "filename"), ["src/orders.cpp", "src/pricing/discount.h", "src/pricing/tax.cpp"]);
    // The two conditions of a macro count where it is used, and once for all three instantiations.
    assert_says(xml, r#"<line number="8" hits="2402" branch="true" condition-coverage="100% (4/4)"/>"#);
}

#[test]
fn hits_fit_32_bits() {
    let scratch = Scratch::new();
    let flags =
        forge::write(&scratch, &[object(&[Function::new("f", 1, [region(&[counter(0)], 1)])])], "f 1 1 4294967296");
    assert_eq!(attributes(&cov(&scratch, &format!("export -format=cobertura {flags}")).out, "hits"), ["2147483647"; 2]);
}

#[test]
fn methods_are_named_by_the_demangler_that_is_given() {
    let flags = "-Xdemangler tr -Xdemangler a-z -Xdemangler A-Z";
    assert_says(cov(&fixtures(), &format!("export -format=cobertura {flags} {ORDERS}")).out, r#"<method name="MAIN""#);
}

#[test]
fn paths_are_relative_to_the_current_folder() {
    let scratch = fixtures();
    let here = scratch.root().canonicalize().unwrap();
    let xml =
        cov(&scratch, &format!("export -format=cobertura -empty-profile tax.o -compilation-dir={}", here.display()))
            .out;
    assert_says(&xml, &format!("<source>{}</source>", here.display()));
    assert_says(&xml, r#"<package name="src.pricing" "#);
    assert_says(&xml, r#" filename="src/pricing/tax.cpp" "#);
    assert_says(xml, r#"<method name="with_tax(int, int)" "#);
}

#[test]
#[ignore = "needs xmllint"]
fn it_is_valid_against_the_dtd() {
    let scratch = fixtures();
    let odd = Function::new("<![CDATA[\"&\x02\x0c\u{ffff}", 1, [region(&[counter(0)], 1)]);
    let odd = forge::write(&scratch, &[object(&[odd])], "f 1 1 1");
    for flags in [ORDERS, &odd, &format!("{ORDERS} -summary-only"), &format!("{ORDERS} -ignore-filename-regex=.")] {
        cov(&scratch, &format!("export -format=cobertura {flags} -o coverage.xml"));
        scratch.run("xmllint", "--nonet --noout --dtdvalid coverage-04.dtd coverage.xml");
    }
}
