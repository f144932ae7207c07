//! The samples in the text of `perf script`. Every field is optional.
//!
//! ```text
//!  app  4242 [001] 81.5031: 100003 cycles:u:     55d0c0a01234 main+0x4 (/srv/app) 0x55d0c0a01200/0x55d0c0a01230/P/-/-/0 ...
//!  name  pid   cpu     time  period    event          address symbol and file      branches, as source/target/flags
//! ```
//!
//! With call stacks, the address gives way to one line for each frame, which starts with a tab, and the branches follow
//! on a line of their own. As in llvm-profgen, a line with only a number repeats the next sample.

use bstr::ByteSlice;

use super::sideband::{self, read_pid};
use crate::diagnostic::{Error, Result};
use crate::perf::counter::SampleKind;
use crate::profile::SCRIPT_ADDRESS_WIDTH;
use crate::text::{decimal, hexadecimal, leading_hexadecimal};

/// Linux's `PATH_MAX`, with room for the mark of a deleted file.
const LONGEST_PATH: usize = 4096 + 16;
/// Parts of the names of the events that measure time or instructions.
const TIMED_EVENTS: [&str; 3] = ["cycles", "clock", "instructions"];

pub(super) enum ScriptItem<'a> {
    /// A line about a mapping, a fork or the like.
    Sideband,
    Sample(ScriptSample<'a>),
}

pub(super) struct ScriptSample<'a> {
    pub repeats: u64,
    /// The id of its process, or that of its thread, which looks the same.
    pub pid: Option<u32>,
    pub address: Option<u64>,
    pub address_kind: SampleKind,
    pub has_call_stack: bool,
    /// The path of the file that the call stack starts in.
    pub file_of_stack: Option<&'a [u8]>,
    /// The rest of its last line, from the first branch on, with the line's end.
    branches: &'a [u8],
}

/// The unread lines of a text.
#[derive(Clone, Copy)]
pub(super) struct ScriptLines<'a> {
    text: &'a [u8],
    offset: usize,
}

impl<'a> ScriptLines<'a> {
    pub fn new(text: &'a [u8], offset: usize) -> Self {
        Self { text, offset }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The next line, with its end.
    fn next_line(&mut self) -> Option<&'a [u8]> {
        let line = self.text[self.offset..].lines_with_terminator().next()?;
        self.offset += line.len();
        Some(line)
    }

    /// The next line that is neither blank nor a comment.
    fn next_filled_line(&mut self) -> Option<&'a [u8]> {
        loop {
            let line = self.next_line()?;
            if !line.trim_ascii_start().is_empty() && !line.starts_with(b"#") {
                return Some(line);
            }
        }
    }

    fn is_at_frame(&self) -> bool {
        self.text.get(self.offset) == Some(&b'\t') && self.clone().next_line().and_then(read_frame).is_some()
    }

    pub fn next_item(&mut self) -> Option<Result<ScriptItem<'a>>> {
        let mut line = self.next_filled_line()?;
        let mut repeats = None;
        // A pid before a call stack is a number alone too, but perf prints a space after it.
        let may_be_pid = self.is_at_frame() && line.contains(&b' ');
        if !may_be_pid && let Some(number) = decimal(line.trim_ascii_end()) {
            repeats = Some(number);
            line = self.next_filled_line().unwrap_or_default();
        }
        let (head, branches) = split_at_branches(line);
        if branches.is_empty() && repeats.is_none() && sideband::is_sideband(head) {
            return Some(Ok(ScriptItem::Sideband));
        }
        let mut sample = ScriptSample {
            repeats: repeats.unwrap_or(1),
            pid: None,
            address: None,
            address_kind: SampleKind::TimedAddress,
            has_call_stack: false,
            file_of_stack: None,
            branches,
        };
        if branches.is_empty() && read_frame(line).is_some() {
            self.offset -= line.len();
            self.read_call_stack(&mut sample);
        } else if branches.is_empty() && self.is_at_frame() {
            sample.read_fields_before_address(head);
            self.read_call_stack(&mut sample);
        } else {
            sample.read_head(head);
        }
        let is_whole = sample.address.is_some() || !sample.branches.is_empty();
        if repeats.is_some() && (!is_whole || decimal(line.trim_ascii_end()).is_some()) {
            return Some(Err(Error::malformed(
                "a number on a line of its own must be followed by the sample that it repeats",
            )));
        }
        if !is_whole && sample.pid.is_none() {
            return Some(Err(Error::malformed("this line is not a sample or an event that perf script prints")));
        }
        Some(Ok(ScriptItem::Sample(sample)))
    }

    /// Reads the frames, and the branches if they follow.
    fn read_call_stack(&mut self, sample: &mut ScriptSample<'a>) {
        sample.has_call_stack = true;
        let mut ahead = *self;
        while let Some((address, file)) = ahead.next_line().and_then(read_frame) {
            // Inlined calls are frames with the same address, of which only the last names the file.
            if *sample.address.get_or_insert(address) == address
                && sample.file_of_stack.is_none_or(|known| known == b"inlined")
            {
                sample.file_of_stack = file;
            }
            *self = ahead;
        }
        let mut ahead = *self;
        if let Some(line) = ahead.next_filled_line()
            && is_branch(line.trim_ascii_start())
        {
            sample.branches = line;
            *self = ahead;
        }
    }
}

impl ScriptSample<'_> {
    /// Reads what comes before the branches of a sample that has one line.
    fn read_head(&mut self, head: &[u8]) {
        let head = head.trim_ascii_end();
        // The symbol may look like a number, and so may the name and the pid. The address is told by its width.
        let mut address_start = None;
        let mut start = 0;
        while let Some(word) = head[start..].fields_with(|char| char.is_ascii_whitespace()).next() {
            let end = head.len() - head[start..].trim_ascii_start().len() + word.len();
            let is_aligned = end - start >= SCRIPT_ADDRESS_WIDTH;
            let is_last_resort = end == head.len() && address_start.is_none();
            if (is_aligned || is_last_resort)
                && let Some(address) = hexadecimal(word)
            {
                self.address = Some(address);
                address_start = Some(start);
            }
            start = end;
        }
        self.read_fields_before_address(&head[..address_start.unwrap_or(head.len())]);
    }

    fn read_fields_before_address(&mut self, fields: &[u8]) {
        // A name may hold numbers too, so the pid is the last one before the cpu, the time or the event.
        let mut is_past_pid = false;
        for word in fields.fields_with(|char| char.is_ascii_whitespace()) {
            let is_cpu = word.starts_with(b"[") && word.ends_with(b"]");
            is_past_pid |= self.pid.is_some() && (is_cpu || word.ends_with(b":"));
            if !is_past_pid && let Some(pid) = read_pid(word) {
                self.pid = Some(pid);
            } else if word.ends_with(b":") && word[0].is_ascii_alphabetic() {
                let is_timed = TIMED_EVENTS.iter().any(|name| word.contains_str(name));
                self.address_kind = if is_timed { SampleKind::TimedAddress } else { SampleKind::OtherAddress };
            }
        }
    }

    /// Replaces `branches` by the sources and targets of this sample's.
    pub fn read_branches(&self, branches: &mut Vec<(u64, u64)>) -> Result<()> {
        branches.clear();
        let mut rest = self.branches.trim_ascii_start();
        while rest.starts_with(b"0x") {
            let damaged = || Error::malformed("a branch must have the form 0xSOURCE/0xTARGET/FLAGS");
            let (source, after_source) = read_branch_end(rest).ok_or_else(damaged)?;
            let (target, flags) = after_source.strip_prefix(b"/").and_then(read_branch_end).ok_or_else(damaged)?;
            if flags.first().is_some_and(|&byte| byte != b'/' && !byte.is_ascii_whitespace()) {
                return Err(damaged());
            }
            branches.push((source, target));
            let length = flags.iter().position(u8::is_ascii_whitespace).unwrap_or(flags.len());
            rest = flags[length..].trim_ascii_start();
        }
        self.check_not_cut()
    }

    /// Fails if the last line was truncated. A missing newline alone is no proof, because an editor may drop it, so the
    /// last branch is checked for having as many flags as the first.
    fn check_not_cut(&self) -> Result<()> {
        if self.branches.is_empty() || self.branches.ends_with(b"\n") {
            return Ok(());
        }
        let mut words = self.branches.fields_with(|char| char.is_ascii_whitespace());
        let flags = |word: &[u8]| word.rsplit_str(")").next().unwrap_or(word).find_iter("/").count();
        let first = words.next().map_or(0, flags);
        if first < 2 || words.last().is_some_and(|last| flags(last) < first) {
            return Err(Error::malformed("truncated profile data: the last line is cut short"));
        }
        Ok(())
    }
}

/// Splits a line before its first branch.
fn split_at_branches(line: &[u8]) -> (&[u8], &[u8]) {
    let starts_word = |start: usize| start == 0 || line[start - 1].is_ascii_whitespace();
    let candidates = memchr::memchr_iter(b'x', line).filter_map(|x| x.checked_sub(1));
    let mut starts = candidates.filter(|&start| starts_word(start) && is_branch(&line[start..]));
    line.split_at(starts.next().unwrap_or(line.len()))
}

fn is_branch(text: &[u8]) -> bool {
    read_branch_end(text).is_some_and(|(_, rest)| rest.starts_with(b"/"))
}

/// Reads `0xADDRESS` or `0xADDRESS(FILE)`, and gives what follows.
#[inline]
fn read_branch_end(text: &[u8]) -> Option<(u64, &[u8])> {
    let (address, rest) = leading_hexadecimal(text.strip_prefix(b"0x")?)?;
    match rest {
        [b'(', file @ ..] => Some((address, &file[file[..file.len().min(LONGEST_PATH)].find(")/")? + 1..])),
        _ => Some((address, rest)),
    }
}

/// The address of a line of a call stack, and the path of its file if that is printed.
fn read_frame(line: &[u8]) -> Option<(u64, Option<&[u8]>)> {
    let frame = line.strip_prefix(b"\t")?.trim_ascii();
    let (address, rest) = frame.split_once_str(" ").unwrap_or((frame, b""));
    if is_branch(rest.trim_ascii_start()) {
        return None;
    }
    // The symbol before it may have parentheses too, and so may the mark of a deleted file.
    let file = rest.strip_suffix(b")").and_then(|rest| Some(&rest[rest.find("(/").or_else(|| rest.rfind("("))? + 1..]));
    Some((hexadecimal(address)?, file))
}
