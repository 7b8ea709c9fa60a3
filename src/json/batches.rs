//! Reads a file in batches of whole lines, never holding much more than one line or one batch.

use std::io::{self, Read};

/// The size of a batch, which is small enough to stay in the processor's cache until it is parsed.
const BATCH_BYTES: usize = 128 * 1024;

/// The first batch is smaller, because some callers want only a file's first record.
const FIRST_BATCH_BYTES: usize = 16 * 1024;

/// A buffer that one huge line has grown beyond this is given back.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// Whole lines. One batch is filled again and again.
#[derive(Default)]
pub struct Batch {
    /// Only the first `filled` bytes count. The rest saves clearing memory for each read.
    buffer: Vec<u8>,
    filled: usize,
    /// Whether its first line is over the limit, and so is not all there.
    first_line_too_long: bool,
}

impl Batch {
    /// Each line without the white space and NULs after it, or `None` for one that is over the limit.
    pub fn lines(&self) -> impl Iterator<Item = Option<&[u8]>> {
        let bytes = &self.buffer[..self.filled];
        let unended = (bytes.last() != Some(&b'\n')).then_some(bytes.len());
        let mut start = 0;
        memchr::memchr_iter(b'\n', bytes).chain(unended).map(move |end| {
            let line = (start > 0 || !self.first_line_too_long).then(|| super::trim_end(&bytes[start..end]));
            start = end + 1;
            line
        })
    }

    /// Grows the buffer as needed, and returns the `bytes` bytes after the filled part.
    fn room(&mut self, bytes: usize) -> io::Result<&mut [u8]> {
        let end = self.filled + bytes;
        if end > self.buffer.len() {
            self.buffer.try_reserve(end - self.buffer.len()).map_err(|_| io::ErrorKind::OutOfMemory)?;
            self.buffer.resize(end, 0);
        }
        Ok(&mut self.buffer[self.filled..end])
    }
}

pub struct Batches<R> {
    reader: R,
    /// The most bytes in a line. It is above [`BATCH_BYTES`], so only a batch's first line can be over it.
    limit: usize,
    /// What was read beyond the last whole line.
    rest: Vec<u8>,
    next_size: usize,
}

impl<R: Read> Batches<R> {
    pub fn new(reader: R, limit: u64) -> Self {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX).max(BATCH_BYTES);
        Self { reader, limit, rest: Vec::new(), next_size: FIRST_BATCH_BYTES }
    }

    /// Fills a batch with the next lines, and returns whether there were any.
    pub fn fill(&mut self, batch: &mut Batch) -> io::Result<bool> {
        if batch.buffer.len() > MAX_KEPT_BYTES {
            batch.buffer = Vec::new();
        }
        batch.filled = 0;
        batch.first_line_too_long = false;
        batch.room(self.rest.len())?.copy_from_slice(&self.rest);
        batch.filled = self.rest.len();
        self.rest.clear();
        loop {
            let before = batch.filled;
            batch.filled += self.read(batch.room(self.next_size)?)?;
            self.next_size = BATCH_BYTES;
            let fresh = &batch.buffer[before..batch.filled];
            let first_end = before + memchr::memchr(b'\n', fresh).unwrap_or(fresh.len());
            let is_over = first_end > self.limit;
            // A crash can leave any number of NULs, and they are no line.
            batch.first_line_too_long |= is_over && !super::trim(&batch.buffer[..first_end]).is_empty();
            if let Some(last) = memchr::memrchr(b'\n', fresh) {
                self.rest.extend_from_slice(&fresh[last + 1..]);
                batch.filled = before + last + 1;
                return Ok(true);
            }
            if fresh.is_empty() {
                return Ok(batch.filled > 0 || batch.first_line_too_long);
            }
            if is_over {
                batch.filled = 0;
            }
        }
    }

    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.reader.read(room) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(input: &[u8], limit: usize) -> Vec<Option<usize>> {
        let mut batches = Batches::new(input, limit as u64);
        let mut batch = Batch::default();
        let mut found = Vec::new();
        while batches.fill(&mut batch).unwrap() {
            found.extend(batch.lines().map(|line| line.map(<[u8]>::len)));
        }
        found
    }

    #[test]
    fn carriage_returns_and_nuls_are_cut_from_the_ends_of_lines() {
        assert_eq!(lengths(b"\nab\r\n \r\nc\n\0\0\0", BATCH_BYTES), [0, 2, 0, 1, 0].map(Some));
        assert_eq!(lengths(b"no newline", BATCH_BYTES), [Some(10)]);
        assert_eq!(lengths(&vec![0; 5 * BATCH_BYTES], BATCH_BYTES).iter().flatten().sum::<usize>(), 0);
    }

    #[test]
    fn a_line_over_the_limit_costs_only_itself() {
        let long = vec![b'x'; 3 * BATCH_BYTES];
        let input = [b"a\n", long.as_slice(), b"\nbc\n", long.as_slice()].concat();
        for limit in [BATCH_BYTES, long.len() - 1] {
            assert_eq!(lengths(&input, limit), [Some(1), None, Some(2), None]);
        }
        assert_eq!(lengths(&input, long.len()), [1, long.len(), 2, long.len()].map(Some));
    }
}
