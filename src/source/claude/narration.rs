//! On the newest models, prose between calls is stored as thinking. Only its signature tells it from the real thing.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// The path of fields, in the protobuf that a signature is, to the name of its kind.
const KIND_FIELDS: [u64; 3] = [2, 1, 8];

pub fn is_narration(signature: &str) -> bool {
    let bytes = STANDARD.decode(signature).unwrap_or_default();
    KIND_FIELDS.into_iter().try_fold(bytes.as_slice(), field) == Some(b"narration")
}

/// The bytes of a message's first field with this number.
fn field(mut message: &[u8], number: u64) -> Option<&[u8]> {
    loop {
        let tag = varint(&mut message)?;
        // The low bits give the value's form: a varint, eight bytes, bytes after their length, or four bytes.
        let length = match tag & 7 {
            0 => varint(&mut message).map(|_| 0)?,
            1 => 8,
            2 => usize::try_from(varint(&mut message)?).ok()?,
            5 => 4,
            _ => return None,
        };
        let (value, rest) = message.split_at_checked(length)?;
        if tag >> 3 == number {
            return Some(value);
        }
        message = rest;
    }
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let (digits, rest) = bytes.split_at(bytes.iter().take(9).position(|byte| byte & 0x80 == 0)? + 1);
    *bytes = rest;
    Some(digits.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)))
}
