//! Mangled C++ and Rust names as people read them, at a bounded cost for each name.

use std::borrow::Cow;
use std::fmt::{self, Write};

use msvc_demangler::DemangleFlags;

/// Back references let a short symbol stand for gigabytes of text. A name that would grow past this stays mangled.
const MOST_TEXT_BYTES: usize = 64 << 10;
/// The most that the tree of an MSVC symbol may grow to, in bytes of symbol, if each back reference copies all it can.
const MOST_MSVC_EXPANSION: usize = 1 << 20;
/// Compilers replace a longer MSVC symbol by its MD5.
const MOST_MSVC_BYTES: usize = 4096;
/// More than the stack that the MSVC demangler needs for one level of nesting, even where it is not optimised.
const MSVC_STACK_PER_LEVEL: usize = 32 << 10;
/// A symbol that nests no deeper than this can be demangled on the stack of any thread.
const MSVC_LEVELS_ON_ANY_STACK: usize = 64;

/// `name` with each Itanium, Rust or MSVC symbol in it demangled.
///
/// What surrounds a symbol stays: the `file;` of a static function, the other frames of a context, and a suffix such
/// as `.llvm.123`. Bytes that are not UTF-8 become U+FFFD. Control characters stay, so the caller must escape them.
pub(crate) fn demangle(name: &[u8]) -> Cow<'_, str> {
    let stored = String::from_utf8_lossy(name);
    let is_separator = |letter| matches!(letter, ';' | ':' | ' ' | '[' | ']' | '\x01');
    let mut readable = BoundedText::default();
    let mut copied = 0;
    let mut next = 0;
    for word in stored.split(is_separator) {
        let start = next;
        next += word.len() + 1;
        if !["_Z", "_R", "__Z", "__R", "?"].iter().any(|prefix| word.starts_with(prefix)) {
            continue;
        }
        let length_before = readable.0.len();
        match readable.write_str(&stored[copied..start]).and_then(|()| write_symbol(&mut readable, word)) {
            Ok(()) => copied = start + word.len(),
            Err(fmt::Error) => readable.0.truncate(length_before),
        }
    }
    if copied == 0 {
        return stored;
    }
    readable.0.push_str(&stored[copied..]);
    readable.0.into()
}

/// Text that refuses to grow past [`MOST_TEXT_BYTES`], which stops the demangler that writes it.
#[derive(Default)]
pub(crate) struct BoundedText(pub String);

impl Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MOST_TEXT_BYTES {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

/// Fails if `word` is not a symbol or is too costly. The Itanium and Rust demanglers limit their own recursion.
fn write_symbol(out: &mut BoundedText, word: &str) -> fmt::Result {
    if word.len() > MOST_TEXT_BYTES {
        return Err(fmt::Error);
    }
    // A symbol in Rust's legacy scheme is also valid C++, but ends in a hash that the C++ demangler would print, so
    // Rust is tried first. Such a symbol may contain dots, and `.llvm.N` is the only suffix that rustc-demangle drops.
    let (symbol, suffix) = word.split_at(word.find(".llvm.").unwrap_or(word.len()));
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return write!(out, "{rust:#}{suffix}");
    }
    let (symbol, suffix) = word.split_at(word.find('.').unwrap_or(word.len()));
    if symbol.starts_with('?') {
        out.write_str(&demangle_msvc(symbol).ok_or(fmt::Error)?)?;
    } else {
        let parsed = cpp_demangle::Symbol::new(symbol).map_err(|_| fmt::Error)?;
        parsed.structured_demangle(out, &cpp_demangle::DemangleOptions::new())?;
    }
    out.write_str(suffix)
}

fn demangle_msvc(symbol: &str) -> Option<String> {
    // These flags leave out what the demangled name of the same function does not show on other systems.
    let flags = DemangleFlags::llvm()
        | DemangleFlags::NO_ACCESS_SPECIFIERS
        | DemangleFlags::NO_MEMBER_TYPE
        | DemangleFlags::NO_FUNCTION_RETURNS
        | DemangleFlags::NO_MS_KEYWORDS
        | DemangleFlags::NO_CLASS_TYPE;
    // What starts with `?$` is a type or a guard variable, never a function.
    if symbol.starts_with("?$") {
        return None;
    }
    let levels = msvc_levels(symbol)?;
    let run = || msvc_demangler::demangle(symbol, flags).ok();
    if levels <= MSVC_LEVELS_ON_ANY_STACK {
        return run();
    }
    // The demangler recurses without a limit, so a symbol that may be deep gets a stack of its own.
    let builder = std::thread::Builder::new().stack_size(levels * MSVC_STACK_PER_LEVEL);
    std::thread::scope(|scope| builder.spawn_scoped(scope, run).ok()?.join().ok()?)
}

/// An upper bound on how deeply an MSVC symbol nests, or `None` if it could be too costly to demangle.
///
/// The demangler copies a subtree for each back reference, so its work must be bounded beforehand. This scan does so
/// without parsing. The scheme's codes are never lowercase, so a lowercase letter is part of an identifier, which runs
/// to the next `@`. Any digit outside an identifier may be a back reference to an earlier part, and only `@` and `Z`
/// end a part that can itself hold references.
///
/// A string literal has lowercase letters and no `@` after them. It is never part of a function's name, so a symbol
/// with its code, `_0` or `_1`, is refused.
fn msvc_levels(symbol: &str) -> Option<usize> {
    let bytes = symbol.as_bytes();
    if bytes.len() > MOST_MSVC_BYTES {
        return None;
    }
    let mut size = 0;
    let mut levels = 0;
    let mut largest_ended = 0;
    let mut in_identifier = false;
    for (index, &byte) in bytes.iter().enumerate() {
        size += 1;
        in_identifier = byte != b'@' && (in_identifier || byte.is_ascii_lowercase());
        if in_identifier {
            continue;
        }
        // Each level takes the code of a pointer, a reference, an array or one of its sizes, or a template.
        levels += usize::from(b"PQRSABY?@0123456789".contains(&byte));
        match bytes[index..] {
            [b'@' | b'0'..=b'9', b'_', b'0' | b'1', ..] => return None,
            [b'0'..=b'9', ..] => size += largest_ended,
            [b'@' | b'Z', ..] => largest_ended = size,
            _ => {}
        }
        if size > MOST_MSVC_EXPANSION {
            return None;
        }
    }
    Some(levels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_demangled_wherever_they_stand() {
        for (stored, readable) in [
            ("main", "main"),
            ("_Znot", "_Znot"),
            ("a.cpp;_ZL4areaii", "a.cpp;area(int, int)"),
            ("b.cpp:_ZL4areaii.__uniq.12", "b.cpp:area(int, int).__uniq.12"),
            ("[_Z1fv:3.1 @ _ZN1a1gEi]", "[f():3.1 @ a::g(int)]"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_ZN8a..b..cd1e17h0123456789abcdefE.llvm.42", "a::b::cd::e.llvm.42"),
            ("_RNvCs1234_7collatz5steps.cold", "collatz::steps.cold"),
            ("?area@Shape@geo@@QEBAHH@Z", "geo::Shape::area(int) const"),
            (r"C:\a.cpp;?f@@YAXXZ", r"C:\a.cpp;f(void)"),
        ] {
            assert_eq!(demangle(stored.as_bytes()), readable);
        }
    }

    #[test]
    fn a_name_that_expands_or_nests_without_end_stays_as_it_is() {
        let doubling = "0123456789ABCDEFGHIJKLMNOPQRSTU".chars().map(|id| format!("S_IS{id}_S{id}_E"));
        let multiplying = (0..9).map(|id| format!("P6AX{}@Z", id.to_string().repeat(20)));
        for name in [
            format!("_Z1f1aIiE{}", String::from_iter(doubling)),
            format!("_Z1f{}i", "P".repeat(50_000)),
            format!("_R{}C1a{}", "Nv".repeat(10_000), "1b".repeat(10_000)),
            format!("_ZN{}E", "1a".repeat(30_000)),
            format!("?f@@YAXPAH{}@Z", String::from_iter(multiplying)),
            format!("?f@@YAX{}H@Z", "PA".repeat(20_000)),
            format!("?f@??x@@_000a?$?0{}H@@@YAXXZ", "PA".repeat(1000)),
        ] {
            assert!(demangle(name.as_bytes()) == name, "{}", &name[..40]);
        }
    }

    #[test]
    fn the_deepest_msvc_names_that_are_allowed_do_not_overflow_the_stack() {
        let nested = |level: &str| level.repeat((MOST_MSVC_BYTES - 20) / level.len());
        for parameter in [nested("P"), nested("PA"), nested("P6A"), nested("V?$a@"), format!("YPPP@{}", nested("@"))] {
            let name = format!("?f@@YAX{parameter}H@Z");
            assert!(msvc_levels(&name).is_some());
            assert!(!demangle(name.as_bytes()).is_empty());
        }
        assert!(demangle(format!("?f@@YAX{}H@Z", nested("PA")).as_bytes()).starts_with("f(int"));
    }
}
