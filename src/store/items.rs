//! Cuts a list response into its items as the bytes arrive, so that a large list is never
//! held whole.

use serde_json::Value;

use super::{ApiError, Result};

#[derive(Default)]
pub(super) struct Splitter {
    /// The response without the contents of `items`.
    envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    in_items: bool,
    in_string: bool,
    escaped: bool,
}

impl Splitter {
    pub fn feed(&mut self, chunk: &[u8], mut emit: impl FnMut(&str)) -> Result<()> {
        let mut item_start = 0;
        for (position, &byte) in chunk.iter().enumerate() {
            if !self.in_items {
                self.envelope.push(byte);
            }
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                continue;
            }
            match byte {
                b'"' => self.in_string = true,
                b'{' | b'[' => {
                    self.depth += 1;
                    match self.depth {
                        2 => self.in_items = byte == b'[' && self.follows_items_key(),
                        3 => item_start = position,
                        _ => {}
                    }
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    if self.in_items && self.depth == 2 {
                        self.item.extend_from_slice(&chunk[item_start..=position]);
                        emit(str::from_utf8(&self.item).map_err(|it| ApiError::Garbled(it.to_string()))?);
                        self.item.clear();
                    } else if self.in_items && self.depth == 1 {
                        self.in_items = false;
                        self.envelope.push(byte);
                    }
                }
                _ => {}
            }
        }
        if self.in_items && self.depth > 2 {
            self.item.extend_from_slice(&chunk[item_start..]);
        }
        Ok(())
    }

    fn follows_items_key(&self) -> bool {
        let written = self.envelope.iter().rev().filter(|byte| !byte.is_ascii_whitespace());
        let expected = b"\"items\":[";
        written.take(expected.len()).eq(expected.iter().rev())
    }

    /// The rest of the response. Fails if it was cut short, which must not pass for a short list.
    pub fn finish(self) -> Result<Value> {
        match serde_json::from_slice::<Value>(&self.envelope) {
            Ok(envelope) if envelope.get("items").is_some() => Ok(envelope),
            Ok(_) => Err(ApiError::Garbled("it is not a list".into())),
            Err(error) => Err(ApiError::Broken(format!("incomplete list: {error}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = r#"{"kind":"L","x":[{"a":1}],"items": [{"a":"}\\"},{"b":["\"]",{"items":[{}]}]}],"metadata":{"continue":"c"}}"#;

    #[test]
    fn finds_the_items_wherever_the_chunks_end() {
        for size in 1..=LIST.len() {
            let (mut splitter, mut items) = (Splitter::default(), Vec::new());
            for chunk in LIST.as_bytes().chunks(size) {
                splitter.feed(chunk, |item| items.push(item.to_owned())).unwrap();
            }
            assert_eq!(items, [r#"{"a":"}\\"}"#, r#"{"b":["\"]",{"items":[{}]}]}"#]);
            assert_eq!(splitter.finish().unwrap()["metadata"]["continue"], "c");
        }
    }

    #[test]
    fn a_truncated_list_is_an_error() {
        for end in 0..LIST.len() {
            let mut splitter = Splitter::default();
            splitter.feed(&LIST.as_bytes()[..end], |_| {}).unwrap();
            assert!(splitter.finish().is_err(), "{end}");
        }
    }
}
