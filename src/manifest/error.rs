//! What can go wrong with manifests, and where.

use derive_more::Display;

use super::limits::{MAX_ALIAS_BYTES, MAX_DEPTH};
use crate::text::TextError;

/// A place in the input. Documents and lines count from 1.
#[derive(Clone, Debug, Display)]
#[display("{input}, document {document}, line {line}")]
pub struct Location {
    pub input: String,
    pub document: usize,
    pub line: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("{input} {cause}")]
    Unreadable { input: String, cause: TextError },
    #[error("{input} holds no Kubernetes object; give YAML or JSON documents that have apiVersion and kind")]
    NoObjects { input: String },
    #[error("{location}: {problem}")]
    Invalid { location: Location, problem: Problem },
    /// No edit was found that reads back as the wanted object.
    #[error(
        "{location}: cannot edit this object without changing other values; write it in plain block style, without anchors or tags, or make the change by hand"
    )]
    Uneditable { location: String },
    #[error("`kubectl kustomize` cannot build {directory}: {cause}")]
    NotBuilt { directory: String, cause: String },
    #[error(
        "{input} is not a file, so it cannot be edited in place; leave --in-place out to print the result"
    )]
    NotAFile { input: String },
    #[error("{input} has changed since it was read, so no file was changed; run the command again")]
    Overtaken { input: String },
    #[error("{input} cannot be written: {cause}; {outcome}")]
    Unwritable { input: String, cause: std::io::Error, outcome: String },
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("invalid YAML: {0}; check the indentation and quotes on this line and those above")]
    Yaml(String),
    #[error(
        "this is not YAML until its ${{VARIABLES}} are filled in; `clusterctl generate cluster NAME --from FILE` does that"
    )]
    Unfilled,
    #[error("this is a template, not a manifest; render it first, as `helm template` does")]
    Template,
    #[error("invalid JSON: {0}; check the commas, quotes and brackets, and that the file is complete")]
    Json(String),
    #[error("invalid YAML near a non-breaking space; replace it with an ordinary space")]
    NonBreakingSpace,
    #[error("a mapping or list is used as a key; if this is a template, render it first")]
    ComplexKey,
    #[error("`<<` can only merge mappings; give it a mapping or a list of them")]
    BadMerge,
    #[error("an alias refers to a value that contains it; write the value out")]
    RecursiveAlias,
    #[error("values are nested more than {MAX_DEPTH} levels deep; flatten them or leave this document out")]
    TooDeep,
    #[error("anchors and aliases expand to more than {} MiB; use fewer, or split the file", MAX_ALIAS_BYTES >> 20)]
    TooManyAliases,
    #[error("the object has no {0}; add it, or check its spelling and indentation")]
    Missing(&'static str),
}

/// A problem at a byte offset of the text being parsed.
#[derive(Debug)]
pub(super) struct Fault {
    pub offset: usize,
    pub problem: Problem,
}

impl Problem {
    pub(super) fn at(self, offset: usize) -> Fault {
        Fault { offset, problem: self }
    }
}
