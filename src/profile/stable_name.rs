//! A function's name without what the compiler made up, which is the same in every build of a program.
//!
//! | Name in a profile | Stable name |
//! |---|---|
//! | `_ZN3app5parse17h0123456789abcdefE` | `app::parse` |
//! | `app.5f3a-cgu.0;_RINvCs1a_3app4sortmEB2_` | `app::sort::<u32> in app` |
//! | `/ci/1234/src/util.c;helper` | `util.c;helper` |
//! | `helper.__uniq.1234.llvm.5678` | `helper` |
//!
//! Several functions of one program may have one stable name: the instances of a Rust generic or the closures of one
//! function in the older mangling, two versions of a crate, or the statics of two files named `util.c`. So an equal
//! stable name makes two functions candidates for being the same one, and no more.

use std::borrow::Cow;
use std::fmt::Write;

use bstr::ByteSlice;

use super::StaticName;
use crate::codec::name_hash;
use crate::text::BoundedText;

/// `-funique-internal-linkage-names` adds this, and a hash of the file's path, to the name of a static function.
pub(crate) const UNIQUE_SUFFIX: &str = ".__uniq.";
/// ThinLTO adds this, and a hash of the module, to the name of a static function that another module calls.
pub(crate) const PROMOTED_SUFFIX: &str = ".llvm.";

/// The end of a symbol in Rust's older mangling: `17h`, sixteen digits and `E`.
const RUST_HASH_BYTES: usize = 20;
/// How far from the end of a symbol its instantiating crate is looked for. crates.io allows names of 64 letters.
const MOST_CRATE_BYTES: usize = 128;

/// The MD5 of a function's stable name, given its name and the MD5 of that. Most names are stable as they are.
pub(crate) fn stable_key(name: &[u8], md5: u64) -> u64 {
    let stable = stable_name(name);
    if stable == name { md5 } else { name_hash(&stable) }
}

/// Whether what is made up in `name` is all that tells it from a namesake in another file of a C or C++ program.
pub(crate) fn is_named_by_its_file(name: &[u8]) -> bool {
    split_file(name).0.is_some() || name.contains_str(UNIQUE_SUFFIX)
}

/// Whether this is the `main` at the root of a Rust crate.
pub(crate) fn is_rust_main(name: &[u8]) -> bool {
    let is_crate = |path: &[u8]| path.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    name.contains_str("4main") && stable_name(name).strip_suffix(b"::main").is_some_and(is_crate)
}

/// `name` without the codegen unit that rustc puts in front of a function that only one unit uses.
pub(crate) fn without_codegen_unit(name: &[u8]) -> &[u8] {
    match split_file(name) {
        (None, symbol) => symbol,
        (Some(_), _) => name,
    }
}

fn stable_name(name: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr3(b'.', b';', b':', name).is_none() && !is_rust_symbol(name) {
        return name.into();
    }
    let (file, symbol) = split_file(name);
    let symbol = without_suffix(&without_suffix(symbol, PROMOTED_SUFFIX), UNIQUE_SUFFIX);
    if let Some(path) = rust_path(&symbol) {
        return path.into_bytes().into();
    }
    match file {
        Some(file) => {
            let last_slash = file.rfind_byteset(b"/\\");
            let base_name = &file[last_slash.map_or(0, |slash| slash + 1)..];
            [base_name, b";", &symbol].concat().into()
        }
        None => symbol.into(),
    }
}

/// The source file of a static function, and the symbol. A codegen unit of rustc is no source file.
fn split_file(name: &[u8]) -> (Option<&[u8]>, &[u8]) {
    match StaticName::parse(name) {
        Some(StaticName { file, symbol, .. }) if file.contains_str("-cgu.") || is_rust_symbol(symbol) => (None, symbol),
        Some(StaticName { file, symbol, .. }) => (Some(file), symbol),
        None => (None, name),
    }
}

/// `symbol` without `suffix` and the number after it. Another suffix may follow, as in `f.__uniq.12.cold`.
fn without_suffix(symbol: &[u8], suffix: &str) -> Vec<u8> {
    if let Some((before, after)) = symbol.split_once_str(suffix) {
        let (number, rest) = after.split_at(after.find_byte(b'.').unwrap_or(after.len()));
        if !number.is_empty() && number.iter().all(u8::is_ascii_hexdigit) {
            return [before, rest].concat();
        }
    }
    symbol.to_vec()
}

fn is_rust_symbol(symbol: &[u8]) -> bool {
    matches!(symbol, [b'_', b'R', b'A'..=b'Z', ..]) || older_rust_symbol_length(symbol).is_some()
}

/// The length, without any suffix, of a symbol in Rust's older mangling. Only its hash tells it from a C++ symbol.
pub(crate) fn older_rust_symbol_length(symbol: &[u8]) -> Option<usize> {
    if !symbol.starts_with(b"_ZN") {
        return None;
    }
    let is_hash = |&start: &usize| match symbol.get(start..start + RUST_HASH_BYTES) {
        Some([_, _, _, digits @ .., b'E']) => digits.iter().all(u8::is_ascii_hexdigit),
        _ => false,
    };
    symbol.rfind("17h").filter(is_hash).map(|start| start + RUST_HASH_BYTES)
}

/// The path that a Rust symbol stands for. Demangling drops hashes and disambiguators, and follows back references.
fn rust_path(symbol: &[u8]) -> Option<String> {
    if !is_rust_symbol(symbol) {
        return None;
    }
    let symbol = str::from_utf8(symbol).ok()?;
    let mut path = BoundedText::default();
    write!(path, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    if let Some(name) = instantiating_crate(symbol) {
        write!(path, " in {name}").ok()?;
    }
    // The demangler prints these in place of what it could not follow, so different symbols would get one path.
    let is_whole = !path.0.contains("{invalid syntax}") && !path.0.contains("{recursion limit reached}");
    is_whole.then_some(path.0)
}

/// The name of the crate that an instance of a generic was compiled in. Each crate of a program may have its own.
///
/// A symbol of the v0 mangling ends in that crate, as `C…` or as a back reference `B…_` to where it was spelled. The
/// demangler skips it. It starts where the symbol could end without it.
fn instantiating_crate(symbol: &str) -> Option<&str> {
    let symbol = symbol.split('.').next()?;
    let encoded = symbol.strip_prefix("_R")?;
    for (start, _) in symbol.rmatch_indices(['B', 'C']) {
        let (path, end) = symbol.split_at(start);
        if end.len() > MOST_CRATE_BYTES {
            break;
        }
        let name = match end.strip_prefix('B') {
            Some(reference) => base_62(reference).and_then(|offset| crate_root(encoded.get(offset..)?)),
            None => crate_root(end).filter(|(_, rest)| rest.is_empty()),
        };
        if let Some((name, _)) = name
            && rustc_demangle::try_demangle(path).is_ok()
        {
            return Some(name);
        }
    }
    None
}

/// Reads `C`, an optional disambiguator `s…_`, a length and a name. Returns the name and what follows it.
fn crate_root(encoded: &str) -> Option<(&str, &str)> {
    let mut rest = encoded.strip_prefix('C')?;
    if rest.starts_with('s') {
        rest = rest.split_once('_')?.1;
    }
    let (length, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
    rest.strip_prefix('_').unwrap_or(rest).split_at_checked(length.parse().ok()?)
}

/// A whole number of the v0 mangling: `_` is 0, and otherwise the digits before the `_` give one less than the number.
fn base_62(encoded: &str) -> Option<usize> {
    const DIGITS: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let digits = encoded.strip_suffix('_')?;
    let mut number = 0usize;
    for digit in digits.chars() {
        number = number.checked_mul(DIGITS.len())?.checked_add(DIGITS.find(digit)?)?;
    }
    number.checked_add(usize::from(!digits.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_compiler_made_up_is_dropped() {
        for (name, stable) in [
            ("_ZN3app5parse17h0123456789abcdefE", "app::parse"),
            ("app.5f3a-cgu.07;_ZN3app5parse17hfedcba9876543210E.llvm.42", "app::parse"),
            ("1a2b3c4d5e6f7g8h:_RNvCs1a_3app5parse", "app::parse"),
            ("app.5f3a-cgu.0;exported", "exported"),
            ("_RINvCs1a_3app4sortmEB2_", "app::sort::<u32> in app"),
            ("_RINvCs1a_3lib4sortmECsCB_4CBOR.cold", "lib::sort::<u32>.cold in CBOR"),
            ("_RNvCs1a_3app5C3lib", "app::C3lib"),
            // The second hash is longer, which shifts the back reference to the module.
            ("_RNvMs_NtCs1a_3app3geoNtB4_5Shape4area", "<app::geo::Shape>::area"),
            ("_RNvMs0_NtCs1a2b3c_3app3geoNtB5_5Shape4area", "<app::geo::Shape>::area"),
            ("_RNCNvCs1a_3app4mains_0B3_", "app::main::{closure#1} in app"),
            ("/ci/1234/src/util.c;helper", "util.c;helper"),
            (r"C:\ci\util.c:helper", "util.c;helper"),
            ("_ZL6helperi.__uniq.1234.llvm.5678", "_ZL6helperi"),
            ("helper.__uniq.1234.cold", "helper.cold"),
        ] {
            assert_eq!(stable_name(name.as_bytes()).as_bstr(), stable, "{name}");
        }
    }

    #[test]
    fn other_names_stay_as_they_are() {
        let doubling = format!("_RINvC1a1fTuuE{}E", (0..40).map(|_| "TB7_B7_E").collect::<String>().repeat(400));
        for name in
            ["main", "_ZN3geo4areaEi", "_Run", "_RNv", "-[View draw:in:]", "geo::area", "f.llvm.x", "f.1", &doubling]
        {
            assert_eq!(stable_key(name.as_bytes(), 7), 7, "{name:.40}");
        }
    }
}
