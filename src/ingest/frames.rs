//! Inflating the frames of a zstd file, or the members of a gzip file, on several threads at once.
//!
//! At any difficulty, such as damage or a frame that is too large, the ordinary streaming decoder takes over. The bytes
//! and the errors are therefore always the same as with that decoder alone.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use flate2::bufread::GzDecoder;
use rayon::prelude::*;

use super::compression::{BoxedReader, Compression};
use crate::system::{Budget, Priority, Reservation};

/// Less than this is not worth another thread.
const BYTES_PER_THREAD: usize = 128 << 10;
/// How many compressed bytes are read ahead for each thread. This holds one frame as parallel compressors write it.
const WINDOW_PER_THREAD: usize = 4 << 20;

/// The most memory for reading ahead. A third is for compressed bytes, and the rest for the frames inflated from them.
const MOST_AHEAD: usize = 48 << 20;

/// A reader that inflates several frames at a time, and hands their bytes out in order.
pub(super) struct Frames {
    compression: Compression,
    ahead: Reservation,
    /// The most history that the streaming decoder may keep, if it takes over.
    largest_window: usize,
    /// The compressed bytes that have been read ahead. They begin at the start of a frame.
    window: Vec<u8>,
    inflated: VecDeque<Cursor<Vec<u8>>>,
    rest: Rest,
}

enum Rest {
    Compressed(BoxedReader),
    Streaming(BoxedReader),
}

impl Frames {
    /// The memory for inflating ahead, if there are threads for that and the format has frames that can be found.
    pub fn reserve(compression: Compression, budget: &Budget) -> Option<Reservation> {
        if rayon::current_num_threads() == 1 || !matches!(compression, Compression::Gzip | Compression::Zstd) {
            return None;
        }
        budget.try_reserve_work_below(Priority::Table, MOST_AHEAD.min(budget.largest_buffer() / 2))
    }

    pub fn reader(
        compression: Compression,
        compressed: BoxedReader,
        ahead: Reservation,
        largest_window: usize,
    ) -> BoxedReader {
        let rest = Rest::Compressed(compressed);
        let frames = Self { compression, ahead, largest_window, window: Vec::new(), inflated: VecDeque::new(), rest };
        Box::new(BufReader::new(frames))
    }

    /// Inflates the next few frames. Returns false if not even the first could be.
    fn inflate_some(&mut self) -> bool {
        let starts = self.frame_starts();
        // Unless a second frame starts in the window, the first one is unlikely to end in it.
        if starts.len() < 2 || self.window.len() < BYTES_PER_THREAD {
            return false;
        }
        let threads = rayon::current_num_threads();
        let count = starts.partition_point(|&start| start < threads * BYTES_PER_THREAD).max(threads).min(starts.len());
        let allowance = AtomicUsize::new(self.ahead.bytes() / 3 * 2);
        let compression = self.compression;
        let window = &self.window;
        let inflate = |&start: &usize| inflate_frame(compression, &window[start..], &allowance);
        let frames: Vec<_> = starts[..count].par_iter().map(inflate).collect();
        let mut end = 0;
        // A gzip member does not state its length, so its start is found by its magic number, which may also occur by
        // chance. A start is real only if the member before it ends there.
        for (&start, frame) in starts.iter().zip(frames) {
            if let Some((content, size)) = frame.filter(|_| start == end) {
                self.inflated.push_back(Cursor::new(content));
                end += size;
            }
        }
        self.window.drain(..end);
        end != 0
    }

    fn frame_starts(&self) -> Vec<usize> {
        match self.compression {
            Compression::Gzip => memchr::memmem::find_iter(&self.window, Compression::GZIP_MAGIC).collect(),
            Compression::Zstd => {
                let next = |&start: &usize| {
                    Some(start + zstd::zstd_safe::find_frame_compressed_size(&self.window[start..]).ok()?)
                };
                std::iter::successors(Some(0), next).take_while(|&start| start < self.window.len()).collect()
            }
            Compression::Xz | Compression::Bzip2 => Vec::new(),
        }
    }
}

/// The content of the frame at the front of `bytes`, and its compressed size.
fn inflate_frame(compression: Compression, bytes: &[u8], allowance: &AtomicUsize) -> Option<(Vec<u8>, usize)> {
    let read_all = |decoder: &mut dyn Read| {
        let mut content = Vec::new();
        while let size @ 1.. = decoder.take(BYTES_PER_THREAD as u64).read_to_end(&mut content).ok()? {
            allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size)).ok()?;
        }
        Some(content)
    };
    match compression {
        Compression::Gzip => {
            let mut rest = bytes;
            Some((read_all(&mut GzDecoder::new(&mut rest))?, bytes.len() - rest.len()))
        }
        Compression::Zstd => {
            let size = zstd::zstd_safe::find_frame_compressed_size(bytes).ok()?;
            Some((read_all(&mut zstd::Decoder::with_buffer(&bytes[..size]).ok()?)?, size))
        }
        Compression::Xz | Compression::Bzip2 => None,
    }
}

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            while self.inflated.front_mut().is_some_and(|frame| frame.fill_buf().is_ok_and(<[u8]>::is_empty)) {
                self.inflated.pop_front();
            }
            let compressed = match (self.inflated.front_mut(), &mut self.rest) {
                (Some(frame), _) => return frame.read(buffer),
                (None, Rest::Streaming(decoder)) => return decoder.read(buffer),
                (None, Rest::Compressed(compressed)) => compressed,
            };
            let wanted = (rayon::current_num_threads() * WINDOW_PER_THREAD).min(self.ahead.bytes() / 3);
            compressed.take(wanted.saturating_sub(self.window.len()) as u64).read_to_end(&mut self.window)?;
            if !self.inflate_some() {
                let (Rest::Compressed(rest) | Rest::Streaming(rest)) =
                    std::mem::replace(&mut self.rest, Rest::Streaming(Box::new(io::empty())));
                self.ahead.shrink_to(self.window.len());
                let unread = Box::new(Cursor::new(std::mem::take(&mut self.window)).chain(rest));
                self.rest = Rest::Streaming(self.compression.stream(unread, self.largest_window)?);
            }
        }
    }
}
