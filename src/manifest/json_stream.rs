//! Indexes a stream of JSON documents.

use std::ops::Range;

use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::envelope::{self, Envelope, range_in};
use super::error::{ParseFault, Problem};
use super::index::Index;
use super::limits::MAX_DEPTH;

/// Returns where each document stands.
pub fn read(index: &mut Index) -> Result<Vec<Range<usize>>, ParseFault> {
    let text = index.text;
    let mut documents = Vec::new();
    for document in Deserializer::from_str(text).into_iter::<&RawValue>() {
        index.document += 1;
        let json = document.map_err(|error| syntax_fault(text, &error))?.get();
        let range = range_in(text, json);
        if let Some(offset) = too_deep_at(json) {
            return Err(Problem::TooDeep.at(range.start + offset));
        }
        let (values, item_type) =
            match envelope::open(json, None).map_err(|problem| problem.at(range.start))? {
                Envelope::List { items, item_type } => (items, Some(item_type)),
                _ => (vec![json], None),
            };
        index.has_list |= item_type.is_some();
        for value in values {
            let range = range_in(text, value);
            index.begin_flow_fragment(range.clone());
            index.add(value.into(), range.start, Vec::new(), item_type.as_ref())?;
        }
        documents.push(range);
    }
    Ok(documents)
}

fn syntax_fault(text: &str, error: &serde_json::Error) -> ParseFault {
    let line_start: usize =
        text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = if error.is_eof() { text.len() } else { line_start + error.column().saturating_sub(1) };
    Problem::Json(error.to_string().replace(&format!("line {} ", error.line()), "")).at(offset)
}

/// Raw values are not depth-checked, but whoever decodes them later would fail.
fn too_deep_at(json: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut escaped = false;
    json.bytes().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}
