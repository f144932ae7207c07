//! Reports as one JSON object, whose lists may have a million rows.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

use crate::diagnostic::Result;
use crate::system::write_in_order;
use crate::text::demangle;

/// Rows that one thread demangles and formats at a time.
const ROWS_PER_TASK: usize = 1024;

/// Writes an object with a line for each field and for each row of a list.
pub(super) struct JsonObject<'a> {
    out: &'a mut dyn Write,
    separator: &'static str,
}

impl<'a> JsonObject<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, separator: "{" }
    }

    pub fn field(&mut self, key: &str, value: impl Serialize) -> Result<&mut Self> {
        self.key(key)?;
        serde_json::to_writer(&mut *self.out, &value).map_err(io::Error::from)?;
        Ok(self)
    }

    /// Writes what `describe` makes of each row.
    pub fn list<'r, T: Sync, R: Serialize>(
        &mut self,
        key: &str,
        rows: &'r [T],
        describe: impl Fn(&'r T) -> R + Sync,
    ) -> Result<&mut Self> {
        self.key(key)?;
        self.out.write_all(b"[")?;
        write_in_order(self.out, rows.len().div_ceil(ROWS_PER_TASK), |task, text| {
            for (index, row) in rows.iter().enumerate().skip(task * ROWS_PER_TASK).take(ROWS_PER_TASK) {
                text.extend_from_slice(if index == 0 { b"\n    " } else { b",\n    " });
                // A vector takes any write.
                _ = serde_json::to_writer(&mut *text, &describe(row));
            }
        })?;
        self.out.write_all(if rows.is_empty() { b"]" } else { b"\n  ]" })?;
        Ok(self)
    }

    /// Ends an object that has at least one field.
    pub fn end(&mut self) -> Result<()> {
        Ok(self.out.write_all(b"\n}\n")?)
    }

    fn key(&mut self, key: &str) -> io::Result<()> {
        write!(self.out, "{}\n  \"{key}\": ", std::mem::replace(&mut self.separator, ","))
    }
}

/// Both spellings of a function's name.
#[derive(Serialize)]
pub(super) struct JsonName<'a> {
    name: Cow<'a, str>,
    mangled_name: Cow<'a, str>,
}

impl<'a> JsonName<'a> {
    pub fn new(stored: &'a [u8]) -> Self {
        Self { name: demangle(stored), mangled_name: String::from_utf8_lossy(stored) }
    }
}
