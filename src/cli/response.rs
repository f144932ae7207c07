//! Response files: `@FILE` stands for the words in that file.

use std::ffi::OsString;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use bstr::{ByteSlice, ByteVec};

use crate::diagnostic::{Error, Result};
use crate::text;

/// How deep response files may name one another.
const MAX_DEPTH: usize = 32;
/// How many response files one command line may read, counting repeats.
const MAX_FILES: usize = 10_000;

/// Replaces each `@FILE` with its words. Where there is no such file, the word stays as it is.
pub(super) fn expand(words: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>> {
    let mut expansion = ExpandedWords::default();
    for word in words {
        expansion.add(word)?;
    }
    Ok(expansion.words)
}

#[derive(Default)]
struct ExpandedWords {
    words: Vec<OsString>,
    /// The files being expanded, outermost first.
    open: Vec<PathBuf>,
    files_read: usize,
}

impl ExpandedWords {
    fn add(&mut self, word: OsString) -> Result<()> {
        let Some(path) = word.as_encoded_bytes().strip_prefix(b"@").map(ByteSlice::to_path_lossy) else {
            self.words.push(word);
            return Ok(());
        };
        match std::fs::read(&path) {
            Ok(bytes) => self.add_file(&path, &bytes).map_err(|error| error.in_file(path.display()))?,
            Err(error) if error.kind() == NotFound => self.words.push(word),
            Err(error) => return Err(Error::io(&path, error)),
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.files_read += 1;
        if self.open.iter().any(|open| open == path) {
            return Err(Error::usage("recursive expansion of a response file"));
        }
        if self.open.len() == MAX_DEPTH || self.files_read > MAX_FILES {
            let cause = format!("response files may nest {MAX_DEPTH} deep and number {MAX_FILES} in all");
            return Err(Error::limit(cause));
        }
        self.open.push(path.to_owned());
        let split = if cfg!(windows) { split_as_windows } else { split_as_unix };
        for word in split(&text::decode(bytes)?) {
            self.add(word.into_os_string().map_err(Error::malformed)?)?;
        }
        self.open.pop();
        Ok(())
    }
}

/// Splits at white space. Quotes of either kind group, and a backslash escapes even inside them.
fn split_as_unix(text: &[u8]) -> Vec<Vec<u8>> {
    let mut bytes = text.iter().copied();
    std::iter::from_fn(move || {
        let mut word = Vec::new();
        let mut quote = None;
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => word.push(bytes.next().unwrap_or(byte)),
                _ if quote == Some(byte) => quote = None,
                _ if quote.is_some() => word.push(byte),
                b'"' | b'\'' => quote = Some(byte),
                _ if !byte.is_ascii_whitespace() => word.push(byte),
                _ if word.is_empty() => {}
                _ => break,
            }
        }
        (!word.is_empty()).then_some(word)
    })
    .collect()
}

/// Splits as Windows does a command line. Only double quotes group, and backslashes escape only in front of one.
fn split_as_windows(text: &[u8]) -> Vec<Vec<u8>> {
    let mut bytes = text.iter().copied().peekable();
    std::iter::from_fn(move || {
        while bytes.next_if(u8::is_ascii_whitespace).is_some() {}
        bytes.peek()?;
        let mut word = Vec::new();
        let mut is_quoted = false;
        let mut backslashes = 0_usize;
        while let Some(byte) = bytes.next_if(|byte| is_quoted || !byte.is_ascii_whitespace()) {
            if byte == b'"' {
                // Each pair of backslashes stands for one, and an odd one escapes the quote.
                word.truncate(word.len() - backslashes.div_ceil(2));
                let is_literal = backslashes % 2 == 1 || (is_quoted && bytes.next_if_eq(&b'"').is_some());
                if is_literal {
                    word.push(byte);
                } else {
                    is_quoted = !is_quoted;
                }
            } else {
                word.push(byte);
            }
            backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
        }
        Some(word)
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        split_as_unix(text.as_bytes()).into_iter().map(|word| String::from_utf8(word).unwrap()).collect()
    }

    #[test]
    fn on_windows_apostrophes_and_most_backslashes_are_plain_text() {
        let text = r#"C:\O'Neil\a  "\\host\b c\\" d\"e "f""g" "" h\\\"i"#.to_owned() + "\r\n";
        let expected = [r"C:\O'Neil\a", r"\\host\b c\", r#"d"e"#, r#"f"g"#, "", r#"h\"i"#];
        assert_eq!(split_as_windows(text.as_bytes()), expected.map(str::as_bytes));
    }

    #[test]
    fn quotes_group_and_backslashes_escape() {
        assert_eq!(words("a\\ b 'c d'\"e'\"\r\n'f\\'g'"), ["a b", "c de'", "f'g"]);
    }

    #[test]
    fn empty_quotes_vanish_and_an_open_one_runs_to_the_end() {
        assert_eq!(words("\"\" # '' \"a b"), ["#", "a b"]);
    }
}
