//! Reads text as UTF-8, or as UTF-16 if it starts with that byte order mark, as PowerShell's output does.

use std::io::{self, BufRead, BufReader, Read};

/// Stands for damaged UTF-16. UTF-8 never has this byte, so one check finds the damage in either encoding.
const INVALID: u8 = 0xff;

/// Returns unchecked UTF-8 without a byte order mark. It stops after a zero byte, or once it is over `limit`.
pub fn read(mut source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let (mut start, mut bytes) = (Vec::new(), Vec::new());
    source.by_ref().take(3).read_to_end(&mut start)?;
    let source = BufReader::new(start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).chain(source));
    let unit = match start[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return source.take(limit + 1).read_until(0, &mut bytes).map(|_| bytes),
    };
    let mut utf16 = Vec::new();
    source.take(2 * (limit + 2)).read_to_end(&mut utf16)?;
    let (pairs, odd_byte) = utf16.as_chunks();
    for decoded in char::decode_utf16(pairs.iter().skip(1).copied().map(unit)) {
        match decoded {
            Ok('\0') => return Ok([bytes, vec![0]].concat()),
            Ok(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            Err(_) => bytes.push(INVALID),
        }
    }
    bytes.extend(odd_byte.first().map(|_| INVALID));
    Ok(bytes)
}
