//! Reads a log that its client has compressed with zstd.

use std::io::{self, Read};

use crate::limits;

/// How every zstd file starts.
pub const MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// Unpacks as it is read, and fails once that has given more than any real log would.
pub struct BoundedDecoder<R: Read> {
    decoder: zstd::Decoder<'static, io::BufReader<R>>,
    allowed: u64,
    given: u64,
}

impl<R: Read> BoundedDecoder<R> {
    pub fn new(packed: R, packed_bytes: u64, limit: u64) -> io::Result<Self> {
        let plausible = packed_bytes.saturating_mul(limits::UNPACKED_PER_BYTE).saturating_add(limits::UNPACKED_BYTES);
        Ok(Self { decoder: zstd::Decoder::new(packed)?, allowed: plausible.min(limit), given: 0 })
    }
}

impl<R: Read> Read for BoundedDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |error: io::Error| io::Error::new(error.kind(), format!("its compression is damaged ({error})"));
        let read = self.decoder.read(buffer).map_err(damaged)?;
        self.given += read as u64;
        if self.given > self.allowed {
            let cause =
                format!("it unpacks to over {} MiB; if that is right, unpack it with zstd -d", self.allowed >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        Ok(read)
    }
}
