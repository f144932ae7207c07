//! Demangling, and the filters on functions.

use crate::common::counts::assert_says;
use crate::{ORDERS, cov, fields, fixtures};

const EVERY_FORMAT: [&str; 6] = [
    "export",
    "export -format=lcov",
    "export -format=cobertura",
    "report -show-functions src",
    "show -name-regex=.",
    "show -format=html",
];

/// What a `command` with its flags and sources prints of the main fixture.
fn output(command: &str, flags: &str) -> String {
    let (command, rest) = command.split_once(' ').unwrap_or((command, ""));
    cov(&fixtures(), &format!("{command} {ORDERS} {rest} {flags}")).out
}

#[test]
fn names_are_demangled_in_every_format() {
    for command in EVERY_FORMAT {
        assert_says(output(command, "--demangle"), "checkout(int, bool)");
        assert_says(output(command, "-Xdemangler tr -Xdemangler=a-z -Xdemangler A-Z"), "_ZL8CHECKOUTIB");
    }
}

#[test]
fn a_demangler_that_fails_is_reported() {
    let scratch = fixtures();
    let failed = cov(&scratch, &format!("export -format=lcov -Xdemangler=head -Xdemangler -1 {ORDERS}"));
    assert_says(failed.out, "_ZL8checkoutib");
    assert_says(failed.messages, "demangler did not provide expected number of symbols");
    assert_says(scratch.failure(&format!("cov show -Xdemangler=./absent {ORDERS}")), "could not find the demangler");
}

#[test]
fn filters_act_in_every_format() {
    for command in EVERY_FORMAT {
        let command = command.trim_end_matches(" -name-regex=.");
        let filtered = output(command, "-name=shipping");
        assert!(filtered.contains("shipping") && !filtered.contains("with_tax"), "{command}");
    }
    let table = output("report -show-region-summary=false", "-name=shipping -name=with_tax");
    assert_eq!(fields(&table, "TOTAL")[0].split_whitespace().next(), Some("2"));
}

#[test]
fn an_allowlist_is_read_as_editors_save_it() {
    let scratch = fixtures();
    let shown = |list: &str| {
        scratch.write("list", list);
        cov(&scratch, &format!("show -name-allowlist=list {ORDERS}")).out
    };
    let clean = shown("allowlist_fun:main\nallowlist_fun:*rate*\n");
    assert!(clean.starts_with("main:\n") && clean.contains("_ZL4ratei:\n"));
    assert_eq!(shown("\u{feff}allowlist_fun:main \r\n\r\n allowlist_fun:*rate*"), clean);
    assert_eq!(shown("#!special-case-list-v1\nallowlist_fun:(ma|xy)in\nallowlist_fun:*rate*\n"), clean);
    assert_eq!(shown("[other]\nallowlist_fun:*\n[llvm*]\nallowlist_fun:m{ai,xy}n\nallowlist_fun:*r[a-c]te?\n"), clean);
    let many: String = (0..5000).map(|number| format!("allowlist_fun:*absent{number}*\n")).collect();
    assert_eq!(shown(&format!("{many}allowlist_fun:m?in\nallowlist_fun:*ZL*rate*\n")), clean);
}
