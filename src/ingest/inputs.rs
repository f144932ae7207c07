//! The paths that a merge is given, and the list files that name them.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use bstr::ByteSlice;
use rayon::slice::ParallelSliceMut;

use crate::diagnostic::{Error, Result};
use crate::profile::Weight;
use crate::{system, text};

/// The path that stands for standard input.
pub(crate) const STDIN: &str = "-";

/// The longest line of a list. It is far longer than any path, and lets a file that is no list be refused at once.
const MAX_LINE: usize = 64 << 10;

/// Paths to merge, in order, each with its weight.
///
/// A path names a profile, a directory of them, a compressed file, a tar archive or a pipe; `-` is
/// standard input. Nothing is opened before the merge, and a path costs little more than its bytes.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The paths, each ended by a zero byte.
    bytes: Vec<u8>,
    starts: Vec<usize>,
    /// Each change of weight, with the index of the first path that has it.
    weights: Vec<(usize, Weight)>,
    reads_stdin: bool,
}

impl Inputs {
    /// Adds a path. Every count of the profiles in it is multiplied by `weight`, which is at least 1.
    pub fn add(&mut self, path: impl AsRef<Path>, weight: u64) -> Result<()> {
        self.add_scaled(path, Weight::whole(weight)?)
    }

    /// Like [`Self::add`], with a weight that may be a fraction. The merge rounds each sum once, at its end.
    pub fn add_scaled(&mut self, path: impl AsRef<Path>, weight: Weight) -> Result<()> {
        self.add_bytes(path.as_ref().as_os_str().as_encoded_bytes(), weight)
    }

    /// Adds the lines of a list file, each `PATH` or `WEIGHT,PATH`. Lines that start with `#` are comments.
    pub fn add_list(&mut self, list: impl AsRef<Path>) -> Result<()> {
        let list = list.as_ref();
        let added = if list == Path::new(STDIN) {
            self.claim_stdin().and_then(|()| self.add_lines(std::io::stdin()))
        } else {
            system::open(list).map_err(Error::from).and_then(|(file, _)| self.add_lines(file))
        };
        added.map_err(|error| error.in_file(list.display()))
    }

    /// Adds `WEIGHT,PATH`.
    pub(crate) fn add_weighted(&mut self, entry: &[u8]) -> Result<()> {
        let split = || {
            let (weight, path) = entry.split_once_str(",").unwrap_or_default();
            Ok((weight.trim_ascii().to_str_lossy().parse()?, path.trim_ascii_start()))
        };
        let found = |error: Error| error.context(format_args!("expected WEIGHT,PATH but found '{}'", entry.as_bstr()));
        split().map_err(found).and_then(|(weight, path)| self.add_bytes(path, weight))
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len()
    }

    pub(crate) fn get(&self, index: usize) -> (Cow<'_, Path>, Weight) {
        let rest = &self.bytes[self.starts[index]..];
        let path = &rest[..rest.find_byte(0).unwrap_or(rest.len())];
        let change = self.weights.partition_point(|&(first, _)| first <= index) - 1;
        (path.to_path_lossy(), self.weights[change].1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Cow<'_, Path>, Weight)> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Each weight, once for every run of paths that has it.
    pub(crate) fn weights(&self) -> impl Iterator<Item = Weight> {
        self.weights.iter().map(|&(_, weight)| weight)
    }

    /// Sorts paths of one weight by their bytes.
    pub(super) fn sort(&mut self) {
        // Distinct paths differ at or before their zero byte, so their ends need not be found.
        self.starts.par_sort_unstable_by_key(|&start| &self.bytes[start..]);
    }

    fn add_lines(&mut self, list: impl Read) -> Result<()> {
        let mut list = BufReader::new(text::reader(list));
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            if list.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            self.add_line(&line).map_err(|error| error.at_line(number))?;
        }
        Ok(())
    }

    fn add_line(&mut self, line: &[u8]) -> Result<()> {
        match line.trim_ascii() {
            entry if line.len() == MAX_LINE || entry.contains(&0) || entry.contains(&b'\r') => {
                Err(Error::usage("not a list of inputs: expected text with one path on each line, ended by LF or CRLF"))
            }
            [] | [b'#', ..] => Ok(()),
            entry if entry.contains(&b',') => self.add_weighted(entry),
            path => self.add_bytes(path, Weight::ONE),
        }
    }

    fn add_bytes(&mut self, path: &[u8], weight: Weight) -> Result<()> {
        if path.is_empty() || path.contains(&0) {
            return Err(Error::usage(format_args!("{:?} is not the name of a file", path.as_bstr())));
        }
        system::refuse_url(&path.to_path_lossy()).map_err(|error| Error::usage(error).in_file(path.as_bstr()))?;
        if path == STDIN.as_bytes() {
            self.claim_stdin()?;
        }
        if self.weights.last().is_none_or(|&(_, last)| last != weight) {
            self.weights.push((self.len(), weight));
        }
        self.starts.push(self.bytes.len());
        self.bytes.extend_from_slice(path);
        self.bytes.push(0);
        Ok(())
    }

    fn claim_stdin(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.reads_stdin, true) {
            return Err(Error::usage("standard input can be read only once"));
        }
        Ok(())
    }
}
