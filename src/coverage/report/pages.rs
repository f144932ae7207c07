//! Where the page of each source goes in an output folder: `coverage/PATH.EXTENSION`, as `llvm-cov` has it.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hashbrown::HashSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::coverage::path;
use crate::diagnostic::{Error, Result};
use crate::system::Output;

/// A file in the output folder, by the names that lead to it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PagePath(Vec<Vec<u8>>);

impl PagePath {
    pub fn at_top(name: &str) -> Self {
        Self(vec![name.into()])
    }

    /// No recorded path can lead out of the folder: a leading `..` becomes `^`, as in gcov's output.
    pub fn of_source(source: &[u8], extension: &str) -> Self {
        let tidy = path::without_dots(source);
        let safe = |name: &[u8]| match name {
            b".." => b"^".to_vec(),
            _ if cfg!(windows) => name.replace(":", ""),
            _ => name.replace("\0", ""),
        };
        let mut names: Vec<_> = [&b"coverage"[..]].into_iter().chain(path::components(&tidy)).map(safe).collect();
        if let Some(last) = names.last_mut() {
            last.extend([b".", extension.as_bytes()].concat());
        }
        Self(names)
    }

    /// A page for each of `sources`. Where two would share one, as `/a.c` and `a.c` do, the later gets a number.
    pub fn of_sources<'a>(sources: impl Iterator<Item = &'a [u8]>, extension: &str) -> Vec<Self> {
        let mut taken = HashSet::new();
        let assign = |source| {
            let mut page = Self::of_source(source, extension);
            for number in 2.. {
                if taken.insert(page.clone()) {
                    break;
                }
                page = Self::of_source(source, &format!("{number}.{extension}"));
            }
            page
        };
        sources.map(assign).collect()
    }

    /// Its address from the top of the folder.
    pub fn url(&self) -> String {
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
        self.0.iter().map(|name| percent_encode(name, RESERVED).to_string()).collect::<Vec<_>>().join("/")
    }

    /// The address of the top of the folder, from this page.
    pub fn url_of_top(&self) -> String {
        "../".repeat(self.0.len() - 1)
    }

    /// Replaces the file in one step, and makes the folders above it.
    pub fn write(&self, folder: &Path, content: &[u8]) -> Result<()> {
        let file: PathBuf = self.0.iter().fold(folder.into(), |above, name| above.join(name.to_path_lossy()));
        let parent = file.parent().unwrap_or(folder);
        crate::system::create_folders(parent).map_err(|error| Error::io(parent, error))?;
        Output::file(file).produce(|out| Ok(out.write_all(content)?)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_stay_in_their_folder_and_apart() {
        let sources = ["/src/a b.c", "src/a b.c", "../../up#.c"].map(str::as_bytes);
        let urls: Vec<_> = PagePath::of_sources(sources.into_iter(), "html").iter().map(PagePath::url).collect();
        assert_eq!(urls, ["coverage/src/a%20b.c.html", "coverage/src/a%20b.c.2.html", "coverage/%5E/%5E/up%23.c.html"]);
    }
}
