//! Writing JSON: our own reports, and the strings of the formats that LLVM defines.

use std::io::{self, Write};

use bstr::ByteSlice;
use serde::Serialize;

use super::append::{Piece, put};
use crate::diagnostic::Result;
use crate::system::write_in_order;

/// How many rows one thread formats at a time.
const ROWS_PER_PART: usize = 1024;
/// What comes before each row of a list. The first row goes without the comma.
const BEFORE_ROW: &str = ",\n    ";

/// Writes a report as one object, without holding it in memory, since a list may have millions of rows.
///
/// Each field has a line, and so has each row of a list, which suits `grep` and `diff` as well as `jq`:
///
/// ```text
/// {
///   "total": 70,
///   "functions": [
///     {"name":"main","total":60},
///     {"name":"parse","total":10}
///   ]
/// }
/// ```
pub(crate) struct JsonObject<W> {
    out: W,
    has_fields: bool,
    /// Whether the list that is open has a row yet.
    has_rows: bool,
}

/// Some neighbouring rows of a list, which one thread formats.
pub(crate) struct JsonRows<'a>(&'a mut Vec<u8>);

impl JsonRows<'_> {
    pub fn push(&mut self, row: impl Serialize) {
        put!(self.0, BEFORE_ROW);
        // Writing to a `Vec` cannot fail, and no row holds a map whose keys are not strings.
        _ = serde_json::to_writer(&mut *self.0, &row);
    }
}

impl<W: Write> JsonObject<W> {
    pub fn new(out: W) -> Self {
        Self { out, has_fields: false, has_rows: false }
    }

    pub fn field(&mut self, key: &str, value: impl Serialize) -> Result<&mut Self> {
        self.key(key)?;
        serde_json::to_writer(&mut self.out, &value).map_err(io::Error::from)?;
        Ok(self)
    }

    /// Writes a list of what `describe` makes of each item, on all threads.
    pub fn list<'i, T: Sync, Row: Serialize>(
        &mut self,
        key: &str,
        items: &'i [T],
        describe: impl Fn(&'i T) -> Row + Sync,
    ) -> Result<&mut Self> {
        let parts: Vec<_> = items.chunks(ROWS_PER_PART).collect();
        self.list_in_parts(key, parts.len(), |part, rows| {
            for item in parts[part] {
                rows.push(describe(item));
            }
        })
    }

    /// Writes a list of the rows that `fill` gives for each part, on all threads. A part may have none.
    pub fn list_in_parts(
        &mut self,
        key: &str,
        parts: usize,
        fill: impl Fn(usize, &mut JsonRows<'_>) + Sync,
    ) -> Result<&mut Self> {
        self.open_list(key)?;
        write_in_order(&mut OpenList(self), parts, |part, text| fill(part, &mut JsonRows(text)))?;
        self.close_list()
    }

    /// Starts a list whose rows arrive one at a time, through [`Self::row`].
    pub fn open_list(&mut self, key: &str) -> Result<()> {
        self.key(key)?;
        self.has_rows = false;
        Ok(self.out.write_all(b"[")?)
    }

    pub fn row(&mut self, row: impl Serialize) -> Result<()> {
        let mut text = Vec::new();
        JsonRows(&mut text).push(row);
        Ok(OpenList(self).write_all(&text)?)
    }

    pub fn close_list(&mut self) -> Result<&mut Self> {
        self.out.write_all(if self.has_rows { b"\n  ]" } else { b"]" })?;
        Ok(self)
    }

    /// Ends the object, which must have at least one field.
    pub fn end(&mut self) -> Result<()> {
        Ok(self.out.write_all(b"\n}\n")?)
    }

    fn key(&mut self, key: &str) -> io::Result<()> {
        let separator = if self.has_fields { "," } else { "{" };
        self.has_fields = true;
        write!(self.out, "{separator}\n  \"{key}\": ")
    }
}

/// Passes formatted rows on, without the comma before the first. No thread can know that its row is the first.
struct OpenList<'a, W>(&'a mut JsonObject<W>);

impl<W: Write> Write for OpenList<'_, W> {
    fn write(&mut self, rows: &[u8]) -> io::Result<usize> {
        if !self.0.has_rows && !rows.is_empty() {
            self.0.has_rows = true;
            return Ok(",".len());
        }
        self.0.out.write(rows)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.out.flush()
    }
}

/// A string in one of LLVM's JSON formats. Bytes that are not UTF-8 become U+FFFD.
///
/// `llvm::json` has no short escapes for backspace and form feed, so serde_json would give other bytes.
pub(crate) struct JsonString<'a>(pub &'a [u8]);

impl Piece for JsonString<'_> {
    fn push_to(self, out: &mut Vec<u8>) {
        let is_special = |byte: u8| !(b' '..0x80).contains(&byte) | (byte == b'"') | (byte == b'\\');
        // Unlike `any`, a fold has no early exit, so it compiles to a vector loop.
        let has_special = self.0.iter().fold(false, |found, &byte| found | is_special(byte));
        if !has_special {
            return put!(out, "\"", self.0, "\"");
        }
        put!(out, "\"");
        for letter in self.0.chars() {
            match letter {
                '"' | '\\' | '\t' | '\n' | '\r' => put!(out, format_args!("{}", letter.escape_default())),
                ..' ' => put!(out, format_args!("\\u{:04x}", u32::from(letter))),
                _ => put!(out, &*letter.encode_utf8(&mut [0; 4])),
            }
        }
        put!(out, "\"");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_valid_wherever_their_first_row_comes() -> Result<()> {
        let mut out = Vec::new();
        let mut object = JsonObject::new(&mut out);
        object.field("total", u128::MAX)?;
        object.list("none", &[0; 0], |number| number)?;
        object.list_in_parts("late", 4, |part, rows| (1..part).for_each(|row| rows.push([part, row])))?;
        object.open_list("single")?;
        object.row("a\"")?;
        object.close_list()?.end()?;
        let expected = r#"{
  "total": 340282366920938463463374607431768211455,
  "none": [],
  "late": [
    [2,1],
    [3,1],
    [3,2]
  ],
  "single": [
    "a\""
  ]
}
"#;
        assert_eq!(out.as_bstr(), expected);
        Ok(())
    }

    #[test]
    fn strings_are_escaped_as_by_llvm() {
        let mut out = Vec::new();
        put!(out, JsonString(b"a\"\\\t\x08\x7f\xe9'\xc3\xa9"));
        assert_eq!(out, "\"a\\\"\\\\\\t\\u0008\x7f\u{fffd}'é\"".as_bytes());
    }
}
