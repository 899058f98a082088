//! Joins the inputs and added objects into one output that kubectl can read.

use serde_json::{Value, json};

use super::emit::{pretty_json, to_yaml};
use super::error::{Location, ManifestError, Problem};
use super::input::{Input, Syntax};
use super::layout::{BREAKS, LineCounter, indentation};
use super::{Format, ItemId, Manifests};

const JSON_STEP: &str = "    ";

impl Manifests {
    /// The manifests with their edits, as UTF-8.
    pub fn render(&self, format: Format) -> Result<Vec<u8>, ManifestError> {
        let text = match format {
            Format::Json => self.render_json()?,
            Format::AsRead | Format::Yaml => self.render_stream(format)?,
        };
        Ok(text.into_bytes())
    }

    fn render_json(&self) -> Result<String, ManifestError> {
        if self.items.len() == 1 {
            return Ok(pretty_json(&self.value(ItemId(0))?, JSON_STEP, "\n") + "\n");
        }
        const ITEM_LINE: &str = "\n        ";
        let mut out =
            String::from("{\n    \"apiVersion\": \"v1\",\n    \"kind\": \"List\",\n    \"items\": [");
        for (id, _) in self.objects() {
            out.extend([if id.0 > 0 { "," } else { "" }, ITEM_LINE]);
            out += &pretty_json(&self.value(id)?, JSON_STEP, ITEM_LINE);
        }
        Ok(out + if self.items.is_empty() { "]\n}\n" } else { "\n    ]\n}\n" })
    }

    fn render_stream(&self, format: Format) -> Result<String, ManifestError> {
        let is_json = format == Format::AsRead
            && !self.inputs.is_empty()
            && self.inputs.iter().all(|input| input.syntax == Syntax::Json);
        let added = Vec::from_iter(self.added().map(|(id, _)| id));
        let mut stream = Stream { out: String::new(), newline: "\n", is_json };
        for input in &self.inputs {
            stream.newline = input.newline();
            if input.syntax == Syntax::Yaml || is_json {
                stream.separate(&input.text.content);
                input.write(0..input.text.content.len(), &mut stream.out)?;
            } else {
                stream.push_json_documents(input, format)?;
            }
        }
        for id in &added {
            stream.push_value(&self.value(*id)?);
        }

        let is_joined = self.inputs.len() + added.len() > 1;
        let mut out = stream.finish(is_joined);
        if !is_joined
            && self
                .inputs
                .iter()
                .any(|input| input.text.had_utf8_bom() && (is_json || input.syntax == Syntax::Yaml))
        {
            out.insert(0, '\u{feff}');
        }
        Ok(out)
    }

    /// One input with its edits, and the added objects that belong in it.
    pub(super) fn render_file(&self, index: usize, input: &Input) -> Result<String, ManifestError> {
        let added = self.added().filter(|(_, home)| *home == index).map(|(id, _)| self.value(id));
        let added = added.collect::<Result<Vec<_>, _>>()?;
        let is_json = input.syntax == Syntax::Json;
        let mut stream = Stream { out: String::new(), newline: input.newline(), is_json };
        input.write(0..input.text.content.len(), &mut stream.out)?;
        // Only kubectl reads a JSON file of several documents.
        let only = (is_json && !added.is_empty()).then(|| serde_json::from_str::<Value>(&stream.out).ok());
        if let Some(only) = only.flatten() {
            let is_list = only["kind"] == "List";
            let mut list =
                if is_list { only } else { json!({"apiVersion": "v1", "kind": "List", "items": [only]}) };
            added.into_iter().for_each(|object| crate::object::json::push(&mut list, "/items", object));
            let step = stream.out.lines().nth(1).map_or(JSON_STEP, |line| indentation(line, line.len()));
            return Ok(pretty_json(&list, step, stream.newline) + stream.newline);
        }
        added.iter().for_each(|object| stream.push_value(object));
        Ok(stream.finish(!added.is_empty()))
    }

    /// The added objects, each with the index of the input that it belongs in.
    fn added(&self) -> impl Iterator<Item = (ItemId, usize)> {
        let items = self.items.iter().enumerate().filter(|(_, item)| item.source.is_none());
        items.map(|(index, item)| (ItemId(index), item.home))
    }

    fn value(&self, id: ItemId) -> Result<Value, ManifestError> {
        serde_json::from_str(self.json(id)).map_err(|error| ManifestError::Invalid {
            location: self.locate(id).unwrap_or(Location { input: self.location(id), document: 1, line: 1 }),
            problem: Problem::Json(error.to_string()),
        })
    }
}

struct Stream {
    out: String,
    newline: &'static str,
    is_json: bool,
}

impl Stream {
    fn finish(mut self, is_joined: bool) -> String {
        // kubectl takes a stream that opens with a brace for JSON throughout.
        if is_joined && !self.is_json && self.out.trim_start().starts_with('{') {
            self.out.insert_str(0, &format!("---{}", self.newline));
        }
        self.out
    }

    /// Ends what is written so far, so that `next` starts a new document.
    fn separate(&mut self, next: &str) {
        if self.out.is_empty() {
            return;
        }
        if !self.out.ends_with(BREAKS) {
            self.out += self.newline;
        }
        let has_separator = next.starts_with("---") || self.out.trim_end().ends_with("\n---");
        if !self.is_json && !has_separator {
            self.out.extend(["---", self.newline]);
        }
    }

    fn push_value(&mut self, value: &Value) {
        self.separate("");
        let text = if self.is_json { pretty_json(value, JSON_STEP, "\n") + "\n" } else { to_yaml(value) };
        self.out += &text.replace('\n', self.newline);
    }

    /// Writes a JSON input into a YAML stream, where each document needs a separator.
    fn push_json_documents(&mut self, input: &Input, format: Format) -> Result<(), ManifestError> {
        for (index, range) in input.json_documents.iter().enumerate() {
            let mut json = String::new();
            input.write(range.clone(), &mut json)?;
            if format == Format::AsRead {
                self.separate(&json);
                self.out.extend([&json, self.newline]);
                continue;
            }
            let value = serde_json::from_str(&json).map_err(|error| {
                let line = LineCounter::new(&input.text.content).line_at(range.start);
                let location = Location { input: input.name.clone(), document: index + 1, line };
                ManifestError::Invalid { location, problem: Problem::Json(error.to_string()) }
            })?;
            self.push_value(&value);
        }
        Ok(())
    }
}
