//! Cuts a list response into its items as the bytes arrive, so that a large list is never
//! in memory whole. It empties the items' managed fields, which are half of the bytes and are not needed.

use serde_json::Value;

use super::{ApiError, Result};

#[derive(Default)]
pub(super) struct Splitter {
    /// The response without the contents of `items`.
    envelope: Vec<u8>,
    item: Vec<u8>,
    place: Place,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Envelope,
    BetweenItems,
    Item,
    ManagedFields,
}

impl Splitter {
    pub fn feed(&mut self, chunk: &[u8], mut emit: impl FnMut(&str)) -> Result<()> {
        // The bytes before `kept` have already been copied to the item or the envelope.
        let mut kept = 0;
        let mut bytes = chunk.iter();
        while let Some(bracket) = self.next_bracket(&mut bytes) {
            let end = chunk.len() - bytes.len();
            let opens = matches!(bracket, b'{' | b'[');
            let depth = self.depth + usize::from(opens);
            self.depth = if opens { depth } else { depth.saturating_sub(1) };
            match (self.place, opens, depth) {
                (Place::Envelope, true, 2) => {
                    self.keep(&chunk[std::mem::replace(&mut kept, end)..end]);
                    if self.follows_items_key() {
                        self.place = Place::BetweenItems;
                    }
                }
                (Place::Item, true, 5) if bracket == b'[' => {
                    self.keep(&chunk[std::mem::replace(&mut kept, end)..end]);
                    if self.item.ends_with(b"\"managedFields\":[") {
                        self.place = Place::ManagedFields;
                    }
                }
                (Place::Item, false, 3) => {
                    self.keep(&chunk[kept..end]);
                    emit(str::from_utf8(&self.item).map_err(|it| ApiError::Garbled(it.to_string()))?);
                    self.item.clear();
                    self.place = Place::BetweenItems;
                }
                (Place::BetweenItems, true, 3) | (Place::ManagedFields, false, 5) => {
                    (kept, self.place) = (end - 1, Place::Item)
                }
                (Place::BetweenItems, false, 2) => (kept, self.place) = (end - 1, Place::Envelope),
                _ => {}
            }
        }
        self.keep(&chunk[kept..]);
        Ok(())
    }

    /// Finds the next bracket outside a string. For nearly every byte of a response, this is the only code that
    /// runs.
    fn next_bracket(&mut self, bytes: &mut std::slice::Iter<u8>) -> Option<u8> {
        loop {
            if self.escaped {
                bytes.next()?;
                self.escaped = false;
            }
            if self.in_string {
                self.escaped = *bytes.find(|byte| matches!(byte, b'"' | b'\\'))? == b'\\';
                self.in_string = self.escaped;
                continue;
            }
            match *bytes.find(|byte| matches!(byte, b'"' | b'{' | b'}' | b'[' | b']'))? {
                b'"' => self.in_string = true,
                bracket => return Some(bracket),
            }
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        match self.place {
            Place::Envelope => self.envelope.extend_from_slice(bytes),
            Place::Item => self.item.extend_from_slice(bytes),
            Place::BetweenItems | Place::ManagedFields => {}
        }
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
            Ok(_) => Err(ApiError::Garbled("the response is not a list".into())),
            Err(error) => Err(ApiError::Broken(format!("the list is incomplete: {error}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = r#"{"kind":"L","x":[{"a":1}],"items": [{"a":"}\\"},{"b":["\"]",{"items":[{}]}]},{"metadata":{"managedFields":[{"f:a":{"]":[]}}],"finalizers":["x"]}}],"metadata":{"continue":"c"}}"#;

    #[test]
    fn finds_the_items_wherever_the_chunks_end() {
        for size in 1..=LIST.len() {
            let mut splitter = Splitter::default();
            let mut items = Vec::new();
            for chunk in LIST.as_bytes().chunks(size) {
                splitter.feed(chunk, |item| items.push(item.to_owned())).unwrap();
            }
            let light = r#"{"metadata":{"managedFields":[],"finalizers":["x"]}}"#;
            assert_eq!(items, [r#"{"a":"}\\"}"#, r#"{"b":["\"]",{"items":[{}]}]}"#, light]);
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
