//! Turns the bytes of a file, however an editor or shell saved them, into text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// How much of an input is read before deciding that the rest is worth reading.
const SNIFFED_BYTES: u64 = 4096;

/// Decoded text, without its byte order mark.
#[derive(Debug)]
pub struct Text {
    pub content: String,
    pub had_utf8_bom: bool,
}

/// What to make of bytes that are neither UTF-8 nor UTF-16.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Legacy {
    Refuse,
    Windows1252,
}

/// Why an input gave no text. The caller names the input.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error("cannot be read: {0}; check the path and its permissions")]
    Unreadable(io::Error),
    #[error("is larger than the limit of {} MiB; split it into smaller files", limit >> 20)]
    TooLarge { limit: u64 },
    #[error("does not fit in memory; split it into smaller files")]
    BeyondMemory,
    #[error("is not a text file; save or export it as UTF-8 text")]
    Binary,
    #[error("is not valid {encoding} at line {line}; save it as UTF-8")]
    Malformed { encoding: &'static str, line: usize },
}

/// Whether a terminal would obey or hide the character: control and direction characters.
pub fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The same JSON with those characters escaped. serde_json escapes only the ones below the space.
pub fn inert_json(json: String) -> String {
    let is_left = |c: char| c > ' ' && is_active(c);
    if !json.contains(is_left) {
        return json;
    }
    json.chars()
        .map(|c| if is_left(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() })
        .collect()
}

/// Whether the path is `-`.
pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call the input.
pub fn input_name(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.display().to_string() }
}

/// Reads and decodes a file, or standard input for `-`, of at most `limit` bytes.
pub fn read(path: &Path, limit: u64, legacy: Legacy) -> Result<Text, TextError> {
    let bytes = if is_stdin(path) {
        read_bytes(io::stdin().lock(), 0, limit)?
    } else {
        let file = File::open(path).map_err(TextError::Unreadable)?;
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        read_bytes(file, size, limit)?
    };
    decode(bytes, legacy)
}

fn read_bytes(source: impl Read, known_size: u64, limit: u64) -> Result<Vec<u8>, TextError> {
    if known_size > limit {
        return Err(TextError::TooLarge { limit });
    }
    let mut source = source.take(limit + 1);
    let mut bytes = Vec::new();
    source.by_ref().take(SNIFFED_BYTES).read_to_end(&mut bytes).map_err(TextError::Unreadable)?;
    if bytes.windows(4).any(|window| window == [0; 4]) {
        return Err(TextError::Binary);
    }
    // A terminal would wait for a second end of input.
    if bytes.len() as u64 == SNIFFED_BYTES {
        let rest = usize::try_from(known_size).unwrap_or(usize::MAX).saturating_sub(bytes.len());
        bytes.try_reserve_exact(rest).map_err(|_| TextError::BeyondMemory)?;
        source.read_to_end(&mut bytes).map_err(TextError::Unreadable)?;
    }
    if bytes.len() as u64 > limit {
        return Err(TextError::TooLarge { limit });
    }
    Ok(bytes)
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark.
pub fn decode(mut bytes: Vec<u8>, legacy: Legacy) -> Result<Text, TextError> {
    let (encoding, bom_length) = Encoding::for_bom(&bytes).unwrap_or(match bytes[..] {
        [1..=255, 0, _, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, 0, _, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    bytes.drain(..bom_length);
    let content =
        if encoding == UTF_8 { decode_8_bit(bytes, legacy)? } else { decode_utf16(&bytes, encoding)? };
    if content.contains('\0') {
        return Err(TextError::Binary);
    }
    Ok(Text { content, had_utf8_bom: encoding == UTF_8 && bom_length > 0 })
}

fn decode_8_bit(bytes: Vec<u8>, legacy: Legacy) -> Result<String, TextError> {
    String::from_utf8(bytes).or_else(|error| {
        let bytes = error.as_bytes();
        if bytes.iter().any(|byte| *byte < b'\t') {
            return Err(TextError::Binary);
        }
        if legacy == Legacy::Windows1252 {
            return Ok(WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned());
        }
        let valid = bytes.iter().take(error.utf8_error().valid_up_to());
        Err(TextError::Malformed {
            encoding: "UTF-8",
            line: 1 + valid.filter(|byte| **byte == b'\n').count(),
        })
    })
}

fn decode_utf16(bytes: &[u8], encoding: &'static Encoding) -> Result<String, TextError> {
    let (content, malformed) = encoding.decode_without_bom_handling(bytes);
    if malformed {
        let valid = content.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(TextError::Malformed { encoding: "UTF-16", line: 1 + valid.matches('\n').count() });
    }
    Ok(content.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_is_read_in_both_byte_orders_with_or_without_a_mark() {
        for text in ["\u{feff}a: é\r\n", "a: é\r\n"] {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                let bytes = text.encode_utf16().flat_map(order).collect();
                let decoded = decode(bytes, Legacy::Refuse).unwrap();
                assert_eq!(decoded.content, "a: é\r\n");
                assert!(!decoded.had_utf8_bom);
            }
        }
    }

    #[test]
    fn windows_1252_is_read_only_on_request() {
        let bytes = b"a\nb\xe9".to_vec();
        assert_eq!(decode(bytes.clone(), Legacy::Windows1252).unwrap().content, "a\nbé");
        assert!(matches!(decode(bytes, Legacy::Refuse), Err(TextError::Malformed { line: 2, .. })));
    }

    #[test]
    fn endless_input_is_refused() {
        assert!(matches!(read_bytes(io::repeat(0), 0, 1 << 40), Err(TextError::Binary)));
        assert!(matches!(read_bytes(io::repeat(b'a'), 0, 1 << 20), Err(TextError::TooLarge { .. })));
    }
}
