//! Reading a tracefile, as lcov 1 and 2, grcov, `llvm-cov` and the tools of other languages write it.
//!
//! ```text
//! SF:path
//! FN:line,[last line,]name    FNDA:calls,name         up to lcov 2.1
//! FNL:index,line[,last line]  FNA:index,calls,name    from lcov 2.2 on
//! BRDA:line,[e]block,way,count or -
//! DA:line,count[,checksum]
//! end_of_record
//! ```

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use hashbrown::HashMap;

use crate::coverage::count::Count;
use crate::coverage::lines::LineCounts;
use crate::coverage::mapping::MAX_LINE;
use crate::diagnostic::{Error, Result};
use crate::system::FileBytes;
use crate::text::{self, decimal};

/// lcov 2 does not compare the calls of a function with its lines if its name has this, in a file of C or C++. The
/// export adds it where it must.
pub(in crate::coverage) const UNCHECKED_MARK: &str = " {lambda()}";

/// The counts of an lcov tracefile.
#[derive(Clone)]
pub struct Tracefile {
    /// The file that it was read from, if any.
    pub(super) path: Option<PathBuf>,
    /// Each record, with the path that it gives. A source has one for each test that ran it.
    pub(in crate::coverage) records: Vec<(Vec<u8>, Arc<TracedFile>)>,
}

/// One record of a tracefile.
#[derive(Default)]
pub(in crate::coverage) struct TracedFile {
    pub lines: LineCounts,
    /// The functions, in order of line. This is `None` if the whole tracefile has no functions.
    pub(super) functions: Option<Vec<TracedFunction>>,
    /// The line and the count of each way, in order of line. This is `None` if the whole tracefile has no branches.
    pub(super) ways: Option<Vec<(u32, Count)>>,
}

pub(super) struct TracedFunction {
    pub line: u32,
    pub last_line: Option<u32>,
    pub name: Vec<u8>,
    pub calls: u64,
}

impl Tracefile {
    /// Reads the tracefile at `path`. Its relative paths may start from a folder above it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let tracefile = Self::parse(&FileBytes::open(path)?).map_err(|error| error.in_file(path.display()))?;
        Ok(Self { path: Some(path.to_owned()), ..tracefile })
    }

    /// Reads the text of a tracefile.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let content = text::decode(bytes)?;
        let mut records = Vec::new();
        let mut open_record = None;
        let mut last_number = 1;
        for (number, line) in text::lines(&content) {
            read_line(line.trim_ascii_start(), &mut open_record, &mut records)
                .map_err(|error| error.at_line(number))?;
            last_number = number;
        }
        if open_record.is_some() {
            return Err(Error::malformed("the tracefile is cut short: end_of_record is missing").at_line(last_number));
        }
        if records.iter().all(|(_, file)| file.lines.is_empty()) {
            return Err(Error::malformed("the tracefile has no counts of lines"));
        }
        let has_functions = records.iter().any(|(_, file)| file.functions.is_some());
        let has_ways = records.iter().any(|(_, file)| file.ways.is_some());
        for (_, file) in &mut records {
            file.functions = file.functions.take().or(has_functions.then(Vec::new));
            file.ways = file.ways.take().or(has_ways.then(Vec::new));
        }
        Ok(Self { path: None, records: records.into_iter().map(|(path, file)| (path, Arc::new(file))).collect() })
    }

    /// What messages call it.
    pub(in crate::coverage) fn name(&self) -> String {
        self.path.as_ref().map_or("tracefile".to_owned(), |path| path.display().to_string())
    }
}

impl fmt::Debug for Tracefile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracefile").field("path", &self.path).field("records", &self.records.len()).finish()
    }
}

fn read_line<'a>(
    line: &'a [u8],
    open_record: &mut Option<OpenRecord<'a>>,
    records: &mut Vec<(Vec<u8>, TracedFile)>,
) -> Result<()> {
    if line.starts_with(b"#") {
        return Ok(());
    }
    // `cat` joins two tracefiles without a line break if the first has none at its end.
    if let Some(rest) = line.strip_prefix(b"end_of_record").filter(|rest| !rest.starts_with(b"end")) {
        records.extend(open_record.take().map(|record| (record.path.to_vec(), record.finish())));
        return if rest.is_empty() { Ok(()) } else { read_line(rest, open_record, records) };
    }
    let entry = line.split_once_str(":").filter(|(key, _)| !key.is_empty() && key.iter().all(u8::is_ascii_uppercase));
    match (entry, open_record.as_mut()) {
        (None, _) => Err(Error::malformed("not a line of an lcov tracefile, such as SF:main.c or DA:7,1")),
        (Some((b"SF" | b"KF", _)), Some(_)) => Err(Error::malformed("a record starts before end_of_record")),
        (Some((b"SF" | b"KF", [])), None) => Err(Error::malformed("a record has no path")),
        (Some((b"SF" | b"KF", path)), None) => {
            *open_record = Some(OpenRecord { path, ..OpenRecord::default() });
            Ok(())
        }
        (Some((key, value)), Some(record)) => record.add(key, value),
        (Some((b"DA" | b"BRDA", _)), None) => Err(Error::malformed("a count comes before SF: has named its source")),
        (Some(_), None) => Ok(()),
    }
}

/// The entries of a record, as they are read.
#[derive(Default)]
struct OpenRecord<'a> {
    path: &'a [u8],
    lines: Vec<(u32, Count)>,
    functions: Vec<TracedFunction>,
    /// Indices into `functions`, by name or by the index of `FNL`.
    function_indices: HashMap<&'a [u8], usize>,
    calls: Vec<(&'a [u8], u64)>,
    /// The value of `FNF`.
    stated_functions: Option<u64>,
    ways: Vec<(u32, Count)>,
    /// Indices into `ways`, by all that comes before the count.
    way_indices: HashMap<&'a [u8], usize>,
}

impl<'a> OpenRecord<'a> {
    /// Totals are worked out anew, and entries of other kinds have no place in the model.
    fn add(&mut self, key: &[u8], value: &'a [u8]) -> Result<()> {
        let (first, rest) = value.split_once_str(",").unwrap_or((value, b""));
        let (second, after_second) = rest.split_once_str(",").unwrap_or((rest, b""));
        match key {
            b"DA" => self.lines.push((line_number(first)?, count(second)?)),
            b"FN" => match line_number(second).ok().filter(|_| !after_second.is_empty()) {
                Some(last_line) => self.add_function(after_second, line_number(first)?, Some(last_line)),
                None => self.add_function(rest, line_number(first)?, None),
            },
            b"FNL" => self.add_function(first, line_number(second)?, line_number(after_second).ok()),
            b"FNDA" => self.calls.push((rest, count(first)?.or_zero())),
            b"FNA" => {
                let index =
                    self.function_indices.get(first).ok_or_else(|| Error::malformed("FNA has no FNL before it"))?;
                self.functions[*index].name = unmarked(after_second);
                self.calls.push((first, count(second)?.or_zero()));
            }
            b"FNF" => self.stated_functions = decimal(value),
            b"BRDA" => {
                // The name of a way may be an expression, with commas in it.
                let (way, taken) = value.rsplit_once_str(",").unwrap_or_default();
                let line = line_number(first)?;
                let taken = if taken == b"-" { Count::ZERO } else { count(taken)? };
                let index = *self.way_indices.entry(way).or_insert(self.ways.len());
                match self.ways.get_mut(index) {
                    Some((_, sum)) => *sum = sum.plus(taken),
                    None => self.ways.push((line, taken)),
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_function(&mut self, key: &'a [u8], line: u32, last_line: Option<u32>) {
        if *self.function_indices.entry(key).or_insert(self.functions.len()) == self.functions.len() {
            self.functions.push(TracedFunction { line, last_line, name: unmarked(key), calls: 0 });
        }
    }

    fn finish(mut self) -> TracedFile {
        for (key, calls) in self.calls {
            if let Some(&index) = self.function_indices.get(key) {
                self.functions[index].calls = self.functions[index].calls.saturating_add(calls);
            }
        }
        // Some tools put what they cannot place on line 0.
        self.lines.retain(|&(line, _)| line > 0);
        self.functions.retain(|function| function.line > 0);
        self.ways.retain(|&(line, _)| line > 0);
        self.lines.sort_by_key(|&(line, _)| line);
        self.functions.sort_by_key(|function| function.line);
        self.ways.sort_by_key(|&(line, _)| line);

        // `llvm-cov` lists each instantiation, but counts those on one line as one function.
        if self.stated_functions.is_some_and(|stated| stated < self.functions.len() as u64) {
            self.functions.dedup_by(|later, first| {
                first.calls = first.calls.saturating_add(if later.line == first.line { later.calls } else { 0 });
                later.line == first.line
            });
        }
        let mut lines = LineCounts::default();
        for entries in self.lines.chunk_by(|left, right| left.0 == right.0) {
            let line = entries[0].0;
            lines.push_run(line..line + 1, entries.iter().map(|&(_, count)| count).fold(Count::ZERO, Count::plus));
        }
        let functions = Some(self.functions).filter(|functions| !functions.is_empty());
        TracedFile { lines, functions, ways: Some(self.ways).filter(|ways| !ways.is_empty()) }
    }
}

fn unmarked(name: &[u8]) -> Vec<u8> {
    name.strip_suffix(UNCHECKED_MARK.as_bytes()).unwrap_or(name).to_vec()
}

fn line_number(digits: &[u8]) -> Result<u32> {
    match decimal(digits.trim_ascii()) {
        Some(line @ ..=MAX_LINE) => Ok(line as u32),
        Some(_) => Err(Error::limit(format_args!("a line number is past the limit of {MAX_LINE}"))),
        None => Err(Error::malformed(format_args!("expected a line number, and not '{}'", digits.as_bstr()))),
    }
}

/// Perl writes a large count as `1.5e+19`. A count below zero is unknown, and `llvm-cov` writes it as a huge one.
fn count(digits: &[u8]) -> Result<Count> {
    let digits = digits.trim_ascii();
    let inexact = || digits.to_str().ok()?.parse::<f64>().ok().filter(|number| number.is_finite());
    let count = decimal(digits).or_else(|| inexact().map(|number| if number < 0.0 { u64::MAX } else { number as u64 }));
    match count {
        Some(count) if i64::try_from(count).is_ok() => Ok(Count::exactly(count)),
        Some(_) => Ok(Count::at_least(0)),
        None => Err(Error::malformed(format_args!("expected a count, and not '{}'", digits.as_bstr()))),
    }
}
