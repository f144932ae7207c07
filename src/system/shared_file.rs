//! A file that several threads write to, without waiting for each other.

use std::fs::File;
use std::io;
use std::sync::Mutex;

use super::lock;
use super::positioned::write_at;

/// Most file systems take one write to a file at a time, and make other threads spin. So a thread that finds another
/// writing leaves its bytes to that one, and goes on.
pub(crate) struct SharedFile<'a> {
    pub(super) file: &'a File,
    most_queued: usize,
    /// It exists while a thread is writing, which goes on until it is empty.
    queue: Mutex<Option<Queue>>,
}

#[derive(Default)]
struct Queue {
    writes: Vec<(Vec<u8>, u64)>,
    bytes: usize,
}

impl<'a> SharedFile<'a> {
    pub(super) fn new(file: &'a File, most_queued: usize) -> Self {
        Self { file, most_queued, queue: Mutex::new(None) }
    }

    /// The bytes are in the file once all calls have returned, unless any of them has failed.
    pub(super) fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut queue = lock(&self.queue);
        match &mut *queue {
            Some(queue) if queue.bytes + bytes.len() <= self.most_queued => {
                queue.bytes += bytes.len();
                queue.writes.push((bytes.to_vec(), offset));
                Ok(())
            }
            Some(_) => {
                drop(queue);
                write_at(self.file, bytes, offset)
            }
            None => {
                *queue = Some(Queue::default());
                drop(queue);
                write_at(self.file, bytes, offset)?;
                std::iter::from_fn(|| self.next()).try_for_each(|(bytes, offset)| write_at(self.file, &bytes, offset))
            }
        }
    }

    fn next(&self) -> Option<(Vec<u8>, u64)> {
        let mut guard = lock(&self.queue);
        let mut queue = guard.take()?;
        let (bytes, offset) = queue.writes.pop()?;
        queue.bytes -= bytes.len();
        *guard = Some(queue);
        Some((bytes, offset))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Seek};

    use super::*;

    const PART: usize = 4096;

    /// Writes parts that each hold their own number, on eight threads.
    fn write_parts(file: &File, most_queued: usize) -> io::Result<()> {
        let shared = &SharedFile::new(file, most_queued);
        let write_part = |part: u8| shared.write_at(&[part; PART], u64::from(part) * PART as u64);
        std::thread::scope(|scope| {
            let start = |first| scope.spawn(move || (first..=u8::MAX).step_by(8).try_for_each(write_part));
            (0..8).map(start).collect::<Vec<_>>().into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    }

    #[test]
    fn every_part_reaches_its_place_however_much_may_wait() {
        for most_queued in [0, 3 * PART, usize::MAX].repeat(20) {
            let mut file = tempfile::tempfile().unwrap();
            let mut written = Vec::new();
            write_parts(&file, most_queued).unwrap();
            file.rewind().and_then(|()| file.read_to_end(&mut written)).unwrap();
            assert!(written == (0..=u8::MAX).map(|part| [part; PART]).collect::<Vec<_>>().as_flattened());
        }
    }

    #[test]
    fn some_thread_learns_of_a_failure() {
        let read_only = tempfile::NamedTempFile::new().and_then(|file| File::open(file.path())).unwrap();
        assert!(write_parts(&read_only, usize::MAX).is_err());
    }
}
