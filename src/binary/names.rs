//! The name by which profiles know a function, as LLVM's `FunctionSamples::getCanonicalFnName` gives it.

/// A function name without the suffixes that ThinLTO and partial inlining add.
pub(crate) fn canonical_name(name: &[u8]) -> &[u8] {
    without_suffixes(name, &[".llvm.", ".part."])
}

/// Removes each of `suffixes` in turn, if the name then ends in it. One that ends in a dot is followed by a number.
pub(super) fn without_suffixes<'a>(mut name: &'a [u8], suffixes: &[&str]) -> &'a [u8] {
    for suffix in suffixes {
        let Some(last_dot) = memchr::memrchr(b'.', name) else { break };
        let without_number = if suffix.ends_with('.') { &name[..=last_dot] } else { name };
        name = without_number.strip_suffix(suffix.as_bytes()).unwrap_or(name);
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_final_suffixes_are_removed() {
        for (name, canonical) in [
            ("f.llvm.1", "f"),
            ("f.part.2.llvm.1", "f"),
            ("f.llvm.1.part.2", "f.llvm.1"),
            ("f.__uniq.7.llvm.1", "f.__uniq.7"),
            ("f.llvm.1.cold", "f.llvm.1.cold"),
        ] {
            assert_eq!(canonical_name(name.as_bytes()), canonical.as_bytes());
        }
        assert_eq!(without_suffixes(b"f.llvm.1.cold", &[".cold", ".llvm."]), b"f");
    }
}
