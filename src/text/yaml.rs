//! YAML laid out and quoted as LLVM's `yaml::Output` prints it.

use std::fmt::Display;

use bstr::ByteSlice;

use super::{Spaces, put};

/// Values start this far after the start of their key, if the key is short enough.
const KEY_WIDTH: usize = 17;
/// An item in brackets that would start past this column goes on a new line.
const WRAP_COLUMN: usize = 80;

/// Builds YAML a line at a time. The caller gives the indentation.
#[derive(Default)]
pub(crate) struct Emitter {
    pub text: Vec<u8>,
}

impl Emitter {
    /// Starts a line.
    pub fn indent(&mut self, indent: &str) -> &mut Self {
        put!(self.text, indent);
        self
    }

    /// Starts a line whose value follows the key.
    pub fn key(&mut self, indent: &str, key: &str) -> &mut Self {
        put!(self.text, indent, key, ": ", Spaces(KEY_WIDTH.saturating_sub(key.len() + 2)));
        self
    }

    /// Ends the line with `value` as it is.
    pub fn line(&mut self, value: impl Display) {
        self.push(value);
        self.text.push(b'\n');
    }

    /// Ends the line with a string, quoted if it could be read as anything else.
    pub fn string(&mut self, value: &[u8]) {
        let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-^., \t".contains(byte);
        if value.iter().any(|&byte| !(b' '..=b'~').contains(&byte) && byte != b'\t') {
            self.escaped(value);
        } else if value.iter().all(plain) && !is_ambiguous(value) {
            self.line(value.as_bstr());
        } else {
            self.line(format_args!("'{}'", value.replace("'", "''").as_bstr()));
        }
    }

    /// Ends the line with `items` between a pair of `brackets`.
    pub fn flow(&mut self, [open, close]: [char; 2], items: impl IntoIterator<Item = impl Display>) {
        let mut line_start = self.text.rfind_byte(b'\n').map_or(0, |newline| newline + 1);
        self.push(format_args!("{open} "));
        let first_column = self.text.len() - line_start;
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                put!(self.text, ", ");
            }
            if self.text.len() - line_start > WRAP_COLUMN {
                line_start = self.text.len() + 1;
                put!(self.text, "\n", Spaces(first_column));
            }
            self.push(item);
        }
        self.line(format_args!(" {close}"));
    }

    fn escaped(&mut self, value: &[u8]) {
        self.push('"');
        for letter in value.chars() {
            match "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}"
                .chars()
                .position(|known| known == letter)
            {
                Some(index) => self.text.extend([b'\\', br#"0abtnvfre"\N_LP"#[index]]),
                None if letter.is_control() => self.push(format_args!("\\x{:02X}", u32::from(letter))),
                None => self.push(letter),
            }
        }
        self.line('"');
    }

    fn push(&mut self, value: impl Display) {
        put!(self.text, format_args!("{value}"));
    }
}

/// Whether text of harmless characters would still not be read back as that string.
fn is_ambiguous(value: &[u8]) -> bool {
    const WORDS: [&str; 15] = [
        "null", "Null", "NULL", "true", "True", "TRUE", "false", "False", "FALSE", ".nan", ".NaN", ".NAN", ".inf",
        ".Inf", ".INF",
    ];
    let text = value.to_str_lossy();
    let digits_after = |prefix, radix| {
        text.strip_prefix(prefix).is_some_and(|rest: &str| !rest.is_empty() && rest.chars().all(|c| c.is_digit(radix)))
    };
    let is_decimal = !text.starts_with(char::is_alphabetic) && text.parse::<f64>().is_ok();
    text.is_empty()
        || text.trim() != text
        || text.starts_with(['-', ','])
        || WORDS.contains(&&*text)
        || is_decimal
        || digits_after("0x", 16)
        || digits_after("0o", 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_what_would_not_read_back() {
        for (value, expected) in [
            ("a.b_c", "a.b_c"),
            ("inf", "inf"),
            ("", "''"),
            ("1e3", "'1e3'"),
            ("0x1F", "'0x1F'"),
            ("true", "'true'"),
            ("-a", "'-a'"),
            ("it's: a/b", "'it''s: a/b'"),
            ("é\n\"\x01", r#""é\n\"\x01""#),
        ] {
            let mut yaml = Emitter::default();
            yaml.string(value.as_bytes());
            assert_eq!(yaml.text.as_bstr(), format!("{expected}\n"));
        }
    }
}
