//! Streams lines through one reused buffer.

use std::io::{self, Read};

const CHUNK: usize = 128 * 1024;

/// A line that is not blank.
pub struct Line<'a> {
    /// Counted from 1, blank lines included.
    pub number: usize,
    /// Without the white space and NULs after it. `None` when the line is over the limit.
    pub bytes: Option<&'a [u8]>,
}

/// Splits a reader into lines without copying them, and never holds much more than one line.
pub struct Lines<R> {
    reader: R,
    limit: usize,
    buffer: Vec<u8>,
    /// The unread bytes are `buffer[start..end]`.
    start: usize,
    end: usize,
    number: usize,
}

impl<R: Read> Lines<R> {
    pub fn new(reader: R, limit: u64) -> Self {
        let limit = usize::try_from(limit).unwrap_or(usize::MAX);
        Self { reader, limit, buffer: vec![0; CHUNK], start: 0, end: 0, number: 0 }
    }

    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        let mut searched = 0;
        let mut too_long = false;
        loop {
            let newline = memchr::memchr(b'\n', &self.buffer[self.start + searched..self.end]);
            let len = match newline {
                Some(at) => searched + at,
                None => {
                    if self.end - self.start > self.limit {
                        too_long |= !super::trim(&self.buffer[self.start..self.end]).is_empty();
                        self.start = self.end;
                    }
                    searched = self.end - self.start;
                    if self.fill()? > 0 {
                        continue;
                    }
                    if searched == 0 && !too_long {
                        return Ok(None);
                    }
                    searched
                }
            };
            let line = self.start..self.start + len;
            self.start = self.end.min(line.end + 1);
            self.number += 1;
            if too_long || !super::trim(&self.buffer[line.clone()]).is_empty() {
                let bytes = (!too_long && len <= self.limit).then(|| super::trim_end(&self.buffer[line]));
                return Ok(Some(Line { number: self.number, bytes }));
            }
            searched = 0;
        }
    }

    fn fill(&mut self) -> io::Result<usize> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        if self.buffer.len() - self.end < CHUNK / 2 {
            self.buffer.try_reserve(CHUNK).map_err(|_| io::ErrorKind::OutOfMemory)?;
            self.buffer.resize(self.buffer.len() + CHUNK, 0);
        }
        // A small read keeps the bytes in the processor's cache until they are parsed.
        let room = self.end..self.buffer.len().min(self.end + CHUNK);
        loop {
            match self.reader.read(&mut self.buffer[room.clone()]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.inspect(|read| self.end += read),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(input: &[u8], limit: u64) -> Vec<(usize, Option<usize>)> {
        let mut lines = Lines::new(input, limit);
        let mut found = Vec::new();
        while let Some(line) = lines.next_line().unwrap() {
            found.push((line.number, line.bytes.map(<[u8]>::len)));
        }
        found
    }

    #[test]
    fn blank_lines_carriage_returns_and_nuls_are_passed_over() {
        assert_eq!(split(b"\nab\r\n \r\nc\n\0\0\0", 100), [(2, Some(2)), (4, Some(1))]);
        assert_eq!(split(b"no newline", 100), [(1, Some(10))]);
    }

    #[test]
    fn a_line_over_the_limit_costs_only_itself() {
        let long = vec![b'x'; 3 * CHUNK];
        let input = [b"a\n", long.as_slice(), b"\nbc\n", long.as_slice()].concat();
        assert_eq!(split(&input, 1000), [(1, Some(1)), (2, None), (3, Some(2)), (4, None)]);
        assert_eq!(split(&input, 1 << 20)[1], (2, Some(3 * CHUNK)));
    }
}
