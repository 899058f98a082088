//! Builds the tree of one YAML document from the parser's events, within the limits.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use serde_saphyr::granit_parser::{
    ErrorKind, Event, Marker, Options, Parser, ScalarStyle, Span, StrInput, StructureStyle, Tag,
};

use super::error::{ParseFault, Problem};
use super::layout::{
    BLANKS, after_indicator, line_end, rest, skip_trivia, slice, token_end, without_last_line,
};
use super::limits::{MAX_ALIAS_BYTES, MAX_DEPTH};
use super::tree::{Content, Entry, Key, Node};
use super::variables::{self, Masked};

/// What a node counts towards the alias limit besides its text.
const NODE_BYTES: usize = 16;

/// How the entries under a top-level `items` key are kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Items {
    AsTrees,
    Condensed,
}

pub struct Parsed<'a> {
    pub root: Node<'a>,
    /// Whether an alias crosses the edge of a condensed item, which then cannot be parsed alone.
    pub entangled: bool,
    /// The file's use of the alias limit, this document included.
    pub alias_bytes: usize,
    /// Where it is not YAML until its variables are filled in.
    pub unfilled: Option<usize>,
}

/// Parses a document and hands its tree, which may borrow from a masked copy, to `consume`.
pub fn with_tree<T>(
    source: &str,
    items: Items,
    alias_bytes: usize,
    consume: impl FnOnce(Parsed) -> T,
) -> Result<T, ParseFault> {
    let fault = match Builder::new(source, None, items, alias_bytes).document() {
        Ok(parsed) => return Ok(consume(parsed)),
        Err(fault) => fault,
    };
    let Some(masked) = variables::mask(source) else {
        return Err(fault);
    };
    let parsed = Builder::new(source, Some(&masked), items, alias_bytes).document()?;
    Ok(consume(Parsed { unfilled: Some(fault.offset), ..parsed }))
}

struct Anchored<'a> {
    node: Rc<Node<'a>>,
    bytes: usize,
    height: usize,
    item: Option<usize>,
}

struct Builder<'a> {
    source: &'a str,
    /// What the parser reads: the source, perhaps masked.
    text: &'a str,
    variables: &'a [Range<usize>],
    parser: Parser<'a, StrInput<'a>>,
    items: Items,
    /// Where the item being condensed starts.
    item: Option<usize>,
    entangled: bool,
    anchors: HashMap<usize, Anchored<'a>>,
    alias_bytes: usize,
    expanded_bytes: usize,
    depth: usize,
    deepest: usize,
}

type Spanned<'a> = (Event<'a>, Span);

fn offset(marker: &Marker) -> usize {
    marker.byte_offset().unwrap_or(marker.index())
}

impl<'a> Builder<'a> {
    fn new(source: &'a str, masked: Option<&'a Masked>, items: Items, alias_bytes: usize) -> Self {
        let text = masked.map_or(source, |masked| &masked.text);
        let mut options = Options::default();
        options.set_emit_comments(false);
        Self {
            source,
            text,
            variables: masked.map_or(&[], |masked| &masked.variables),
            parser: Parser::new_from_str_with_options(text, options),
            items,
            item: None,
            entangled: false,
            anchors: HashMap::new(),
            alias_bytes,
            expanded_bytes: 0,
            depth: 0,
            deepest: 0,
        }
    }

    fn document(mut self) -> Result<Parsed<'a>, ParseFault> {
        let mut root = None;
        let mut from = 0;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => break,
                (Event::DocumentStart(true, _), span) => from = offset(&span.end),
                (event, _) if !event.is_node() => {}
                event if root.is_none() => root = Some(self.node(event, from, Items::AsTrees)?),
                (_, span) => {
                    return Err(Problem::Yaml("a second document starts without `---`".into())
                        .at(offset(&span.start)));
                }
            }
        }
        let root = root.unwrap_or(Node {
            start: 0,
            end: 0,
            anchor: None,
            tagged: false,
            content: Content::Scalar { text: "".into(), style: ScalarStyle::Plain, resolvable: true },
        });
        Ok(Parsed { root, entangled: self.entangled, alias_bytes: self.alias_bytes, unfilled: None })
    }

    fn next(&mut self) -> Result<Spanned<'a>, ParseFault> {
        match self.parser.next() {
            Some(Ok(event)) => Ok(event),
            Some(Err(error)) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) => {
                Err(Problem::TooDeep.at(offset(error.marker())))
            }
            Some(Err(error)) => Err(Problem::Yaml(error.info()).at(offset(error.marker()))),
            None => Err(Problem::Yaml("unexpected end".into()).at(self.text.len())),
        }
    }

    /// Builds the node that `event` opens. Its text is the first after the offset `from`.
    fn node(
        &mut self,
        (event, span): Spanned<'a>,
        from: usize,
        items: Items,
    ) -> Result<Node<'a>, ParseFault> {
        let anchor = event.anchor_id();
        let tagged = event.tag().is_some();
        let mut from = from;
        for _ in 0..usize::from(anchor.is_some()) + usize::from(tagged) {
            from = token_end(self.text, skip_trivia(self.text, from));
        }
        let mut start = skip_trivia(self.text, from);
        let bytes_before = self.expanded_bytes;
        let deepest_before = std::mem::replace(&mut self.deepest, self.depth);
        self.expanded_bytes += NODE_BYTES;

        let (content, end) = match event {
            Event::Scalar(text, ScalarStyle::Plain, _, tag) if self.is_omitted(&text, &span) => {
                start = from;
                (self.scalar("".into(), ScalarStyle::Plain, tag.as_deref(), from..from), from)
            }
            Event::Scalar(text, style, _, tag) => {
                let end = self.scalar_end(&text, style, start, offset(&span.end));
                (self.scalar(text, style, tag.as_deref(), start..end), end)
            }
            Event::Alias(id) => (self.alias(id, start)?, offset(&span.end)),
            Event::SequenceStart(style, ..) => {
                let flow = style == StructureStyle::Flow;
                let (entries, end) = self
                    .entries(start, flow, |builder, event, start| builder.item(event, start, flow, items))?;
                (Content::Sequence { flow, entries }, end)
            }
            Event::MappingStart(style, ..) => {
                let flow = style == StructureStyle::Flow;
                let (entries, end) = self.entries(start, flow, Self::field)?;
                (Content::Mapping { flow, entries }, end)
            }
            _ => return Err(Problem::Yaml("a value is missing".into()).at(start)),
        };

        let node = Node { start, end: end.max(start), anchor, tagged, content };
        if let Some(id) = anchor {
            let bytes = self.expanded_bytes - bytes_before;
            self.charge(bytes, start)?;
            let height = self.deepest - self.depth;
            self.anchors.insert(id, Anchored { node: Rc::new(node.clone()), bytes, height, item: self.item });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    /// The parser reports a value that was left out as a `~` that is not in the text.
    fn is_omitted(&self, text: &str, span: &Span) -> bool {
        text.is_empty() || (text == "~" && slice(self.text, offset(&span.start)..offset(&span.end)) != "~")
    }

    fn scalar(
        &mut self,
        text: Cow<'a, str>,
        style: ScalarStyle,
        tag: Option<&Tag>,
        span: Range<usize>,
    ) -> Content<'a> {
        self.expanded_bytes += text.len();
        let resolvable = match tag {
            Some(tag) => matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float")),
            None => style == ScalarStyle::Plain,
        };
        let text = if self.variables.is_empty() {
            text
        } else {
            variables::restore(&text, span, self.source, self.variables).into()
        };
        Content::Scalar { text, style, resolvable }
    }

    /// A block scalar's span runs on to the next token; this is the end of its own last line.
    fn scalar_end(&self, value: &str, style: ScalarStyle, start: usize, span_end: usize) -> usize {
        if !matches!(style, ScalarStyle::Literal | ScalarStyle::Folded) {
            return span_end;
        }
        let raw = slice(self.text, start..span_end);
        let last_line = value.trim_end_matches('\n').rsplit('\n').next().unwrap_or_default();
        let owns_blank_lines = value.ends_with("\n\n") || last_line.trim_matches(BLANKS).is_empty();
        let owned = if value.is_empty() {
            ""
        } else if owns_blank_lines && (span_end < self.text.len() || raw.ends_with('\n')) {
            without_last_line(raw)
        } else {
            raw.trim_end_matches(BLANKS)
        };
        line_end(self.text, start + owned.len())
    }

    fn alias(&mut self, id: usize, start: usize) -> Result<Content<'a>, ParseFault> {
        let anchored = self.anchors.get(&id).ok_or(Problem::RecursiveAlias.at(start))?;
        let node = Rc::clone(&anchored.node);
        let bytes = anchored.bytes;
        let height = anchored.height;
        self.entangled |= anchored.item != self.item;
        self.expanded_bytes += bytes;
        self.charge(bytes, start)?;
        self.reach(self.depth + height, start)?;
        Ok(Content::Alias(node))
    }

    fn charge(&mut self, bytes: usize, at: usize) -> Result<(), ParseFault> {
        self.alias_bytes += bytes;
        if self.alias_bytes > MAX_ALIAS_BYTES {
            return Err(Problem::TooManyAliases.at(at));
        }
        Ok(())
    }

    fn reach(&mut self, depth: usize, at: usize) -> Result<(), ParseFault> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep.at(at));
        }
        Ok(())
    }

    /// Reads a collection's entries, and finds its end.
    fn entries(
        &mut self,
        start: usize,
        flow: bool,
        entry: impl Fn(&mut Self, Spanned<'a>, usize) -> Result<Entry<'a>, ParseFault>,
    ) -> Result<(Vec<Entry<'a>>, usize), ParseFault> {
        self.depth += 1;
        self.reach(self.depth, start)?;
        // The mapping in `[key: value]` has no brackets of its own.
        let bracketed = flow && rest(self.text, start).starts_with(['[', '{']);
        let mut end = start + usize::from(bracketed);
        let mut entries = Vec::new();
        loop {
            let event = self.next()?;
            if bracketed {
                end = after_indicator(self.text, end, b',').unwrap_or(end);
            }
            if matches!(event.0, Event::SequenceEnd | Event::MappingEnd) {
                break;
            }
            let entry = entry(self, event, skip_trivia(self.text, end))?;
            end = entry.value.end;
            entries.push(entry);
        }
        self.depth -= 1;
        Ok((entries, if bracketed { skip_trivia(self.text, end) + 1 } else { end }))
    }

    fn item(
        &mut self,
        event: Spanned<'a>,
        start: usize,
        flow: bool,
        items: Items,
    ) -> Result<Entry<'a>, ParseFault> {
        let slot = start + usize::from(!flow);
        let value = if items == Items::Condensed {
            self.item = Some(start);
            let tree = self.node(event, slot, Items::AsTrees)?;
            self.item = None;
            Node { content: Content::Condensed(tree.to_json()), ..tree }
        } else {
            self.node(event, slot, Items::AsTrees)?
        };
        Ok(Entry { start, slot, key: Key::Item, value })
    }

    fn field(&mut self, event: Spanned<'a>, start: usize) -> Result<Entry<'a>, ParseFault> {
        let explicit =
            rest(self.text, start).strip_prefix('?').is_some_and(|after| after.starts_with(BLANKS));
        let key = self.node(event, start + usize::from(explicit), Items::AsTrees)?;
        let slot = after_indicator(self.text, key.end, b':').unwrap_or(key.end);
        let key = match (&key.target().content, key.target().typed_scalar()) {
            (_, Some(typed)) => Key::Name(typed.to_string().into()),
            (Content::Scalar { text, resolvable: true, .. }, _) if text == "<<" => Key::Merge,
            (Content::Scalar { text, .. }, _) => Key::Name(text.clone()),
            _ => return Err(Problem::ComplexKey.at(start)),
        };
        let items = if self.depth == 1 && key.name() == Some("items") { self.items } else { Items::AsTrees };
        let event = self.next()?;
        let value = self.node(event, slot, items)?;
        if key == Key::Merge && !is_mergeable(&value) {
            return Err(Problem::BadMerge.at(start));
        }
        Ok(Entry { start, slot, key, value })
    }
}

fn is_mergeable(node: &Node) -> bool {
    let is_mapping = |node: &Node| matches!(node.target().content, Content::Mapping { .. });
    match &node.content {
        Content::Sequence { entries, .. } => entries.iter().all(|entry| is_mapping(&entry.value)),
        _ => is_mapping(node),
    }
}
